"""A journey's export, through `run` and the API, gives the same journey again."""

import json
import random
import struct
import subprocess
import time

import pytest
from support import frames, messages
from support.appliance import Appliance
from support.programs import hopstitch

START = 1_780_000_000 * 10**9
US, MS, TAI = 1000, 10**6, 37 * 10**9
EXCHANGE, TRADER, APPLIANCE = ("10.1.0.1", 5000), ("10.0.0.1", 5001), ("10.0.0.9", 7700)
TICKS = 120

CONFIG = """
streams:
  - name: feed
    protocol: itch50
    timestamps: metamako
    offset: -37s
    lines: [{name: a, filter: udp dst port 26400}, {name: b, filter: udp dst port 26401}]
  - {name: app, protocol: tap, filter: udp dst port 7700}
  - {name: orders, protocol: fix, timestamps: metamako, filter: tcp port 9876}
  - {name: ouch, protocol: ouch42, filter: tcp port 9877}
paths:
  - name: trade
    timeout: 20ms
    steps:
      - {name: tick, stream: feed, type: A, id: seq}
      - {name: decide, stream: app, type: decide, id: id, becomes: link, selective: true, fanout: true}
      - {name: order, stream: orders, type: D, id: ClOrdID}
      - {name: ack, stream: orders, type: "8", id: ClOrdID}
  - name: entry
    timeout: 20ms
    steps:
      - {name: enter, stream: ouch, type: O, id: token}
      - {name: accept, stream: ouch, type: A, id: token}
"""


class Traffic:
    """Ticks on two lines with trailers, marks in late and fragmented datagrams, and TCP cut at random places."""

    def __init__(self):
        self.random = random.Random(7)
        self.records = []
        self.fix, self.ouch = frames.Connection(), frames.Connection(server=("10.0.0.2", 9877))
        self.orders = self.datagrams = 0
        for at, packet in enumerate(self.fix.handshake() + self.ouch.handshake()):
            self.add(START - MS + at, packet)
        for seq in range(1, TICKS + 1):
            self.add_tick(seq, START + seq * 5 * MS + self.random.randrange(US))
        self.add_ouch()
        self.records.sort(key=lambda record: record[0])

    def add(self, time_ns, packet, early_ns=0):
        self.records.append((time_ns, frames.metamako(frames.ethernet(packet), time_ns - early_ns)))

    def add_tick(self, seq, time_ns):
        datagram = messages.moldudp64(seq, [messages.itch_add(seq, symbol=f"S{seq}")])
        for port, lag in zip(self.random.sample([26400, 26401], 2), (0, 9 * US)):
            frame = frames.ethernet(frames.udp(EXCHANGE, ("239.0.0.1", port), datagram))
            self.records.append((time_ns + lag + 2 * US, frames.metamako(frame, time_ns + lag + TAI)))
        if seq % 10 == 9:
            return
        names = [f"O{seq}-{n}" for n in range(1 + (seq % 10 == 3))]
        marks = [("decide", time_ns + 11 * US + n, seq, name) for n, name in enumerate(names)]
        packet = frames.udp(TRADER, APPLIANCE, messages.tap(self.datagrams, marks))
        self.datagrams += 1
        for n, piece in enumerate(frames.fragments(packet, 48, ip_id=seq) if seq % 10 == 4 else [packet]):
            self.add(time_ns + 30 * MS + n, piece)
        for n, name in enumerate(names):
            self.add_order(name, time_ns + (30 + 200 * n) * US, answered=seq % 10 != 5)

    def add_order(self, name, time_ns, answered):
        self.orders += 1
        order = messages.fix_order(self.orders, name, (55, "ZVZZT"), (448, "X"), (448, "Y"))
        cuts = sorted({0, len(order), *self.random.sample(range(len(order)), self.random.randrange(3))})
        segments = [self.fix.send(order[begin:end]) for begin, end in zip(cuts, cuts[1:])]
        self.random.shuffle(segments)
        for n, segment in enumerate(segments):
            self.add(time_ns + n * 1001, segment)
        if answered:
            ack = self.fix.reply(messages.fix_report(self.orders, name))
            time_ns += 50 * US + self.random.randrange(50 * US)
            self.add(time_ns, ack)
            if self.orders % 5 == 0:
                self.add(time_ns + US, ack, early_ns=3 * US)  # a mirror copy that comes second but was stamped first

    def add_ouch(self):
        """No segment but the first starts at a message."""
        self.add(START, self.ouch.send(messages.soup_login()))
        self.add(START + US, self.ouch.reply(messages.soup_accepted()))
        stream = b"".join(messages.ouch42_enter(f"T{n}") for n in range(41))
        size = len(stream) // 41
        for n in range(40):
            self.add(START + (n + 1) * MS, self.ouch.send(stream[n and n * size + 7:(n + 1) * size + 7]))
            self.add(START + (n + 1) * MS + 40 * US + n, self.ouch.reply(messages.ouch42_accepted(f"T{n}")))


@pytest.fixture(scope="module")
def traffic():
    return Traffic()


@pytest.fixture(scope="module")
def appliance(traffic, tmp_path_factory):
    capture = tmp_path_factory.mktemp("export") / "all.pcap"
    capture.write_bytes(frames.pcap(traffic.records))
    with Appliance(CONFIG, replay=[capture]) as running:
        yield running


def analyze(appliance, capture):
    out = appliance.folder / "journeys.jsonl"
    hopstitch("analyze", capture, "-c", appliance.config, "--journeys", out)
    return [json.loads(line) for line in out.read_text().splitlines()]


def find(appliance, wanted):
    return appliance.get("journeys", id=wanted)["journeys"][0]


def times_of(journey):
    return {step["name"]: step["time"] for step in journey["steps"] if step["time"]}


def export(appliance, journey, **parameters):
    reply = appliance.request(f"journeys/{journey['key']}/packets", **parameters)
    assert reply.status == 200, reply.text
    path = appliance.folder / "export.pcapng"
    path.write_bytes(reply.body)
    return path


def packets_of(path):
    data, at, packets = path.read_bytes(), 0, []
    while at < len(data):
        kind, length = struct.unpack_from("<II", data, at)
        if kind == 6:
            high, low, captured = struct.unpack_from("<3I", data, at + 12)
            packets.append((high << 32 | low, data[at + 28:at + 28 + captured]))
        at += length
    return packets


def test_analyze_on_an_export_gives_the_same_journey(appliance, traffic):
    everything = analyze(appliance, appliance.replay[0])
    wanted = [f"O{seq}-0" for seq in range(1, 25) if seq % 10 != 9] + ["O13-1", "19", "T0", "T17", "T39"]
    statuses = set()
    for name in wanted:
        journey = find(appliance, name)
        [original] = [j for j in everything if j["times"] == times_of(journey)]
        path = export(appliance, journey)
        # An export ends before the timeout does.
        assert original | ({"reason": "capture_ended"} if original["status"] == "lost" else {}) in analyze(
            appliance, path), name
        assert set(packets_of(path)) <= set(traffic.records)
        assert appliance.get(f"journeys/{journey['key']}/messages")["warnings"] == []
        statuses.add(journey["status"])
    assert statuses == {"complete", "lost", "filtered"}


def test_an_export_has_both_lines_every_piece_and_nothing_else(appliance):
    journey = find(appliance, "O24-0")
    report = appliance.get(f"journeys/{journey['key']}/messages")
    tick, decide, order, ack = report["steps"]
    assert report["outcome"] == "found"
    assert [len(step["frames"]) for step in (tick, decide, ack)] == [2, 3, 1]
    numbers = sorted(number for step in report["steps"] for number in step["frames"])
    assert numbers == list(range(1, len(packets_of(export(appliance, journey))) + 1))
    assert (tick["type"], tick["fields"]["seq"], decide["fields"]["link"]) == ("A", "24", "O24-0")
    assert (order["fields"]["Symbol"], ack["type"]) == ("ZVZZT", "8")
    assert {"X", "Y"} <= set(order["fields"].values())


def test_tshark_shows_the_same_times(appliance):
    journey = find(appliance, "O22-0")
    fields = ["-T", "fields", "-e", "frame.time_epoch", "-e", "frame.comment"]
    shown = subprocess.run(["tshark", "-n", "-r", export(appliance, journey), *fields], capture_output=True, text=True,
                           check=True)
    rows = [line.split("\t") for line in shown.stdout.splitlines()]
    times = {comment.split()[0]: int(epoch.replace(".", "")) for epoch, comment in rows}
    tick, _, order, ack = (int(step["time"]) for step in journey["steps"])
    assert (times["order"], times["ack"]) == (order, ack)
    assert times["tick"] == tick + 2 * US, "the frame keeps its capture time, and the trailer has the step's"
    assert f"tick at 2026-05-28T20:26:40.{tick % 10**9}Z" in [comment for _, comment in rows]


def test_a_margin_adds_exactly_the_traffic_around(appliance, traffic):
    journey = find(appliance, "O62-0")
    own = packets_of(export(appliance, journey))
    margin = 150 * MS
    path = export(appliance, journey, margin_ns=margin)
    assert packets_of(path) == [r for r in traffic.records if own[0][0] - margin <= r[0] <= own[-1][0] + margin]
    assert times_of(journey) in [j["times"] for j in analyze(appliance, path)]


ROLLING_CONFIG = """
streams: [{name: app, protocol: tap, filter: udp dst port 7700}]
paths:
  - name: work
    timeout: 10ms
    steps: [{name: in, stream: app, type: in, id: id}, {name: out, stream: app, type: out, id: id}]
"""


def work(number, time_ns, latency_ns):
    return messages.tap(number, [("in", time_ns, f"W{number}"), ("out", time_ns + latency_ns, f"W{number}")])


def test_old_packets_age_out_but_those_of_alerts_and_outliers_stay(tmp_path):
    records = []
    for n in range(6000):
        time_ns = START + n * 10 * MS
        packet = frames.udp(TRADER, APPLIANCE, work(n, time_ns, 900 * US if n == 250 else 5 * US + n))
        records.append((time_ns + MS, frames.ethernet(packet).ljust(1400, b"\0")))
    capture = tmp_path / "long.pcap"
    capture.write_bytes(frames.pcap(records))
    more = "evidence: {size: 4MB}\nalerts: [{name: slow, path: work, metric: max, above: 100us, window: 1s}]"
    with Appliance(ROLLING_CONFIG + more, replay=[capture]) as running:
        def packets(name):
            [journey] = running.get("journeys", id=name)["journeys"]
            return running.request(f"journeys/{journey['key']}/packets")

        assert packets("W5950").status == 200
        assert records[250][1] in packets("W250").body
        assert records[290][1] in packets("W290").body, "in the alert's window"
        assert records[999][1] in packets("W999").body, "the slowest of its second"
        gone = packets("W950")
        assert gone.status == 410
        assert "aged out" in gone.text and "reaches back to 2026-05-28T20:27:" in gone.text
        assert sum(file.stat().st_size for file in (running.data_dir / "evidence").iterdir()) <= 4 * 10**6


def test_live_packets_export_as_soon_as_the_journey_shows():
    with Appliance("sources: [{name: taps, udp: '127.0.0.1:TAP_PORT'}]" +
                   ROLLING_CONFIG.replace("filter: udp dst port 7700", "source: taps")) as running:
        now = time.time_ns()
        running.send(*(work(n, now + n * US, 700 + n) for n in range(5)))
        [journey] = running.wait_for(lambda: running.get("journeys", id="W3")["journeys"], "the journey")
        [again] = analyze(running, export(running, journey))
        assert again["times"] == times_of(journey) == {"in": str(now + 3 * US), "out": str(now + 3 * US + 703)}
