"""Traffic that overfills each of the engine's tables, under a memory cap. Every run's ledger must balance too."""

import itertools
import struct

import pytest
from support.analysis import MS, S, STREAMS, T0, US, analyze_files, marks, tap_packet, ticks
from support.frames import RAW, Connection, erspan3, ethernet, fragments, pcap, udp
from support.messages import fix_order, moldudp64, tap, tap_record, tap_text
from support.programs import hopstitch

MARKED = STREAMS + """
paths:
  - name: work
    by: process
    steps: [{name: begin, stream: app, type: begin, id: id}, {name: end, stream: app, type: end, id: id}]
"""
UNFINISHED = b"8=FIX.4.4\x019=999999\x0135=D\x01"


def overfill(folder, records, config=STREAMS, memory_mib=320, **options):
    capture = folder / "capture.pcap"
    capture.write_bytes(pcap(records, RAW))
    return analyze_files(folder, config, [capture], "--cores", 1, memory_mib=memory_mib, **options)


def spaced(packets, gap=US):
    return ((T0 + n * gap, packet) for n, packet in enumerate(packets))


def patched(packet, at, code, *values):
    """Far quicker than building each packet. No checksum is read."""
    return packet[:at] + struct.pack(code, *values) + packet[at + struct.calcsize(code):]


def crowd(count):
    """A feed packet of so many of the shortest messages. Its number is at byte 38."""
    return udp(("10.0.0.9", 5000), ("233.252.0.1", 26400), moldudp64(1, [b"?"] * count))


def test_the_idlest_tcp_directions_are_forgotten(tmp_path):
    packet = Connection().send(fix_order(1, "a"))
    got = overfill(tmp_path, spaced(patched(packet, 12, ">I", 11 << 24 | n) for n in range(65536 + 500)))
    assert (got.stream("orders")["tcp_evicted_connections"], got.stream("orders")["decoded"]) == (500, 65536 + 500)
    assert "TCP reassembly reached its limits" in got.warnings


def test_a_hole_is_given_up_once_too_many_bytes_or_pieces_wait_behind_it(tmp_path):
    for count, filler in (100, "x" * 60000), (9000, "x"):
        line = Connection()
        sent = [line.send(fix_order(n + 1, n, (58, filler))) for n in range(count)]
        got = overfill(tmp_path, spaced([sent[0], *sent[2:], sent[1]], gap=1)).stream("orders")
        assert (got["tcp_holes"], got["messages"]) == (1, count)  # the hole was counted, though its bytes came at last


def test_all_connections_together_hold_a_bounded_amount(tmp_path):
    starts = [Connection(client=("10.0.0.1", 1000 + n)).send(fix_order(1, "a") + UNFINISHED + bytes(60000))
              for n in range(1500)]
    got = overfill(tmp_path, spaced(starts)).stream("orders")
    assert got["tcp_overflow_bytes"] >= 1500 * 60000 - (64 << 20)
    assert got["tcp_overflow_bytes"] + got["tcp_skipped_bytes"] == 1500 * (60000 + len(UNFINISHED))


def test_a_frame_that_claims_over_a_mebibyte_is_skipped(tmp_path):
    line, claim = Connection(), UNFINISHED.replace(b"999999", b"1048577")
    sent = [line.send(part) for part in (fix_order(1, "a"), claim, fix_order(2, "b"))]
    got = overfill(tmp_path, spaced(sent)).stream("orders")
    assert (got["messages"], got["tcp_skipped_bytes"]) == (2, len(claim))


def test_the_idlest_sequences_are_forgotten(tmp_path):
    packet = ticks(1)
    got = overfill(tmp_path, spaced(patched(packet, 28, "10s", b"%010d" % n) for n in range(16384 + 300)))
    assert (got.stream("feed")["evicted_sequences"], got.stream("feed")["messages"]) == (300, 16384 + 300)


def test_gaps_past_those_kept_open_or_listed_are_still_counted(tmp_path):
    packet = ticks(1)
    got = overfill(tmp_path, spaced(patched(packet, 38, ">Q", 1 + 3 * n) for n in range(10001))).stream("feed")
    assert (got["gaps"], got["missing"]) == (10000, 20000)
    assert got["unlisted_incidents"] >= 10000 - 2 * 200


def test_a_vast_gap_takes_no_memory(tmp_path):
    got = overfill(tmp_path, spaced([ticks(1), ticks(2**31), ticks(2**31 + 1)])).stream("feed")
    assert got["messages"] == 3 and got["missing"] == 2**31 - 2


def test_a_datagram_of_the_most_messages_that_fit(tmp_path):
    crowded = crowd(21800)
    assert overfill(tmp_path, spaced([crowded])).stream("feed")["unknown_types"] == 21800


def test_the_oldest_unfinished_ip_packets_are_given_up(tmp_path):
    heads, tails = zip(*(fragments(ticks(n + 1), 48, ip_id=n) for n in range(300)))
    got = overfill(tmp_path, spaced([*heads, *reversed(tails)]))
    assert (got.summary["packets"]["matched"], got.summary["packets"]["fragments"]) == (256, 600 - 256)


def test_senders_past_those_listed_are_still_counted_and_stitched(tmp_path):
    got = overfill(tmp_path, spaced(marks(0, ("begin", T0 + n * US, n), ("end", T0 + n * US + 5, n), run=n + 1)
                                    for n in range(300)), MARKED)
    assert (len(got.summary["senders"]), got.path["journeys"]["complete"]) == (256, 300)


def test_threads_past_those_remembered_have_their_drops_counted(tmp_path):
    threads = [tap_record(3, struct.pack("<IQ", 1000 + n, 2) + tap_text("t")) for n in range(20000)]
    sent = [tap_packet(tap(n, []) + b"".join(threads[1000 * n:][:1000])) for n in range(20)]
    assert overfill(tmp_path, spaced(sent)).stream("app")["ring_drops"] == 40000


def test_hosts_past_those_whose_clocks_are_checked_are_named(tmp_path):
    config = MARKED.replace("app, type: begin, id: id", "feed, id: seq")
    sent = (packet for n in range(1, 71)
            for packet in (ticks(n), marks(0, ("end", T0 + 2 * n * US, n), host=f"h{n}", run=n)))
    got = overfill(tmp_path, spaced(sent), config)
    assert (len(got.summary["clocks"]), got.path["journeys"]["complete"]) == (64, 70)
    assert got.warnings.count("more than 64 hosts") == 1 and "h65" in got.warnings


def test_origins_past_the_table_lose_their_names_but_not_their_times(tmp_path):
    sent = (tap(n, [("begin", T0 + n * US, n), ("end", T0 + n * US + 5, n)], process=f"p{n}") for n in range(16500))
    empty = tap_packet(b"")
    got = overfill(tmp_path, spaced(patched(patched(empty, 2, ">H", 28 + len(one)), 24, ">H", 8 + len(one)) + one
                                    for one in sent), MARKED)
    assert [got.path["total"][name] for name in ("count", "min_ns", "max_ns")] == [16500, 5, 5]
    assert got.warnings.count("16383 combinations") == 1


def test_an_id_that_is_too_long_is_counted(tmp_path):
    config = MARKED.replace("app, type: begin, id: id", "orders, id: ClOrdID")
    line = Connection()
    got = overfill(tmp_path, spaced(line.send(fix_order(n, "x" * n)) for n in (255, 256, 5000)), config)
    assert (got.path["events"], got.path["without_id"]) == (1, 2) and "more than 255 bytes" in got.warnings


def test_events_past_those_that_may_wait_are_counted(tmp_path):
    config = "lateness: 1h" + MARKED.replace("app, type: end, id: id", "feed, id: seq")
    crowded = crowd(20000)
    got = overfill(tmp_path, spaced((patched(crowded, 38, ">Q", 1 + 20000 * n) for n in range(220)), MS), config, 640)
    assert got.path["events"] == 4_400_000 and got.path["evicted"] >= 4_400_000 - (1 << 22)
    assert "too much was open at once" in got.warnings


def test_a_silence_of_decades_takes_no_work(tmp_path):
    config = STREAMS + "alerts: [{name: gap, metric: drops}]"
    got = overfill(tmp_path, [(T0 + (n > 5) * 10**9 * S + n, ticks(n)) for n in range(1, 12)], config)
    assert got.stream("feed")["messages"] == 11


def test_a_copy_of_a_datagram_that_is_forgotten_is_taken_for_a_resend(tmp_path):
    count, packet = 1_420_000, crowd(1)
    head, tail = packet[:38], packet[46:]
    numbers = itertools.chain(range(1, count), [count - (1 << 20), 5, count])
    got = overfill(tmp_path, spaced((head + number.to_bytes(8, "big") + tail for number in numbers), gap=10),
                   memory_mib=480).stream("feed")
    assert (got["copies"], got["resends"], got["messages"], got["gaps"]) == (1, 1, count + 1, 0)


@pytest.mark.parametrize("count", [500_000, 800_000])
def test_journeys_past_those_that_may_wait_for_a_reason_take_the_one_known(tmp_path, count):
    """Every tick's mark was in a tap datagram whose loss shows only a second later."""
    config = MARKED.replace("app, type: begin, id: id", "feed, id: seq").replace("by: process", "timeout: 1ms")
    crowded = crowd(1000)
    sent = [(T0 + n * MS, patched(crowded, 38, ">Q", 1 + 1000 * n) if n < count // 1000 else ticks(count + 1, 0))
            for n in range(1400)]
    sent += [(T0 + n * S // 2 - 1, marks(n, ("other", T0 + n * S // 2 - 1, 0))) for n in (0, 2)]
    reasons = overfill(tmp_path, sorted(sent), config, list_journeys=False).path["reasons"]
    assert reasons["tap_datagram_lost"] + reasons["no_reply"] == count
    assert reasons["tap_datagram_lost"] >= 500_000 and bool(reasons["no_reply"]) == (count > 1 << 19)


def test_a_resend_in_a_fix_session_that_is_forgotten_counts_as_new(tmp_path):
    head = udp(("10.0.0.1", 1), ("10.0.0.2", 2), fix_order(7, "a", (43, "N"), sender="0000"))[:28]
    sent = (head + fix_order(7, "a", (43, resent), sender=f"{number:04}")
            for resent, numbers in (("N", range(8192)), ("Y", reversed(range(8192)))) for number in numbers)
    got = overfill(tmp_path, spaced(sent), "streams: [{name: orders, protocol: fix}]").stream("orders")
    assert got["decoded"] == 2 * 8192 and 4000 < got["copies"] <= 4096


def test_switches_past_those_whose_ticks_are_followed_give_no_times(tmp_path):
    sent = (patched(erspan3(ethernet(ticks(n + 1)), 0), 15, "B", n) for n in range(70))
    got = overfill(tmp_path, spaced(sent), "streams: [{name: feed, protocol: itch50, timestamps: erspan}]")
    assert (got.stream("feed")["messages"], got.stream("feed")["bad_timestamps"]) == (64, 6)


def test_a_mark_after_the_last_year_is_counted(tmp_path):
    got = overfill(tmp_path, [(T0, marks(0, ("begin", T0, 1), ("begin", 1 << 62, 2)))], MARKED)
    assert (got.path["events"], got.stream("app")["bad_timestamps"]) == (1, 1)


def test_a_burst_past_the_packets_that_are_metered_is_understated(tmp_path):
    packet = crowd(1)
    got = overfill(tmp_path, spaced((patched(packet, 38, ">Q", 1 + n) for n in range(140_000)), gap=1)).stream("feed")
    assert [peak["packets"] for peak in got["peaks"][:2]] == [10_000, 100_000]
    assert got["peaks"][2]["packets"] == 1 << 17 and got["messages"] == 140_000


def test_subjects_past_those_that_a_rule_watches_are_counted(tmp_path):
    (tmp_path / "provider.py").write_text("def on_event(event, state): state['a' + str(event['id'])] = 0")
    config = STREAMS + "state: {providers: provider.py}\n"
    config += "alerts: [{name: a, metric: attribute, attribute: a*, above: 1}]"
    sent = spaced((marks(n, ("begin", T0 + n * 10 * MS, n % 300)) for n in range(500)), 10 * MS)
    assert overfill(tmp_path, sent, config, 640).summary["alerts"]["counters"]["unwatched"] > 0


def test_destinations_past_those_that_discover_surveys_are_counted(tmp_path):
    packet = ticks(1)
    (tmp_path / "capture").write_bytes(pcap(spaced(patched(packet, 22, ">H", 10000 + n) for n in range(4100)), RAW))
    warnings = hopstitch("discover", tmp_path / "capture", memory_mib=320).stderr
    assert "4 packets, past the first 4096 destinations" in warnings
