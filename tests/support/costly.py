"""Quotes and the orders that take them. The later an order leaves, the worse it fares, by planted shares."""

import random
from dataclasses import dataclass

from support.analysis import MS, T0, US
from support.frames import Connection, write_packets
from support.messages import fix_order, fix_report

CONFIG = """\
name: desk
streams:
  - {name: quotes, protocol: fix, filter: tcp port 9000}
  - {name: venue, protocol: fix, filter: tcp port 9876, orders: true}
paths:
  - name: by_id
    timeout: 5ms
    by: [Symbol]
    steps: [{name: quote, stream: quotes, type: S, id: ClOrdID}, {name: order, stream: venue, type: D, id: ClOrdID}]
  - name: by_symbol
    keep: notable
    timeout: 5ms
    steps:
      - {name: quote, stream: quotes, type: S, id: Symbol}
      - {name: order, stream: venue, type: D, id: Symbol, match: last_before}
  - name: by_quote
    timeout: 5ms
    steps: [{name: quote, stream: quotes, type: S, id: QuoteID}, {name: order, stream: venue, type: D, id: QuoteID}]
  - name: to_ack
    timeout: 5ms
    steps:
      - {name: order, stream: venue, type: D, id: ClOrdID}
      - {name: ack, stream: venue, type: "8", where: {ExecType: "0"}, id: ClOrdID}
  - name: unkept
    timeout: 5ms
    keep: none
    steps: [{name: quote, stream: quotes, type: S, id: ClOrdID}, {name: order, stream: venue, type: D, id: ClOrdID}]
"""
ODD_ID = "<img src=x onerror=alert(1)>"
FATES = ["filled", "chased", "cancelled", "rejected", "open", "holed"]
# By latency: the band that it falls in, and the weight of each fate.
BANDS = {10 * US: (10 * US, 15 * US, [16, 2, 1, 0, 1, 1]), 69_999: (50 * US, 70 * US, [8, 4, 4, 2, 2, 1]),
         250 * US: (200 * US, 300 * US, [1, 2, 9, 6, 3, 1])}


@dataclass
class Order:
    id: str
    symbol: str
    quantity: int
    sent_ns: int
    latency_ns: int
    fate: str
    shares_segment: bool

    @property
    def outcome(self):
        return {"chased": "filled", "holed": "filled"}.get(self.fate, self.fate)

    @property
    def filled(self):
        return {"cancelled": 30, "open": 30, "rejected": 0}.get(self.fate, self.quantity)


def plant():
    """Every tenth segment carries two orders."""
    rng, made = random.Random(4), []
    for n in range(120):
        for symbol in ["VOD", "BP"] if n % 10 == 0 else [rng.choice(["VOD", "BP"])]:
            latency_ns = rng.choice(list(BANDS))
            fate = rng.choices(FATES, BANDS[latency_ns][2])[0] if made else "chased"
            made.append(Order(f"O{len(made)}" if made else ODD_ID, symbol, 100 * rng.randint(1, 9),
                              T0 + (n + 1) * 20 * MS, latency_ns, fate, n % 10 == 0))
    return made


ORDERS = plant()


def messages(order):
    """After its sending: whether each is the client's, its ClOrdID, its ExecType, its size, and the total filled."""
    id, rest = order.id, order.quantity - 30
    begun = [(False, id, "0", 0, 0), (False, id, "F", 30, 30)]
    return {"filled": [*begun, (False, id, "F", rest, order.quantity)],
            "holed": [begun[0], (False, id, "F", rest, order.quantity)],
            "chased": [*begun, (True, id + "R", "G", 0, 0), (False, id + "R", "5", 0, 30),
                       (False, id + "R", "F", rest, order.quantity)],
            "cancelled": [*begun, (False, id, "4", 0, 30)], "open": begun,
            "rejected": [(False, id, "8", 0, 0)]}[order.fate]


def write_capture(path):
    quotes, venue, packets = Connection(server=("10.0.0.3", 9000)), Connection(), []
    numbers = {"quote": 0, "client": 0, "venue": 0}

    def seq(name):
        numbers[name] += 1
        return numbers[name]

    for sent_ns in sorted({order.sent_ns for order in ORDERS}):
        together = [order for order in ORDERS if order.sent_ns == sent_ns]
        for order in sorted(together, key=lambda order: -order.latency_ns):
            quote = fix_order(seq("quote"), order.id, (117, "Q" + order.id), (55, order.symbol), kind="S")
            packets.append((sent_ns - order.latency_ns, quotes.reply(quote)))
        packets.append((sent_ns, venue.send(b"".join(
            fix_order(seq("client"), order.id, (117, "Q" + order.id), (55, order.symbol), (54, 1),
                      (38, order.quantity), (44, "10.25")) for order in together))))
        time_ns = sent_ns
        for order in together:
            for is_clients, id, kind, size, filled in messages(order):
                time_ns += 40 * US
                terms = [(38, order.quantity), (44, "10.5" if id != order.id else "10.25")]
                terms += [(41, order.id)] * (kind in "G5")
                left = 0 if kind in "48" else order.quantity - filled
                report = (37, "V" + order.id), (17, f"E{len(packets)}"), (32, size), (31, terms[1][1]), (14, filled)
                if is_clients:
                    packet = venue.send(fix_order(seq("client"), id, *terms, kind="G"))
                else:
                    packet = venue.reply(fix_report(seq("venue"), id, *terms, *report, (151, left), exec_type=kind))
                packets.append((time_ns, packet))
    return write_packets(path, packets)


def expected_bands(orders):
    """Rows of latency_cost(), up to `reject_rate`."""
    rows = []
    for latency_ns, (from_ns, to_ns, _) in BANDS.items():
        fates = [order.fate for order in orders if order.latency_ns == latency_ns]
        counted = [order for order in orders if order.latency_ns == latency_ns and order.fate not in ("open", "holed")]
        quantity, filled = sum(order.quantity for order in counted), sum(order.filled for order in counted)
        rows.append({"from_ns": from_ns, "to_ns": to_ns, "orders": len(fates), "open": fates.count("open"),
                     "unseen": fates.count("holed"), "counted": len(counted), "rejected": fates.count("rejected"),
                     "quantity": quantity, "filled": filled, "fill_ratio": filled / quantity,
                     "reject_rate": fates.count("rejected") / len(counted)})
    return rows
