"""Traffic that overfills each of the engine's tables, under a memory cap. Every run's ledger must balance too."""

import itertools
import json
import struct

import pytest
from support.analysis import MS, S, STREAMS, T0, US, analyze_files, marks, tap_packet, ticks
from support.frames import SYN, Connection, erspan3, ethernet, fragments, tcp, udp
from support.limits import MARKED, overfill, patched, spaced, write_raw
from support.messages import (fix, fix_order, moldudp64, pitch, pitch_delete, pitch_time, tap, tap_mark, tap_record,
                              tap_text)
from support.programs import hopstitch

UNFINISHED = b"8=FIX.4.4\x019=999999\x0135=D\x01"


def crowd(count):
    """A feed packet of so many of the shortest messages. Its number is at byte 38."""
    return udp(("10.0.0.9", 5000), ("233.252.0.1", 26400), moldudp64(1, [b"?"] * count))


# Limit: TCP directions
def test_the_idlest_tcp_directions_are_forgotten(tmp_path):
    packet = Connection().send(fix_order(1, "a"))
    got = overfill(tmp_path, spaced(patched(packet, 12, ">I", 11 << 24 | n) for n in range(65536 + 500)))
    assert (got.stream("orders")["tcp_evicted_connections"], got.stream("orders")["decoded"]) == (500, 65536 + 500)
    assert "TCP reassembly reached its limits" in got.warnings


# Limit: held behind
def test_a_hole_is_given_up_once_too_many_bytes_or_pieces_wait_behind_it(tmp_path):
    for count, filler in (100, "x" * 60000), (9000, "x"):
        line = Connection()
        sent = [line.send(fix_order(n + 1, n, (58, filler))) for n in range(count)]
        got = overfill(tmp_path, spaced([sent[0], *sent[2:], sent[1]], gap=1)).stream("orders")
        assert (got["tcp_holes"], got["messages"]) == (1, count)  # the hole was counted, though its bytes came at last


# Limit: held by all
def test_all_connections_together_hold_a_bounded_amount(tmp_path):
    starts = [Connection(client=("10.0.0.1", 1000 + n)).send(fix_order(1, "a") + UNFINISHED + bytes(60000))
              for n in range(1500)]
    got = overfill(tmp_path, spaced(starts)).stream("orders")
    assert got["tcp_overflow_bytes"] >= 1500 * 60000 - (64 << 20)
    assert got["tcp_overflow_bytes"] + got["tcp_skipped_bytes"] == 1500 * (60000 + len(UNFINISHED))


# Limit: holes that late bytes
@pytest.mark.parametrize("holes, filler, read", [(5, "x", 4), (1, "x" * 65000, 1), (1, "x" * 65536, 0)], ids=range(3))
def test_late_bytes_fill_only_the_last_holes_that_are_small_enough(tmp_path, holes, filler, read):
    line, seen, late = Connection(), [], []
    seen += line.handshake()
    for n in range(holes):
        message = fix_order(2 * n + 1, n, (58, filler))
        late += [line.send(message[:40000]), *[line.send(message[40000:])] * (len(message) > 40000)]
        seen += [line.send(fix_order(2 * n + 2, n))]
    pulse = [(T0 + n * 100 * MS, ticks(n)) for n in range(1, 9)]
    got = overfill(tmp_path, [*spaced(seen), *pulse, *((T0 + 801 * MS, packet) for packet in late)]).stream("orders")
    assert (got["tcp_holes"], got["messages"]) == (holes, holes + read)


# Limit: kept by all TCP directions
def test_a_copy_that_comes_after_its_messages_head_is_forgotten_is_counted(tmp_path):
    config = MARKED.replace("app, type: begin, id: id", "orders, type: D, id: ClOrdID")
    client, server = ("10.0.0.1", 40000), ("10.0.0.2", 9876)
    message, other = fix_order(1, "A"), fix((35, "0"), (58, "x" * 30_000))
    head, tail = tcp(client, server, 0, message[:20]), tcp(client, server, 20, message[20:])
    parts = [tcp(("10.0.1.1", 1), server, at, part) for at, part in ((0, other[:20]), (20, other[20:]))]
    for others, time_ns, counted in (100, 100, 0), (1200, 900, 1):
        sent = [(T0, tcp(client, server, -1, flags=SYN)), (T0 + 10, head), (T0 + 900, tail)]
        sent += [(T0 + 900, patched(part, 20, ">H", port)) for port in range(1, others) for part in parts]
        got = overfill(tmp_path, [*sent, (T0 + 100, tail)], config)
        assert int(got.journeys[0]["times"]["begin"]) == T0 + time_ns
        assert got.stream("orders")["tcp_unretimed_copies"] == got.warnings.count("may keep a later time") == counted


# Limit: a message on TCP
def test_a_frame_that_claims_over_a_mebibyte_is_skipped(tmp_path):
    line, claim = Connection(), UNFINISHED.replace(b"999999", b"1048577")
    sent = [line.send(part) for part in (fix_order(1, "a"), claim, fix_order(2, "b"))]
    got = overfill(tmp_path, spaced(sent)).stream("orders")
    assert (got["messages"], got["tcp_skipped_bytes"]) == (2, len(claim))


# Limit: sequences
def test_the_idlest_sequences_are_forgotten(tmp_path):
    packet, count = ticks(1), (1 << 17) + 300
    got = overfill(tmp_path, spaced(patched(packet, 28, "10s", b"%010d" % n) for n in range(count)), memory_mib=320)
    assert (got.stream("feed")["evicted_sequences"], got.stream("feed")["messages"]) == (300, count)


# Limit: destinations, for each agent | destinations listed
def test_destinations_past_those_listed_or_remembered_are_still_counted(tmp_path):
    packet, count = ticks(1), 65536 + 300
    got = overfill(tmp_path, spaced(patched(packet, 16, ">I", 233 << 24 | n) for n in range(count)), memory_mib=320)
    feed = got.stream("feed")
    assert (feed["messages"], feed["evicted_channels"], len(feed["channels"])) == (count, 300, 4096)
    assert feed["unlisted_channels"] >= 65536 - 4096


# Limit: contents remembered
def test_contents_past_those_remembered_are_counted(tmp_path):
    """While a destination has yet to be paired, each of its messages is remembered by its bytes."""
    config = """streams:
  - {name: feed, protocol: itch50, lines: [{name: a, filter: dst port 26400}, {name: b, filter: dst port 26401}]}"""
    crowded = crowd(20000)
    sent = spaced(patched(crowded, 38, ">Q", 1 + 20000 * n) for n in range(420))
    got = overfill(tmp_path, sent, config, memory_mib=800).stream("feed")
    assert (got["messages"], got["forgotten_contents"], got["gaps"]) == (8_400_000, 8_400_000 - (1 << 23), 0)


# Limit: gaps that wait
def test_gaps_past_those_kept_open_are_still_counted(tmp_path):
    packet = ticks(1)
    got = overfill(tmp_path, spaced(patched(packet, 38, ">Q", 1 + 3 * n) for n in range(10001))).stream("feed")
    assert (got["gaps"], got["missing"]) == (10000, 20000)


# Limit: a gap
def test_a_vast_gap_takes_no_memory_and_a_vaster_one_is_a_restart(tmp_path):
    got = overfill(tmp_path, spaced(map(ticks, (1, 2**31 + 3, 2**31 + 4)))).stream("feed")
    assert (got["messages"], got["missing"], got["restarts"]) == (3, 0, 1)
    got = overfill(tmp_path, spaced([ticks(1), ticks(2**31), ticks(2**31 + 1)])).stream("feed")
    assert got["messages"] == 3 and got["missing"] == 2**31 - 2


def test_a_datagram_of_the_most_messages_that_fit(tmp_path):
    crowded = crowd(21800)
    assert overfill(tmp_path, spaced([crowded])).stream("feed")["unknown_types"] == 21800


# Limit: packets being reassembled
def test_the_oldest_unfinished_ip_packets_are_given_up(tmp_path):
    heads, tails = zip(*(fragments(ticks(n + 1), 48, ip_id=n) for n in range(300)))
    got = overfill(tmp_path, spaced([*heads, *reversed(tails)]))
    assert (got.summary["packets"]["matched"], got.summary["packets"]["fragments"]) == (256, 600 - 256)


def tap_packets(datagrams):
    """Far quicker than building each packet."""
    empty = tap_packet(b"")
    return (patched(patched(empty, 2, ">H", 28 + len(one)), 24, ">H", 8 + len(one)) + one for one in datagrams)


# Limit: senders listed
@pytest.mark.parametrize("cores", [1, 2])
def test_senders_past_those_listed_are_still_counted_and_stitched(tmp_path, cores):
    sent = (tap(0, [("begin", T0 + n * US, n), ("end", T0 + n * US + 5, n)], run=n + 1) for n in range(4200))
    got = analyze_files(tmp_path, MARKED, [write_raw(tmp_path, spaced(tap_packets(sent)))], "--cores", cores)
    assert (len(got.summary["senders"]), got.path["journeys"]["complete"]) == (4096, 4200)
    assert (got.stream("app")["evicted_senders"], got.stream("app")["messages"]) == (4200 - 4096, 8400)


# Limit: tap threads
def test_threads_past_those_remembered_have_their_drops_counted(tmp_path):
    threads = [tap_record(3, struct.pack("<IQ", 1000 + n, 2) + tap_text("t")) for n in range(70000)]
    sent = [tap_packet(tap(n, []) + b"".join(threads[1000 * n:][:1000])) for n in range(70)]
    got = overfill(tmp_path, spaced(sent)).stream("app")
    assert got["ring_drops"] == 140000 and 70000 - 65536 <= got["evicted_threads"] <= 70070 - 65536


def hosts_that_answer_ticks(folder, gap):
    """Each of 1,030 hosts marks one tick, 5 ns after it."""
    sent = [(T0 + n * gap, packet) for n in range(1, 1031)
            for packet in (ticks(n), marks(0, ("end", T0 + n * gap + 5, n), host=f"h{n}", run=n))]
    return overfill(folder, sent, MARKED.replace("app, type: begin, id: id", "feed, id: seq"))


# Limit: tap hosts
def test_hosts_past_those_whose_clocks_are_checked_are_named(tmp_path):
    got = hosts_that_answer_ticks(tmp_path, US)
    assert (len(got.summary["clocks"]), got.path["journeys"]["complete"]) == (1024, 1030)
    assert got.warnings.count("more than 1024 hosts") == 1
    unchecked = {f"h{n}" for n in range(1, 1031)} - {clock["host"] for clock in got.summary["clocks"]}
    assert any(f" {host} " in got.warnings for host in unchecked)


def test_hosts_that_have_gone_quiet_give_up_their_room(tmp_path):
    got = hosts_that_answer_ticks(tmp_path, 2 * S)
    bounds = {clock["host"]: clock["high_ns"] for clock in got.summary["clocks"]}
    assert [bounds.get(f"h{n}") for n in range(731, 1031)] == [5] * 300, "those of the last ten minutes"
    assert "hosts" not in got.warnings


def threads_that_mark_once(folder, count, gap):
    """Each has a name of its own, and is in a datagram with 99 others."""
    def thread(n):
        return (tap_record(3, struct.pack("<IQ", 7, 0) + tap_text(f"t{n}")) + tap_mark(0, T0 + n * gap, n) +
                tap_mark(1, T0 + n * gap + 5, n))

    points = b"".join(tap_record(2, struct.pack("<I", n) + tap_text(name) + b"\0")
                      for n, name in enumerate(["begin", "end"]))
    sent = (tap(seq, []) + points + b"".join(map(thread, range(100 * seq, 100 * seq + 100)))
            for seq in range(count // 100))
    records = ((T0 + 100 * gap * (seq + 1), packet) for seq, packet in enumerate(tap_packets(sent)))
    got = overfill(folder, records, MARKED.replace("by: process", "by: thread"))
    assert [got.path["total"][name] for name in ("count", "min_ns", "max_ns")] == [count, 5, 5]
    return got


# Limit: combinations of host
def test_origins_past_the_table_keep_their_times(tmp_path):
    got = threads_that_mark_once(tmp_path, 66000, US)
    assert got.warnings.count("65534 combinations") == 1 and got.path["total"]["error_ns"] is None


def test_threads_that_have_gone_quiet_give_up_their_room(tmp_path):
    got = threads_that_mark_once(tmp_path, 80000, MS // 2)
    assert "combinations" not in got.warnings and got.path["total"]["error_ns"] == 0
    assert all(row["dimensions"] == {"thread": f"t{row['id']}"} for row in got.journeys)


def test_values_that_have_gone_quiet_take_no_room(tmp_path):
    """Four million values of 19 digits, whose text would not fit beside the 100 MiB that any run reserves."""
    config = STREAMS + """
paths:
  - {name: p, timeout: 1ms, by: seq, steps: [{name: a, stream: feed, id: seq}, {name: b, stream: feed, id: seq}]}
"""
    crowded = crowd(500)
    sent = spaced((patched(crowded, 38, ">Q", 10**18 + 500 * n) for n in range(8000)), 5 * MS)
    assert overfill(tmp_path, sent, config, 160, list_journeys=False).path["journeys"]["complete"] == 4_000_000


# Limit: an ID
def test_an_id_that_is_too_long_is_counted(tmp_path):
    config = MARKED.replace("app, type: begin, id: id", "orders, id: ClOrdID")
    line = Connection()
    got = overfill(tmp_path, spaced(line.send(fix_order(n, "x" * n)) for n in (255, 256, 5000)), config)
    assert (got.path["events"], got.path["without_id"]) == (1, 2) and "more than 255 bytes" in got.warnings


# Limit: events waiting
def test_events_past_those_that_may_wait_are_counted(tmp_path):
    config = "lateness: 1h" + MARKED.replace("app, type: end, id: id", "feed, id: seq")
    crowded = crowd(20000)
    got = overfill(tmp_path, spaced((patched(crowded, 38, ">Q", 1 + 20000 * n) for n in range(220)), MS), config, 640)
    assert got.path["events"] == 4_400_000 and got.path["evicted"] >= 4_400_000 - (1 << 22)
    assert "too much was open at once" in got.warnings


# Limit: events that wait for a journey
@pytest.mark.parametrize("gap, fate", [(20 * MS, "evicted"), (S, "orphans")])
def test_events_past_those_that_may_wait_for_a_journey_are_counted(tmp_path, gap, fate):
    config = MARKED.replace("app, type: end, id: id", "feed, id: seq").replace("by: process", "timeout: 1h")
    crowded = crowd(20000)
    got = overfill(tmp_path, spaced((patched(crowded, 38, ">Q", 1 + 20000 * n) for n in range(220)), gap), config, 640)
    assert got.path["orphans"] + got.path["evicted"] == 4_400_000
    assert got.path[fate] > 1 << 20 and (got.path["evicted"] == 0) == (fate == "orphans")


def test_a_silence_of_decades_takes_no_work(tmp_path):
    config = STREAMS + "alerts: [{name: gap, metric: drops}]"
    got = overfill(tmp_path, [(T0 + (n > 5) * 10**9 * S + n, ticks(n)) for n in range(1, 12)], config)
    assert got.stream("feed")["messages"] == 11


# Limit: datagrams remembered
def test_a_copy_of_a_datagram_that_is_forgotten_is_taken_for_a_resend(tmp_path):
    count, packet = 2_100_000, crowd(1)
    numbers = itertools.chain(range(1, count), [count - (1 << 20), 5, count])
    capture, pack = write_raw(tmp_path, []), struct.Struct("<4I38s8s5s").pack
    with open(capture, "ab") as out:  # far quicker than pcap()
        out.writelines(pack(T0 // S, 10 * n, 51, 51, packet, number.to_bytes(8, "big"), packet[46:])
                       for n, number in enumerate(numbers))
    got = analyze_files(tmp_path, STREAMS, [capture], "--cores", 1, memory_mib=480).stream("feed")
    assert (got["copies"], got["resends"], got["messages"], got["gaps"]) == (1, 1, count + 1, 0)


# Limit: finished journeys
@pytest.mark.parametrize("count", [500_000, 800_000])
def test_journeys_past_those_that_may_wait_for_a_reason_take_the_one_known(tmp_path, count):
    """Every tick's mark was in a tap datagram whose loss shows only a second later."""
    config = MARKED.replace("app, type: begin, id: id", "feed, id: seq").replace("by: process", "timeout: 1ms")
    crowded = crowd(1000)
    sent = [(T0 + n * MS, patched(crowded, 38, ">Q", 1 + 1000 * n) if n < count // 1000 else ticks(count + 1, 0))
            for n in range(1400)]
    sent += [(T0 + n * S // 2 - 1, marks(n, ("other", T0 + n * S // 2 - 1, 0))) for n in (0, 2)]
    path = overfill(tmp_path, sorted(sent), config, list_journeys=False).path
    reasons = path["reasons"]
    assert reasons["tap_datagram_lost"] + reasons["own_drop"] == count and path["missed"] == reasons["own_drop"]
    assert reasons["tap_datagram_lost"] >= 500_000 and bool(reasons["own_drop"]) == (count > 1 << 19)


# Limit: marks that are late
def test_marks_from_a_wrong_clock_past_those_remembered_still_explain_their_journeys(tmp_path):
    config = MARKED.replace("app, type: begin, id: id", "feed, id: seq").replace("by: process", "timeout: 1ms")
    crowded, sent, mark = crowd(1000), [], struct.Struct("<8sQQ").pack
    for n in range(1100):
        time, head = T0 + n * MS, tap_mark(0, 0, 0)[:8]
        made = tap(n, [("end", time - 3600 * S, 1000 * n + 1)])
        made += b"".join(mark(head, time - 3600 * S, 1000 * n + i) for i in range(2, 1001))
        sent += [(time, patched(crowded, 38, ">Q", 1 + 1000 * n)), (time + 50 * US, tap_packet(made))]
    path = overfill(tmp_path, sent, config, list_journeys=False).path
    assert (path["reasons"]["clock_fault"], path["joined"], path["missed"]) == (1_100_000, 1_100_000, 0)


# Limit: FIX session directions
def test_a_resend_in_a_fix_session_that_is_forgotten_counts_as_new(tmp_path):
    first, again = (udp(("10.0.0.1", 1), ("10.0.0.2", 2), fix_order(7, "a", (43, resent))) for resent in "NY")
    for count, evicted in (40_000, 0), ((1 << 18) + 300, 300):
        hosts = [(first, range(count)), (again, range(count - 40_000, count)), (again, range(evicted))]
        sent = (patched(packet, 12, ">I", 11 << 24 | host) for packet, numbers in hosts for host in numbers)
        got = overfill(tmp_path, spaced(sent), "streams: [{name: orders, protocol: fix}]")
        orders = got.stream("orders")
        assert (orders["copies"], orders["messages"]) == (40_000, count + evicted)
        assert orders["fix_evicted_sessions"] == 2 * evicted
    assert "FIX sessions were forgotten" in got.warnings


# Limit: unbroken runs of numbers
def test_a_resend_from_a_run_of_numbers_that_is_forgotten_is_counted(tmp_path):
    line = Connection()
    sent = [fix_order(seq, "a") for seq in range(2, 34, 2)] + [fix_order(seq, "a", (43, "Y")) for seq in (4, 2, 31)]
    got = overfill(tmp_path, spaced(map(line.send, sent))).stream("orders")
    assert (got["copies"], got["fix_unjudged_resends"], got["messages"]) == (1, 1, 18)


# Limit: PITCH units
def test_a_pitch_unit_that_is_forgotten_has_no_time(tmp_path):
    def send(port, seq, message):
        return udp(("10.0.0.9", 1), ("233.252.0.1", port), pitch(seq, [message]))

    sent = [send(port, 1, pitch_time(7)) for port in range(1, 1026)]
    capture = write_raw(tmp_path, spaced(sent + [send(port, 2, pitch_delete(1, 5)) for port in (1025, 1)]))
    lines = hopstitch("decode", capture, "--protocol", "pitch", "--json", memory_mib=256).stdout.splitlines()
    assert [json.loads(line)["fields"].get("time") for line in lines[-2:]] == ["7000000005", None]


def lose_ticks(count, start_ns):
    """Each mark's tick falls into a gap of its own in the feed."""
    packet = ticks(1)
    return [(start_ns + n * 20 * US, patched(packet, 38, ">Q", 1 + 2 * n)) for n in range(count + 1)]


AWAITING_TICKS = MARKED.replace("app, type: end, id: id", "feed, id: seq").replace("by: process", "timeout: %s")


# Limit: losses remembered
def test_a_journey_whose_loss_is_forgotten_is_counted_as_doubtful(tmp_path):
    sent = lose_ticks(70_000, T0) + [(T0 + n * 20 * US, marks(seq, ("begin", T0 + n * 20 * US + 1, 2 * n + 2)))
                                     for seq, n in enumerate((0, 69_999))]
    got = overfill(tmp_path, sorted(sent), "lateness: 1m" + AWAITING_TICKS % "10us")
    assert [journey["reason"] for journey in got.journeys] == ["no_reply", "feed_gap"]
    assert got.path["doubtful_reasons"] == 1 and "may read no_reply wrongly" in got.warnings


# Limit: losses examined
def test_a_journey_with_more_losses_in_its_time_than_are_examined_is_counted_as_doubtful(tmp_path):
    made = [("begin", T0 + 1, 1), ("begin", T0 + 100 * MS, 2), *(("other", T0 + n * S, 0) for n in (1, 2, 3, 4))]
    sent = lose_ticks(6000, T0) + [(mark[1], marks(seq, mark)) for seq, mark in enumerate(made)]
    got = overfill(tmp_path, sorted(sent), MARKED)
    assert [journey["reason"] for journey in got.journeys] == ["no_reply", "no_reply"]
    assert got.path["doubtful_reasons"] == 1


# Limit: switches sending
def test_switches_past_those_whose_ticks_are_followed_give_no_times(tmp_path):
    sent = (patched(erspan3(ethernet(ticks(n + 1)), 0), 15, "B", n) for n in range(70))
    got = overfill(tmp_path, spaced(sent), "streams: [{name: feed, protocol: itch50, timestamps: erspan}]")
    assert (got.stream("feed")["messages"], got.stream("feed")["bad_timestamps"]) == (64, 6)


# Limit: an event's time
def test_a_mark_after_the_last_year_is_counted(tmp_path):
    got = overfill(tmp_path, [(T0, marks(0, ("begin", T0, 1), ("begin", 1 << 62, 2)))], MARKED)
    assert (got.path["events"], got.stream("app")["bad_timestamps"]) == (1, 1)


# Limit: packets of a line
def test_a_burst_past_the_packets_that_are_metered_is_understated(tmp_path):
    packet = crowd(1)
    got = overfill(tmp_path, spaced((patched(packet, 38, ">Q", 1 + n) for n in range(140_000)), gap=1)).stream("feed")
    assert [peak["packets"] for peak in got["peaks"][:2]] == [10_000, 100_000]
    assert got["peaks"][2]["packets"] == 1 << 17 and got["messages"] == 140_000 and got["capped_peaks"]


# Limit: subjects of one
def test_subjects_past_those_that_a_rule_watches_are_counted(tmp_path):
    (tmp_path / "provider.py").write_text("def on_event(event, state): state['a' + str(event['id'])] = 0")
    config = STREAMS + "state: {providers: provider.py}\n"
    config += "alerts: [{name: a, metric: attribute, attribute: a*, above: 1}]"
    sent = spaced((marks(n, ("begin", T0 + n * 10 * MS, n % 300)) for n in range(500)), 10 * MS)
    assert overfill(tmp_path, sent, config, 640).summary["alerts"]["counters"]["unwatched"] > 0


# Limit: destinations that discover
def test_destinations_past_those_that_discover_surveys_are_counted(tmp_path):
    packet = ticks(1)
    capture = write_raw(tmp_path, spaced(patched(packet, 22, ">H", 10000 + n) for n in range(32772)))
    warnings = hopstitch("discover", capture, memory_mib=256).stderr
    assert "4 packets, past the first 32768 destinations" in warnings


# Limit: paths of marks | what discover compares
@pytest.mark.parametrize("pairs, warnings", [(8, []), (9, ["than 8 paths"]), (65, ["than 8 paths", "too many points"])])
def test_discover_says_that_it_left_marks_out(tmp_path, pairs, warnings):
    sent = (marks(n, *[(f"{name}{pair}", T0 + n * MS + after, 1000 * pair + n) for pair in range(pairs)
                       for name, after in (("in", 0), ("out", 300))]) for n in range(20))
    done = hopstitch("discover", write_raw(tmp_path, spaced(sent, MS)), memory_mib=256)
    lines = [line for line in done.stderr.splitlines() if "warning" in line]
    assert done.stdout.count("steps:") == 8 and len(lines) == len(warnings)
    assert all(words in line for words, line in zip(warnings, lines))
