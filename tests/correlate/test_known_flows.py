"""The filters' answer for a flow is remembered, which must give what asking them for each packet gives."""

import random
import re
from pathlib import Path

import pytest
from support import messages
from support.analysis import MS, S, T0, US, analyze_files, ticks
from support.frames import Connection, ethernet, exablaze, metamako, pcap, udp

SCHEMA = Path(__file__).parents[1] / "protocols" / "orders.xml"
TEMPLATES = re.findall(r'<sbe:message [^>]*\bid="(\d+)"', SCHEMA.read_text())[:2]
FEEDS = {
    "itch50": ("A", lambda seq, kinds: messages.moldudp64(
        seq, [(messages.itch_add, messages.itch_delete)[kind](seq) for kind in kinds])),
    "iex": ("T", lambda seq, kinds: messages.iextp(
        seq, [(messages.iex_trade(seq), b"S" + bytes(9))[kind] for kind in kinds])),
    "xdp": ("2", lambda seq, kinds: messages.xdp(seq, [((2, 32)[kind], bytes(12)) for kind in kinds])),
    f"mdp3, schema: {SCHEMA}": (TEMPLATES[0], lambda seq, kinds: messages.mdp3(
        seq, [messages.sbe(int(TEMPLATES[kind]), bytes(120)) for kind in kinds])),
}
CONFIG = """
streams:
  - {name: feed, protocol: %s, filter: udp dst port 26400 %%(more)s, timestamps: %s, offset: 3ns}
  - {name: orders, protocol: fix, filter: tcp port 9876, timestamps: %s}
paths:
  - name: p
    timeout: 5ms
    steps: [{name: tick, stream: feed, type: "%s", id: seq}, {name: order, stream: orders, id: ClOrdID}]
"""
STAMPERS = {"source": lambda frame, time_ns, fcs: frame, "metamako": metamako, "exablaze": exablaze}


def damaged(rng, frame):
    if rng.random() < 0.03:
        return frame[:rng.randrange(len(frame))]
    if rng.random() > 0.2:
        return frame
    at = rng.randrange(min(len(frame), 120))
    return frame[:at] + bytes([rng.choice([0, 1, 255, frame[at] ^ 1])]) + frame[at + 1:]


@pytest.mark.parametrize("stamps", STAMPERS)
@pytest.mark.parametrize("protocol", FEEDS, ids=lambda protocol: protocol.split(",")[0])
def test_remembered_and_fresh_answers_agree_on_damaged_traffic(tmp_path, protocol, stamps):
    rng, line, records, seq = random.Random(protocol[:3] + stamps), Connection(), [], 1
    wanted_type, payload = FEEDS[protocol]
    for n in range(1, 1500):
        kinds = [rng.randrange(2) for _ in range(rng.randrange(5))]
        packets = [udp(("10.0.0.9", 5000), (f"233.252.0.{copy}", 26400), payload(seq, kinds))
                   for copy in rng.choice([[1], [1], [1, 1], [1, 2]])]
        packets += [line.send(messages.fix_order(n, seq))] * rng.randrange(2)
        seq += 1 if "mdp3" in protocol else len(kinds)
        for packet in packets:
            time_ns = T0 + n * 200 * US - rng.choice([0] * 50 + [150 * MS]) + rng.randrange(US)
            frame = STAMPERS[stamps](ethernet(packet, [7] * rng.randrange(2)), time_ns - 9, fcs=n % 2)
            records.append((time_ns, damaged(rng, frame)))
    capture = tmp_path / "capture.pcap"
    capture.write_bytes(pcap(records))
    config = CONFIG % (protocol, stamps, stamps, wanted_type)
    # A filter that reads a packet's length has to judge each anew, so no flow is ever known.
    remembered, fresh = (analyze_files(tmp_path, config % {"more": more}, [capture]) for more in ("", "and len > 0"))
    assert remembered == fresh
    assert remembered.path["journeys"]["complete"] > 50 and remembered.stream("feed")["malformed_short"] > 0


def test_a_trailer_that_also_reads_as_a_time_four_bytes_further_on(tmp_path):
    times = [1000 * S + 700 + 100 * n for n in range(7)]
    capture = tmp_path / "capture.pcap"
    capture.write_bytes(pcap((time + 50, metamako(ethernet(ticks(n + 1)), time, fcs=True))
                             for n, time in enumerate(times)))
    got = analyze_files(tmp_path, CONFIG % ("itch50", "metamako", "metamako", "A") % {"more": ""}, [capture])
    assert [int(journey["times"]["tick"]) - 3 for journey in got.journeys] == times
