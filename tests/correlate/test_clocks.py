"""Clocks that differ, step or go wild, and the reasons for incomplete journeys."""

import struct

import pytest
from support.analysis import MS, S, STREAMS, T0, US, analyze, analyze_files, marks, tap_packet, ticks
from support.frames import Connection, write_packets
from support.messages import fix_order, tap, tap_record, tap_text

CONFIG = STREAMS + """
paths:
  - name: trade
    timeout: 20ms
    steps:
      - {name: tick, stream: feed, id: seq}
      - {name: seen, stream: app, type: seen, id: id}
      - {name: order, stream: orders, type: D, id: ClOrdID}
"""


def trading(count=200, gap=10 * MS, skew=0, feed_offset=0):
    """For each of the ticks, its packet, its mark 2 us later and its order 3 us after that."""
    line, rows = Connection(), []
    for n in range(1, count + 1):
        time = T0 + n * gap
        rows.append([(time + feed_offset, ticks(n)), (time + 4 * US, marks(n, ("seen", time + 2 * US + skew, n))),
                     (time + 5 * US, line.send(fix_order(n, n)))])
    return rows


def flat(rows):
    return [record for row in rows for record in row if record]


@pytest.mark.parametrize("skew, fault", [(0, False), (-4 * US, True), (7 * US, True)])
def test_causality_bounds_a_hosts_offset(tmp_path, skew, fault):
    got = analyze(tmp_path, CONFIG, flat(trading(skew=skew)))
    clock, = got.summary["clocks"]
    assert (clock["low_ns"], clock["high_ns"], clock["fault"]) == (skew - 3 * US, skew + 2 * US, fault)
    assert ("clock fault" in got.warnings) == fault
    assert got.hops[0] == ("1", [2 * US + skew, 5 * US])


def test_an_interval_that_drift_has_emptied_is_a_fault(tmp_path):
    rows = trading(skew=-4 * US)[:100] + trading(skew=4 * US)[100:]
    assert "drifts or stepped by at least 3us" in analyze(tmp_path, CONFIG, flat(rows)).warnings


def test_a_hosts_offset_can_be_set(tmp_path):
    got = analyze(tmp_path, CONFIG + "hosts: [{name: trader, offset: 4us}]", flat(trading(skew=-4 * US)))
    assert (got.hops[0], got.summary["clocks"][0]["fault"]) == (("1", [2 * US, 5 * US]), False)


def test_correction_is_by_the_middle_and_can_be_undone(tmp_path):
    config = CONFIG.replace("26400}", "26400, clock_error: 0ns}") + "hosts: [{name: trader, correct: true}]"
    got = analyze(tmp_path, config, flat(trading(skew=-4 * US)))
    assert {(*times, row["corrections_ns"]["seen"]) for (_, times), row in zip(got.hops, got.journeys)} == {
        (2500, 5 * US, 4500)}
    assert got.path["hops"][0]["error_ns"] >= 2500


def test_an_error_bar_is_the_sum_of_two_clocks(tmp_path):
    got = analyze(tmp_path, CONFIG.replace("26400}", "26400, clock_error: 30ns}"), flat(trading(9)))
    assert [hop["error_ns"] for hop in (*got.path["hops"], got.path["total"])] == [130, None, 0]


@pytest.mark.parametrize("count", [1, 5000])
@pytest.mark.parametrize("split", [False, True])
def test_tai_is_named_until_its_offset_is_declared(tmp_path, count, split):
    rows = trading(count, feed_offset=37 * S)
    parts = [[row[0] for row in rows], flat(row[1:] for row in rows)] if split else [flat(rows)]
    files = [write_packets(tmp_path / f"{n}.pcap", part) for n, part in enumerate(parts)]
    warnings = analyze_files(tmp_path, CONFIG, files).warnings
    assert "stream feed is 37 s ahead" in warnings and "set 'offset: -37s' on stream feed" in warnings
    got = analyze_files(tmp_path, CONFIG.replace("26400}", "26400, offset: -37s}"), files)
    assert (got.hops, got.warnings) == ([(str(n + 1), [2 * US, 5 * US]) for n in range(count)], "")


@pytest.mark.parametrize("wild", [-3600 * S, 2 * S, 3600 * S])
@pytest.mark.parametrize("which", ["tick", "mark", "tap packet"])
def test_one_wild_time_spoils_only_its_own_journey(tmp_path, wild, which):
    rows = trading()
    time = T0 + 100 * 10 * MS
    rows[99][which != "tick"] = {"tick": (time + wild, ticks(100)),
                                 "mark": (time, marks(100, ("seen", time + wild, 100))),
                                 "tap packet": (time + wild, rows[99][1][1])}[which]
    got = analyze(tmp_path, CONFIG, flat(rows))
    assert got.path["journeys"]["complete"] == (200 if which == "tap packet" else 199)
    assert got.summary["packets"]["clock_steps"] == 0


def test_a_host_that_runs_ahead_makes_nothing_late(tmp_path):
    got = analyze(tmp_path, CONFIG, flat(trading(skew=5 * S)))
    assert (got.path["late"], got.path["total"]["count"]) == (0, 200)
    assert "host trader is about 5s ahead" in got.warnings


def test_a_clock_that_is_set_back_for_good_is_followed(tmp_path):
    before = [(T0 + 3600 * S + n * MS, ticks(9000 + n, session="EARLIER")) for n in range(50)]
    got = analyze(tmp_path, CONFIG, before + flat(trading(300)))
    assert got.summary["packets"]["clock_steps"] == 1
    assert got.path["journeys"]["complete"] >= 198


def test_the_marks_that_show_a_step_back_survive_the_tcp_bytes_that_it_releases(tmp_path):
    line, then = Connection(), T0 + 3600 * S
    before = [(then + n * MS, ticks(9000 + n)) for n in range(50)]
    before += [(then + 50 * MS, line.send(fix_order(n, n))) for n in range(3)][::2]
    after = [(T0 + n * S // 10, marks(n, ("begin", T0 + n * S // 10, n), ("end", T0 + n * S // 10 + 7, n)))
             for n in range(13)]
    steps = "[{name: begin, stream: app, type: begin, id: id}, {name: end, stream: app, type: end, id: id}]"
    got = analyze(tmp_path, STREAMS + f"paths: [{{name: p, steps: {steps}}}]", before + after)
    assert (got.summary["packets"]["clock_steps"], got.stream("orders")["messages"]) == (1, 2)
    assert sorted(got.hops) == [("10", [7]), ("11", [7]), ("12", [7])]


def reasons(got):
    return {row["id"]: (row["status"], row["reason"]) for row in got.journeys if "reason" in row}


def test_each_kind_of_loss_gets_its_own_blame(tmp_path):
    rows = trading()
    rows[19][1] = rows[59][2] = None
    rows[119][1] = (rows[119][1][0], marks(120))
    rows.append([(T0 + 201 * 10 * MS, ticks(201)), (T0 + 201 * 10 * MS, marks(201, ("seen", T0 + 201 * 10 * MS, 201)))])
    assert reasons(analyze(tmp_path, CONFIG, flat(rows))) == {
        "20": ("partial", "tap_datagram_lost"), "60": ("lost", "mirror_loss"), "120": ("partial", "no_reply"),
        "201": ("lost", "capture_ended")}


def test_a_feed_gap_is_blamed_when_the_feed_is_a_later_step(tmp_path):
    config = STREAMS + "paths: [{name: p, steps: [{name: order, stream: orders, id: ClOrdID}, " \
                       "{name: shown, stream: feed, id: seq}]}]"
    rows = trading(feed_offset=9 * US)
    rows[49][0] = None
    assert reasons(analyze(tmp_path, config, sorted(flat(rows)))) == {"50": ("lost", "feed_gap")}


def test_a_full_ring_blames_the_tap_and_not_the_venue(tmp_path):
    rows = trading(2000, gap=10 * US)
    for row in rows[1024:]:
        row[1] = None
    dropped = tap_record(3, struct.pack("<IQ", 1, 976) + tap_text("main"))
    heartbeat = (T0 + 900 * MS, tap_packet(tap(1025, []) + dropped))
    pulse = [(T0 + n * 100 * MS, ticks(2001, 0)) for n in range(1, 30)]
    got = analyze(tmp_path, CONFIG, sorted(flat(rows) + pulse + [heartbeat]))
    assert got.summary["senders"][0]["ring_drops"] == got.path["reasons"]["tap_ring_full"] == 976


def test_a_few_old_datagrams_are_late_and_no_clock_step(tmp_path):
    rows = trading()
    old = [(T0 + S + n, marks(n, ("seen", T0 - (20 - n) * S, 9000 + n), run=2)) for n in range(6)]
    got = analyze(tmp_path, CONFIG, flat(rows[:100]) + old + flat(rows[100:]))
    assert (got.summary["packets"]["clock_steps"], got.path["late"], got.path["journeys"]["complete"]) == (0, 6, 200)


def test_the_packet_times_of_a_tap_file_do_not_matter(tmp_path):
    rows = trading()
    files = [write_packets(tmp_path / "wire.pcap", flat(row[::2] for row in rows)),
             write_packets(tmp_path / "tap.pcap", [(time + 300 * MS, packet) for _, (time, packet), _ in rows])]
    assert analyze_files(tmp_path, CONFIG, files).path["journeys"]["complete"] == 200
