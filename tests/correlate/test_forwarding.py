"""A path that begins on one appliance and ends on another."""

import struct
import time

import pytest
from support.analysis import MS, US
from support.appliance import Appliance
from support.messages import itch_add, moldudp64, tap, tap_record, tap_text

FAR = """
name: frankfurt
lateness: 1h
sources: [{name: taps, udp: "127.0.0.1:TAP_PORT"}]
streams: [{name: app, protocol: tap}]
paths:
  - name: across
    timeout: 1m
    by: [symbol]
    steps:
      - {name: left, stream: app, type: london.sent, id: id, becomes: link}
      - {name: arrived, stream: app, type: arrived, id: id}
"""
NEAR = """
name: london
sources: [{name: in, udp: "127.0.0.1:TAP_PORT"}]
streams: [{name: in, protocol: %s}]
forward: [{name: london.sent, to: "127.0.0.1:%d", stream: in, %s}]
"""


def received(appliance, count):
    appliance.wait_for(lambda: appliance.get("summary")["streams"][0]["messages"] == count, f"{count} messages")


def complete(appliance, *ids):
    """A stop stores only the journeys that are complete."""
    appliance.send(tap(0, [("arrived", time.time_ns(), link) for link in ids], host="gate", run=2))
    appliance.stop()


def test_marks_cross_with_their_times_ids_and_origins():
    with Appliance(FAR) as far, Appliance(NEAR % ("tap", far.tap_port, "type: sent, id: id, link: link")) as near:
        now = time.time_ns()
        for seq in range(10):
            numbers = range(30 * seq, 30 * seq + 30)
            near.send(*[tap(seq, [("sent", now + n, n, f"order {n}") for n in numbers] + [("other", now, 1)])] * 2)
            far.send(tap(seq, [("arrived", now + n + 4321 * US, f"order {n}") for n in numbers], host="gate", run=2))
        received(far, 600)
        far.stop()
        assert far.database.rows("""SELECT latency_ns, from_host, from_process, to_host, error_ns, count(*)
                                    FROM hopstitch.hop_latencies GROUP BY 1, 2, 3, 4, 5""") == [
            (4321 * US, "trader", "strategy", "gate", 200, 300)]


def test_wire_events_cross_with_their_fields_and_the_appliance_as_host():
    match = "id: seq, link: seq, fields: symbol"
    with Appliance(FAR) as far, Appliance(NEAR % ("itch50", far.tap_port, match)) as near:
        before = time.time_ns()
        near.send(*[moldudp64(1, [itch_add(70, "ABC"), itch_add(71, "XYZ")])] * 2)
        received(far, 2)
        after = time.time_ns()
        near.stop()
        far.wait_for(lambda: far.get("summary")["senders"][0]["ended"], "the sender to end")
        assert [far.get("summary")["senders"][0][key] for key in ("host", "lost_datagrams")] == ["london", 0]
        complete(far, 1, 2)
        rows = far.database.rows("SELECT message_id, dimensions ->> 'symbol', time_ns "
                                 "FROM hopstitch.journeys ORDER BY 1")
    assert [row[1] for row in rows] == ["ABC", "XYZ"] and all(before < row[2] < after for row in rows)


def test_an_entry_forwards_the_streams_that_it_lists():
    near_config = """
name: london
sources: [{name: in, udp: "127.0.0.1:TAP_PORT"}]
streams: [{name: first, protocol: itch50}, {name: second, protocol: itch50}, {name: third, protocol: itch50}]
forward: [{name: london.sent, to: "127.0.0.1:%d", stream: [first, third], id: [stream, seq], link: stream}]
"""
    with Appliance(FAR) as far, Appliance(near_config % far.tap_port) as near:
        near.send(moldudp64(1, [itch_add(70)]))
        received(far, 2)
        complete(far, "first", "third")
        assert far.database.rows("SELECT message_id FROM hopstitch.journeys ORDER BY 1") == [("first|1",), ("third|1",)]


@pytest.mark.parametrize("second_clock, error_ns", [("switch", 0), ("card", 200)])
def test_two_clocks_of_one_site_stay_two(second_clock, error_ns):
    near_config = f"""
name: london
sources: [{{name: in, udp: "127.0.0.1:TAP_PORT"}}]
streams:
  - {{name: first, protocol: itch50, clock: switch, clock_error: 100ns}}
  - {{name: second, protocol: itch50, clock: {second_clock}, clock_error: 100ns}}
forward:
  - {{name: london.sent, to: "127.0.0.1:FAR_PORT", stream: first, id: seq, link: seq}}
  - {{name: arrived, to: "127.0.0.1:FAR_PORT", stream: second, id: seq}}
"""
    with Appliance(FAR) as far, Appliance(near_config.replace("FAR_PORT", str(far.tap_port))) as near:
        near.send(moldudp64(1, [itch_add(70)]))
        received(far, 2)
        far.stop()
        assert far.database.rows("SELECT latency_ns, error_ns FROM hopstitch.hop_latencies") == [(0, error_ns)]


def test_what_the_first_appliance_missed_is_not_unanswered():
    far_config = FAR.replace("lateness: 1h", "lateness: 2s").replace("1m", "100ms").replace(", becomes: link", "")
    far_config = far_config.replace("london.sent", "began").replace("type: arrived", "type: london.sent")
    with Appliance(far_config) as far, Appliance(NEAR % ("tap", far.tap_port, "type: sent, id: id")) as near:
        now = time.time_ns()
        far.send(tap(0, [("began", now + n * MS, n) for n in range(3)], host="gate", run=2))
        thread = [tap_record(3, struct.pack("<IQ", 1, dropped) + tap_text("main")) for dropped in (0, 1)]
        near.send(tap(0, [("sent", now + US, 0)]))
        received(far, 4)
        near.send(tap(1, [("sent", now + 2 * MS + US, 2)]).replace(*thread))
        outcomes = "SELECT message_id, reason FROM hopstitch.journeys ORDER BY 1"
        far.wait_for(lambda: len(far.database.rows(outcomes)) == 3, "the journeys")
        assert far.database.rows(outcomes) == [("0", None), ("1", "tap_ring_full"), ("2", None)]
