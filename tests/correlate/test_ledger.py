"""Under random faults of every kind at once, each packet, message and event is still in exactly one counter."""

import random

import pytest
from support.analysis import MS, S, STREAMS, T0, US, analyze_files, marks, ticks
from support.frames import Connection, ethernet, pcap, udp
from support.messages import fix_order

CONFIG = STREAMS + """
paths:
  - name: trade
    timeout: 20ms
    max_open: 64
    by: [process]
    steps:
      - {name: tick, stream: feed, id: seq}
      - {name: decided, stream: app, id: id, becomes: link, selective: true, fanout: true}
      - {name: order, stream: orders, id: ClOrdID}
"""


def traffic(rng):
    line, time = Connection(), T0
    for n in range(1, 700):
        time += rng.choice([3 * US, 100 * US, 5 * MS])
        yield time, ticks(2 * n, 2)
        yield time + US, marks(n, ("decided", time + 700, 2 * n, f"o{n}"), ("decided", time + 900, 2 * n + 1, n))
        yield time + 2 * US, line.send(fix_order(n, f"o{n}"))
        if rng.random() < 0.05:
            yield time, udp(("10.0.0.5", 53), ("10.0.0.6", 53), b"of no stream")


def spoil(rng, time, frame):
    """Gives what the capture shows of one frame."""
    fault = rng.randrange(60)
    at = rng.randrange(len(frame))
    return {0: [],
            1: [(time, frame)] * 2,
            2: [(time, frame[:at])],
            3: [(time, frame[:at] + bytes([rng.randrange(256)]) + frame[at + 1:])],
            4: [(time + rng.choice([-S, -200 * MS, 3 * S, 9000 * S]), frame)],
            5: [(time, frame), (time + 300 * MS, frame)],
            6: [(time, rng.randbytes(len(frame)))]}.get(fault, [(time, frame)])


@pytest.mark.parametrize("seed", range(12))
def test_the_sums_hold_on_any_number_of_cores(tmp_path, seed):
    rng = random.Random(seed)
    records = [record for time, packet in traffic(rng) for record in spoil(rng, time, ethernet(packet))]
    for _ in range(30):
        records.insert(rng.randrange(len(records)), records.pop(rng.randrange(len(records))))
    capture = tmp_path / "faults.pcap"
    capture.write_bytes(pcap(records))
    one, two = (analyze_files(tmp_path, CONFIG, [capture], "--cores", cores) for cores in (1, 2))
    assert one == two
    assert one.summary["packets"]["received"] == len(records)
    assert all(one.path[fate] for fate in ("joined", "orphans", "late")) and one.path["journeys"]["complete"] > 100
