"""A minute of trading with known latencies and planted faults, for the dashboard to show."""

from support.frames import NS, ethernet, pcapng
from support.mirror import Mirror

CONFIG = """
streams:
  - name: feed
    protocol: itch50
    lines: [{name: a, filter: udp dst port 26400}, {name: b, filter: udp dst port 26401}]
  - {name: app, protocol: tap, filter: udp dst port 7700}
  - {name: orders, protocol: fix, filter: tcp port 9876}
paths:
  - name: tick_to_trade
    timeout: 20ms
    by: [Symbol]
    steps:
      - {name: tick, stream: feed, type: A, id: seq}
      - {name: decoded, stream: app, type: decoded, id: id}
      - {name: decided, stream: app, type: decided, id: id, becomes: link, selective: true, fanout: true}
      - {name: order, stream: orders, type: D, id: ClOrdID}
      - {name: ack, stream: orders, type: "8", id: ClOrdID}
alerts:
  - {name: slow, path: tick_to_trade, metric: max, above: 200us, window: 5s}
"""

START_NS = 1586266760 * NS  # 2020-04-07 13:39:20 UTC
TICKS = range(1, 1200)
STALLED = range(720, 740, 2)  # in the second 13:39:56, and all for ZSLOW
WORST, HOSTILE, UNANSWERED, FANNED_OUT, NEVER_SENT = 728, 730, 100, 200, 300
HOSTILE_ID = "<img src=x onerror=alert(1)>"
LINE_B_LEAD_NS = 150


def start_of(tick):
    return START_NS + tick * NS // 20 + 13_334_123


def order_ids(tick):
    return {HOSTILE: [HOSTILE_ID], FANNED_OUT: ["FIRST", "SECOND"]}.get(tick, [f"ORD-{tick}"])


def hops_of(tick):
    stall = 300_000 if tick == WORST else 200_000 + tick if tick in STALLED else 0
    return [2000 + tick * 37 % 200, 1000 + tick * 53 % 300 + stall, 4000 + tick * 71 % 400, 30_000 + tick * 977 % 5000]


def write_capture(path, stamps="kernel"):
    mirror, orders = Mirror(connected_ns=START_NS), 0
    for tick in (tick for tick in TICKS if tick != NEVER_SENT):
        start = start_of(tick)
        decoded, decided, sent, answered = (start + sum(hops_of(tick)[:hops]) for hops in range(1, 5))
        symbol = "ZSLOW" if tick in STALLED or tick % 10 == 1 else "ZFAST"
        mirror.tick(tick, [start + LINE_B_LEAD_NS, start], symbol=symbol)
        mirror.marks(start + 1_000_000, ("decoded", decoded, tick),
                     *(("decided", decided, tick, order) for order in order_ids(tick)))
        for sibling, order in enumerate(order_ids(tick)):
            orders += 1
            mirror.order(sent + sibling * 50_000, orders, order, symbol)
            if tick != UNANSWERED:
                mirror.report(answered + sibling * 50_000, orders, order)
    records = [(time_ns, ethernet(packet)) for time_ns, packet in sorted(mirror.packets)]
    path.write_bytes(pcapng(records, description=f"hopstitch/1 source=0 interface=0 stamps={stamps}".encode()))
    return path
