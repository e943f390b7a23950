"""Text from the wire cannot drive a terminal, or reorder what it shows."""

import csv
import json

import pytest
from support import frames, messages
from support.appliance import Appliance
from support.programs import hopstitch

START = 1_780_000_000 * 10**9
CONTROLS = "\x1b\r\x7f\x9b\u061c\u200f\u2028\u202e\u2066"
ID = f"é{CONTROLS}z"
SPELLED = "é" + "".join(f"\\x{byte:02x}" for byte in CONTROLS.encode()) + "z"
CONFIG = """
streams: [{name: fix, protocol: fix}]
paths:
  - name: order
    steps:
      - {name: order, stream: fix, type: D, id: ClOrdID}
      - {name: ack, stream: fix, type: "8", id: ClOrdID}
alerts: [{name: slow, path: order, metric: max, above: 1us}]
"""


def harmless(text):
    assert not set(text.replace("\r\n", "\n")) & set(CONTROLS), ascii(text)
    return text


@pytest.fixture(scope="module")
def appliance(tmp_path_factory):
    fix = frames.Connection()
    capture = frames.write_packets(tmp_path_factory.mktemp("terminal") / "odd.pcap", [
        (START, fix.send(messages.fix_order(1, ID))),
        (START + 10**6, fix.reply(messages.fix_report(1, ID)))])
    with Appliance(CONFIG, replay=[capture]) as running:
        yield running


def test_sql_spells_them_out_or_escapes_them_as_json(appliance):
    def sql(*options):
        query = "SELECT ids[1] AS id, '  =1+1' AS formula, -1.5 AS number FROM journeys"
        return harmless(hopstitch("sql", "--dsn", appliance.database.dsn, *options, query).stdout)

    assert SPELLED in sql()
    assert list(csv.reader(sql("--csv").splitlines()))[1] == [SPELLED, "'  =1+1", "-1.5"]
    assert json.loads(sql("--json"))["id"] == ID


def test_so_do_decode_and_analyze(appliance):
    def output(command, *options):
        return harmless(hopstitch(command, appliance.replay[0], "-c", appliance.config, *options,
                                  status=int(command == "analyze")).stdout)

    assert SPELLED in output("decode") and SPELLED in output("analyze")
    assert json.loads(output("decode", "--json").splitlines()[0])["fields"]["ClOrdID"] == ID
    assert json.loads(output("analyze", "--journeys", "-").splitlines()[0])["id"] == ID
    assert json.dumps(ID) in json.dumps(json.loads(output("analyze", "--json")))


def test_so_does_the_api(appliance):
    assert json.loads(harmless(appliance.request("journeys", id=ID).text))["journeys"][0]["steps"][0]["id"] == ID
    assert SPELLED in harmless(appliance.request("journeys", id=ID, format="csv").text)


def test_so_does_the_log():
    assert SPELLED in harmless(hopstitch("check", "-c", ID, status=2).stderr)
