"""Random paths and events, in random order of arrival, against the rules applied by brute force."""

import json
import random
from collections import Counter

import pytest
from support.analysis import MS, S, T0, US, analyze, marks
from support.rules_model import branches, correlate, status

TIMEOUT = 3 * MS
IDS = [7, 42, "42", "042", 2**64 - 1, "x" * 64, "a|b", "é\"<", *range(100, 140)]


def random_steps(rng):
    steps = []
    for index in range(rng.randint(2, 7)):
        step = {"name": f"s{index}", "stream": "app", "type": f"p{index}", "id": "id"}
        if rng.random() < 0.35:
            step |= {"becomes": "link", "fanout": rng.random() < 0.6}
        if index and rng.random() < 0.3:
            step["selective"] = True
        steps.append(step)
    return steps


def infer_some(rng, steps, scale):
    """On the slow scale, a new ID may be given out of turn, and `last_before` does not wait for it."""
    for step in steps[1:]:
        if rng.random() < 0.5:
            step.pop("fanout", None)
            step["match"] = "last_before"
        elif scale > 1 and "becomes" in step:
            break


def random_events(rng, steps, scale):
    """Chains of marks that lose, repeat and reuse IDs, on clocks that differ. No two times are equal."""
    ids = IDS[:rng.choice([3, 8, len(IDS)])]
    skews = [rng.choice([0, 0, -300 * US, 200 * US]) * scale for _ in steps]
    made, used = [], set()

    def follow(index, time, ident):
        for _ in range(rng.choice([0, 1, 1, 1, 1, 1, 1, 2]) if index < len(steps) else 0):
            time += rng.choice([rng.randrange(100 * US), rng.randrange(100 * US * scale),
                                rng.randrange(TIMEOUT * scale)])
            while time + skews[index] in used:
                time += 1
            used.add(time + skews[index])
            # Nothing waits for a new ID that may be given more than 100 ms out of turn, so there they are unique.
            link = (rng.choice(ids) if scale == 1 else rng.choice([time, f"order {time}"]))
            link = link if "becomes" in steps[index] else None
            if rng.random() < 0.93:
                made.append((index, time + skews[index], ident, link))
            follow(index + 1, time, ident if link is None else link)

    for _ in range(700):
        follow(0, T0 + 700 * MS + rng.randrange(600 * MS * scale), rng.choice(ids))
    return made


def as_packets(rng, made):
    arrivals = sorted((time + rng.choice([0, rng.randrange(90 * MS)]), index, time, *ids) for index, time, *ids in made)
    records = []
    for seq, first in enumerate(range(0, len(arrivals), 3)):
        group = arrivals[first:first + 3]
        packet = marks(seq, *[(f"p{index}", *rest) for _, index, *rest in group])
        records += [(group[-1][0], packet)] * rng.choice([1, 1, 1, 2])
    return records


def nearest_rank(values, per_mille):
    return sorted(values)[-(-len(values) * per_mille // 1000) - 1]


def check_hop(hop, pairs):
    values = [end - start for start, end in pairs]
    assert (hop["count"], hop["min_ns"], hop["max_ns"]) == (len(values), min(values, default=None),
                                                            max(values, default=None))
    for name, per_mille in {"p50_ns": 500, "p99_ns": 990, "p999_ns": 999}.items() if values else ():
        assert hop[name] == pytest.approx(nearest_rank(values, per_mille), rel=0.005)


@pytest.mark.parametrize("scale", [1, 1000], ids=["given at the timeout", "finished early"])
@pytest.mark.parametrize("seed", range(37))
def test_journeys_and_hops_follow_the_rules(tmp_path, seed, scale):
    rng = random.Random(seed)
    steps = random_steps(rng)
    if seed >= 25:
        infer_some(rng, steps, scale)
    made = random_events(rng, steps, scale)
    config = {"streams": [{"name": "app", "protocol": "tap"}],
              "paths": [{"name": "p", "timeout": f"{TIMEOUT * scale}ns", "steps": steps}]}
    got = analyze(tmp_path, json.dumps(config), as_packets(rng, made), "--cores", 1 + seed % 2)

    events = [[(time, str(ident), str(link)) for step, time, ident, link in made if step == index]
              for index in range(len(steps))]
    roots, counts = correlate(steps, events, TIMEOUT * scale)
    wanted = [(root.id, times) for root in roots for times in branches(root)]
    assert Counter((row["id"], row["status"], tuple(row["times"].items())) for row in got.journeys) == Counter(
        (ident, status(steps, times), tuple((f"s{step}", str(time)) for step, time in sorted(times.items())))
        for ident, times in wanted)
    assert all(got.path[fate] == counts[fate] for fate in ("orphans", "duplicates", "late"))
    assert [step["unmatched"] for step in got.path["steps"]] == [
        counts[step["name"]] if "match" in step else None for step in steps]
    ends = [(step, step + 1) for step in range(len(steps) - 1)] + [(0, len(steps) - 1)]
    for hop, (start, end) in zip([*got.path["hops"], got.path["total"]], ends):
        check_hop(hop, {(times[start], times[end]) for _, times in wanted if start in times and end in times})


WORK = """
streams: [{name: app, protocol: tap}]
paths:
  - name: work
    timeout: 2m
    OPTIONS
    steps: [{name: begin, stream: app, type: begin, id: id}, {name: end, stream: app, type: end, id: id}]
"""


def work(options=""):
    return WORK.replace("OPTIONS", options)


def one_each(*made):
    return [(mark[1], marks(seq, mark)) for seq, mark in enumerate(made)]


def test_latencies_out_of_any_range_are_exact(tmp_path):
    got = analyze(tmp_path, work(), one_each(
        ("end", T0 - 40, 1), ("begin", T0, 1), ("begin", T0, 2), ("begin", T0, 3), ("end", T0 + 35071, 2),
        ("end", T0 + 90 * S, 3)))
    assert [got.path["total"][key] for key in ("count", "min_ns", "max_ns")] == [3, -40, 90 * S]


def test_an_event_that_comes_after_its_journey_has_closed_is_counted_and_blamed_on_us(tmp_path):
    made = [("begin", T0 + n * 500 * MS, n) for n in range(8)] + [("end", T0 + 5, 0), ("end", T0 + 3 * S + 7, 6)]
    got = analyze(tmp_path, work().replace("2m", "1s"), one_each(*made))
    assert (got.path["late"], got.path["missed"]) == (1, 1)
    assert (got.path["total"]["count"], got.path["total"]["max_ns"]) == (1, 7)
    assert [row["reason"] for row in got.journeys if row["id"] in "017"] == ["own_drop", "no_reply", "capture_ended"]
    assert "raise 'lateness'" in got.warnings


# Limit: open journeys
def test_journeys_past_max_open_are_closed_early_and_counted(tmp_path):
    got = analyze(tmp_path, work("max_open: 100"), one_each(*[("begin", T0 + n * MS, n) for n in range(1000)]))
    assert 700 < got.path["closed_early"] == got.path["reasons"]["own_drop"] <= 900
    assert "raise 'max_open'" in got.warnings


def test_dimensions_come_from_the_earliest_step_and_keep_their_true_values(tmp_path):
    records = []
    for n in range(1100):
        records += [(T0 + n * US, marks(0, ("begin", T0 + n * US, n), process=f"p{n}", run=n + 2)),
                    (T0 + n * US, marks(n, ("end", T0 + n * US + 5, n), host="far", process="gateway"))]
    got = analyze(tmp_path, work("by: [process, end.host]"), records)
    assert [row["dimensions"] for row in got.journeys] == [{"process": f"p{n}", "end.host": "far"} for n in range(1100)]


def test_notable_keeps_all_but_the_quick_filtered_journeys(tmp_path):
    config = work("keep: notable\n    slow: 10us").replace(
        "type: end, id: id}", "type: end, id: id}, {name: act, stream: app, type: act, id: id, selective: true}")
    made = [("begin", T0, n) for n in range(4)] + [("end", T0 + 10 * US, 0), ("end", T0 + 11 * US, 1),
                                                   ("end", T0 + 1, 2), ("act", T0 + 2, 2)]
    got = analyze(tmp_path, config, one_each(*made))
    assert (got.path["journeys"]["filtered"], got.path["kept"], got.path["hops"][0]["count"]) == (2, 3, 3)
