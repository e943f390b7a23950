"""Two FIX sessions that count their orders alike. FIRM1's ORD-17 is never answered."""

import random
from dataclasses import dataclass

from support.analysis import MS, T0, US
from support.frames import Connection
from support.messages import fix_order, fix_report

CONFIG = """\
streams: [{name: orders, protocol: fix}]
paths:
  - name: round_trip
    timeout: 50ms
    by: [Symbol]
    fields: [Account, Text, order.Price, ack.Price, ack.OrderID]
    steps:
      - {name: order, stream: orders, type: D, id: [SenderCompID, ClOrdID]}
      - {name: ack, stream: orders, type: "8", id: [TargetCompID, ClOrdID]}
  - name: sending
    timeout: 1ms
    steps: [{name: sent, stream: orders, type: D, id: ClOrdID}, {name: seen, stream: orders, type: D, id: ClOrdID}]
"""


@dataclass
class Order:
    time: int
    firm: str
    id: str
    symbol: str
    fields: dict

    @property
    def values(self):
        """By the names that a search may use."""
        return {name.replace("ack.O", "O"): value for name, value in self.fields.items()} | {"Symbol": self.symbol}


def orders():
    rng, made = random.Random(2), []
    for n in range(600):
        firm, id = f"FIRM{1 + n % 2}", "5000" if n == 100 else f"ORD-{n // 2}"
        answered = (firm, id) != ("FIRM1", "ORD-17")
        made.append(Order(T0 + n * 6 * MS + n, firm, id, rng.choice(["VOD", "BP", "A1"]), {
            "Account": rng.choice(["A1", "A11", "a long account é", None]),
            "Text": f"<b>\033 '\"|= {n}" if n % 5 else None,
            "order.Price": str(rng.randrange(5)),
            "ack.Price": str(rng.randrange(5)) if answered else None,
            "ack.OrderID": f"X{n}" if answered else None}))
    return made


def records(orders, port=40000):
    links = {firm: Connection((f"10.0.1.{firm[-1]}", port)) for firm in ("FIRM1", "FIRM2")}
    sent, answered, packets = dict.fromkeys(links, 0), dict.fromkeys(links, 0), []
    for order in orders:
        link, fields = links[order.firm], order.fields
        sent[order.firm] += 1
        tags = {55: order.symbol, 1: fields["Account"], 58: fields["Text"], 44: fields["order.Price"], 554: "hunter2"}
        given = [(tag, value) for tag, value in tags.items() if value is not None]
        packets.append((order.time, link.send(fix_order(sent[order.firm], order.id, *given, sender=order.firm))))
        if fields["ack.OrderID"]:
            answered[order.firm] += 1
            packets.append((order.time + 50 * US, link.reply(fix_report(
                answered[order.firm], order.id, (44, fields["ack.Price"]), (37, fields["ack.OrderID"]),
                target=order.firm))))
    return packets
