"""Sequences, lines and bursts."""

import random
from bisect import bisect

import pytest
from support.analysis import MS, S, T0, US, analyze, analyze_files, ticks
from support.frames import udp
from support.messages import moldudp64

PATH = """
paths:
  - name: p
    steps: [{name: tick, stream: feed, id: seq}, {name: never, stream: feed, type: D, id: seq, selective: true}]
"""
ONE_LINE = "streams: [{name: feed, protocol: itch50, stale_after: 5s}]" + PATH
TWO_LINES = """
streams:
  - name: feed
    protocol: itch50
    filter: udp
    lines: [{name: a, filter: dst port 26400}, {name: b, filter: dst port 26401}]
""" + PATH


def counted(got, *names):
    return [got.stream("feed")[name] for name in names]


def paced(*packets, gap=MS, start=T0):
    return [(start + n * gap, packet) for n, packet in enumerate(packets)]


def test_a_gap_that_only_a_heartbeat_reveals(tmp_path):
    got = analyze(tmp_path, ONE_LINE, paced(ticks(1, 2), ticks(3, 0), ticks(7, 0), ticks(7, 0)))
    assert counted(got, "messages", "heartbeats", "gaps", "missing") == [2, 3, 1, 4]


def test_a_gap_that_is_filled_is_not_missing(tmp_path):
    got = analyze(tmp_path, ONE_LINE, paced(ticks(1), ticks(5), ticks(2), ticks(6), ticks(3, 2), gap=300 * MS))
    assert counted(got, "messages", "missing", "filled_gaps", "restarts", "resends") == [6, 0, 1, 0, 0]
    assert got.stream("feed")["time_to_fill"]["max_ns"] == 900 * MS


def test_copies_are_judged_message_by_message(tmp_path):
    got = analyze(tmp_path, ONE_LINE, paced(ticks(1, 3), ticks(2, 4)))
    assert [int(row["times"]["tick"]) - T0 for row in got.journeys] == [0, 0, 0, MS, MS]
    assert counted(got, "copies") == [2]


def test_each_destination_and_session_has_its_own_sequence(tmp_path):
    got = analyze(tmp_path, ONE_LINE, paced(ticks(1), ticks(1, port=9), ticks(1, session="OTHER"), ticks(1)))
    assert counted(got, "messages", "copies") == [3, 1]


def test_a_restart_gives_events_and_has_its_own_copies_and_gaps(tmp_path):
    records = paced(*map(ticks, range(1, 9))) + paced(ticks(1), ticks(1), ticks(2), ticks(4), start=T0 + S)
    got = analyze(tmp_path, ONE_LINE, records)
    assert counted(got, "messages", "copies", "restarts", "resends", "missing") == [11, 1, 1, 0, 1]


def test_a_resend_gives_events_and_no_gap(tmp_path):
    records = paced(*map(ticks, range(1, 50))) + paced(*map(ticks, (10, 11, 50, 12, 51)), start=T0 + S)
    got = analyze(tmp_path, ONE_LINE, records)
    assert counted(got, "messages", "copies", "restarts", "resends", "missing") == [54, 0, 0, 1, 0]


def test_a_restart_on_both_lines_counts_once(tmp_path):
    numbers = [(n * MS, n) for n in range(1, 300)] + [((299 + n) * MS, n) for n in range(1, 300)]
    records = [(T0 + time + line * 2500 * US, ticks(n, port=26400 + line)) for time, n in numbers for line in (0, 1)]
    got = analyze(tmp_path, TWO_LINES, sorted(records))
    assert counted(got, "messages", "copies", "restarts", "resends", "missing") == [598, 598, 1, 0, 0]
    assert [line["missing"] for line in got.stream("feed")["lines"]] == [0, 0]


def test_a_dead_line_is_missing_what_the_other_brought(tmp_path):
    got = analyze(tmp_path, TWO_LINES, paced(ticks(1, port=26401), *map(ticks, range(1, 101)), gap=90 * MS))
    alive, dead = got.stream("feed")["lines"]
    assert (alive["missing"], dead["gaps"], counted(got, "missing")) == (0, 1, [0])
    assert dead["missing"] == 97, "all but the last two, which may still have been on their way"


def test_a_silence_is_stale_once(tmp_path):
    records = paced(*map(ticks, range(1, 6))) + paced(*map(ticks, range(6, 12)), start=T0 + 8 * S)
    got = analyze(tmp_path, ONE_LINE, records)
    assert counted(got, "stale_periods", "stale") == [1, False]


@pytest.mark.parametrize("seed", range(12))
def test_lines_that_lose_repack_and_overtake(tmp_path, seed):
    rng = random.Random(seed)
    last, records, brought = 1500, [], [{}, {}]
    for line in (0, 1):
        seq = 1
        while seq <= last:
            count = min(rng.randint(1, 4) if seed % 2 else 3, last + 1 - seq)
            time = T0 + seq * 200 * US + rng.randrange(50) * 2 + line
            if not 20 < seq < last - 20 or rng.random() > 0.15:
                brought[line] |= dict.fromkeys(range(seq, seq + count), time)
                read_at = time + rng.choice([0, 0, rng.randrange(80 * MS)])
                records.append((read_at, time, ticks(seq, count, 26400 + line)))
            seq += count
    got = analyze(tmp_path, TWO_LINES, [record[1:] for record in sorted(records)])

    earliest = {seq: min(line.get(seq, 2**63) for line in brought) for seq in brought[0] | brought[1]}
    assert {int(row["id"]): int(row["times"]["tick"]) for row in got.journeys} == earliest
    assert counted(got, "messages", "missing", "restarts", "resends") == [len(earliest), last - len(earliest), 0, 0]
    assert [(line["first"], line["missing"]) for line in got.stream("feed")["lines"]] == [
        (sum(earliest[seq] == time for seq, time in line.items()), last - len(line)) for line in brought]


@pytest.mark.parametrize("disorder", ["none", "overtaken", "wild time"])
@pytest.mark.parametrize("seed", range(4))
def test_peaks_are_those_of_every_sliding_window(tmp_path, seed, disorder):
    rng = random.Random(seed)
    sent, time, seq = [], T0, 1
    for _ in range(900):
        time += rng.choice([0, 100, 100, 900, 5 * US, 20 * US, rng.randrange(400 * US) * (seed % 2)])
        sent.append((time, count := rng.randint(1, 9), ticks(seq, count)))
        seq += count
    read = [(time, packet) for time, _, packet in sent]
    if disorder == "overtaken":
        read = [record for _, record in sorted((n + rng.randrange(30), record) for n, record in enumerate(read))]
    if disorder == "wild time":
        read.insert(0, (T0 + 3600 * S, ticks(0)))
    got = analyze(tmp_path, ONE_LINE, read)
    times, counts, packets = zip(*sent)
    bits = [8 * (14 + len(packet)) for packet in packets]
    for peak in got.stream("feed")["peaks"]:
        windows = [slice(bisect(times, end - peak["window_ns"]), bisect(times, end)) for end in times]
        assert [peak["packets"], peak["messages"], peak["bits"]] == [
            max(sum(sizes[window]) for window in windows) for sizes in ([1] * len(times), counts, bits)]
    assert [peak["window_ns"] for peak in got.stream("feed")["peaks"]] == [10 * US, 100 * US, MS]


def test_a_microburst_is_counted_once(tmp_path):
    records = paced(*map(ticks, range(1, 400)), gap=300)
    records += paced(*map(ticks, range(400, 800)), gap=5 * US, start=T0 + MS)
    assert counted(analyze(tmp_path, ONE_LINE, records), "microbursts") == [1]


def test_a_microburst_that_was_overtaken_counts(tmp_path):
    records = [(T0, ticks(1)), (T0 + 900 * US, ticks(402)), *paced(*map(ticks, range(2, 402)), gap=100, start=T0 + US)]
    assert counted(analyze(tmp_path, ONE_LINE, records), "microbursts") == [1]


def test_the_public_ab_capture(tmp_path, captures):
    config = """streams:
  - {name: feed, protocol: mdp3, lines: [{name: a, filter: dst port 14340}, {name: b, filter: dst port 15340}]}"""
    a, b = analyze_files(tmp_path, config, [captures / "cme_mdp3/cme_mdp3_v6_AB.pcapng"]).stream("feed")["lines"]
    assert (a["first"], b["first"], b["lead"]["count"], b["lead"]["p50_ns"]) == (193, 4807, 5000, 261)


def test_the_public_capture_with_restarts(tmp_path, captures):
    got = analyze_files(tmp_path, "streams: [{name: feed, protocol: iex}]",
                        [captures / "iex/iex_deep10_2017_truncated_tail.pcap.gz"])
    assert counted(got, "restarts", "copies", "resends") == [11, 0, 0]


def test_a_wild_time_on_the_slower_line_does_not_part_the_lines(tmp_path):
    records = [(T0 + n * MS + line * 5500 * US, ticks(n, port=26400 + line)) for n in range(1, 400) for line in (0, 1)]
    records.sort()
    wild = records.index((T0 + 50 * MS + 5500 * US, ticks(50, port=26401)))
    records[wild] = (T0 + 3600 * S, records[wild][1])
    assert counted(analyze(tmp_path, TWO_LINES, records), "messages", "restarts", "missing") == [400, 0, 0]


def test_the_first_numbers_may_be_overtaken(tmp_path):
    order = [(3, 0), (1, 1), (2, 1), (3, 1), (4, 0), (4, 1)]
    got = analyze(tmp_path, TWO_LINES, paced(*[ticks(n, port=26400 + line) for n, line in order], gap=US))
    assert counted(got, "messages", "restarts", "missing") == [4, 0, 0]


def test_a_resend_that_reaches_the_head_is_no_restart(tmp_path):
    records = paced(*map(ticks, range(101, 110))) + paced(*map(ticks, (103, 108, 109, 110, 111)), start=T0 + S)
    assert counted(analyze(tmp_path, ONE_LINE, records), "messages", "restarts", "resends", "missing") == [14, 0, 1, 0]


@pytest.mark.parametrize("first_on_b, missing", [(50, 0), (300, 198)])
def test_a_line_that_starts_late_is_missing_the_first_numbers(tmp_path, first_on_b, missing):
    records = [(T0 + n * MS, ticks(n, port=26400 + line)) for n in range(1, 400)
               for line in range(1 + (n >= first_on_b))]
    feed = analyze(tmp_path, TWO_LINES, records).stream("feed")
    assert [feed["missing"]] + [line["missing"] for line in feed["lines"]] == [0, 0, missing]


@pytest.mark.parametrize("others_first, missing", [(False, 0), (True, 1)])
def test_a_faster_line_may_have_brought_a_number_just_before_the_capture(tmp_path, others_first, missing):
    records = [(T0 - S + n * MS, udp(("10.0.0.9", 1), ("10.0.0.8", 26400), moldudp64(1, session="OTHER")))
               for n in range(4)] * others_first + [(T0, ticks(1))]
    records += [(T0 + n * 300 * MS - line * US, ticks(n + 1, port=26400 + line)) for n in (1, 2) for line in (1, 0)]
    lines = analyze(tmp_path, TWO_LINES, records).stream("feed")["lines"]
    assert [line["missing"] for line in lines] == [0, missing]


def test_lines_further_apart_than_lateness_are_named(tmp_path):
    records = [(T0 + n * MS + line * 150 * MS, ticks(n, port=26400 + line)) for n in range(1, 999) for line in (0, 1)]
    assert "more than 'lateness' apart" in analyze(tmp_path, TWO_LINES, sorted(records)).warnings
