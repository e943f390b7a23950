"""Dimensions with many values are exact, or say why they cannot be."""

import functools
import json
import random
import tempfile
from collections import defaultdict
from pathlib import Path

import psycopg2
import pytest
from support.fleet import shard
from support.planting import HOUR, NS, STEPS, Plant
from support.postgres import new_database

HOPS = {f"{a}->{b}": (i, i + 1) for i, (a, b) in enumerate(zip(STEPS, STEPS[1:]))} | {"total": (0, 4)}
# Seconds with few values, and with more than a row or a chunk holds. Some get rolled up, and the last ones wait.
PLANTINGS = [(HOUR - 62, 4, 20), (HOUR - 2, 3, 1100), (HOUR + 70, 1, 4200), (HOUR + 3700, 2, 100)]
# More of seconds that were rolled up. The first are summed in their turn, and the second wait.
LATE = [(HOUR - 61, 2, 60), (HOUR - 1, 2, 60)]
SYMBOLS = 1500
CannotAnswer = psycopg2.errors.ObjectNotInPrerequisiteState


def plant(mode, *words, plantings=PLANTINGS, late=(), database=None, **store):
    database = database or new_database()
    with tempfile.TemporaryDirectory() as name:
        truth = Path(name) / "truth"
        with Plant(Path(name), mode, "dimensions=2", f"truth={truth}", *words, dsn=database.dsn, **store) as planter:
            for planting in plantings:
                planter.ask("add", *planting)
            for planting in late:
                planter.ask("flush")
                database.rows("UPDATE hopstitch_private.unrolled SET added = added - interval '61 s'"
                              " WHERE time < to_timestamp(%s)", HOUR)
                planter.ask("flush")
                planter.ask("late", *planting)
            planter.ask("flush")
        return database, [json.loads(line) for line in truth.read_text().splitlines()]


@functools.cache
def stored(keep):
    return plant("live", "wild", f"symbols={SYMBOLS}", f"keep={keep}", late=LATE)


def assert_exact(database, truth, hop, since=None, until=None, bucket=None, dimensions=None, by=None, covered=None):
    (a, b), cells = HOPS[hop], defaultdict(list)
    low, high = covered or (since or 0, until or 2**62)
    for journey in truth:
        steps, second = journey["steps"], int(journey["steps"][0]["time_ns"]) // NS
        if (steps[a] and steps[b] and b >= journey["first_own_step"] and low <= second < high
                and (dimensions or {}).items() <= journey["dimensions"].items()):
            time = second // bucket * bucket if bucket else since
            cells[time, by and journey["dimensions"][by]].append(steps[b]["time_ns"] - steps[a]["time_ns"])
    rows = database.rows(
        """SELECT to_ns(time) / 1000000000, value, count, min_ns, max_ns, mean_ns, p50_ns
           FROM percentiles('trade', %s, to_timestamp(%s), to_timestamp(%s), %s * interval '1 s', %s, %s)""",
        hop, since, until, bucket, json.dumps(dimensions or {}), by)
    assert len(rows) == len(cells)
    for time, value, count, low, high, mean, median in rows:
        values = sorted(cells[time, value])
        assert (count, low, high) == (len(values), values[0], values[-1])
        assert abs(mean - sum(values) / count) <= 0.51
        assert median == pytest.approx(values[(count - 1) // 2], rel=0.004)
    return len(rows)


def random_question(dice):
    edges = [first + dice.randrange(seconds + 1) for first, seconds, _ in PLANTINGS]
    since, until = sorted(dice.sample(edges, 2))
    return (dice.choice(list(HOPS)), dice.choice([since, None]), dice.choice([until, None]),
            dice.choice([None, None, 1, 60, 3600]))


@pytest.mark.parametrize("keep", ["all", "notable", "none"])
def test_one_dimension_is_exact_whatever_is_kept(keep):
    (database, truth), dice = stored(keep), random.Random(1)
    assert assert_exact(database, truth, "tick->decoded", by="Symbol") > 1300
    for _ in range(8):
        symbol = {"Symbol": dice.choice(truth)["dimensions"]["Symbol"]}
        assert_exact(database, truth, *random_question(dice), by=dice.choice(["Symbol", "build"]))
        assert_exact(database, truth, *random_question(dice), symbol, dice.choice(["Symbol", None]))


# Limit: values of a dimension
def test_more_than_a_million_values_reach_minutes_and_hours(tmp_path):
    database, journeys = new_database(), 1_100_000
    with Plant(tmp_path, "import", "dimensions=1", f"symbols={10**9}", dsn=database.dsn) as planter:
        planter.ask("add", HOUR, 2, journeys // 2)
        planter.ask("add", HOUR + 3700, 1, 1)  # so that their hour is over
        planter.ask("flush")
    assert database.value("""SELECT sum(n) FROM hopstitch_private.hour_histograms,
                             unnest(hopstitch_private.unpack(value_counts)) n WHERE hop = 1""") == journeys
    for number in 0, journeys // 2, journeys - 1:
        [(values, latency_ns)] = database.rows("SELECT dimensions, hops_ns[2] FROM find_journeys(%s)", str(number))
        sql = "SELECT count, max_ns FROM percentiles('trade', 'tick->decoded', dimensions => %s)"
        assert database.rows(sql, json.dumps(values)) == [(1, latency_ns)]


@pytest.mark.parametrize("seconds, waiting", [(3, [(1, 3)]), (30, [(60, 1)]), (300, [])])
def test_a_capture_leaves_only_a_few_parts_unsummed(seconds, waiting):
    database, truth = plant("import", f"symbols={SYMBOLS}", plantings=[(HOUR, seconds, 5)])
    assert database.rows("SELECT span, count(*) FROM hopstitch_private.unrolled GROUP BY 1") == waiting
    assert assert_exact(database, truth, "tick->decoded", by="Symbol")


def test_sparse_seconds_refer_to_their_journeys_only_if_all_are_kept():
    sql = "SELECT count(chunk_parts) FROM hopstitch_private.second_histograms"
    assert [stored(keep)[0].value(sql) for keep in ("all", "notable", "none")] == [9, 0, 0]


def test_several_dimensions_are_exact_from_stored_journeys():
    (database, truth), dice = stored("all"), random.Random(2)
    for _ in range(8):
        assert_exact(database, truth, *random_question(dice), {"build": dice.choice(["1", None])}, "Symbol")
        values = dice.choice([journey for journey in truth if journey["steps"][1]])["dimensions"]
        assert_exact(database, truth, "tick->decoded", dimensions=values)
    for nothing in {"Symbol": "S"}, {"Symbol": 5}, {"Symbol": "1", "build": "1"}:
        assert not assert_exact(database, truth, "total", dimensions=nothing)


def test_several_dimensions_are_refused_where_journeys_were_not_kept():
    question = {"dimensions": {"build": "1"}, "by": "Symbol"}
    assert assert_exact(*stored("notable"), "total", **question)
    for keep, hop in ("notable", "tick->decoded"), ("none", "total"):
        with pytest.raises(CannotAnswer, match=f"of {hop} in this period: the rest were not chosen by 'keep'"):
            assert_exact(*stored(keep), hop, **question)


def test_the_slowest_of_a_value_are_found_in_every_kind_of_second():
    (database, truth), dice = stored("all"), random.Random(3)
    for values in ({"Symbol": dice.choice(truth)["dimensions"]["Symbol"]} for _ in range(5)):
        latencies = [journey["steps"][1]["time_ns"] - journey["steps"][0]["time_ns"] for journey in truth
                     if journey["steps"][1] and not journey["first_own_step"]
                     and values.items() <= journey["dimensions"].items()]
        sql = "SELECT hops_ns[2] FROM list_journeys('trade', 'tick->decoded', dimensions => %s, max_rows => 3)"
        assert [ns for ns, in database.rows(sql, json.dumps(values))] == sorted(latencies, reverse=True)[:3]


def test_a_hub_answers_and_refuses_as_its_shard_does():
    database, truth = stored("notable")
    shard(hub := new_database(), "add", "ny", database.dsn)
    assert assert_exact(hub, truth, "total", by="Symbol")
    assert assert_exact(hub, truth, "total", dimensions={"build": "2"}, by="Symbol")
    with pytest.raises(CannotAnswer, match="shard ny: several dimensions"):
        assert_exact(hub, truth, "tick->decoded", dimensions={"build": "2"}, by="Symbol")


def test_a_stored_journey_has_its_own_values():
    database, truth = stored("all")
    expected = sorted((journey["steps"][0]["time_ns"], json.dumps(journey["dimensions"], sort_keys=True))
                      for journey in truth)
    rows = database.rows("SET jit = off; SELECT time_ns, dimensions FROM journeys")
    assert sorted((time_ns, json.dumps(values, sort_keys=True)) for time_ns, values in rows) == expected


def test_once_journeys_have_gone_minutes_still_answer_and_nothing_gives_a_part():
    database, truth = plant("replay", f"symbols={SYMBOLS}", plantings=[(HOUR, 3, 200), (HOUR + 60, 3, 200)])
    database.rows("UPDATE hopstitch_private.partitions SET written = written - interval '8 days'")
    database.rows("UPDATE hopstitch_private.unrolled SET added = added - interval '8 days'")
    plant("replay", plantings=[], database=database)
    assert not database.rows("SELECT FROM journeys")
    hop, since, until = "tick->decoded", HOUR + 1, HOUR + 61
    assert assert_exact(database, truth, hop, since, until, by="Symbol", covered=(HOUR, HOUR + 120))
    assert assert_exact(database, truth, hop, since, until, 1, by="build")
    with pytest.raises(CannotAnswer, match="no longer stored; ask for buckets of whole minutes"):
        assert_exact(database, truth, hop, bucket=1, by="Symbol")
    with pytest.raises(CannotAnswer, match="have only 0 of the 1200 latencies"):
        assert_exact(database, truth, hop, dimensions={"build": "1"}, by="Symbol")


def test_a_capture_that_is_stored_again_adds_no_values():
    words = "wild", f"symbols={SYMBOLS}"
    database, truth = plant("import", *words, plantings=[(HOUR, 2, 300)])
    truth += plant("import", *words, "seed=2", plantings=[(HOUR + 2, 1, 1200)], database=database)[1]
    plant("import", *words, plantings=[(HOUR, 2, 300)], database=database)
    for bucket in None, 1:
        assert_exact(database, truth, "tick->decoded", bucket=bucket, by="Symbol")
        assert_exact(database, truth, "total", bucket=bucket, dimensions={"build": "1"}, by="Symbol")
