"""FIX over a TCP stream that the mirror has cut, copied, reordered or lost."""

import random
from bisect import bisect_left
from itertools import accumulate

import pytest
from support.analysis import MS, S, T0, US, analyze, analyze_files
from support.frames import ACK, FIN, RST, SYN, Connection, ethernet, pcap, tcp
from support.messages import fix, fix_order, fix_report

CLIENT, SERVER = ("10.0.0.1", 40000), ("10.0.0.2", 9876)
CONFIG = """
streams: [{name: orders, protocol: fix}]
paths:
  - name: ack
    timeout: 500ms
    steps:
      - {name: order, stream: orders, type: D, id: ClOrdID}
      - {name: ack, stream: orders, type: "8", where: {ExecType: "0"}, id: ClOrdID}
"""
OPENING = [(T0 - MS, tcp(CLIENT, SERVER, -1, flags=SYN))]


def sent(seq, data, **options):
    return tcp(CLIENT, SERVER, seq, data, **options)


def order_times(got):
    return {row["id"]: int(row["times"]["order"]) - T0 for row in got.journeys}


def counted(got, *names):
    return [got.stream("orders")[name] for name in names]


def test_two_messages_in_a_segment_share_its_time(tmp_path):
    got = analyze(tmp_path, CONFIG, [(T0 + 5, sent(0, fix_order(2, "A") + fix_order(3, "B")))])
    assert order_times(got) == {"A": 5, "B": 5}


def test_a_message_inside_a_data_field_is_no_message_wherever_the_cut_falls(tmp_path):
    inner = fix_order(9, "X").decode()
    message = fix((35, "n"), (34, 4), (212, len(inner)), (213, inner))
    records = []
    for cut in range(1, len(message)):
        peer = ("10.0.0.1", 1000 + cut)
        records += [(T0, tcp(peer, SERVER, 0, message[:cut])), (T0, tcp(peer, SERVER, cut, message[cut:]))]
    got = analyze(tmp_path, CONFIG, records)
    assert (got.journeys, counted(got, "messages")) == ([], [len(message) - 1])


def test_joining_mid_stream_skips_to_the_next_message(tmp_path):
    got = analyze(tmp_path, CONFIG, [(T0, sent(77, b"=Z\x0110=001\x01" + fix_order(2, "A")))])
    assert (order_times(got), counted(got, "tcp_skipped_bytes")) == ({"A": 0}, [10])


def test_a_fill_that_races_a_cancel_is_no_second_ack(tmp_path):
    config = CONFIG + """
  - name: cancel
    steps:
      - {name: cancel, stream: orders, type: F, id: ClOrdID}
      - {name: reply, stream: orders, type: ["8", "9"], id: ClOrdID}
"""
    line = Connection()
    packets = [line.send(fix_order(1, "A")), line.reply(fix_report(1, "A")),
               line.send(fix_order(2, "B", (41, "A"), kind="F")), line.reply(fix_report(2, "B", exec_type="6")),
               line.reply(fix_report(3, "A", exec_type="F")), line.reply(fix_order(4, "B", kind="9"))]
    got = analyze(tmp_path, config, zip([T0 + us * US for us in (0, 50, 100, 130, 140, 160)], packets))
    assert sorted(got.hops) == [("A", [50 * US]), ("B", [30 * US])]


@pytest.mark.parametrize("comes", [True, False])
def test_an_ack_before_its_data(tmp_path, comes):
    a, b, c = (fix_order(n, name) for n, name in enumerate("ABC", 1))
    records = [(T0, sent(0, a)), (T0 + 10 * US, tcp(SERVER, CLIENT, 0, ack=len(a + b)))]
    records += [(T0 + 12 * US, sent(len(a), b))] * comes + [(T0 + 20 * US, sent(len(a + b), c))]
    got = analyze(tmp_path, CONFIG, OPENING + records)
    assert order_times(got) == {"A": 0, "C": 20 * US} | ({"B": 12 * US} if comes else {})
    assert counted(got, "tcp_mirror_lost_bytes", "tcp_retransmissions") == [0 if comes else len(b), 0]


def test_a_mirror_copy_and_a_retransmission_are_told_apart(tmp_path):
    message = fix_order(1, "A")
    capture = tmp_path / "vlans.pcap"
    capture.write_bytes(pcap([(T0, ethernet(sent(0, message, ip_id=5), [10])),
                              (T0 + 3 * US, ethernet(sent(0, message, ip_id=5, ttl=63), [20])),
                              (T0 + 200 * MS, ethernet(sent(0, message, ip_id=6), [10]))]))
    got = analyze_files(tmp_path, CONFIG, [capture])
    assert counted(got, "messages", "tcp_mirror_copies", "tcp_retransmissions") == [1, 1, 1]
    across = analyze_files(tmp_path, """
streams: [{name: inside, protocol: fix, vlan: 10}, {name: outside, protocol: fix, vlan: 20}]
paths: [{name: router, steps: [{name: in, stream: inside, id: ClOrdID}, {name: out, stream: outside, id: ClOrdID}]}]
""", [capture])
    assert across.hops == [("A", [3 * US])]


def test_a_copy_that_is_read_later_but_stamped_earlier_gives_the_time(tmp_path):
    packet = sent(0, fix_order(1, "A"), ip_id=5)
    got = analyze(tmp_path, CONFIG, OPENING + [(T0 + 900, packet), (T0 + 100, packet)])
    assert (order_times(got), counted(got, "messages")) == ({"A": 100}, [1])


def test_bytes_behind_a_hole_are_not_late_and_the_hole_may_still_be_filled(tmp_path):
    stream = b"".join(fix_order(n, n) for n in range(1, 6))
    size = len(stream) // 5
    start, end = size + 9, 3 * size + 9
    pulse = [(T0 + n * 20 * MS, tcp(SERVER, CLIENT, 0, ack=start)) for n in range(1, 13)]
    got = analyze(tmp_path, CONFIG, OPENING + [(T0, sent(0, stream[:start])), (T0 + 7, sent(end, stream[end:]))] + pulse
                  + [(T0 + 250 * MS, sent(start, stream[start:end], ip_id=9))])
    assert order_times(got) == {"1": 0, "5": 7, "2": 250 * MS, "3": 250 * MS, "4": 250 * MS}
    assert (got.path["late"], counted(got, "tcp_retransmissions", "tcp_mirror_lost_bytes")) == (0, [1, 0])


def test_a_resend_of_a_seen_message_is_a_copy(tmp_path):
    line = Connection()
    messages = [fix_order(1, "A"), fix_order(3, "C"), fix_order(1, "A", (43, "Y")), fix_order(2, "B", (43, "Y"))]
    got = analyze(tmp_path, CONFIG, [(T0 + n, line.send(message)) for n, message in enumerate(messages)])
    assert (order_times(got), counted(got, "copies")) == ({"A": 0, "C": 1, "B": 3}, [1])


def test_trouble_is_counted_once_and_ports_may_be_used_again(tmp_path):
    first, second = Connection(), Connection(client_seq=900_000)
    packets = [*first.handshake(), first.send(fix_order(1, "A")), first.reply(window=0), first.reply(window=0),
               first.reply(), first.send(flags=FIN | ACK), *[first.reply(flags=RST)] * 2,
               *second.handshake(), second.send(fix_order(1, "B"))]
    got = analyze(tmp_path, CONFIG, [(T0 + n, packet) for n, packet in enumerate(packets)])
    assert list(order_times(got)) == ["A", "B"]
    assert counted(got, "tcp_zero_windows", "tcp_resets", "tcp_holes", "tcp_retransmissions") == [1, 1, 0, 0]


def test_tls_is_named(tmp_path):
    hello = bytes.fromhex("160301002001") + bytes(31)
    assert "encrypted (TLS)" in analyze(tmp_path, CONFIG, OPENING + [(T0, sent(0, hello))]).warnings


@pytest.mark.parametrize("seed", range(20))
def test_a_message_takes_the_time_by_which_all_its_bytes_had_shown(tmp_path, seed):
    rng = random.Random(seed)
    messages = [fix_order(n + 1, n, (58, "x" * rng.randrange(1, 300))) for n in range(150)]
    stream, first_seq, loss = b"".join(messages), 2**32 - rng.randrange(20_000), rng.choice([0, 0.05])
    segments, at = [], 0
    while at < len(stream):
        end = min(at + rng.choice([3, 40, 200, 900]), len(stream))
        time = len(segments) * 300 * US + rng.choice([0, 0, rng.randrange(20 * MS)])
        if rng.random() >= loss:
            segments.append((time, at, end))
        if rng.random() < 0.1:
            segments.append((time + rng.randrange(30 * MS), max(0, at - rng.randrange(200)), end))
        at = end
    segments.sort()
    shown = {}
    for time, start, end in reversed(segments):
        shown |= dict.fromkeys(range(start, end), time)
    wanted, at = {}, 0
    for n, message in enumerate(messages):
        times = [shown.get(offset) for offset in range(at, at + len(message))]
        at += len(message)
        if None not in times:
            wanted[str(n)] = max(times)
    opening = [(T0 - MS, tcp(CLIENT, SERVER, first_seq - 1, flags=SYN))] * (seed % 2)
    got = analyze(tmp_path, CONFIG, opening + [(T0 + time, sent(first_seq + start, stream[start:end], ip_id=n + 1))
                                               for n, (time, start, end) in enumerate(segments)])
    assert (order_times(got), got.path["late"], len(got.journeys)) == (wanted, 0, len(wanted))


@pytest.mark.parametrize("seed", range(10))
def test_copies_that_are_cut_otherwise_and_read_later_give_their_earlier_times(tmp_path, seed):
    rng = random.Random(seed)
    messages = [fix_order(n + 1, n, (58, "x" * rng.randrange(1, 300))) for n in range(120)]
    stream, segments, shown = b"".join(messages), [], {}

    def cut(start, end):
        edges = sorted({start, end, *(rng.randrange(start, end) for _ in range(rng.randrange(3)))})
        return [(start * US + rng.randrange(50 * US), *edge) for edge in zip(edges, edges[1:])]

    for start in range(0, len(stream), 700):
        end = min(start + 700, len(stream))
        copies = [copy for _ in range(2) for copy in cut(start, end) if rng.random() < 0.7]
        segments += cut(start, end) + rng.sample(copies, len(copies))
    for time, start, end in sorted(segments, reverse=True):
        shown |= dict.fromkeys(range(start, end), time)
    ends = list(accumulate(map(len, messages), initial=0))
    wanted = {str(n): max(shown[offset] for offset in range(*span)) for n, span in enumerate(zip(ends, ends[1:]))}
    got = analyze(tmp_path, CONFIG, OPENING + [(T0 + time, sent(start, stream[start:end], ip_id=n + 1))
                                               for n, (time, start, end) in enumerate(segments)])
    assert (order_times(got), counted(got, "messages")) == (wanted, [120])


@pytest.mark.parametrize("comes", [True, False])
def test_a_fin_shows_that_the_last_segment_is_missing(tmp_path, comes):
    a, b = fix_order(1, "A"), fix_order(2, "B")
    records = [(T0, sent(0, a)), (T0 + 20, sent(len(a + b), b"", flags=FIN))] + [(T0 + 10, sent(len(a), b))] * comes
    got = analyze(tmp_path, CONFIG, OPENING + records)
    assert counted(got, "messages", "tcp_holes", "tcp_missing_bytes") == ([2, 0, 0] if comes else [1, 1, len(b)])


@pytest.mark.parametrize("stray, gap_ns", [
    (sent(1_000_000, b"", flags=FIN), 100 * MS), (sent(50_000, b"", flags=FIN), 40 * MS),
    (tcp(SERVER, CLIENT, 5000, ack=1_000_000), 40 * MS)], ids=["far FIN", "near FIN", "ACK"])
def test_an_older_connections_packet_does_not_silence_this_one(tmp_path, stray, gap_ns):
    line = Connection(client_seq=0)
    records = [(T0 + n * gap_ns, line.send(fix_order(n + 1, n))) for n in range(10)]
    got = analyze(tmp_path, CONFIG, OPENING + records[:1] + [(T0 + 1, stray)] + records[1:])
    assert counted(got, "messages", "tcp_holes", "tcp_retransmissions") == [10, 0, 0]


A, B = fix_order(1, "A"), fix_order(2, "B")


def acked(offset):
    return tcp(SERVER, CLIENT, 0, ack=offset)


@pytest.mark.parametrize("later, messages, lost, missing", [
    ([sent(len(A), B)], 2, 0, 0),
    ([sent(len(A), b"")], 1, 0, 0),
    ([acked(len(A))] * 5 + [acked(1_000_000), sent(len(A), B)], 2, 0, 0),
    ([sent(len(A) + 70, B)], 2, 0, 70),
    ([sent(1_000_000, B)], 2, 1_000_000 - len(A), 0),
    ([], 1, 1_000_000 - len(A), 0)],
    ids=["in order", "empty segment", "repeated", "after a small hole", "true", "never contradicted"])
def test_the_senders_next_segment_shows_whether_a_far_ack_was_true(tmp_path, later, messages, lost, missing):
    got = analyze(tmp_path, CONFIG, OPENING + [(T0, sent(0, A)), (T0 + 1, acked(1_000_000))]
                  + [(T0 + n * S, packet) for n, packet in enumerate(later, 1)])
    assert counted(got, "messages", "tcp_mirror_lost_bytes", "tcp_missing_bytes") == [messages, lost, missing]


def test_far_acks_that_go_on_rising_are_counted_as_they_come(tmp_path):
    acks = [(T0 + n * S, acked(n * 1_000_000)) for n in range(1, 7)]
    got = analyze(tmp_path, CONFIG, OPENING + [(T0, sent(0, A))] + acks)
    lost, holes = counted(got, "tcp_mirror_lost_bytes", "tcp_holes")
    assert lost == 6_000_000 - len(A) and holes > 1


@pytest.mark.parametrize("ack", [len(A) + 20, 3 * len(A), 500, 50_000, 1_000_000])
def test_a_slow_senders_messages_are_all_read_after_a_stray_ack(tmp_path, ack):
    line = Connection(client_seq=0)
    records = [(T0 + n * S, line.send(fix_order(n + 1, n))) for n in range(10)]
    stray = [(T0 + ms * MS, acked(ack)) for ms in (1, 300, 400)]
    got = analyze(tmp_path, CONFIG, OPENING + records[:1] + stray + records[1:])
    assert order_times(got) == {str(n): n * S for n in range(10)} and counted(got, "messages") == [10]


@pytest.mark.parametrize("seed", range(6))
def test_a_stray_ack_loses_and_repeats_no_message_however_they_are_cut(tmp_path, seed):
    rng = random.Random(seed)
    messages = [fix_order(n + 1, n, (58, "x" * rng.randrange(1, 200))) for n in range(30)]
    stream = b"".join(messages)
    edges = sorted({0, len(stream), *rng.sample(range(len(stream)), 40)})
    records = [(T0 + n * S, sent(start, stream[start:end], ip_id=n + 1))
               for n, (start, end) in enumerate(zip(edges, edges[1:]))]
    stray = acked(edges[5] + rng.randrange(2, 1000))
    got = analyze(tmp_path, CONFIG, OPENING + records[:5] + [(T0 + 4 * S + ms * MS, stray) for ms in (1, 300, 400)]
                  + records[5:])
    ends = accumulate(map(len, messages))
    assert order_times(got) == {str(n): (bisect_left(edges, end) - 1) * S for n, end in enumerate(ends)}
    assert counted(got, "messages") == [30]


@pytest.mark.parametrize("case", ["last byte", "overtaken at the start", "after many connections"])
def test_the_earlier_copy_of_a_messages_end_gives_its_time(tmp_path, case):
    message = fix_order(1, "A", (58, "x" * 3000))
    cut, before = len(message) - 1 if case == "last byte" else 20, OPENING
    if case == "overtaken at the start":
        before = [(T0 + 950, sent(len(message), fix_order(2, "B")))]
    if case == "after many connections":
        others = [fix((35, "0"), (58, "x" * size)) for size in [30_000] * 1100 + [500] * 100]
        before = [(T0 - MS, tcp(("10.0.1.1", port), SERVER, at, part))
                  for port, other in enumerate(others, 1) for at, part in ((0, other[:20]), (20, other[20:]))] + OPENING
    end = sent(cut, message[cut:], ip_id=2)
    got = analyze(tmp_path, CONFIG, before + [(T0 + 10, sent(0, message[:cut])), (T0 + 900, end), (T0 + 100, end)])
    assert order_times(got)["A"] == 100


def test_the_public_binary_session(tmp_path, captures):
    got = analyze_files(tmp_path, """
streams: [{name: orders, protocol: boe}]
paths:
  - name: ack
    steps:
      - {name: order, stream: orders, type: ["0x38", "0x39", "0x3A"], id: cl_ord_id}
      - {name: ack, stream: orders, type: ["0x25", "0x26", "0x27", "0x2A"], id: cl_ord_id}
""", [captures / "cboe_boe/bats_boe2_session.pcap"])
    assert [got.path["total"][key] for key in ("count", "min_ns", "max_ns")] == [11, 516 * US, 1594 * US]


@pytest.mark.parametrize("seq, handshake", [(1000, True), (900, True), (900_000, False)])
def test_a_new_connection_on_the_same_ports_is_no_copy(tmp_path, seq, handshake):
    first, second = Connection(), Connection(client_seq=seq)
    before = [*first.handshake(), first.send(fix_order(1, "A")), first.send(flags=FIN | ACK)]
    after = [*second.handshake()[:3 * handshake], second.send(fix_order(1, "B"))]
    got = analyze(tmp_path, CONFIG, [(T0, packet) for packet in before] + [(T0 + 99 * MS, packet) for packet in after])
    assert (list(order_times(got)), counted(got, "tcp_holes", "tcp_retransmissions")) == (["A", "B"], [0, 0])


def test_a_retransmission_that_is_read_first_does_not_give_the_time(tmp_path):
    a, b = fix_order(1, "A"), fix_order(2, "B")
    got = analyze(tmp_path, CONFIG, OPENING + [(T0 + 15 * MS, sent(0, a + b, ip_id=9)), (T0, sent(0, a, ip_id=5))])
    assert order_times(got) == {"A": 0, "B": 15 * MS}


def test_the_copies_of_a_long_burst_are_no_retransmissions(tmp_path):
    line = Connection()
    burst = [(T0 + n * 50, line.send(fix_order(n, n))) for n in range(1, 51)]
    got = analyze(tmp_path, CONFIG, burst + [(time + 3 * US, packet) for time, packet in burst])
    assert counted(got, "tcp_mirror_copies", "tcp_retransmissions") == [50, 0]


def test_a_keepalive_at_the_start_is_no_hole(tmp_path):
    records = [(T0, sent(99, b"")), (T0 + 1, tcp(SERVER, CLIENT, 0, ack=100)), (T0 + 2, sent(100, fix_order(1, "A")))]
    assert counted(analyze(tmp_path, CONFIG, records), "messages", "tcp_holes", "tcp_connections") == [1, 0, 2]
