"""A small planted floor: more channels than fit a page, more symbols than fit a list, and a step on two streams."""

import random
from dataclasses import dataclass

from support.analysis import marks
from support.frames import udp, write_packets
from support.messages import itch_add, moldudp64

SECOND = 10**9
START = 1_790_000_000 * SECOND
CHANNELS, ROUNDS, SPACING = 120, 40, 100_000_000
B_BEHIND = 900
# By name. Line b of the flaky one loses every other datagram of one burst, too many to list one by one.
GAPPED, FLAKY, GONE_QUIET, NEVER_HEARD = "7", "30", "90", "120"
GAP, BURST, BURST_ROUND, QUIET_FROM = range(20, 23), 2400, 12, 10
LISTED = 1000  # of one line's gaps in a second
SLOW = "S1499"
SYMBOLS = [f"S{n}" for n in range(1500)]


def address(channel, line):
    return f"233.252.{'ab'.index(line)}.{channel}", 14000


def _entry(channel):
    return "      - {name: '%d', a: '%s:%d', b: '%s:%d'}" % (channel, *address(channel, "a"), *address(channel, "b"))


CONFIG = """
name: floor
streams:
  - name: feed
    protocol: itch50
    stale_after: 1s
    channels:
""" + "\n".join(map(_entry, range(1, CHANNELS + 1))) + """
  - {name: backup, protocol: itch50, filter: udp dst port 26400}
  - {name: app, protocol: tap, filter: udp dst port 7700}
paths:
  - name: decode
    timeout: 20ms
    by: [symbol, channel]
    steps:
      - {name: tick, stream: [feed, backup], type: A, id: order_ref}
      - {name: decoded, stream: app, type: decoded, id: id}
alerts:
  - {name: quiet, metric: stale, stream: feed}
"""


@dataclass
class Tick:
    channel: str
    seq: int
    symbol: str
    time_ns: int
    latency_ns: int
    lines: str


def plant_ticks():
    chance, ticks = random.Random(14), []
    for number in range(1, CHANNELS):
        channel, seq = str(number), 0
        for turn in range(QUIET_FROM if channel == GONE_QUIET else ROUNDS):
            in_burst = (channel, turn) == (FLAKY, BURST_ROUND)
            for place in range(BURST if in_burst else 1):
                seq += 1
                symbol = SLOW if len(ticks) % 200 == 0 else SYMBOLS[len(ticks) * 7 % 1499]
                latency_ns = chance.randrange(2000, 4000) + 80_000 * (symbol == SLOW)
                time_ns = START + turn * SPACING + number * 500_000 + place * 10_000
                if channel != GAPPED or seq not in GAP:
                    ticks.append(Tick(channel, seq, symbol, time_ns, latency_ns, "a" if place % 2 else "ab"))
    return sorted(ticks, key=lambda tick: tick.time_ns)


TICKS = plant_ticks()


def write_capture(path):
    packets = []
    for ref, tick in enumerate(TICKS):
        payload = moldudp64(tick.seq, [itch_add(ref, tick.symbol)], session=f"S{tick.channel}")
        packets += [(tick.time_ns + B_BEHIND * (line == "b"),
                     udp(("10.0.0.9", 5000), address(tick.channel, line), payload)) for line in tick.lines]
        packets.append((tick.time_ns + 100_000, marks(ref, ("decoded", tick.time_ns + tick.latency_ns, ref))))
    return write_packets(path, sorted(packets))


# As many streams and paths as there may be. One stream's steps may name only 255 types, hence several for the marks.
LAST_FEED, TAPS = 1018, 5
WIDE_CONFIG = "\n".join([
    "streams:",
    *(f"  - {{name: s{n}, protocol: fix, filter: tcp port {20000 + n}}}" for n in range(LAST_FEED)),
    f"  - {{name: s{LAST_FEED}, protocol: itch50, filter: udp dst port 26400}}",
    *(f"  - {{name: app{n}, protocol: tap, filter: udp dst port {7700 + n}}}" for n in range(TAPS)),
    "paths:",
    *(f"  - {{name: p{n}, timeout: 20ms, steps: [{{name: in, stream: s{min(n, LAST_FEED)}, type: A, id: seq}},"
      f" {{name: out, stream: app{(1023 - n) % TAPS}, type: m{n}, id: id}}]}}" for n in range(1024)),
    "alerts: [{name: gap, metric: gaps}, {name: slow, path: p1023, metric: max, above: 1us}]"])


def write_wide_capture(path):
    """The last feed has two gaps, and the last path one journey of 5 us."""
    packets = [(START + seq * SECOND, udp(("10.0.0.9", 5000), ("233.252.0.1", 26400), moldudp64(seq, [itch_add(seq)])))
               for seq in (1, 3, 6)]
    packets.append((START + SECOND + 9000, marks(0, ("m1023", START + SECOND + 5000, 1))))
    return write_packets(path, sorted(packets))
