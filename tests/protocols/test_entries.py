"""Fields that repeat: a step has an event for each entry of a FIX or SBE group."""

import json
import re
import struct
from collections import Counter

from protocols.decoding import GROUP, SCHEMA, SENDER, decode
from support.analysis import T0, US, analyze, analyze_files, marks
from support.frames import Connection, udp
from support.messages import fix, fix_report, mdp3, sbe


def config_of(stream, first, second, by):
    return json.dumps({
        "streams": [{"name": "wire", **stream}, {"name": "app", "protocol": "tap", "filter": "udp dst port 7700"}],
        "paths": [{"name": "way", "by": by, "steps": [{"name": "first", "stream": "wire", **first},
                                                      {"name": "second", "stream": "wire", **second}]}]})


def dimensions(got, *names):
    return {journey["id"]: tuple(journey.get("dimensions", {}).get(name) for name in names) for journey in got.journeys}


def test_each_order_of_a_list_has_its_own_answer(tmp_path):
    line = Connection()
    orders = [(11, "a"), (55, "A"), (1, "mine"), (11, "b"), (453, 2), (448, "P"), (448, "Q"), (55, "B"), (11, "c")]
    records = [(T0, line.send(fix((35, "E"), (34, 1), (66, "L"), (73, 3), *orders)))]
    records += [(T0 + took * US, line.reply(fix_report(took, name))) for name, took in zip("abc", (50, 60, 900))]
    got = analyze(tmp_path, config_of({"protocol": "fix", "filter": "tcp"}, {"type": "E", "id": "ClOrdID"},
                                      {"type": "8", "id": "ClOrdID"}, ["Symbol", "Account", "ListID"]), records)
    assert sorted(got.hops) == [("a", [50 * US]), ("b", [60 * US]), ("c", [900 * US])]
    assert dimensions(got, "Symbol", "Account", "ListID") == {
        "a": ("A", "mine", "L"), "b": ("B", None, "L"), "c": (None, None, "L")}


def test_where_picks_among_the_entries_of_many_refreshes(tmp_path):
    line, records = Connection(), []
    for n in range(600):
        entries = [field for k in range(3) for field in ((279, 0), (269, k), (278, 3 * n + k), (55, f"S{k}"))]
        records.append((T0 + n * US, line.reply(fix((35, "X"), (34, n + 1), (268, 3), *entries))))
        records.append((T0 + n * US + 500, marks(n, *[("read", T0 + n * US + 100 + k, 3 * n + k) for k in (0, 2)])))
    got = analyze(tmp_path, config_of({"protocol": "fix", "filter": "tcp"},
                                      {"type": "X", "where": {"MDEntryType": [0, 2]}, "id": "MDEntryID"},
                                      {"stream": "app", "id": "id"}, ["Symbol"]), records)
    assert dict(got.hops) == {str(n): [100 + n % 3] for n in range(1800) if n % 3 != 1}
    assert dimensions(got, "Symbol") == {str(n): (f"S{n % 3}",) for n in range(1800) if n % 3 != 1}


def test_a_mass_quotes_ids_take_parts_from_the_set_and_the_entry(tmp_path):
    line = Connection()
    sets = [(296, 2), (302, "s"), (295, 2), (299, 1), (55, "A"), (299, 2), (55, "B"), (302, "t"), (295, 1), (299, 1)]
    records = [(T0 + after, send(fix((35, kind), (34, 1), (117, "Q"), *sets)))
               for after, send, kind in ((0, line.send, "i"), (70, line.reply, "b"))]
    key = ["QuoteID", "QuoteSetID", "QuoteEntryID"]
    got = analyze(tmp_path, config_of({"protocol": "fix", "filter": "tcp"}, {"type": "i", "id": key},
                                      {"type": "b", "id": key}, ["Symbol"]), records)
    assert dimensions(got, "Symbol") == {"Q|s|1": ("A",), "Q|s|2": ("B",), "Q|t|1": (None,)}
    assert got.path["journeys"]["complete"] == 3


def book(seq, *order_ids):
    """Count is null for an odd ID. One party follows, and then a note."""
    levels = b"".join(struct.pack("<qQI7s", 1, id, 0 if id % 2 else id, b"S%d" % id) for id in order_ids)
    rest = struct.pack("<HB", 27, len(order_ids)) + levels + b"\x01\x00\x01\x07\x01\x00\x00\x01P" + b"\x02hi"
    return udp(SENDER, GROUP, mdp3(seq, [sbe(1, struct.pack("<Q", 1234), rest, version=2)]))


def test_an_sbe_entry_sees_the_message_but_no_other_entry(tmp_path):
    stream = {"protocol": "mdp3", "schema": str(SCHEMA), "filter": "udp dst port 26400"}
    by = ["Symbol", "Count", "Note", "Role"]
    got = analyze(tmp_path, config_of(stream, {"id": "OrderID"}, {"stream": "app", "id": "id"}, by),
                  [(T0, book(1, 2, 3, 4)), (T0 + US, book(2)), (T0 + 2 * US, book(3, 6))])
    assert dimensions(got, *by) == {"2": ("S2", "2", "hi", None), "3": ("S3", None, "hi", None),
                                    "4": ("S4", "4", "hi", None), "6": ("S6", "6", "hi", None)}


def test_every_book_entry_of_a_real_feed_is_an_event(captures, tmp_path):
    capture, schema = (captures / "cme_mdp3" / name for name in ("cme_mdp3_v6_AB.pcapng", "FixBinary_v9.xml"))
    stream = {"protocol": "mdp3", "schema": str(schema), "filter": "udp dst port 14340"}
    got = analyze_files(tmp_path, config_of(stream, {"id": ["SecurityID", "RptSeq"]}, {"stream": "app", "id": "id"},
                                            ["MDEntrySize"]), [capture])
    expected = Counter()
    for line in decode(capture, "--protocol", "mdp3", "--schema", schema, "--filter", stream["filter"]):
        fields = line["fields"]
        for place in (found[1] for name in fields if (found := re.fullmatch(r"RptSeq(.*)", name))):
            id = f"{fields['SecurityID' + place]}|{fields['RptSeq' + place]}"
            expected[id, fields.get("MDEntrySize" + place)] += 1
    assert len(expected) > got.stream("wire")["messages"]
    assert Counter((id, size) for id, (size,) in dimensions(got, "MDEntrySize").items()) == expected
