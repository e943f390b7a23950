"""However far an `offset` sets events from their packets' times, all that reads the packets finds them."""

import time

import pytest
from support.analysis import MS, S
from support.appliance import Appliance
from support.calls import T0, Thread, by_path
from support.frames import write_packets
from support.state import script

DAY = 86400 * S
CONFIG = """
sources: [{name: taps, udp: "127.0.0.1:TAP_PORT"}]
paths:
  - name: work
    timeout: 5ms
    steps: [{name: begin, stream: app, type: begin, id: id}, {name: end, stream: app, type: end, id: id}]
alerts: [{name: slow, path: work, metric: max, above: 100ns, window: 1s}]
"""


def config(folder, offset_ns, more=""):
    provider = script(folder, "def on_event(event, state): state['last'] = event['id']")
    streams = f"streams: [{{name: app, protocol: tap, offset: {offset_ns}ns}}]\n"
    return CONFIG + streams + f"state: {{providers: {provider}}}\n" + more


def trace(thread, number, start_ns):
    """One datagram, with a journey."""
    thread.now = start_ns
    thread.mark("begin", number)
    thread.call("parse", 400 + number)
    thread.mark("end", number)
    thread.flush()


def calls_in(appliance, since_ns, until_ns):
    answer = appliance.get("calls", from_=since_ns, to=until_ns)
    assert answer["profile"], answer["problem"]
    assert answer["profile"]["gaps"] == 0 and "lost" not in str(answer["profile"]["notes"])
    return {path: row["total_ns"] for path, row in by_path(answer["profile"]["tree"]).items()}


def check_journey(appliance, number, start_ns):
    [journey] = appliance.wait_for(lambda: appliance.get("journeys", id=number)["journeys"], "the journey")
    route = f"journeys/{journey['key']}/"
    assert int(journey["time"]) == start_ns
    assert appliance.get(route + "messages")["outcome"] == "found"
    answer = appliance.get(route + "calls", hop=0)
    assert [(call["name"], call["total_ns"]) for call in answer["calls"]] == [("parse", 400 + number)], answer
    assert calls_in(appliance, start_ns, start_ns + MS) == {"parse": 400 + number}
    return route


def check_pins(appliance):
    """An alert pins its window and its worst journey."""
    def made():
        counters = appliance.get("system")["evidence"]["counters"]
        assert counters["pins_missed"] == 0
        return counters["pinned_alerts"] >= 2 and counters["pinned_outliers"]

    appliance.wait_for(made, "the pins")


@pytest.mark.parametrize("offset_ns, host_ahead_ns, starts", [
    (1000 * DAY + 1, 0, [0]), (-1000 * DAY - 1, 0, [0, 2, 4]), (-DAY, DAY, [0, 2, 4])],
    ids=["one packet", "sparse", "a host's clock put right"])
def test_a_replay(tmp_path, offset_ns, host_ahead_ns, starts):
    thread = Thread()
    for second in starts:
        trace(thread, second, T0 + second * S + host_ahead_ns)
    capture = write_packets(tmp_path / "c.pcap", [(at - host_ahead_ns, packet) for at, packet in thread.packets])
    first_ns = T0 + host_ahead_ns + offset_ns
    with Appliance(config(tmp_path, offset_ns), replay=[capture]) as appliance:
        for second in starts:
            route = check_journey(appliance, second, first_ns + second * S)
            assert appliance.get(route + "state")["values"] == {"last": second}
        check_pins(appliance)
        oldest = appliance.get("system")["evidence"]["oldest"]
        assert oldest is None or abs(int(oldest) - first_ns) < 5 * S


@pytest.mark.parametrize("offset_ns", [0, -DAY])
def test_a_quiet_live_link(tmp_path, offset_ns):
    """Event time lags there, so a datagram is ahead of it."""
    thread = Thread()
    with Appliance(config(tmp_path, offset_ns, "lateness: 200ms")) as appliance:
        for number in 1, 2:
            trace(thread, number, start_ns := time.time_ns())
            appliance.send(thread.packets[-1][1][28:])
            route = check_journey(appliance, number, start_ns + offset_ns)
        appliance.wait_for(lambda: appliance.get(route + "state")["values"] == {"last": 2}, "the state")
        check_pins(appliance)
        assert abs(int(appliance.get("system")["evidence"]["oldest"]) - start_ns - offset_ns) < 600 * S


def test_a_period_has_each_senders_calls_by_its_own_offsets(tmp_path):
    plain, moved = Thread(run=1), Thread(run=2)
    for second in range(6):
        trace(plain, second, T0 + second * S)
        trace(moved, 100 + second, T0 + second * S)
    moved.packets = [(at, packet[:22] + (7702).to_bytes(2, "big") + packet[24:]) for at, packet in moved.packets]
    streams = """
streams:
  - {name: app, protocol: tap, filter: udp dst port 7700}
  - {name: far, protocol: tap, filter: udp dst port 7702, offset: -2s}
hosts: [{name: host, offset: 1h}]
"""
    with Appliance(CONFIG + streams, replay=[plain.write(tmp_path / "c.pcap", moved)]) as appliance:
        assert calls_in(appliance, T0 + 3601 * S, T0 + 3602 * S) == {"parse": 401 + 503}


@pytest.mark.parametrize("offset_ns, host_ahead_ns, marks_every", [(2 * S, 0, 3500), (-2 * S, 0, 3500), (0, 2 * S, 1)],
                         ids=["ahead", "behind", "a host's clock left wrong"])
def test_packets_of_another_time_do_not_make_a_loss(tmp_path, offset_ns, host_ahead_ns, marks_every):
    thread = Thread()
    for number in range(7000):
        thread.now = T0 + number * MS + host_ahead_ns
        if number % marks_every == 0:
            trace(thread, number, thread.now)
        else:
            thread.call("parse", 400 + number)
            thread.flush()
    capture = write_packets(tmp_path / "c.pcap", [(at - host_ahead_ns, packet) for at, packet in thread.packets])
    first_ns = T0 + host_ahead_ns + offset_ns
    with Appliance(config(tmp_path, offset_ns, "evidence: {size: 4MB, pinned_percent: 0}"), [capture]) as appliance:
        assert calls_in(appliance, first_ns + 3 * S, first_ns + 4 * S) == {"parse": sum(range(3400, 4400))}
        route = check_journey(appliance, 3500, first_ns + 3500 * MS)
        assert appliance.get(route + "calls", hop=0)["notes"] == []
