"""A planted capture of a trading desk, and the truth about it, for tests of the API and the page."""

import functools
import random
from dataclasses import dataclass

from support.frames import write_packets
from support.mirror import Mirror

SECOND = 10**9
START = 1586266796413334123
TICKS, SPACING = 3000, 50_000_000
STALL = range(1300, 1500)  # these ticks' orders for SLOW leave 200 us late
LINE_B_BEHIND = 700
MISSING, LOST, FANNED_OUT, NEGATIVE = 500, 601, 702, 804
HOST = 'tra"der\\\n<b>'
SYMBOLS = ["SLOW", "AAPL", "MSFT", '=1+"2",<i>']
ODD_IDS = ["<img src=x onerror=alert(1)>", "=cmd|' /C calc'!A0", "'); DROP SCHEMA hopstitch; --",
           'a"b\\c,\r\nd', "é/%?&"]

CONFIG = """
name: desk
streams:
  - name: feed
    protocol: itch50
    lines: [{name: a, filter: udp dst port 26400}, {name: b, filter: udp dst port 26401}]
  - {name: orders, protocol: fix, filter: tcp port 9876}
  - {name: app, protocol: tap, filter: udp dst port 7700}
paths:
  - name: trade
    timeout: 20ms
    by: [Symbol]
    steps:
      - {name: tick, stream: feed, type: A, id: seq}
      - {name: decision, stream: app, type: decide, id: id, becomes: link, selective: true, fanout: true}
      - {name: order, stream: orders, type: D, id: ClOrdID}
alerts:
  - {name: slow, path: trade, metric: p99, above: 100us, clear: 80us, window: 10s}
"""


@dataclass
class Trade:
    """A tick that led to a decision. `order_ns` is None if the order never showed."""

    seq: int
    order_id: str
    symbol: str | None
    tick_ns: int
    decision_ns: int
    order_ns: int | None

    def latency(self, hop):
        begin, end = {0: (self.tick_ns, self.decision_ns), 1: (self.decision_ns, self.order_ns),
                      "total": (self.tick_ns, self.order_ns)}[hop]
        return end and end - begin


def plant_trades():
    chance = random.Random(6)
    names = {1: str(START), **{10 + 3 * n: text for n, text in enumerate(ODD_IDS)}}
    trades = []
    for seq in range(1, TICKS + 1):
        for sibling in range(0 if seq % 3 == 2 else 2 if seq == FANNED_OUT else 1):
            symbol = SYMBOLS[seq % len(SYMBOLS)]
            tick_ns = START + (seq - 1) * SPACING
            decision_ns = tick_ns + (-40 if seq == NEGATIVE else chance.randrange(2000, 4000) + 2000 * sibling)
            order_ns = decision_ns + chance.randrange(5000, 9000) + 4000 * sibling
            order_ns += 200_000 if seq in STALL and symbol == "SLOW" else 0
            trade = Trade(seq, names.get(seq, f"O{seq}-{sibling}"), symbol, tick_ns, decision_ns, order_ns)
            if seq == LOST:
                trade.symbol = trade.order_ns = None
            trades.append(trade)
    return trades


TRADES = plant_trades()


def _packets(trades):
    mirror = Mirror()
    for seq in set(range(1, TICKS + 1)) - {MISSING}:
        time_ns = START + (seq - 1) * SPACING
        mirror.tick(seq, [time_ns, time_ns + LINE_B_BEHIND])
    for number, trade in enumerate(trades, 1):
        mirror.marks(trade.decision_ns + 500_000, ("decide", trade.decision_ns, trade.seq, trade.order_id), host=HOST)
        if trade.order_ns:
            mirror.order(trade.order_ns, number, trade.order_id, trade.symbol)
    return sorted(mirror.packets)


_usual_packets = functools.cache(lambda: _packets(TRADES))


def write_capture(path, trades=TRADES):
    return write_packets(path, _packets(trades))


def write_period(path, since_ns, until_ns, shift_ns=0):
    return write_packets(path, [(time_ns + shift_ns, packet) for time_ns, packet in _usual_packets()
                                if since_ns <= time_ns < until_ns])
