"""Journeys counted by value, and league tables, against the planted truth."""

import json
import math
import random
from collections import Counter, defaultdict

import psycopg2
import pytest
from store.test_values import CannotAnswer, random_question, stored
from support import desk
from support.appliance import Appliance, Hub
from support.fleet import shard
from support.planting import HOUR, NS
from support.postgres import new_database


def second_of(journey):
    return int(journey["steps"][0]["time_ns"]) // NS


def assert_counts(database, truth, by, since=None, until=None, bucket=None, dimensions=None):
    expected = Counter((second_of(journey) // bucket * bucket if bucket else since,
                        by and journey["dimensions"][by], name)
                       for journey in truth for name in (journey["status"], journey["reason"])
                       if name and (since or 0) <= second_of(journey) < (until or 2**62)
                       and (dimensions or {}).items() <= journey["dimensions"].items())
    rows = database.rows(
        """SELECT to_ns(time) / 1000000000, value, coalesce(status, reason), count
           FROM count_journeys('trade', to_timestamp(%s), to_timestamp(%s), %s * interval '1 s', by => %s,
                               dimensions => %s)""", since, until, bucket, by, json.dumps(dimensions or {}))
    assert {row[:3]: row[3] for row in rows} == expected and len(rows) == len(expected)
    return len(rows)


@pytest.mark.parametrize("keep", ["all", "none"])
def test_counts_by_value_cover_every_journey_whatever_is_kept(keep):
    (database, truth), dice = stored(keep), random.Random(4)
    assert assert_counts(database, truth, "Symbol") > 3000
    for by in "Symbol", "build", "Symbol", "build":
        assert_counts(database, truth, by, *random_question(dice)[1:])
        assert_counts(database, truth, None, *random_question(dice)[1:], {by: dice.choice(truth)["dimensions"][by]})


def test_counts_of_several_dimensions_need_every_journey():
    assert assert_counts(*stored("all"), "Symbol", dimensions={"build": "1"})
    with pytest.raises(CannotAnswer, match="journeys in this period: the rest were not chosen by 'keep'"):
        assert_counts(*stored("notable"), "Symbol", dimensions={"build": "1"})


def percentiles_of(truth, by, fraction, since, until):
    latencies = defaultdict(list)
    for journey in truth:
        first, last = journey["steps"][:2]
        if last and journey["first_own_step"] <= 1 and since <= second_of(journey) < until:
            latencies[journey["dimensions"][by]].append(last["time_ns"] - first["time_ns"])
    return {value: (len(ns), pytest.approx(sorted(ns)[math.ceil(fraction * len(ns)) - 1], rel=0.004))
            for value, ns in latencies.items()}


def assert_ranked(rows, figure):
    ranked = [row for row in rows if row["enough"]]
    assert ranked
    assert [row["place"] for row in rows] == [*range(1, len(ranked) + 1), *[None] * (len(rows) - len(ranked))]
    assert [row[figure] for row in ranked] == sorted((row[figure] for row in ranked), reverse=True)


def test_values_with_too_few_samples_do_not_top_the_table():
    database, truth = stored("none")
    rows = database.dicts("SELECT * FROM league('trade', 'Symbol', fraction => 0.75, hop => 'tick->decoded')")
    assert {row["value"]: (row["count"], row["latency_ns"]) for row in rows} == percentiles_of(
        truth, "Symbol", 0.75, 0, 2**62)
    assert all(row["enough"] == (row["count"] >= 10) for row in rows)
    assert_ranked(rows, "latency_ns")
    assert max(row["latency_ns"] for row in rows if not row["enough"]) > rows[1]["latency_ns"]


@pytest.mark.parametrize("keep", ["all", "none"])
def test_loss_leaves_out_what_we_could_not_have_seen(keep):
    database, truth = stored(keep)
    expected = defaultdict(lambda: [0, 0])
    for journey in truth:
        lost, counts = journey["status"] == "lost", expected[journey["dimensions"]["Symbol"]]
        if journey["status"] != "filtered" and not (lost and journey["reason"] in ("own_drop", "capture_ended")):
            counts[:] = counts[0] + 1, counts[1] + lost
    assert any((journey["status"], journey["reason"]) == ("lost", "own_drop") for journey in truth)
    rows = database.dicts("SELECT * FROM league('trade', 'Symbol', 'loss')")
    assert {row["value"]: [row["journeys"], row["lost"]] for row in rows} == expected
    assert_ranked(rows, "loss")


def test_change_is_against_each_values_own_past_on_a_hub_too():
    database, truth = stored("notable")
    shard(hub := new_database(), "add", "ny", database.dsn)
    sql = "SELECT * FROM league('trade', 'build', 'change', 0.5, 'tick->decoded', to_timestamp(%s), to_timestamp(%s))"
    rows = database.dicts(sql, HOUR, HOUR + 61)
    for count, latency, period in ("count", "latency_ns", (0, 61)), ("before_count", "before_ns", (-61, 0)):
        assert {row["value"]: (row[count], row[latency]) for row in rows} == percentiles_of(
            truth, "build", 0.5, HOUR + period[0], HOUR + period[1])
    assert all(row["change"] == row["latency_ns"] / row["before_ns"] - 1 for row in rows)
    assert_ranked(rows, "change")
    assert hub.dicts(sql, HOUR, HOUR + 61) == rows
    assert assert_counts(hub, truth, "build", bucket=60)


@pytest.mark.parametrize("arguments, words", [
    ("NULL", "by must name"), ("'Venue'", "no dimension 'Venue'"), ("'build', 'p99'", "rank must be"),
    ("'build', fraction => 99", "from 0 to 1"), ("'build', 'change'", "needs a period before")])
def test_mistakes_are_named(arguments, words):
    with pytest.raises(psycopg2.errors.InvalidParameterValue, match=words):
        stored("none")[0].rows(f"SELECT * FROM league('trade', {arguments})")


def test_the_api_ranks_as_sql_does_on_a_hub_too(tmp_path):
    since = desk.START // NS + 60
    period = {"from": since * NS, "to": (since + 30) * NS, "by": "Symbol"}
    sql = "SELECT * FROM league('trade', 'Symbol', %s, %s, since => to_timestamp(%s), until => to_timestamp(%s))"
    with Appliance(desk.CONFIG, replay=[desk.write_capture(tmp_path / "desk.pcap")]) as appliance:
        shard(hub_database := new_database(), "add", "ny", appliance.database.dsn)
        with Hub(desk.CONFIG, database=hub_database) as hub:
            for rank, percentile, back in ("latency", 90, 0), ("latency", 99.9, 0), ("change", 90, 0), ("loss", 99, 60):
                rows = appliance.database.dicts(sql, rank, round(percentile / 100, 6), since - back, since + 30)
                for server in appliance, hub:
                    answer = server.get("paths/trade/groups", **{**period, "from": (since - back) * NS}, rank=rank,
                                        percentile=percentile)
                    groups = [{"count": group.pop("latency")["count"], **group} for group in answer["groups"]]
                    assert groups == [pytest.approx(row) for row in rows]
                    assert answer["ranked"] == sum(row["enough"] for row in rows) == 4 * (percentile != 99.9)
                assert rows[0]["value"] == "SLOW" or rank == "loss"
            assert (rows[-1]["value"], rows[-1]["loss"], rows[-1]["enough"]) == (None, 1, False)
        page = appliance.get("paths/trade/groups", **period, percentile=90, offset=1, limit=2)
        assert ([group["place"] for group in page["groups"]], page["total"]) == ([2, 3], 4)
        [found] = appliance.get("paths/trade/groups", **period, percentile=90, search="msf")["groups"]
        assert (found["value"], found["place"], found["enough"]) == ("MSFT", None, True)
        for wrong in "101", "nan", "99.99999", "":
            assert appliance.request("paths/trade/groups", **period, percentile=wrong).status == 400
