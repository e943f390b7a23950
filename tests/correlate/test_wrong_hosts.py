"""One tap host of several has a wrong clock, is slow to send, or falls silent."""

import json
import random

import pytest
from support.analysis import MS, S, T0, US, tap_packet
from support.cutting import correlate, random_parts
from support.messages import tap, tap_mark
from support.tapped_floor import (COUNT, alerts_of, analyze, check_good_hosts, config, every_trouble, host_of, outcomes,
                                  start_of, traffic, write)

HOUR = 3600 * S
CROSSING = ["last", "middle", "first", "linked", "last, no wire", "first, no wire"]
CLOCK, DROPS = {("clock", "odd")}, {("drops", "path/p")}
ODD = COUNT // 4


def odd_between(begin, end):
    return lambda n: host_of(n) == "odd" and T0 + begin <= start_of(n) < T0 + end


def during(begin, end, value):
    return lambda time: value * (T0 + begin <= time < T0 + end)


def paused(begin, length):
    return lambda time: T0 + begin + length if T0 + begin <= time < T0 + begin + length else time


@pytest.mark.parametrize("skew, said", [(-2 * S, "2s behind"), (HOUR, "3600s ahead"), (-HOUR, "3600s behind"),
                                        (3 * S, "3s ahead")])
@pytest.mark.parametrize("shape", CROSSING)
def test_a_wrong_clock_is_named_and_harms_no_other_host(tmp_path, shape, skew, said):
    got = analyze(tmp_path, config(shape), traffic(shape, skew=lambda _: skew), CLOCK)
    check_good_hosts(got)
    odd = outcomes(got, odd_between(0, HOUR))
    # A first step that is late, or from far in the future, opens no journey.
    assert odd == {"clock_fault": ODD} or (shape.startswith("first") and set(odd) <= {"clock_fault"})
    warning, = got.warnings.splitlines()
    assert f"clock fault: host odd is about {said};" in warning


@pytest.mark.parametrize("skew", [-2 * S, HOUR, -HOUR])
@pytest.mark.parametrize("shape", CROSSING)
def test_a_clock_that_steps_and_comes_back_spoils_only_that_time(tmp_path, shape, skew):
    got = analyze(tmp_path, config(shape), traffic(shape, skew=during(3 * S, 6 * S, skew)), CLOCK)
    check_good_hosts(got)
    assert outcomes(got, odd_between(0, 3 * S)) + outcomes(got, odd_between(6 * S, HOUR)) == {"complete": ODD - 75}
    assert outcomes(got, odd_between(3 * S, 6 * S)) == ({} if shape.startswith("first") else {"clock_fault": 75})
    alert, = alerts_of(got)
    assert alert["cause"] == "recovered" and int(alert["resolved_ns"]) <= T0 + 9 * S


@pytest.mark.parametrize("skew, timeout", [(-5 * MS, "1ms"), (5 * MS, "1ms"), (-50 * MS, "20ms"), (50 * MS, "20ms"),
                                           (-500 * MS, "1s"), (-2 * S, "1h")])
@pytest.mark.parametrize("shape", ["last", "first", "last, no wire"])
def test_offsets_near_the_timeout(tmp_path, shape, skew, timeout):
    got = analyze(tmp_path, config(shape, timeout), traffic(shape, skew=lambda _: skew), CLOCK)
    assert set(outcomes(got, odd_between(0, HOUR))) <= {"clock_fault"}
    assert outcomes(got, lambda n: host_of(n) != "odd")["complete"] == 3 * ODD - COUNT // 100
    assert int(alerts_of(got)[0]["fired_ns"]) <= T0 + 3 * S


@pytest.mark.parametrize("skew", [-30 * MS, 30 * MS])
def test_a_negative_hop_between_hosts_is_blamed_on_the_one_that_disagrees_with_the_capture(tmp_path, skew):
    shape = "last, no wire" if skew < 0 else "first, no wire"
    check_good_hosts(analyze(tmp_path, config(shape), traffic(shape, skew=lambda _: skew), CLOCK))


@pytest.mark.parametrize("skew", [-2 * S, HOUR])
@pytest.mark.parametrize("shape", ["middle", "first, no wire"])
def test_a_configured_offset_mends_it(tmp_path, shape, skew):
    hosts = f"hosts: [{{name: odd, offset: {-skew}ns}}]"
    got = analyze(tmp_path, config(shape, more=hosts), traffic(shape, skew=lambda _: skew, heartbeats=True), set())
    assert (outcomes(got, odd_between(0, HOUR)), got.warnings) == ({"complete": ODD}, "")


def test_with_no_id_to_go_by_the_time_of_sending_shows_a_clock_that_is_behind(tmp_path):
    got = analyze(tmp_path, config("one host"), traffic("one host", skew=lambda _: -HOUR, heartbeats=True), CLOCK)
    check_good_hosts(got)
    assert "host odd is about 3600s behind" in got.warnings


def test_a_path_on_one_host_outlives_a_clock_that_is_a_little_ahead(tmp_path):
    got = analyze(tmp_path, config("one host"), traffic("one host", skew=lambda _: 3 * S, heartbeats=True), CLOCK)
    assert outcomes(got, odd_between(0, HOUR)) == {"complete": ODD}


@pytest.mark.parametrize("heartbeats", [False, True])
@pytest.mark.parametrize("shape", ["last", "middle", "linked", "last, no wire"])
def test_late_marks_join_the_journeys_that_are_still_open(tmp_path, shape, heartbeats):
    for arrival in (paused(3 * S, 200 * MS), paused(3 * S, 900 * MS), lambda time: time + 700 * MS):
        got = analyze(tmp_path, config(shape), traffic(shape, arrival=arrival, heartbeats=heartbeats), set())
        check_good_hosts(got)
        assert (outcomes(got, odd_between(0, HOUR)), got.path["late"]) == ({"complete": ODD}, 0)
        assert {times[0] for _, times in got.hops if times} <= {20 * US, 40 * US}


@pytest.mark.parametrize("heartbeats", [False, True])
@pytest.mark.parametrize("arrival", [paused(2 * S, 2500 * MS), paused(2 * S, 7 * S), paused(2 * S, 200 * S),
                                     lambda time: time + 2 * S, lambda time: time + 5 * S * (time > T0 + 2 * S)],
                         ids=["2.5 s", "7 s", "minutes", "always", "relayed"])
@pytest.mark.parametrize("shape", ["last", "middle", "linked", "first", "last, no wire"])
def test_marks_that_are_too_late_are_our_own_loss(tmp_path, shape, arrival, heartbeats):
    got = analyze(tmp_path, config(shape), traffic(shape, arrival=arrival, heartbeats=heartbeats), DROPS)
    check_good_hosts(got, unanswered="own_drop")
    odd = outcomes(got, odd_between(0, HOUR))
    assert set(odd) <= {"complete", "own_drop"} and (odd["own_drop"] or shape == "first")
    assert "clock fault" not in got.warnings and "ahead of" not in got.warnings


def test_a_stream_that_nobody_has_been_heard_on_is_not_being_watched(tmp_path):
    records = [(max(time, T0 + 8 * S) if b"HTAP" in packet else time, packet) for time, packet in traffic("last")]
    got = analyze(tmp_path, config("last"), sorted(records, key=lambda record: record[0]), DROPS)
    assert set(outcomes(got, lambda n: start_of(n) < T0 + 5 * S)) == {"own_drop"}


def test_a_long_timeout_outlasts_a_long_pause(tmp_path):
    got = analyze(tmp_path, config("linked", "1h"), traffic("linked", arrival=paused(2 * S, 200 * S)), set())
    assert outcomes(got, odd_between(0, HOUR)) == {"complete": ODD}


def test_a_late_wire_event_joins_too(tmp_path):
    records = traffic("first")
    late = [record for record in records if T0 + S <= record[0] < T0 + 1500 * MS and b"HTAP" not in record[1]]
    after = next(index for index, record in enumerate(records) if record[0] > T0 + 1600 * MS)
    records = [record for record in records[:after] if record not in late] + late + records[after:]
    got = analyze(tmp_path, config("first"), records, set())
    check_good_hosts(got)
    assert len(late) > 40 and got.path["late"] == 0


def test_a_silent_host_does_not_excuse_journeys_that_are_known_to_be_anothers(tmp_path):
    records = traffic("linked", arrival=lambda time: time < T0 + 2 * S and time, heartbeats=True)
    got = analyze(tmp_path, config("linked"), records, DROPS)
    check_good_hosts(got)
    assert set(outcomes(got, odd_between(2 * S, 9 * S))) == {"own_drop"}


def test_a_program_that_has_ended_did_not_reply(tmp_path):
    got = analyze(tmp_path, config("last"), traffic("last", heartbeats=True, ends=T0 + 2 * S), set())
    check_good_hosts(got)
    assert set(outcomes(got, odd_between(2 * S, 10 * S))) == {"no_reply"}


def test_a_lost_datagram_that_shows_only_later_is_no_missing_reply(tmp_path):
    records = traffic("last", arrival=lambda time: not T0 + 2 * S <= time < T0 + 7 * S and time)
    got = analyze(tmp_path, config("last"), records, DROPS)
    assert set(outcomes(got, odd_between(2 * S, 7 * S))) == {"own_drop", "tap_datagram_lost"}


def test_a_datagram_that_a_wrong_clock_lost_is_no_missing_reply(tmp_path):
    records = traffic("last", lambda _: -HOUR, lambda time: not T0 + 2 * S <= time < T0 + 2100 * MS and time)
    got = analyze(tmp_path, config("last"), records, CLOCK)
    assert outcomes(got, odd_between(0, HOUR)) == {"clock_fault": ODD}


def test_marks_whose_point_has_no_name_are_our_own_loss(tmp_path):
    records = traffic("last")
    index = next(index for index, record in enumerate(records) if record[0] == start_of(203) + 120 * US)
    nameless = tap(50, [], host="odd", run=4) + tap_mark(7, start_of(203), 203)
    records[index] = (records[index][0], tap_packet(nameless))
    got = analyze(tmp_path, config("last"), records, DROPS)
    assert outcomes(got, lambda n: n == 203) == {"own_drop": 1}


def test_slow_answers_after_a_pause_are_no_clock_fault(tmp_path):
    """The backlog's marks are late by every amount, and so some by just as much as the next hop takes."""
    records = traffic("first", arrival=paused(2 * S, 2 * S))
    records = sorted((time + 400 * MS * (b"HTAP" not in packet), packet) for time, packet in records)
    analyze(tmp_path, config("first"), records, DROPS)


@pytest.mark.parametrize("how", ["reload", "next"])
@pytest.mark.parametrize("shape", ["linked", "first", "last, no wire"])
def test_all_that_is_known_of_the_hosts_is_handed_on(tmp_path, shape, how):
    records = every_trouble(shape)
    settings, capture = write(tmp_path, config(shape), records)
    whole = correlate(capture, how, random_parts(random.Random(0), [settings], len(records), 0))
    reasons = {json.loads(line).get("reason") for line in whole.journeys}
    assert shape == "first" or reasons >= {"own_drop", "clock_fault", "no_reply"}
    for seed in range(3):
        cut = correlate(capture, how, random_parts(random.Random(seed), [settings], len(records), 12))
        assert cut.journeys == whole.journeys
        assert how == "next" or cut.summaries[-1]["clocks"] == whole.summaries[-1]["clocks"]
        missed = [summary["paths"][0]["missed"] for summary in cut.summaries]
        assert (missed[-1] if how == "reload" else sum(missed)) == whole.summaries[-1]["paths"][0]["missed"] > 0
