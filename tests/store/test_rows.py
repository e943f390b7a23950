"""What the views and functions give back, against the planted truth."""

import json
import math
import random
from collections import Counter, defaultdict
from fractions import Fraction
from types import SimpleNamespace

import psycopg2
import pytest
from support.planting import HOUR, NS, STEPS, Plant
from support.postgres import Database, new_database

HOPS = {f"{a}->{b}": (i, i + 1) for i, (a, b) in enumerate(zip(STEPS, STEPS[1:]))} | {"total": (0, 4)}
# Seconds on both sides of minutes and hours, and one with several chunks.
PLANTINGS = [(HOUR - 65, 130, 4), (HOUR + 1000, 1, 1500), (HOUR + 3590, 20, 5), (HOUR + 7300, 70, 3)]


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """The earlier minutes and hours are rolled up, and the last ones are still waiting. So it is with late journeys."""
    folder, database = tmp_path_factory.mktemp("rows"), new_database()
    words = ["wild", "dimensions=2", f"truth={folder}/truth"]
    with Plant(folder, "live", *words, dsn=database.dsn) as plant:
        for planting in PLANTINGS:
            plant.ask("add", *planting)
        plant.ask("flush")
        plant.ask("late", HOUR - 70, 80, 1)
        plant.ask("flush")
        database.rows("UPDATE hopstitch_private.unrolled SET added = added - interval '61 s' WHERE to_ns(time) < %s",
                      (HOUR + 60) * NS)
        plant.ask("flush")
        plant.ask("late", HOUR - 5, 10, 2)
        plant.ask("late", HOUR + 1000, 1, 40)
        plant.ask("flush")
        waiting = database.rows("SELECT DISTINCT span FROM hopstitch_private.unrolled ORDER BY 1")
        assert waiting == [(1,), (60,)]
        truth = [json.loads(line) for line in (folder / "truth").read_text().splitlines()]
        yield SimpleNamespace(database=database, truth=truth, plant=plant)


def start(journey):
    return journey["steps"][0]["time_ns"]


def ends(journey, hop):
    a, b = (journey["steps"][step] for step in HOPS[hop])
    return (a, b) if a and b else None


def latency(journey, hop):
    """None unless the hop was seen, and is this journey's own."""
    both = ends(journey, hop)
    return both[1]["time_ns"] - both[0]["time_ns"] if both and HOPS[hop][1] >= journey["first_own_step"] else None


def error(both):
    if not both or both[0]["clock"] == both[1]["clock"]:
        return both and 0
    return None if min(end["error_ns"] for end in both) < 0 else sum(end["error_ns"] for end in both)


def by_step(journey, key):
    return [step and step[key] for step in journey["steps"]]


def unordered(rows):
    return Counter(json.dumps(row, sort_keys=True) for row in rows)


def test_journeys_are_the_planted_ones(stored):
    rows = stored.database.rows(
        """SELECT to_ns(time), time_ns, message_id, status, reason, total_ns, error_ns, coarse, dimensions,
                  first_own_step, steps, ids, times_ns, hops_ns, errors_ns, corrections_ns, origins FROM journeys"""
    )
    expected = []
    for journey in stored.truth:
        hops, total = [ends(journey, hop) for hop in list(HOPS)[:-1]], ends(journey, "total")
        expected.append([
            start(journey) // NS * NS, start(journey), journey["steps"][0]["id"], journey["status"], journey["reason"],
            latency(journey, "total"), error(total), any(end["coarse"] for end in total or ()), journey["dimensions"],
            journey["first_own_step"], STEPS, by_step(journey, "id"), by_step(journey, "time_ns"),
            [None] + [both and both[1]["time_ns"] - both[0]["time_ns"] for both in hops],
            [None] + [error(both) for both in hops], by_step(journey, "correction_ns"), by_step(journey, "thread"),
        ])
    threads = [[*row[:-1], [origin and origin["thread"] for origin in row[-1]]] for row in rows]
    assert unordered(threads) == unordered(expected)


def test_each_hop_is_there_once(stored):
    rows = stored.database.rows(
        """SELECT time_ns, message_id, from_step || '->' || to_step, hop, latency_ns, from_ns, to_ns, step_id, status,
                  error_ns, coarse, correction_ns, dimensions, from_thread, to_thread FROM hop_latencies"""
    )
    expected = [
        [start(journey), journey["steps"][0]["id"], hop, hop, latency(journey, hop), a["time_ns"], b["time_ns"],
         b["id"], journey["status"], error((a, b)), a["coarse"] or b["coarse"],
         b["correction_ns"] - a["correction_ns"], journey["dimensions"], a["thread"], b["thread"]]
        for journey in stored.truth for hop in list(HOPS)[:-1] if latency(journey, hop) is not None
        for a, b in [ends(journey, hop)]
    ]
    assert unordered(rows) == unordered(expected)
    assert stored.database.rows("SELECT journeys, hops FROM runs") == [(len(stored.truth), len(expected))]


def test_a_step_has_all_its_streams_and_an_idle_one_has_no_account(stored):
    assert stored.database.value("SELECT streams FROM paths") == [["feed"]] * 4 + [["feed", "idle"]]
    assert stored.database.rows("SELECT DISTINCT subject FROM ledger WHERE stage = 'messages'") == [("feed",)]


def test_a_condition_on_time_reads_no_other_period(stored):
    sql = "EXPLAIN (ANALYZE, FORMAT JSON) SELECT count(*) FROM hop_latencies WHERE time = to_timestamp(%s)"
    scans, nodes = [], [stored.database.value(sql, HOUR + 5)[0]["Plan"]]
    for node in nodes:
        nodes += node.get("Plans", [])
        scans += [node] if node.get("Relation Name", "").startswith("chunks") else []
    assert len(scans) == 1 and 1 <= scans[0]["Actual Rows"] <= 4


def random_period(dice):
    edges = [first + dice.randrange(-2, seconds + 2) for first, seconds, _ in PLANTINGS] + [HOUR, HOUR + 3600]
    since, until = sorted(dice.sample(edges, 2))
    return dice.choice([since, since, None]), dice.choice([until, until, None])


def within(journey, since_ns, until_ns, dimensions):
    in_period = (since_ns or 0) <= start(journey) < (until_ns or 2**62)
    return in_period and dimensions.items() <= journey["dimensions"].items()


def test_percentiles_match_the_exact_ones_for_any_period_and_bucket(stored):
    dice = random.Random(1)
    for _ in range(25):
        since, until = random_period(dice)
        bucket, by = dice.choice([None, 1, 7, 60, 90, 120, 3600]), dice.choice([None, None, "build"])
        dimensions = dice.choice([{}, {}, {"Symbol": "AAPL"}, {"Symbol": "'\"\\é", "build": "2"}, {"build": None},
                                  {"Symbol": ""}, {"Symbol": r"\xff", "build": None}])
        cells = defaultdict(list)
        for journey in stored.truth:
            for hop in HOPS if within(journey, since and since * NS, until and until * NS, dimensions) else ():
                if (value := latency(journey, hop)) is not None:
                    time = start(journey) // NS // bucket * bucket if bucket else since
                    cells[time, hop, by and journey["dimensions"][by]].append((value, ends(journey, hop)))
        rows = stored.database.dicts(
            """SELECT to_ns(time) / 1000000000 AS second, * FROM
               percentiles('trade', NULL, to_timestamp(%s), to_timestamp(%s), %s * interval '1 s', %s, %s)""",
            since, until, bucket, json.dumps(dimensions), by,
        )
        assert len(rows) == len(cells)
        for row in rows:
            values, pairs = zip(*cells[row["second"], row["hop"], row["value"]])
            values, errors = sorted(values), [error(both) for both in pairs]
            assert (row["count"], row["min_ns"], row["max_ns"]) == (len(values), values[0], values[-1])
            assert abs(row["mean_ns"] - sum(values) / len(values)) <= 0.51
            assert row["coarse"] == any(end["coarse"] for both in pairs for end in both)
            assert row["error_ns"] == (None if None in errors else max(errors))
            for digits in ("50", "90", "99", "999", "9999"):
                exact = values[math.ceil(Fraction(f"0.{digits}") * len(values)) - 1]
                assert abs(row[f"p{digits}_ns"] - exact) <= abs(exact) * 0.004


def test_one_percentile_and_the_histogram(stored):
    totals = sorted(total for journey in stored.truth if (total := latency(journey, "total")) is not None)
    assert stored.database.rows("SELECT percentile(0, 'trade'), percentile(1, 'trade')") == [(totals[0], totals[-1])]
    bars = stored.database.rows("SELECT latency_ns, count FROM histogram('trade', 'total')")
    spread = [value for value, count in bars for _ in range(count)]
    assert all(abs(near - exact) <= abs(exact) * 0.004 for near, exact in zip(spread, totals, strict=True))


def test_histogram_parts_are_few_ordered_and_complete(stored):
    since, until = (HOUR - 62) * NS, (HOUR + 7333) * NS
    wanted = [journey for journey in stored.truth if within(journey, since, until, {})]
    for step in (0, 1, 60, 3600):
        parts = stored.plant.ask("histograms", since + 5, until - 5, step * NS)["parts"]
        assert [part["time_ns"] for part in parts] == sorted(part["time_ns"] for part in parts)
        assert len(parts) < 300 or step == 1
        found, width = Counter(), (step or 10**10) * NS
        for part in parts:
            found[part["time_ns"] // width, part["from_step"], part["to_step"]] += part["in_buckets"]
        assert found == Counter((start(journey) // width, STEPS[a], STEPS[b]) for journey in wanted
                                for hop, (a, b) in HOPS.items() if latency(journey, hop) is not None)


def test_histogram_parts_by_value_are_complete(stored):
    found, expected = Counter(), Counter()
    for part in stored.plant.ask("histograms", (HOUR - 62) * NS, (HOUR + 7333) * NS, 0, "Symbol")["parts"]:
        assert part["count"] == part["in_buckets"]
        found[part["value"], part["from_step"], part["to_step"]] += part["count"]
    for journey in (each for each in stored.truth if within(each, (HOUR - 62) * NS, (HOUR + 7333) * NS, {})):
        expected.update((journey["dimensions"]["Symbol"], STEPS[a], STEPS[b])
                        for hop, (a, b) in HOPS.items() if latency(journey, hop) is not None)
    assert found == expected


def test_journeys_are_counted_by_status_and_reason(stored):
    expected = Counter(journey[key] for journey in stored.truth for key in ("status", "reason") if journey[key])
    rows = stored.database.rows("SELECT coalesce(status, reason), count FROM count_journeys('trade')")
    assert dict(rows) == expected
    sums = stored.database.rows("SELECT sum(lost), sum((reasons -> 'feed_gap')::int) FROM journey_counts")
    assert sums == [(expected["lost"], expected["feed_gap"])]
    seconds = stored.database.rows("SELECT to_ns(time), complete + partial + filtered + lost FROM journey_counts")
    assert sorted(seconds) == sorted(Counter(start(journey) // NS * NS for journey in stored.truth).items())


def test_a_journey_is_found_by_the_id_at_any_step(stored):
    dice = random.Random(2)
    wanted = [dice.choice([i for i in by_step(journey, "id") if i]) for journey in dice.sample(stored.truth, 40)]
    for text in [*wanted, "", "-1", "0", "00", "A", "9" * 19, "é"]:
        rows = stored.database.rows("SELECT times_ns FROM find_journeys(%s)", text)
        expected = [[by_step(journey, "time_ns")] for journey in stored.truth if text in by_step(journey, "id")]
        assert unordered(rows) == unordered(expected)


def test_siblings_are_found_by_their_start(stored):
    instant = start(next(journey for journey in stored.truth if journey["first_own_step"]))
    rows = stored.database.rows("SELECT ids FROM journeys_at('trade', %s)", instant)
    assert unordered(rows) == unordered([by_step(each, "id")] for each in stored.truth if start(each) == instant)


def test_lists_equal_a_full_search(stored):
    dice, filters = random.Random(3), [{}, {}, {"Symbol": "MSFT"}, {"Symbol": None, "build": "1"}]
    for _ in range(40):
        since, until = (edge and edge * NS + dice.randrange(NS) for edge in random_period(dice))
        hop, sort, limit = dice.choice(list(HOPS)), dice.choice(["slowest", "newest"]), dice.choice([1, 3, 50])
        dimensions, status = dice.choice(filters), dice.choice([None, None, "partial", "lost"])
        low, high = dice.choice([(None, None), (None, None), (-5, 10**4), (10**6, None)])
        unfinished = hop == "total" and status == "lost"
        scores = []
        for journey in stored.truth:
            value = latency(journey, hop)
            optional = hop == "total" and low is None and (sort == "newest" or unfinished)
            in_range = optional or value is not None and (low or -(2**62)) <= value <= (high or 2**62)
            if in_range and within(journey, since, until, dimensions) and status in (None, journey["status"]):
                scores.append(start(journey) if sort == "newest" or unfinished else value)
        a, b = HOPS[hop]
        score = "time_ns" if sort == "newest" or unfinished else f"times_ns[{b + 1}] - times_ns[{a + 1}]"
        rows = stored.database.rows(f"SELECT {score} FROM list_journeys('trade', %s, %s, %s, %s, %s, %s, %s, %s, %s)",
                                    hop, since, until, json.dumps(dimensions), low, high, status, sort, limit)
        assert [score for score, in rows] == sorted(scores, reverse=True)[:limit]


@pytest.mark.parametrize("call, message", [
    ("percentiles('trad')", "no path 'trad'; the paths are: trade"),
    ("percentiles('trade', 'tick->sent')", "its hops are: .*tick->decoded"),
    ("percentiles('trade', by => 'symbol')", "no dimension 'symbol'"),
    ("percentiles('trade', bucket => '1.5 s')", "whole number of seconds"),
    ("percentiles('trade', bucket => '1 month')", "whole number of seconds"),
    ("percentile(99, 'trade')", "from 0 to 1"),
    ("list_journeys('trade', status => 'gone')", "complete, partial, filtered or lost"),
])
def test_a_mistaken_argument_is_an_error(stored, call, message):
    with pytest.raises(psycopg2.DataError, match=message):
        stored.database.rows(f"SELECT * FROM {call}")


def test_the_reader_role_reads_everything_public_and_changes_nothing(stored):
    name = stored.database.value("SELECT 'reader_of_' || current_database()")
    stored.database.rows(f"CREATE ROLE {name} LOGIN IN ROLE hopstitch_reader")
    reader = Database(f"{stored.database.dsn} user={name}")
    views = stored.database.rows("SELECT viewname FROM pg_views WHERE schemaname = 'hopstitch'")
    calls = ["percentiles('trade')", "percentile(0.5, 'trade')", "histogram('trade')", "count_journeys('trade')",
             "find_journeys('5')", "journeys_at('trade', 1)", "list_journeys('trade')", "why_slow('trade')"]
    for source in [view for view, in views] + calls:
        sql = f"SELECT * FROM {source} LIMIT 1"
        assert len(reader.rows(sql)) == len(stored.database.rows(sql))
    for sql in ["DELETE FROM paths", "TABLE hopstitch_private.chunks", "SELECT hopstitch_private.drop_detached('x')"]:
        with pytest.raises(psycopg2.errors.InsufficientPrivilege):
            reader.rows(sql)
