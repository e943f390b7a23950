"""Tap datagrams that segmentation offload or GRO has joined into one captured packet."""

import json
import random
import subprocess

import pytest
from evidence.test_export import export, packets_of
from support.analysis import STREAMS, T0, US, analyze, tap_packet
from support.appliance import Appliance
from support.calls import Thread, profile
from support.frames import pcap, write_packets
from support.messages import tap, tap_record
from support.programs import BUILD, hopstitch
from support.state import script

CONFIG = STREAMS + """  - {name: again, protocol: tap, filter: udp dst port 7700}
paths:
  - name: work
    steps:
      - {name: begin, stream: app, type: begin, id: id}
      - {name: end, stream: again, type: end, id: id}
"""
HEADER_LIKE = "HTAP\x01\x00\x18\x00" * 4


def datagrams(count):
    """Of three runs, some padded, some with an ID that looks like a datagram's start."""
    rng = random.Random(15)
    for number in range(count):
        time, mark_id = T0 + number * 100 * US, rng.choice([number, f"{HEADER_LIKE}{number}"])
        padding = rng.choice([b"", tap_record(0, bytes(rng.randrange(900)))])
        yield time, tap(number // 3, [("begin", time, mark_id), ("end", time + 700, mark_id)], run=number % 3) + padding


def joined(timed):
    rng = random.Random(16)
    while timed:
        count = rng.choice([1, 2, 3, 44])
        group, timed = timed[:count], timed[count:]
        yield group[-1][0], tap_packet(b"".join(datagram for _, datagram in group))


def test_journeys_and_counts_are_those_of_the_datagrams_apart(tmp_path):
    sent = list(datagrams(900))
    apart = analyze(tmp_path, CONFIG, [(time, tap_packet(datagram)) for time, datagram in sent])
    together = analyze(tmp_path, CONFIG, joined(sent))
    assert together.path["journeys"]["complete"] == 900 and together.journeys == apart.journeys
    assert together.summary["packets"]["received"] < 100 and together.warnings == apart.warnings
    for name in "packets", "bytes", "messages":
        assert together.stream("app")[name] == together.stream("again")[name] == apart.stream("app")[name]
    files = tmp_path / "config.yaml", tmp_path / "capture.pcap"
    subprocess.run([BUILD / "tests/correlate/spread", *files, "3", "2", "threads", tmp_path / "spread.jsonl"],
                   check=True, capture_output=True, timeout=300)
    assert [json.loads(line) for line in (tmp_path / "spread.jsonl").read_bytes().splitlines()] == apart.journeys


@pytest.mark.parametrize("cut, marks", [(0, 20), (10, 19)])
def test_decode_shows_every_mark_that_was_captured(tmp_path, cut, marks):
    packet = tap_packet(b"".join(tap(n, [("begin", T0, 2 * n), ("end", T0, 2 * n + 1)]) for n in range(10)))
    (tmp_path / "in.pcap").write_bytes(pcap([(T0, packet)], link_type=101, snap=len(packet) - cut))
    lines = hopstitch("decode", tmp_path / "in.pcap", "--protocol", "tap", "--json").stdout.splitlines()
    assert [int(json.loads(line)["fields"]["id"]) for line in lines] == list(range(marks))


def test_call_trees_are_whole(tmp_path):
    thread = Thread()
    for _ in range(3000):
        thread.call("outer", 100, ("inner", 50))
    apart = profile(thread.write(tmp_path / "apart.pcap"))
    sent = [(time, packet[28:]) for time, packet in thread.packets]
    together = profile(write_packets(tmp_path / "joined.pcap", joined(sent)))
    assert together["tree"] == apart["tree"] and together["tree"][0]["calls"] == 3000


def test_discover_state_and_exports_read_them_too(tmp_path):
    packets = list(joined(list(datagrams(300))))
    capture = write_packets(tmp_path / "in.pcap", packets)
    assert "protocol: tap" in hopstitch("discover", capture).stdout
    provider = script(tmp_path, "def on_event(event, state):\n"
                                "    state[event['stream']] = state.get(event['stream'], 0) + 1")
    with Appliance(CONFIG + f"state: {{providers: {provider}}}", replay=[capture]) as appliance:
        journey = next(one for number in range(150, 170) for one in appliance.get("journeys", id=number)["journeys"])
        state = appliance.get(f"journeys/{journey['key']}/state")
        assert state["values"]["app"] == 2 * (int(journey["time"]) - T0) // (100 * US) + 1 and not state["missed"]
        ((_, frame),) = packets_of(export(appliance, journey))
        assert frame.count(b"trader") > 1 and any(frame.endswith(packet) for _, packet in packets)
