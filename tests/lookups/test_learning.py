"""Look-ups that learn from their stream, against a model, whichever line brings a message and wherever a run is cut."""

import json
import random
import struct

import pytest
from protocols.decoding import decode, write
from support.analysis import MS, S, T0, US, analyze
from support.appliance import Appliance
from support.cutting import Part, check_cuts, correlate, random_parts
from support.frames import Connection, udp, write_packets
from support.messages import fix, fix_order, itch, itch_add, itch_delete, moldudp64, soup

BY_REFERENCE = """
lookups:
  - name: symbol
    stream: feed
    key: order_ref
    learn:
      - {type: [A, F], value: symbol}
      - {type: U, key: new_order_ref, value: symbol}
    forget: [{type: [D, U]}]
"""
PATH = """
paths:
  - name: book
    timeout: 5ms
    steps:
      - {name: sent, stream: feed, type: [D, E, U], id: [seq, symbol]}
      - {name: again, stream: feed, type: [D, E, U], id: [seq, symbol]}
"""
FEED = "streams: [{name: feed, protocol: itch50}]"
LINES = {
    "channels": """streams:
  - name: feed
    protocol: itch50
    channels: [{name: one, a: "233.252.0.1:1", b: "233.252.0.2:1"}, {name: two, a: "233.252.0.1:2", b: "233.252.0.2:2"}]
""",
    "lines": """streams:
  - name: feed
    protocol: itch50
    lines: [{name: a, filter: dst host 233.252.0.1}, {name: b, filter: dst host 233.252.0.2}]
"""}


def executed(reference, **header):
    return itch("E", struct.pack(">QIQ", reference, 1, 1), **header)


def replaced(reference, new, **header):
    return itch("U", struct.pack(">QQII", reference, new, 1, 1), **header)


def packet(seq, messages, line=0, port=1, **options):
    return udp(("10.0.0.9", 5000), (f"233.252.0.{line + 1}", port), moldudp64(seq, messages, **options))


def in_turn(messages, gap=US):
    return [(T0 + n * gap, packet(n, [message])) for n, message in enumerate(messages, 1)]


def book(rng, prefix, count):
    """Messages with the symbols that they should get. References are few, so each is used again and again."""
    live = {}
    for n in range(count):
        reference, header = rng.randrange(12), {"since_midnight_ns": rng.randrange(2**40)}
        unused = [other for other in range(12) if other not in live]
        if reference not in live:
            live[reference] = f"{prefix}{n}"
            yield itch_add(reference, live[reference], **header), None
        elif rng.random() < 0.3:
            yield executed(reference, **header), live[reference]
        elif unused and rng.random() < 0.5:
            yield replaced(reference, unused[0], **header), live[reference]
            live[unused[0]] = live.pop(reference)
        else:
            yield itch_delete(reference, **header), live.pop(reference)


def two_lines(seed, count=500):
    """Two channels that count alike. Lines pack differently, lose packets, and are read out of time order."""
    rng, read, wanted = random.Random(seed), [], {}
    for port in 1, 2:
        messages, symbols = zip(*book(rng, "XY"[port - 1], count))
        lost = set()
        for line in 0, 1:
            at = 0
            while at < count:
                numbers = range(at, min(at + rng.randint(1, 4), count))
                at = numbers.stop
                if rng.random() < 0.15 and not lost.intersection(numbers) and 30 < at < count:
                    lost.update(numbers)
                    continue
                time = T0 + at * MS + rng.randrange(900) * US + port
                lag = 4 * MS if line == (seed + port) % 2 else 0
                read.append((time + lag, time, packet(numbers.start + 1, messages[numbers.start:at], line, port)))
                for n in numbers:
                    if symbols[n]:
                        wanted[f"{n + 1}|{symbols[n]}"] = min(time, wanted.get(f"{n + 1}|{symbols[n]}", time))
    return [record[1:] for record in sorted(read)], wanted


@pytest.mark.parametrize("how, seed", [(how, seed) for how in LINES for seed in range(3)])
def test_each_message_has_its_symbol_whichever_line_brings_it(tmp_path, how, seed):
    records, wanted = two_lines(seed)
    got = analyze(tmp_path, LINES[how] + BY_REFERENCE + PATH, records)
    assert sorted((row["id"], int(row["times"]["sent"])) for row in got.journeys) == sorted(wanted.items())
    assert got.stream("feed")["lookup_misses"] == got.path["without_id"] == got.path["duplicates"] == 0
    shown = decode(tmp_path / "capture.pcap", "-c", tmp_path / "config.yaml")
    assert len(shown) == got.stream("feed")["decoded"]
    asking = [row["fields"] for row in shown if row["type"] != "A"]
    assert {f"{fields['seq']}|{fields.get('symbol')}" for fields in asking} == set(wanted)


@pytest.mark.parametrize("how", ["reload", "next"])
@pytest.mark.parametrize("lines", LINES)
def test_cuts_and_any_number_of_agents_change_nothing(tmp_path, how, lines):
    records, wanted = two_lines(7)
    config = write(tmp_path / "c.yaml", LINES[lines] + BY_REFERENCE + PATH)
    capture = write_packets(tmp_path / "c.pcap", records)
    whole = correlate(capture, "reload", [Part(config)])
    assert sorted(json.loads(line)["id"] for line in whole.journeys) == sorted(wanted)
    check_cuts(capture, how, random_parts(random.Random(1), [config], len(records), 20), whole)


def test_what_was_learnt_outlasts_a_restart(tmp_path):
    config = write(tmp_path / "c.yaml", FEED + BY_REFERENCE + PATH)
    capture = write_packets(tmp_path / "c.pcap", in_turn([itch_add(1, "VOD"), itch_add(2), itch_delete(1)], gap=S))
    got = correlate(capture, "restart", [Part(config, 1), Part(config, 1, agents=3, skipped=1)])
    assert [json.loads(line)["id"] for line in got.journeys] == ["3|VOD"]


def test_a_gap_that_nobody_fills_costs_only_its_own_orders(tmp_path):
    records = in_turn([itch_add(1, "VOD"), itch_add(2, "LOST"), itch_delete(2), itch_delete(1), executed(1),
                       itch_add(3, "BP"), executed(3)], gap=60 * MS)
    got = analyze(tmp_path, FEED + BY_REFERENCE + PATH, records[:1] + records[2:])
    assert [row["id"] for row in got.journeys] == ["4|VOD", "7|BP"]
    assert (got.stream("feed")["lookup_misses"], got.path["late"]) == (2, 0)
    assert "stream feed: 2 times a look-up did not have" in got.warnings


@pytest.mark.parametrize("scope, symbols", [("session", ["ONE", None, None]), ("stream", ["TWO"] * 3)])
def test_scope_keeps_channels_and_sessions_apart(tmp_path, scope, symbols):
    packets = [packet(1, [itch_add(1, "ONE")]), packet(1, [itch_add(1, "TWO")], port=2), packet(2, [executed(1)]),
               packet(1, [executed(1)], port=3), packet(1, [executed(1)], session="NEXT")]
    capture = write_packets(tmp_path / "c.pcap", [(T0 + n * US, one) for n, one in enumerate(packets)])
    shown = decode(capture, "-c", write(tmp_path / "c.yaml", FEED + BY_REFERENCE + f"    scope: {scope}\n"))
    assert [row["fields"].get("symbol") for row in shown[2:]] == symbols


def test_connections_learn_apart_and_a_segment_is_read_in_order(tmp_path):
    write(tmp_path / "l.yaml", "version: 1\nextends: [itch50, soupbintcp]\n")
    config = "streams: [{name: feed, layout: l.yaml}]" + BY_REFERENCE + PATH.replace("seq", "dst_port")
    links = [Connection(("10.0.0.1", port)) for port in (40000, 40001)]
    packets = [one for link in links for one in link.handshake()]
    packets += [link.reply(soup("S", itch_add(1, symbol))) for link, symbol in zip(links, ["A", "B"])]
    packets += [link.reply(b"".join(soup("S", one) for one in [itch_delete(1), itch_add(1, "C"), itch_delete(1)]))
                for link in links]
    got = analyze(tmp_path, config, [(T0 + n * US, one) for n, one in enumerate(packets)])
    assert sorted(row["id"] for row in got.journeys) == ["40000|A", "40000|C", "40001|B", "40001|C"]


def test_a_file_builds_on_what_a_directory_taught_in_where_and_by(tmp_path):
    write(tmp_path / "rics.csv", "ticker,ric\nVOD,VOD.LONDON.XLON\nBP,BP.L\n")
    directory = [itch("R", symbol.ljust(8) + bytes(20), locate=n) for n, symbol in enumerate([b"VOD", b"BP"])]
    got = analyze(tmp_path, FEED + """
lookups:
  - {name: ticker, stream: feed, key: locate, learn: [{type: R, value: symbol}]}
  - {name: ric, stream: feed, key: ticker, file: rics.csv}
paths:
  - name: p
    by: [ric]
    steps:
      - {name: one, stream: feed, type: D, where: {ticker: VOD}, id: seq, becomes: ric}
      - {name: two, stream: feed, type: E, id: ric}
""", in_turn([*directory, itch_delete(5, locate=1), itch_delete(6, locate=0), executed(9, locate=0)]))
    [row] = got.journeys
    assert (row["id"], row["status"], row["dimensions"]) == ("4", "complete", {"ric": "VOD.LONDON.XLON"})
    assert got.stream("feed")["lookup_misses"] == 0 and "look-up" not in got.warnings


def test_each_entry_of_a_group_teaches_and_asks(tmp_path):
    def refresh(seq, *entries):
        return fix((35, "X"), (34, seq), (268, len(entries)), *(field for entry in entries for field in entry))

    link = Connection()
    packets = [link.reply(refresh(1, *([(279, 0), (278, n), (55, symbol)] for n, symbol in enumerate("ABC")))),
               link.reply(refresh(2, [(279, 2), (278, 2)], [(279, 1), (278, 0)])),
               link.reply(refresh(3, [(279, 1), (278, 2)], [(279, 1), (278, 0)]))]
    got = analyze(tmp_path, """
streams: [{name: md, protocol: fix}]
lookups:
  - {name: Symbol, stream: md, key: MDEntryID, learn: [{where: {MDUpdateAction: 0}, value: Symbol}],
     forget: [{where: {MDUpdateAction: 2}}]}
paths: [{name: p, steps: [{name: a, stream: md, id: [seq, Symbol]}, {name: b, stream: md, id: [seq, Symbol]}]}]
""", [(T0 + n * US, one) for n, one in enumerate(packets)])
    assert sorted(row["id"] for row in got.journeys) == ["1|A", "1|B", "1|C", "2|A", "2|C", "3|A"]
    assert got.stream("md")["lookup_misses"] == 1


# Limit: entries that a look-up has learnt
def test_a_full_table_forgets_its_oldest_and_says_so(tmp_path):
    messages = [itch_add(n, f"S{n}") for n in range(3000)] + [executed(n) for n in range(3000)]
    got = analyze(tmp_path, FEED + BY_REFERENCE + "    limit: 1000\n" + PATH, in_turn(messages))
    evicted = got.stream("feed")["lookup_evicted"]
    assert 2000 <= evicted < 2100 and got.stream("feed")["lookup_misses"] == evicted
    assert [row["id"].split("|")[1] for row in got.journeys] == [f"S{n}" for n in range(evicted, 3000)]
    assert "a look-up was full" in got.warnings


def test_many_orders_come_and_go_and_their_symbols_are_stored_fields(tmp_path):
    references = random.Random(1).sample(range(2**40), 4000)
    gone = references[::2]
    messages = [itch_add(one, f"S{one % 8000}") for one in references] + [itch_delete(one) for one in gone]
    messages += [executed(one) for one in references]
    records = [(T0 + n * US, packet(n + 1, messages[n:n + 20])) for n in range(0, len(messages), 20)]
    got = analyze(tmp_path, FEED + BY_REFERENCE + """    limit: 5000
paths:
  - {name: p, fields: [symbol], steps: [{name: a, stream: feed, type: E, id: order_ref},
                                        {name: b, stream: feed, type: E, id: order_ref}]}
""", records)
    assert {int(row["id"]): row.get("fields", {}).get("symbol") for row in got.journeys} == {
        one: f"S{one % 8000}" for one in references} | dict.fromkeys(gone)
    assert got.stream("feed")["lookup_misses"] == len(gone)


def test_keep_forgets_on_time_and_long_values_stay_whole(tmp_path):
    link, long = Connection(), "x" * 255
    packets = [(0, fix_order(1, long)), *((S + n, fix((35, "H"), (34, 2 + n), (45, 1))) for n in (0, 1))]
    capture = write_packets(tmp_path / "c.pcap", [(T0 + at, link.send(one)) for at, one in packets])
    shown = decode(capture, "-c", write(tmp_path / "c.yaml", """
streams: [{name: s, protocol: fix}]
lookups: [{name: of, stream: s, key: RefSeqNum, keep: 1s, learn: [{type: D, key: seq, value: ClOrdID}]}]
"""))
    assert [row["fields"].get("of") for row in shown] == [None, long, None]


def test_evidence_finds_a_journey_whose_id_was_learnt_long_before(tmp_path):
    records = [(T0, packet(1, [itch_add(1, "VOD"), itch_add(2, "BP"), itch_add(3, "RR")])),
               (T0 + 30 * S, packet(4, [itch_delete(2)])), (T0 + 30 * S + US, packet(5, [itch_delete(1)])),
               (T0 + 31 * S, packet(6, [executed(3), itch_delete(3)]))]
    # Enough lies between that the adds are not read with the rest.
    records[1:1] = [(T0 + S + n * MS, packet(1 + 30 * n, [itch_add(9)] * 30, port=2)) for n in range(2000)]
    config = FEED + BY_REFERENCE + """
paths:
  - name: p
    timeout: 5ms
    steps:
      - {name: a, stream: feed, type: [D, E], where: {symbol: [VOD, RR]}, id: symbol}
      - {name: b, stream: feed, type: D, id: symbol}
"""
    with Appliance(config, replay=[write_packets(tmp_path / "c.pcap", records)]) as appliance:
        def first_step(symbol):
            journey = appliance.get("journeys", id=symbol)["journeys"][0]
            return appliance.get(f"journeys/{journey['key']}/messages")["steps"][0]["fields"]

        assert (first_step("VOD")["seq"], first_step("VOD")["order_ref"]) == ("5", "1")
        assert "symbol" not in first_step("VOD")
        either = first_step("RR")
        assert either["order_ref"] == "3" and "seq" not in either
