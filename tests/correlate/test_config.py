"""A bad config or command line gives one clear line and status 2."""

import pytest
from support.analysis import STREAMS, T0, analyze, ticks
from support.frames import write_packets
from support.programs import hopstitch

STEPS = """paths:
  - name: p
    steps:
      - {name: a, stream: feed, id: seq}
      - {name: b, stream: app, %s}
"""
GOOD = STREAMS + STEPS % "id: id"


@pytest.mark.parametrize("text, words", [
    ("", ["c.yaml"]),
    ("paths: []", ["c.yaml:1:", "'streams' is required"]),
    ("streams: [", ["c.yaml:"]),
    (STREAMS + "lateness: 10", ["c.yaml:6: lateness:", "with a unit", "got '10'"]),
    (STREAMS + "latency: 1s", ["c.yaml:6: latency: unknown key", "lateness"]),
    (STREAMS + "lateness: 1s\nlateness: 2s", ["c.yaml:7:", "lateness"]),
    (STREAMS + "correlators: [one]", ["c.yaml:6: correlators:", "number of a core"]),
    (STREAMS + "  - {name: feed, protocol: fix}", ["c.yaml:6:", "already used on line 3"]),
    (STREAMS + "  - {name: x, protocol: morse}", ["c.yaml:6:", "morse", "itch50"]),
    (STREAMS + "  - {name: x}", ["c.yaml:6:", "'protocol' is required"]),
    (STREAMS + "  - {name: x, protocol: fix, filter: tcp prot 1}", ["c.yaml:6: filter:"]),
    (STREAMS + "  - {name: x, protocol: fix, source: nic}", ["c.yaml:6: source:", "nothing is named 'nic'"]),
    (STREAMS + "  - {name: x, protocol: fix, switch_port: 3}", ["c.yaml:6:", "timestamps"]),
    (STREAMS + STEPS % "id: id, fanout: true", ["c.yaml:10: fanout:", "'becomes'"]),
    (STREAMS + STEPS % "id: id, selective: yes", ["c.yaml:10: selective:", "false, true"]),
    (STREAMS + STEPS % "id: id, where: {a: {b: c}}", ["c.yaml:10: a:", "list of values"]),
    (STREAMS + STEPS % "type: x", ["c.yaml:10:", "'id' is required"]),
    (GOOD.replace("stream: app", "stream: ap"), ["c.yaml:10: stream:", "feed, orders, app"]),
    (GOOD.replace("id: seq", "id: sequence"), ["c.yaml:9: id:", "sequence"]),
    (GOOD.replace("id: seq", "id: seq, type: '?'"), ["c.yaml:9: type:"]),
    (GOOD.replace("stream: app, id: id", "stream: feed, id: seq") + "    by: colour", ["c.yaml:11: by:", "colour"]),
])
def test_a_bad_config_names_its_place_and_what_is_allowed(tmp_path, text, words):
    (tmp_path / "c.yaml").write_text(text)
    line, = hopstitch("check", "-c", "c.yaml", status=2, cwd=tmp_path).stderr.splitlines()
    assert [word for word in words if word not in line] == [], line


def test_a_config_from_another_editor_works(tmp_path):
    (tmp_path / "c.yaml").write_bytes(b"\xef\xbb\xbf" + GOOD.replace("itch50", "ITCH50").replace(
        "tap", "Tap").replace("\n", "\r\n").encode())
    assert "3 streams, 1 path" in hopstitch("check", "-c", tmp_path / "c.yaml").stdout


@pytest.mark.parametrize("words, cause", [
    (["analyze", "-c", "c.yaml"], "name a capture"),
    (["analyze", "c.yaml", "-c", "c.yaml"], "c.yaml"),
    (["analyze", "absent.pcap", "-c", "c.yaml"], "absent.pcap"),
    (["analyze", "a.pcap", "-c", "c.yaml", "--cores", "0"], "--cores"),
    (["analyze", "a.pcap", "-c", "c.yaml", "--journeys", "./a.pcap"], "would overwrite"),
    (["analyze", "a.pcap", "-c", "c.yaml", "--journeys", "no/folder"], "cannot write"),
    (["analyze", "--jsn"], "unknown option --jsn"),
    (["run", "-c", "c.yaml"], "needs the key 'sources'"),
    (["run", "-c", "c.yaml", "a.pcap"], "--replay"),
    (["run", "-c", "c.yaml", "--notify", "--no-notify"], "not both"),
    (["analyse"], "no command 'analyse'"),
])
def test_a_mistake_is_one_line(tmp_path, words, cause):
    (tmp_path / "c.yaml").write_text(GOOD)
    write_packets(tmp_path / "a.pcap", [(T0, ticks(1))])
    line, = hopstitch(*words, status=2, cwd=tmp_path).stderr.splitlines()
    assert cause in line


def test_every_command_has_help():
    commands = [line.split()[0] for line in hopstitch("--help").stdout.splitlines() if line.startswith("  ")]
    assert {"demo", "run", "check", "analyze", "import", "sql", "decode", "record", "discover"} <= set(commands)
    for command in commands:
        assert hopstitch(command, "--help").stdout.startswith(f"Usage: hopstitch {command}")


def test_a_filter_or_a_step_that_matches_nothing_is_named(tmp_path):
    warnings = analyze(tmp_path, GOOD.replace("id: seq", "id: seq, type: D"), [(T0, ticks(1))]).warnings
    assert "stream orders: its filter 'tcp port 9876' matched no packet" in warnings
    assert "path p: step a matched none of the 1 messages of stream feed" in warnings
    assert "the field 'Stock' that 'by' names" in analyze(tmp_path, GOOD + "    by: Stock", [(T0, ticks(1))]).warnings


def test_a_capture_cut_short_gives_its_results_and_a_warning(tmp_path):
    (tmp_path / "c.yaml").write_text(GOOD)
    capture = write_packets(tmp_path / "a.pcap", [(T0 + n, ticks(n)) for n in range(1, 4)])
    capture.write_bytes(capture.read_bytes()[:-5])
    done = hopstitch("analyze", capture, "-c", tmp_path / "c.yaml")
    assert "p: 0 complete, 0 partial, 0 filtered, 2 lost" in done.stdout and "cut short" in done.stderr
