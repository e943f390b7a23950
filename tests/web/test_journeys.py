"""From an ID or an alert to a journey and its packets, with every digit and every odd byte intact."""

import csv
import io
import json
import random

import pytest
from support.appliance import IDLE_CONFIG, Appliance
from support.calls import T0, Thread
from support.desk import CONFIG, FANNED_OUT, HOST, ODD_IDS, SECOND, STALL, START, TRADES
from support.frames import udp, write_packets
from support.messages import tap
from support.programs import hopstitch


def table(reply):
    assert reply.headers["Content-Type"].startswith("text/csv")
    return list(csv.DictReader(io.StringIO(reply.text, newline="")))


def test_every_digit_reaches_json_csv_and_urls(desk):
    [journey] = desk.get("journeys", id=START)["journeys"]
    assert journey["time"] == journey["steps"][2]["id"] == "1586266796413334123"
    assert "1586266796413334123" in journey["key"]
    assert desk.get(f"journeys/{journey['key']}")["journey"] == journey
    [row] = table(desk.request("journeys", id=START, format="csv"))
    assert row["time"] == row["steps.order.id"] == "1586266796413334123"
    assert row["steps.order.time"] == str(TRADES[0].order_ns)
    assert desk.get("journeys", id=START + 1)["journeys"] == []
    assert desk.get("paths/trade/journeys", from_=START, to=START + 1)["journeys"] == [journey]
    assert desk.get("paths/trade/journeys", from_=START + 1, to=START + 2)["journeys"] == []


def test_a_journey_shows_each_step_with_its_origin_and_error_bar(desk):
    trade = TRADES[100]
    [journey] = desk.get("journeys", id=trade.order_id)["journeys"]
    assert desk.get("journeys", id=trade.seq)["journeys"] == [journey]
    tick, decision, order = journey["steps"]
    assert [int(step["time"]) for step in journey["steps"]] == [trade.tick_ns, trade.decision_ns, trade.order_ns]
    assert [step["hop_ns"] for step in journey["steps"]] == [None, trade.latency(0), trade.latency(1)]
    assert order["offset_ns"] == journey["total_ns"] == trade.latency("total")
    assert (tick["origin"]["host"], decision["origin"]["host"], decision["origin"]["error_ns"]) == (None, HOST, 100)
    assert (decision["error_ns"], journey["error_ns"]) == (None, 0)
    assert journey["dimensions"] == {"Symbol": trade.symbol}


@pytest.mark.parametrize("text", ODD_IDS)
def test_an_odd_id_stays_text(desk, text):
    [journey] = desk.get("journeys", id=text)["journeys"]
    assert journey["steps"][2]["id"] == text
    [row] = table(desk.request("journeys", id=text, format="csv"))
    assert row["steps.order.id"] == ("'" + text if text[0] == "=" else text)
    assert desk.get(f"journeys/{journey['key']}/messages")["steps"][2]["fields"]["ClOrdID"] == text


def test_negative_numbers_stay_numbers_in_csv_and_formulas_do_not_run(desk):
    rows = table(desk.request("paths/trade/hops", format="csv"))
    assert [row["from"] + " " + row["to"] for row in rows] == ["tick decision", "decision order", "tick order"]
    assert rows[0]["latency.min_ns"] == "-40"
    reply = desk.request("paths/trade/groups", by="Symbol", format="csv")
    assert "'=1+\"2\",<i>" in [row["value"] for row in table(reply)]
    assert reply.headers["Content-Disposition"] == 'attachment; filename="paths-trade-groups.csv"'


def test_siblings_have_keys_of_their_own(desk):
    first, second = desk.get("journeys", id=FANNED_OUT)["journeys"]
    for journey, other in (first, second), (second, first):
        detail = desk.get(f"journeys/{journey['key']}")
        assert (detail["journey"], detail["siblings"]) == (journey, [other])
        assert 2000 < detail["typical"]["hops"][0]["latency"]["p50_ns"] < 4000


def test_an_alert_leads_to_its_journey_and_on_to_packets_that_give_the_same_journey(either, tmp_path):
    history = either.get("alerts/history")
    [alert] = [firing for firing in history["firings"] if firing["kind"] == "rule"]
    assert (history["source"], alert["name"], alert["state"]) == (either.source, "slow", "resolved")
    worst = max((trade for trade in TRADES if trade.seq in STALL), key=lambda trade: trade.latency("total"))
    key = alert["worst"][0]["key"]
    assert either.get(f"journeys/{key}")["journey"]["total_ns"] == worst.latency("total")

    reply = either.request(f"journeys/{key}/packets")
    assert reply.status == 200 and reply.headers["Content-Disposition"].endswith('.pcapng"')
    (tmp_path / "journey.pcapng").write_bytes(reply.body)
    (tmp_path / "config.yaml").write_text(CONFIG.partition("alerts:")[0])
    summary = json.loads(hopstitch("analyze", "journey.pcapng", "-c", "config.yaml", "--json", cwd=tmp_path).stdout)
    total = summary["paths"][0]["total"]
    assert (total["count"], total["max_ns"]) == (1, worst.latency("total"))
    assert len(either.request(f"journeys/{key}/packets", margin_ns=SECOND).body) > 10 * len(reply.body)
    assert either.get("alerts/history", to=START + SECOND)["firings"] == []


def test_a_journey_that_cannot_be_had_says_why(desk, desk_without_database):
    key = desk.get("journeys", id=2)["journeys"][0]["key"]
    assert desk_without_database.request(f"journeys/{key}").status == 503
    assert desk_without_database.get("journeys", id=2) == {
        "source": "memory", "more": False, "journeys": [], "gaps": []}
    for wrong, words in (key[:-3] + "000", "retention"), ("x" + key, "no path"), ("2", "search by ID"):
        reply = desk.request(f"journeys/{wrong}")
        assert reply.status == 404 and words in reply.json["error"]


def test_packets_that_have_aged_out_are_said_to_be_gone(tmp_path):
    def marks(number, time_ns):
        datagram = tap(number, [("begin", time_ns, number), ("end", time_ns + 1000, number)])
        return time_ns + 5000, udp(("10.0.0.1", 5001), ("10.0.0.9", 7700), datagram)

    chance = random.Random(410)
    filler = [(START + n * 10**6, udp(("10.0.0.2", 1), ("10.0.0.3", 2), chance.randbytes(1400)))
              for n in range(1, 6000)]
    capture = write_packets(tmp_path / "long.pcap", [marks(0, START), *filler, marks(1, START + 7 * SECOND)])
    with Appliance(IDLE_CONFIG + "evidence: {size: 4MB, pinned_percent: 0}", replay=[capture]) as appliance:
        new, old = (journey["key"] for journey in appliance.get("paths/work/journeys", order="newest")["journeys"])
        assert [appliance.request(f"journeys/{key}/packets").status for key in (new, old)] == [200, 410]
        assert appliance.get(f"journeys/{old}/messages")["outcome"] == "aged_out"


@pytest.fixture(scope="module")
def shifted(tmp_path_factory):
    """A path with two dimensions, whose stream's offset has more digits than a double."""
    thread = Thread()
    for number in range(1, 51):
        thread.mark("begin", number)
        thread.call("work", 700)
        thread.mark("end", number)
        thread.flush()
    config = IDLE_CONFIG.replace("protocol: tap", "protocol: tap, offset: 100000000123456789ns")
    config = config.replace("timeout:", "by: [build, host]\n    timeout:")
    with Appliance(config, replay=[thread.write(tmp_path_factory.mktemp("shifted") / "calls.pcap")]) as appliance:
        yield appliance


def test_a_long_offset_keeps_every_digit(shifted):
    answer = shifted.get("journeys", id=1)
    [journey] = answer["journeys"]
    assert answer["source"] == "database"
    assert journey["steps"][0]["origin"]["offset_ns"] == int(journey["time"]) - T0 == 100000000123456789
    hop = shifted.get(f"journeys/{journey['key']}/calls")
    assert (hop["problem"], [call["total_ns"] for call in hop["calls"]]) == (None, [700])


def test_each_side_of_a_comparison_takes_a_value_for_each_dimension(shifted):
    for host, count in ("host", 50), ("other", 0):
        answer = shifted.get("paths/work/compare", where=["build=1", "host=host"],
                             before_where=["build=1", f"host={host}"])
        hop = answer["paths"][0]["hops"][0]
        assert (hop["count_before"], hop["count_after"]) == (count, 50)
