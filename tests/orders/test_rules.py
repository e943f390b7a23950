"""Particular messages, a protocol of the user's own, and configs that are wrong."""

import struct
from decimal import Decimal

import pytest
from support.frames import Connection
from support.messages import fix
from support.programs import hopstitch
from support.rotation import Importer
from support.venue import MS, START, config

LAYOUT = """
version: 1
byte_order: big
framing: {message_length: {at: 0, as: u8}, type: {at: 1, as: char}}
common: {ref: {at: 2, as: u16}, lots: {at: 4, as: u16}}
messages:
  - {type: N, fields: {strategy: {at: 6, as: u8, after_optional: [2]}}}
  - {type: R, fields: {what: {at: 6, as: char}}}
orders:
  fields: {id: ref}
  messages:
    - {type: N, role: new, fields: {quantity: lots}}
    - {type: R, where: {what: A}, role: accepted}
    - {type: R, where: {what: [F, P]}, role: fill, fields: {fill_quantity: lots}}
"""


def spaced(packets):
    return [(START + n * MS, packet) for n, packet in enumerate(packets)]


class Desk:
    def __init__(self, firm="FIRM", **ends):
        self.link, self.firm, self.seqs = Connection(**ends), firm, [0, 0]

    def __call__(self, kind, fields):
        is_reply = kind in "839j"
        self.seqs[is_reply] += 1
        names = zip((49, 56), (self.firm, "VENUE")[::-1 if is_reply else 1])
        pairs = [(int(tag), value) for tag, value in (field.split("=", 1) for field in fields.split(" "))]
        return (self.link.reply if is_reply else self.link.send)(
            fix((35, kind), *names, (34, self.seqs[is_reply]), *pairs))


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    """Each firm tries one thing."""
    stories = {
        "same_execution": [("D", "11=A 38=100"), ("8", "11=A 17=X 150=F 32=60"), ("8", "97=Y 11=A 17=X 150=F 32=60")],
        "sent_again": [("D", "11=A 38=100"), ("D", "97=Y 11=A 38=100"), ("8", "11=A 17=X 150=0")],
        "duplicate_id": [("D", "11=A 38=100"), ("8", "11=A 17=1 150=0"), ("D", "11=A 38=5"), ("8", "11=A 17=2 150=8"),
                         ("8", "11=A 17=3 150=F 32=100")],
        "fractions": [("D", "11=A 38=0.3"), ("8", "11=A 17=1 150=F 32=0.1 31=1.5"),
                      ("8", "11=A 17=2 150=F 32=0.2 31=3")],
        "unseen": [("8", "11=B 41=A 17=1 150=5 38=80 14=30"), ("8", "11=B 17=2 150=F 32=50 14=80")],
        "offered_again": [("D", "11=A 38=100"), ("8", "11=A 17=1 150=F 32=100"), ("8", "11=A 17=2 19=1 150=H 151=100")],
        "corrected_then_busted": [("D", "11=A 38=100"), ("8", "11=A 17=1 150=F 32=40"),
                                  ("8", "11=A 17=2 19=1 150=G 32=30"), ("8", "11=A 17=3 19=2 150=H"),
                                  ("8", "11=A 17=4 19=1 150=H")],
        "legs": [("D", "11=A 38=10"), ("8", "11=A 17=0 150=0 442=2 38=20"), ("8", "11=A 17=1 150=F 442=3 32=4 14=4"),
                 ("8", "11=A 17=2 150=F 442=2 32=8 14=8")],
        "mass_cancel": [("D", "11=A 38=1"), ("D", "11=B 38=2"), ("q", "11=M 530=7"), ("8", "11=M 41=A 37=1 17=1 150=4"),
                        ("8", "11=M 41=B 37=2 17=2 150=4"), ("8", "11=M 41=C 37=3 17=3 150=4 38=3")],
        "by_venue_id": [("D", "11=A 38=100"), ("8", "37=V 11=A 17=1 150=0"), ("8", "37=V 17=2 150=4")],
        "other_reject": [("D", "11=A 38=100"), ("8", "11=A 17=1 150=0"), ("V", "262=A"), ("j", "45=2 379=A"),
                         ("3", "45=2")],
        "odd_text": [("D", "11=a\tb\n\"c\0 38=1e9 44=-1.25"), ("8", "11=a\tb\n\"c\0 17=1 150=8 58=<b>\t")],
    }
    desks = [(Desk(firm, client=("10.0.0.1", port)), story)
             for port, (firm, story) in enumerate(stories.items(), 40000)]
    packets = [desk(*message) for desk, story in desks for message in story]
    # Two venues that use the same names, and then a standby that takes over from the second.
    first, second, standby = (Desk("twins", server=(f"10.0.1.{n}", 9876)) for n in range(3))
    packets += [first("D", "11=A 38=1"), second("D", "11=A 38=2"), first("8", "11=A 17=1 150=F 32=1"),
                second("D", "11=B 38=3"), second("8", "11=A 17=1 150=4")]
    standby.seqs = second.seqs
    packets += [standby("8", "11=B 17=2 150=F 32=3")]
    return Importer(tmp_path_factory.mktemp("stories"), config("fix")).each(spaced(packets))


@pytest.mark.parametrize("firm, expected", {
    "same_execution": ["A 100 60 open"], "sent_again": ["A 100 0 open"],
    "duplicate_id": ["A 100 100 filled", "A 5 0 rejected"], "fractions": ["A 0.3 0.3 2.5 filled"],
    "unseen": ["A 80 80 filled sending"], "offered_again": ["A 100 0 open"], "corrected_then_busted": ["A 100 0 open"],
    "legs": ["A 10 4 open"], "by_venue_id": ["A 100 0 cancelled"], "other_reject": ["A 100 0 open"],
    "mass_cancel": ["A 1 0 cancelled messages", "B 2 0 cancelled messages", "C 3 0 cancelled sending"],
    "odd_text": ['a\tb\n"c\\x00 0 rejected'], "twins": ["A 1 1 filled", "A 2 0 cancelled", "B 3 3 filled"]}.items())
def test_what_became_of_it(database, firm, expected):
    rows = database.rows("""SELECT concat_ws(' ', order_id, quantity, filled, average_price, outcome, unseen)
                            FROM orders WHERE session = %s ORDER BY time_ns""", f"{firm}>VENUE")
    assert [row for row, in rows] == expected


def test_an_order_that_we_did_not_see_sent_has_no_latencies(database):
    assert database.rows("SELECT sent_ns, ack_ns, first_fill_ns, complete FROM orders WHERE unseen = 'sending'") == [
        (None, None, None, False)] * 2


def test_a_history_has_each_message(database):
    def history(firm):
        return database.rows("""SELECT number, h.time_ns - o.time_ns, role, type, id, h.quantity, h.price, h.filled,
                                       h.reason
                                FROM orders o, order_history(order_key) h WHERE session = %s""", f"{firm}>VENUE")

    assert history("corrected_then_busted")[:4] == [
        (1, 0, "new", "D", "A", 100, None, 0, None), (2, MS, "fill", "8", "A", 40, None, 40, None),
        (3, 2 * MS, "correction", "8", "A", 30, None, 30, None), (4, 3 * MS, "bust", "8", "A", None, None, 0, None)]
    odd = 'a\\x09b\\x0a"c\\x00'
    assert history("odd_text") == [(1, 0, "new", "D", odd, None, Decimal("-1.25"), 0, None),
                                   (2, MS, "rejected", "8", odd, None, None, 0, "<b>\\x09")]


def test_a_layout_of_the_users_own(tmp_path):
    def message(kind, ref, lots, rest):
        return struct.pack(">BcHH", 6 + len(rest), kind, ref, lots) + rest

    (tmp_path / "own.yaml").write_text(LAYOUT)
    link = Connection()
    packets = [*link.handshake(), link.send(message(b"N", 7, 5, b"\1\3..\x09") + message(b"N", 8, 2, b"\1\1..")),
               link.reply(message(b"R", 7, 0, b"A")), link.reply(message(b"R", 7, 1, b"P")),
               link.reply(message(b"R", 7, 1, b"P")), link.reply(message(b"R", 7, 3, b"F"))]
    importer = Importer(tmp_path, "streams: [{name: own, layout: own.yaml, orders: true, order_parent: strategy}]")
    assert importer.each(spaced(packets)).rows(
        "SELECT session, order_id, parent, filled, outcome, ack_ns FROM orders ORDER BY 2") == [
        ("10.0.0.1>10.0.0.2:9876", "7", "9", 5, "filled", MS), ("10.0.0.1>10.0.0.2:9876", "8", None, 0, "open", None)]


@pytest.mark.parametrize("stream, change, complaint", [
    ("protocol: itch50, orders: true", None, "config.yaml:1: orders: this protocol has no orders"),
    ("protocol: tap, orders: true", None, "config.yaml:1: orders: this protocol has no orders"),
    ("protocol: fix, order_parent: 526", None, "order_parent: needs 'orders: true'"),
    ("protocol: boe, orders: true, order_parent: x", None, "order_parent: this protocol has no field 'x'"),
    *(("layout: own.yaml, orders: true", change, complaint) for change, complaint in [
        (("role: new", "role: fresh"), "own.yaml:12: role: must be"),
        (("quantity: lots}}", "quantity: size}}"), "own.yaml:12: quantity: this protocol has no field 'size'"),
        (("{id: ref}", "{ident: ref}"), "own.yaml:10: ident"),
        (("{id: ref}", "{}"), "a new order needs an 'id'"),
        (("R, where: {what: A}", "Z"), "own.yaml:13: type: this protocol has no message type 'Z'"),
        (("what: A}", "what: ACKNOWLEDGED}"), "own.yaml:13: what: must be a value of at most 8 bytes"),
        (("[2]", "[x]"), "own.yaml:7: after_optional: must be a size")])])
def test_a_wrong_config_is_refused(tmp_path, stream, change, complaint):
    (tmp_path / "own.yaml").write_text(LAYOUT.replace(*change) if change else LAYOUT)
    (tmp_path / "config.yaml").write_text(f"streams: [{{name: s, {stream}}}]")
    assert complaint in hopstitch("check", "-c", tmp_path / "config.yaml", status=2).stderr


def test_an_order_goes_on_the_next_day_and_says_that_we_were_not_watching(tmp_path):
    today, tomorrow = Desk(), Desk(client=("10.0.0.1", 40001))
    first = spaced([today("D", "11=A 38=9"), today("D", "11=B 38=1"), today("8", "11=B 17=1 150=8")])
    later = spaced([tomorrow("D", "11=B 38=2"), tomorrow("8", "11=A 17=1 150=F 32=9")])
    database = Importer(tmp_path, config("fix")).each(first, [(at + 86400_000 * MS, packet) for at, packet in later])
    assert database.rows("SELECT order_id, outcome, unseen, messages FROM orders ORDER BY time_ns") == [
        ("A", "filled", "possibly", 2), ("B", "rejected", None, 2), ("B", "open", None, 1)]
    assert database.value("SELECT count(*) FROM order_messages") == 5


def test_an_order_that_was_done_for_the_day_goes_on_but_a_fill_out_of_turn_reopens_none(tmp_path):
    desk = Desk()
    packets = spaced([desk("D", "11=A 38=9"), desk("D", "11=B 38=9"), desk("8", "11=A 17=1 150=3"),
                      desk("8", "11=B 17=2 150=C"), desk("8", "11=B 17=3 150=F 32=1 151=8")])
    packets.append((START + 100_000 * MS, desk("8", "11=A 17=4 150=F 32=1 151=8")))
    assert Importer(tmp_path, config("fix")).each(packets).rows("SELECT order_id, outcome FROM orders ORDER BY 1") == [
        ("A", "open"), ("B", "expired")]


def test_orders_say_when_the_store_dropped_their_rows(tmp_path):
    desk = Desk()
    packets = [desk("D", "11=A 38=9"), desk("D", "11=B 38=1"), desk("D", "11=C 38=1"), desk("8", "11=C 17=1 150=8"),
               desk("0", "112=1"), desk("0", "112=2"), desk("8", "11=A 17=1 150=F 32=9")]
    database = Importer(tmp_path, config("fix")).each(
        [(at + max(n - 3, 0) * 1000 * MS, packet) for n, (at, packet) in enumerate(spaced(packets))])
    database.rows("""DELETE FROM hopstitch_private.order_parts WHERE first_id = 'A' AND outcome = 'open';
                     INSERT INTO hopstitch_private.gaps (run, cause) SELECT id, 'spool_full' FROM hopstitch_private.runs
                  """)
    assert database.rows("SELECT order_id, unseen FROM orders ORDER BY 1") == [
        ("A", "messages"), ("B", "possibly"), ("C", None)]
