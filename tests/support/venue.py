"""A model of a venue and its clients, which speaks each order protocol and knows what became of every order."""

import functools
import random
import struct
from dataclasses import dataclass, field

from support.frames import Connection
from support.messages import boe, fix, sbe, soup, soup_accepted, soup_login

US, MS, SECOND = 10**3, 10**6, 10**9
START = 1_780_002_000 * SECOND - 2 * SECOND + 123_456_789  # so that an hour ends on the way
COLUMNS = """session, order_id, symbol, quantity::int, filled::int, price::float, outcome, sent_ns, ack_ns,
             first_fill_ns, messages, fills, replaces, complete"""


@dataclass
class Order:
    """`price` is in quarters."""
    session: "Session"
    ids: list
    symbol: int
    quantity: int
    price: int
    sent_ns: int = None
    ack_ns: int = None
    first_fill_ns: int = None
    messages: int = 0
    replaces: int = 0
    busted: int = 0
    ending: str = None
    fills: dict = field(default_factory=dict)
    requests: list = field(default_factory=list)

    def __post_init__(self):
        self.id, self.venue_id = self.ids[0], 7000 + self.session.base + self.ids[0]

    @property
    def filled(self):
        return sum(self.fills.values())

    @property
    def remaining(self):
        return 0 if self.ending else self.quantity - self.filled - self.busted

    @property
    def outcome(self):
        return "filled" if self.filled == self.quantity else self.ending or ("open" if self.remaining else "cancelled")

    def row(self):
        return (self.session.name, str(self.ids[0]), str(self.symbol), self.quantity, self.filled, self.price / 4,
                self.outcome, self.sent_ns, self.ack_ns, self.first_fill_ns, self.messages, len(self.fills),
                self.replaces, True)


@dataclass
class Event:
    """One message, with the order as it stood then."""
    kind: str
    order: Order
    id: int
    previous: int = None
    quantity: int = None
    price: int = None
    size: int = 0
    execution: int = 0
    amended: int = 0
    seq: int = 0
    rejected_seq: int = 0
    time_ns: int = 0

    def __post_init__(self):
        self.quantity, self.price = self.quantity or self.order.quantity, self.price or self.order.price
        self.filled, self.remaining = self.order.filled, self.order.remaining


def text(value, size, padding=b"\0"):
    return str(value).encode().ljust(size, padding)


class Fix:
    name, has_session_rejects, amendments, cancel_has_id = "F{}>VENUE", True, ("bust", "correction"), True
    TYPES = {"accepted": "0", "replaced": "5", "fill": "F", "bust": "H", "correction": "G", "cancelled": "4",
             "expired": "C", "rejected": "8"}

    def framed(self, session, kind, seq, *fields, is_clients=False):
        names = [f"F{session.number}", "VENUE"][::1 if is_clients else -1]
        return fix((35, kind), *zip((49, 56), names), (34, seq), *(pair for pair in fields if pair[1] is not None))

    def login(self, session, _):
        session.seq += 1
        session.answers.append(None)
        return (self.framed(session, "A", session.seq, is_clients=True),
                self.framed(session, "A", len(session.answers)))

    def request(self, event):
        order = event.order
        return self.framed(order.session, {"new": "D", "replace": "G", "cancel": "F"}[event.kind], event.seq,
                           (11, event.id), (41, event.previous), (55, order.symbol), (54, 1), (38, event.quantity),
                           (44, event.price / 4), (526, f"P{order.ids[0] // 10}"), is_clients=True)

    def report(self, event):
        return (150, self.TYPES[event.kind]),

    def answer(self, event, is_resend):
        framed = functools.partial(self.framed, event.order.session)
        resend, ids = (43, "Y" if is_resend else None), ((11, event.id), (41, event.previous))
        if event.kind == "session_reject":
            return framed("3j"[event.seq % 2], event.seq, resend, (45, event.rejected_seq))
        if event.kind.endswith("_rejected"):
            return framed("9", event.seq, resend, *ids, (434, 1 + (event.kind == "replace_rejected")))
        return framed("8", event.seq, resend, (37, event.order.venue_id), *ids, (17, f"E{event.execution}"),
                      (19, f"E{event.amended}" if event.amended else None), *self.report(event), (38, event.quantity),
                      (32, event.size), (31, event.price / 4), (14, event.filled), (151, event.remaining))


class Fix42(Fix):
    def report(self, event):
        if event.kind in ("fill", *self.amendments):
            return (20, ("fill", *self.amendments).index(event.kind)), (150, 1 + (not event.remaining))
        return (20, 0), *super().report(event)


class Ouch42:
    name, has_session_rejects, amendments, cancel_has_id = "U{}", False, ("bust",), False
    price, tail = ">I", bytes(17)

    def token(self, value):
        return text(value, 14, b" ")

    def login(self, session, next_seq):
        return soup_login(f"U{session.number}"), soup_accepted(next_seq)

    def terms(self, event, quantity):
        return b"B" + struct.pack(">I", quantity) + text(event.order.symbol, 8, b" ") + self.spelled_price(event)

    def spelled_price(self, event):
        return struct.pack(self.price, event.price * 2500)

    def request(self, event):
        token = self.token(event.id)
        return soup("U", {
            "new": b"O" + token + self.terms(event, event.quantity) + bytes(21),
            "replace": b"U" + self.token(event.previous or 0) + token + struct.pack(">I", event.quantity)
            + self.spelled_price(event) + bytes(19),
            "cancel": b"X" + token + bytes(4)}[event.kind])

    def live(self, event, quantity):
        return self.terms(event, quantity) + bytes(9) + struct.pack(">Q", event.order.venue_id) + bytes(7) + b"L"

    def replaced(self, event):
        return self.token(event.id) + self.live(event, event.remaining) + self.token(event.previous or 0) + b" "

    def answer(self, event, _):
        token, match, size = self.token(event.id), struct.pack(">Q", event.execution), struct.pack(">I", event.size)
        letter, body = {
            "accepted": (b"A", token + self.live(event, event.quantity)), "replaced": (b"U", self.replaced(event)),
            "fill": (b"E", token + size + self.spelled_price(event) + b"A" + match),
            "bust": (b"B", token + struct.pack(">Q", event.amended)), "cancelled": (b"C", token + size + b"U"),
            "expired": (b"C", token + size + b"T"), "rejected": (b"J", token + b"X"),
            "replace_rejected": (b"J", token + b"X"), "cancel_rejected": (b"I", token)}[event.kind]
        since_midnight_ns = (event.time_ns - 4 * 3600 * SECOND) % (86400 * SECOND)
        return soup("S", letter + struct.pack(">Q", since_midnight_ns) + body + self.tail)


class Ouch50(Ouch42):
    price = ">Q"

    def token(self, value):
        return struct.pack(">I", value)

    def live(self, event, quantity):
        return self.terms(event, quantity) + b"0Y" + struct.pack(">Q", event.order.venue_id) + b"PNNL"

    def replaced(self, event):
        return self.token(event.previous or 0) + self.token(event.id) + self.live(event, event.remaining)


class Boe:
    name, has_session_rejects, amendments, cancel_has_id = "USER/{}", False, ("bust",), False

    def login(self, session, _):
        return boe(0x37, text(session.number, 4) + b"USER" + bytes(10)), boe(0x24, b"A")

    def request(self, event):
        own, price = text(event.id, 20), struct.pack("<q", event.price * 2500)
        firm = event.id % 2  # an optional field before those that we read
        if event.kind == "new":
            optional = bytes([2, 0x24 | firm, 1]) + b"FIRM" * firm + price + b"0" + text(event.order.symbol, 8)
            return boe(0x38, own + struct.pack("<cI", b"1", event.quantity) + optional, event.seq)
        if event.kind == "cancel":
            return boe(0x39, own + b"\0", event.seq)
        optional = bytes([1, 0x0C | firm]) + b"FIRM" * firm + struct.pack("<I", event.quantity) + price
        return boe(0x3A, own + text(event.previous, 20) + optional, event.seq)

    def answer(self, event, _):
        venue_id = struct.pack("<Q", event.order.venue_id)
        kind, body = {
            "accepted": (0x25, venue_id), "replaced": (0x27, venue_id), "rejected": (0x26, b"A"),
            "fill": (0x2C, struct.pack("<QIqI", event.execution, event.size, event.price * 2500, event.remaining)),
            "bust": (0x2D, venue_id + struct.pack("<Q10xIqq10x", event.amended, event.size, event.price * 2500, 0)),
            "cancelled": (0x2A, b"U"), "expired": (0x2A, b"X"), "replace_rejected": (0x29, b"A"),
            "cancel_rejected": (0x2B, b"J")}[event.kind]
        return boe(kind, struct.pack("<Q", event.time_ns) + text(event.id, 20) + body, event.seq, 1)


class Ilink3:
    """Each template's length, and where CME's schema has its fields, counted from the end of the SBE header."""
    name, has_session_rejects, amendments, cancel_has_id = "FIRM/{}", True, ("bust", "correction"), True
    REPORT = {"seq": 0, "exec": 12, "id": 72, "venue": 100, "price": 108, "symbol": 169}
    REFUSAL = {"seq": 0, "exec": 268, "id": 328, "venue": 356}
    AMENDMENT = {"seq": 0, "exec": 12, "id": 72, "price": 100, "venue": 108, "execution": 132, "amended": 140,
                 "symbol": 153, "size": 157, "how": 172}
    TEMPLATES = {
        "new": (514, 116, {"price": 0, "quantity": 8, "symbol": 12, "seq": 17, "id": 41}),
        "replace": (515, 125, {"price": 0, "quantity": 8, "symbol": 12, "seq": 17, "id": 41, "venue": 69}),
        "cancel": (516, 88, {"venue": 0, "seq": 17, "id": 41, "symbol": 82}),
        "session_reject": (521, 330, {"seq": 0, "rejected_seq": 317}),
        "accepted": (522, 209, REPORT | {"quantity": 173}),
        "replaced": (531, 217, REPORT | {"quantity": 173, "filled": 177, "remaining": 181}),
        "cancelled": (534, 214, REPORT | {"quantity": 173, "filled": 177}),
        "expired": (524, 202, REPORT | {"filled": 173, "quantity": 177}),
        "rejected": (523, 467, REFUSAL | {"symbol": 425, "quantity": 429}),
        "cancel_rejected": (535, 409, REFUSAL), "replace_rejected": (536, 409, REFUSAL),
        "fill": (525, 235, {"seq": 0, "exec": 12, "id": 72, "price": 100, "venue": 108, "execution": 156, "symbol": 185,
                            "quantity": 189, "size": 193, "filled": 197, "remaining": 213}),
        "bust": (548, 181, AMENDMENT), "correction": (548, 181, AMENDMENT)}

    def framed(self, template, length, places):
        root = bytearray(length)
        for at, value in places:
            root[at:at + len(value)] = value
        message = sbe(template, bytes(root), bytes(10), schema=8, version=5)
        return struct.pack("<HH", 4 + len(message), 0xCAFE) + message

    def login(self, session, _):
        places = [(118, struct.pack("<I", session.seq + 1)), (122, text(session.number, 3) + b"FIRM")]
        return self.framed(503, 132, places), self.framed(504, 38, [])

    def answer(self, event, _=False):
        template, length, places = self.TEMPLATES[event.kind]
        values = {name: struct.pack("<I", getattr(event, name))
                  for name in "seq quantity size filled remaining rejected_seq execution amended".split()}
        values |= {"exec": text(f"E{event.execution}", 40), "id": text(event.id, 20),
                   "venue": struct.pack("<Q", event.order.venue_id),
                   "price": struct.pack("<q", event.price * 250 * 10**6),
                   "symbol": struct.pack("<i", event.order.symbol), "how": b"H" if event.kind == "bust" else b"G"}
        return self.framed(template, length, [(at, values[name]) for name, at in places.items()])

    request = answer


PROTOCOLS = {"fix": Fix(), "fix42": Fix42(), "ouch42": Ouch42(), "ouch50": Ouch50(), "boe": Boe(), "ilink3": Ilink3()}


def config(protocol, more=""):
    return f"streams: [{{name: orders, protocol: {protocol.replace('fix42', 'fix')}, orders: true{more}}}]\n"


class Session:
    """All come from one host, and count their IDs and their messages from 1."""

    def __init__(self, venue, number):
        self.venue, self.number, self.name = venue, number, venue.protocol.name.format(number)
        self.base = 0 if isinstance(venue.protocol, Fix) else 100_000 * number  # of the venue's own IDs
        self.orders, self.answers, self.seq, self.last_id, self.delivered, self.link = [], [], 0, 0, 0, None

    def put(self, payload, is_clients):
        self.venue.time_ns += self.venue.chance.randrange(US, 3 * MS)
        self.venue.packets.append((self.venue.time_ns, (self.link.send if is_clients else self.link.reply)(payload)))

    def connect(self):
        """The venue sends again what was missed, and often much that was not."""
        self.venue.connections += 1
        self.link = Connection(client=("10.0.0.1", 40000 + self.venue.connections))
        self.venue.packets += [(self.venue.time_ns, packet) for packet in self.link.handshake()]
        first = self.venue.chance.randint(0, self.delivered)
        for payload, is_clients in zip(self.venue.protocol.login(self, first + 1), (True, False)):
            self.put(payload, is_clients)
        for number in range(first, len(self.answers)):
            self.deliver(number, True)

    def deliver(self, number, is_resend):
        event = self.answers[number]
        if event:
            self.put(self.venue.protocol.answer(event, is_resend), False)
        if event and number >= self.delivered:
            order = event.order
            order.messages += 1
            order.ack_ns = order.ack_ns or self.venue.time_ns - order.sent_ns
            if event.kind == "fill":
                order.first_fill_ns = order.first_fill_ns or self.venue.time_ns - order.sent_ns
        self.delivered = max(self.delivered, number + 1)

    def ask(self, *what, **terms):
        self.seq += 1
        event = Event(*what, seq=self.seq, **terms)
        self.put(self.venue.protocol.request(event), True)
        event.order.messages += 1
        event.order.sent_ns = event.order.sent_ns or self.venue.time_ns
        event.order.requests.append(event)

    def answer(self, *what, **terms):
        self.venue.time_ns += 1
        seq = len(self.answers) + 1
        self.answers.append(Event(*what, seq=seq, execution=self.base + seq, time_ns=self.venue.time_ns, **terms))
        if self.link:
            self.deliver(seq - 1, False)

    def new_id(self):
        self.last_id += 1
        return self.last_id


class Venue:
    def __init__(self, protocol, seed, steps, sessions=4, start_ns=START):
        self.protocol, self.chance = PROTOCOLS[protocol], random.Random(seed)
        self.time_ns, self.packets, self.connections = start_ns, [], 0
        self.sessions = [Session(self, number) for number in range(sessions)]
        for session in self.sessions:
            session.connect()
        for _ in range(steps):
            self.step(self.chance.choice(self.sessions))
        for session in self.sessions:
            session.link or session.connect()

    @property
    def orders(self):
        return [order for session in self.sessions for order in session.orders]

    def rows(self):
        return sorted((order.row() for order in self.orders), key=str)

    def step(self, session):
        chance = self.chance
        order = chance.choice(session.orders[-4:] or [None])
        if chance.random() < (0.01 if session.link else 0.2):
            session.link = None if session.link else session.connect() or session.link
        elif not order or chance.random() < 0.13:
            if session.link:
                order = Order(session, [session.new_id()], chance.randint(1, 3), chance.randint(1, 9) * 100, 401)
                session.orders.append(order)
                session.ask("new", order, order.id)
        elif order.requests and (order.requests[0].kind == "new" or chance.random() < 0.6):
            self.settle(session, order, order.requests.pop(0))
        elif chance.random() < 0.4:
            if session.link and order.remaining and all(request.kind == "replace" for request in order.requests):
                self.change(session, order)
        else:
            self.trade(session, order)

    def change(self, session, order):
        """A replace may name one that has not been answered yet."""
        latest = order.requests[-1].id if order.requests else order.id
        if self.chance.random() < 0.75:
            order.ids.append(session.new_id())
            session.ask("replace", order, order.ids[-1], latest, self.chance.randint(1, 9) * 100,
                        self.chance.randint(390, 410))
        elif self.protocol.cancel_has_id:
            order.ids.append(session.new_id())
            session.ask("cancel", order, order.ids[-1], latest)
        elif not order.requests:
            session.ask("cancel", order, latest)

    def settle(self, session, order, request):
        is_new, size = request.kind == "new", order.remaining
        if (self.chance.random() < 0.2 or not order.remaining or request.previous not in (None, order.id)
                or request.kind == "replace" and request.quantity <= order.filled + order.busted):
            order.ending = "rejected" if is_new else order.ending
            if self.protocol.has_session_rejects and self.chance.random() < 0.5:
                session.answer("session_reject", order, request.id, rejected_seq=request.seq)
            else:
                kind = "rejected" if is_new else f"{request.kind}_rejected"
                session.answer(kind, order, request.id, request.previous)
        elif request.kind == "cancel":
            order.ending = "cancelled"
            session.answer("cancelled", order, request.id, request.previous, size=size)
        else:
            order.id, order.quantity, order.price = request.id, request.quantity, request.price
            order.replaces += not is_new
            session.answer("accepted" if is_new else "replaced", order, request.id, request.previous)

    def trade(self, session, order):
        chance, size = self.chance, order.remaining
        if order.fills and chance.random() < 0.12:
            kind, amended = chance.choice(self.protocol.amendments), chance.choice(list(order.fills))
            before = order.fills[amended]
            order.fills[amended] = size = (before + 1) // 2 if kind == "correction" else before
            if kind == "bust":
                del order.fills[amended]
            order.busted += before - order.fills.get(amended, 0)
            session.answer(kind, order, order.id, size=size, amended=amended)
        elif size and chance.random() < 0.1:
            order.ending = "expired"
            session.answer("expired", order, order.id, size=size)
        elif size:
            order.fills[session.base + len(session.answers) + 1] = size = min(size, chance.choice([10, 50, 100, 900]))
            session.answer("fill", order, order.id, size=size)


@functools.cache
def trading(protocol, seed=1, steps=2500):
    return Venue(protocol, seed, steps)


def stored(database):
    return sorted(database.rows(f"SELECT {COLUMNS} FROM orders"), key=str)
