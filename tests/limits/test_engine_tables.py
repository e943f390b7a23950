"""Traffic that overfills each of the engine's tables, under a memory cap. Every run's ledger must balance too."""

import struct

from support.analysis import MS, S, STREAMS, T0, US, analyze_files, marks, ticks
from support.frames import RAW, Connection, fragments, pcap, udp
from support.messages import fix_order, moldudp64, tap, tap_record, tap_text

MARKED = STREAMS + """
paths:
  - name: work
    by: process
    steps: [{name: begin, stream: app, type: begin, id: id}, {name: end, stream: app, type: end, id: id}]
"""
UNFINISHED = b"8=FIX.4.4\x019=999999\x0135=D\x01"


def overfill(folder, records, config=STREAMS, memory_mib=320):
    capture = folder / "capture.pcap"
    capture.write_bytes(pcap(records, RAW))
    return analyze_files(folder, config, [capture], "--cores", 1, memory_mib=memory_mib)


def spaced(packets, gap=US):
    return ((T0 + n * gap, packet) for n, packet in enumerate(packets))


def patched(packet, at, code, *values):
    """Far quicker than building each packet. No checksum is read."""
    return packet[:at] + struct.pack(code, *values) + packet[at + struct.calcsize(code):]


def tap_packet(datagram):
    return udp(("10.0.0.1", 4000), ("10.0.0.99", 7700), datagram)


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
    crowded = udp(("10.0.0.9", 5000), ("233.252.0.1", 26400), moldudp64(1, [b"?"] * 21800))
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
    crowded = udp(("10.0.0.9", 5000), ("233.252.0.1", 26400), moldudp64(1, [b"?"] * 20000))
    got = overfill(tmp_path, spaced((patched(crowded, 38, ">Q", 1 + 20000 * n) for n in range(220)), MS), config, 640)
    assert got.path["events"] == 4_400_000 and got.path["evicted"] >= 4_400_000 - (1 << 22)
    assert "too much was open at once" in got.warnings


def test_a_silence_of_decades_takes_no_work(tmp_path):
    config = STREAMS + "alerts: [{name: gap, metric: drops}]"
    got = overfill(tmp_path, [(T0 + (n > 5) * 10**9 * S + n, ticks(n)) for n in range(1, 12)], config)
    assert got.stream("feed")["messages"] == 11
