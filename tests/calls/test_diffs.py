"""Verdicts on made-up runs, whose noise and changes are known."""

import random

import pytest
from support.calls import T0, Thread, diff, profile
from support.programs import hopstitch

COSTS = {"checksum": 500, "parse": 300, "book": 600, "encode": 400}


def write_run(path, seed, drift=0.0, speed=1.0, slower=None, inner=None, packets=150):
    """Each function drifts by itself from run to run, and slow calls come in streaks."""
    chance, thread, streak = random.Random(seed), Thread(probe_ns=10), 1.0
    costs = {name: cost * speed * chance.gauss(1, drift) + (slower or {}).get(name, 0) for name, cost in COSTS.items()}
    for _ in range(packets):
        streak = chance.choice([1, 1, 1.2]) if chance.random() < 0.1 else streak
        pause = 10**6 * (chance.random() < 0.01)
        calls = [(name, cost * streak * chance.gauss(1, 0.02), *(inner or {}).get(name, []))
                 for name, cost in costs.items()]
        thread.call("receive", 200 * speed + pause, *calls)
    return thread.write(path)


def sides(folder, count, seed, before, after):
    return [*(write_run(folder / f"a{n}", f"a{seed} {n}", **before) for n in range(count)), "vs",
            *(write_run(folder / f"b{n}", f"b{seed} {n}", **after) for n in range(count)), "--root", "receive"]


def summary(change):
    return change["path"], change["cause"], change["calls_before"], change["calls_after"]


LOCK = [("lock", 30, ("futex", 120))]


def test_a_new_call_is_ranked_first_with_all_that_it_calls_even_if_the_machine_was_faster(tmp_path):
    words = sides(tmp_path, 1, 1, {}, {"inner": {"book": LOCK}, "speed": 0.8, "packets": 300})
    report = diff(*words, status=1)
    assert report["verdict"] == "regression" and "One run a side cannot show drift" in report["notes"][0]
    assert [summary(change) for change in report["changes"]] == [(["receive", "book", "lock"], "new_calls", 0, 1)]
    assert report["changes"][0]["delta_ns"] == pytest.approx(150 / 0.8, rel=0.1)
    assert "new calls  receive > book > lock" in hopstitch("diff", *words, status=1).stdout
    back = diff(words[2], words[0], "--root", "receive", status=0)
    assert (back["verdict"], back["changes"][0]["cause"]) == ("improvement", "removed_calls")
    for threshold, status in ("20%", 0), ("100ns", 1), ("300ns", 0):
        diff(*words, "--threshold", threshold, status=status)


def test_a_cost_that_is_spread_out_is_summed_by_function(tmp_path):
    before, after = ({name: LOCK * count for name in ("parse", "book")} for count in (1, 2))
    report = diff(*sides(tmp_path, 1, 1, {"inner": before}, {"inner": after}), status=1)
    assert sorted(map(summary, report["changes"])) == [
        (["receive", name, "lock"], "extra_calls", 1, 2) for name in ("book", "parse")]
    lock = next(row for row in report["functions"] if row["name"] == "lock")
    assert lock["paths"] == 2 and lock["total_delta_ns"] == pytest.approx(300, rel=0.1)


def test_a_new_call_that_hides_behind_the_probes_still_counts(tmp_path):
    report = diff(*sides(tmp_path, 1, 1, {}, {"inner": {"book": [("lock", 0)] * 8}}), status=1)
    (change,) = report["changes"]
    for row in change, next(row for row in report["functions"] if row["name"] == "lock"):
        assert (row["low_ns"], row["delta_ns"], row["high_ns"]) == pytest.approx((0, 80, 160), abs=1)


def test_the_probes_of_new_calls_do_not_pass_for_a_slower_machine(tmp_path):
    report = diff(*sides(tmp_path, 1, 1, {}, {"inner": dict.fromkeys(COSTS, [("lock", 20)] * 10)}), status=1)
    assert report["drift"] == pytest.approx(0, abs=0.05)


def write_orders(path, orders, packets):
    """`orders` of the packets lead to an order, which takes most of the time."""
    thread = Thread()
    for number in range(packets):
        thread.call("receive", 200, ("parse", 300), *[("order", 5000, ("encode", 900))] * (number < orders))
    return thread.write(path)


@pytest.mark.parametrize("orders, packets, causes", [(219, 1001, []), (400, 1001, ["extra_calls"]),
                                                     (219, 1000, ["extra_calls"])])
def test_counts_may_differ_by_chance_unless_the_input_was_the_same(tmp_path, orders, packets, causes):
    captures = write_orders(tmp_path / "before", 196, 1000), write_orders(tmp_path / "after", orders, packets)
    report = diff(*captures, "--root", "receive", status=len(causes))
    assert [change["cause"] for change in report["changes"]] == causes
    (change,) = report["changes"] + report["within_noise"]
    assert change["path"] == ["receive", "order"] and (change["low_ns"] < 0) == (not causes)


def test_one_run_a_side_finds_a_function_that_stands_out_from_the_noise(tmp_path):
    report = diff(*sides(tmp_path, 1, 1, {"drift": 0.03}, {"drift": 0.03, "slower": {"parse": 320}}), status=1)
    assert [summary(change) for change in report["changes"]] == [(["receive", "parse"], "slower", 1, 1)]


@pytest.mark.parametrize("count, seed", [(count, seed) for count in (1, 5) for seed in range(4)])
def test_drift_and_bursts_alone_are_no_regression(tmp_path, count, seed):
    report = diff(*sides(tmp_path, count, seed, {"drift": 0.05}, {"drift": 0.05}), status=0)
    assert (report["verdict"], report["changes"]) == ("unchanged", [])


def test_several_runs_find_a_smaller_change_and_hold_it_in_their_interval(tmp_path):
    report = diff(*sides(tmp_path, 5, 1, {"drift": 0.01}, {"drift": 0.01, "slower": {"book": 120}}), status=1)
    (change,) = report["changes"]
    assert change["path"] == ["receive", "book"] and 0 < change["low_ns"] < 120 < change["high_ns"]


# What each function takes, and the power of the machine's slowness that it follows.
UNEVEN = {"checksum": (400, 0.3), "price": (600, 1.3), "parse": (30, 1), "book": (20, 1)}


def write_disturbed_run(path, slowness, extra_ns=0, said_probe_ns=None):
    chance, thread = random.Random(path.name), Thread(probe_ns=round(20 * slowness))
    thread.said_probe_ns = said_probe_ns or thread.probe_ns
    costs = {name: (cost + extra_ns * (name == "checksum")) * slowness**power * chance.gauss(1, 0.01)
             for name, (cost, power) in UNEVEN.items()}
    for _ in range(100):
        thread.call("receive", 30 * slowness, *((name, cost * chance.gauss(1, 0.02)) for name, cost in costs.items()))
    return thread.write(path)


@pytest.mark.parametrize("extra_ns", [0, 170])
@pytest.mark.parametrize("before, after", [((1, 4, 1.3, 1, 2), (1, 1, 1.5, 1.1, 1)),
                                           ((1, 1, 1.2, 1, 1), (3, 1, 2, 5, 1))])
def test_runs_on_a_disturbed_machine_neither_hide_a_change_nor_make_one(tmp_path, before, after, extra_ns):
    words = [*(write_disturbed_run(tmp_path / f"a{n}", slowness) for n, slowness in enumerate(before)), "vs",
             *(write_disturbed_run(tmp_path / f"b{n}", slowness, extra_ns) for n, slowness in enumerate(after))]
    report = diff(*words, "--root", "receive", status=int(extra_ns > 0))
    assert report["total"]["before_ns"] == pytest.approx(1080, rel=0.03)
    assert report["total"]["delta_ns"] == pytest.approx(extra_ns, abs=30)
    assert [change["path"][-1] for change in report["changes"]] == ["checksum"] * (extra_ns > 0)
    assert all(change["low_ns"] < extra_ns < change["high_ns"] for change in report["changes"])


def test_a_probe_that_was_measured_in_a_disturbed_moment_is_named_and_outvoted(tmp_path):
    right, wrong = write_disturbed_run(tmp_path / "a", 1), write_disturbed_run(tmp_path / "b", 1, said_probe_ns=110)
    assert [any("record again" in note for note in profile(run)["notes"]) for run in (right, wrong)] == [False, True]
    total = diff(right, wrong, "--root", "receive", status=0)["total"]
    assert (total["before_ns"], total["after_ns"]) == pytest.approx((1080, 1080), rel=0.03)


def test_only_several_runs_can_show_that_everything_is_slower(tmp_path):
    words = sides(tmp_path, 5, 1, {}, {"speed": 1.3})
    assert diff(*words, status=1)["total"]["delta_ns"] == pytest.approx(600, rel=0.15)
    assert "cannot be told from drift" in diff(words[0], words[6], "--root", "receive", status=0)["notes"][1]


def test_saved_profiles_bring_their_root_and_mistakes_are_named(tmp_path):
    before, _, after, *root = sides(tmp_path, 1, 1, {}, {"inner": {"book": LOCK}})
    for capture in before, after:
        profile(capture, *root, "-o", f"{capture}.profile")
    assert diff(f"{before}.profile", f"{after}.profile", status=1) == diff(before, after, *root, status=1)
    assert diff(f"{before},{before}", after, *root, status=1)["before"]["runs"] == 2
    refusal = hopstitch("diff", before, after, "--root", "lock", status=2).stderr
    assert f"{before}: the trace has no call of 'lock'" in refusal
    assert "'vs'" in hopstitch("diff", before, before, after, status=2).stderr
    assert "such as 5%" in hopstitch("diff", before, after, "--threshold", "5", status=2).stderr


HOPS = """
streams: [{name: app, protocol: tap}]
paths:
  - name: work
    timeout: 5ms
    steps: [{name: a, stream: app, type: a, id: id}, {name: b, stream: app, type: b, id: id},
            {name: c, stream: app, type: c, id: id}]
"""


def write_journeys(path, seed, second_ns=2000, tail_ns=0):
    chance, thread = random.Random(seed), Thread()
    for number in range(1000):
        thread.now = T0 + number * 10**5
        for name, typical in ("a", 0), ("b", 5000), ("c", second_ns + tail_ns * (number % 25 == 0)):
            thread.now += int(typical * chance.lognormvariate(0, 0.05))
            thread.mark(name, number)
        thread.flush()
    return thread.write(path)


def test_captures_are_compared_hop_by_hop(tmp_path):
    config = tmp_path / "config.yaml"
    config.write_text(HOPS)
    before = write_journeys(tmp_path / "before", 1)
    assert diff(before, write_journeys(tmp_path / "same", 2), "-c", config, status=0)["verdict"] == "unchanged"
    slower = write_journeys(tmp_path / "slower", 3, second_ns=2320)
    (change,) = diff(before, slower, "-c", config, status=1)["changes"]
    assert (change["path"], change["metric"]) == (["work", "b", "c"], "p50")
    assert change["low_ns"] < 320 < change["high_ns"]
    assert "b > c  p50" in hopstitch("diff", before, slower, "-c", config, status=1).stdout
    assert diff(slower, before, "-c", config, status=0)["verdict"] == "improvement"
    (change,) = diff(before, write_journeys(tmp_path / "tail", 4, tail_ns=9000), "-c", config, status=1)["changes"]
    assert (change["path"], change["metric"]) == (["work", "b", "c"], "p99")
    assert "no hop" in hopstitch("diff", before, write_run(tmp_path / "calls", 1), "-c", config, status=2).stderr
