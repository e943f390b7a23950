"""Channel health and incidents, against the planted truth."""

import random
from collections import Counter, defaultdict

import pytest
from support.fleet import shard
from support.planting import HOUR, NS, Plant
from support.postgres import new_database

CHANNELS = 12
WORD = f"channels={CHANNELS}"
COUNTERS = "packets messages copies gaps missing filled_gaps restarts resends stale_periods own_missing".split()
# By the end, the first stretch has become hours and the second minutes.
PLANTINGS = [(HOUR + 3500, 200, 2), (HOUR + 100_000, 150, 3), (HOUR + 101_000, 20, 1)]


def planted(seconds):
    """`seconds` has the packets of each. The formulas are those of planted.c."""
    channels, lines = defaultdict(Counter), defaultdict(Counter)
    for second, packets in seconds.items():
        for number in (number for number in range(CHANNELS) if (second + number) % 3):
            channel = channels[f"c{number}"]
            channel.update({name: (second + number) % (i + 1) for i, name in enumerate(COUNTERS)}, packets=packets)
            channel["last_ns"] = max(channel["last_ns"], second * NS + number)
            for i, line in enumerate("a" if number == 1 else "ab"):
                lines[f"c{number}", line, f"233.252.0.{i}:{number}"].update(
                    packets=packets + i, first=second % 7 - 1, gaps=(second + i) % 2, missing=number + i,
                    lead_count=i, lead_sum=i * (second % 11 * 100 - 300))
    return channels, lines


def seconds_of(*plantings):
    return {second: packets for first, count, packets in plantings for second in range(first, first + count)}


def assert_exact(database, seconds, since=None, until=None):
    """Gives the period that was covered."""
    period = "('feed', to_timestamp(%s), to_timestamp(%s))"
    rows = database.dicts(f"SELECT * FROM channel_health{period}", since, until)
    [(low, high)] = {(row["since"].timestamp(), row["until"].timestamp()) for row in rows}
    assert low <= (since or low) and high >= (until or high)
    channels, lines = planted({second: packets for second, packets in seconds.items() if low <= second < high})
    assert {row["channel"]: {key: row[key] for key in [*COUNTERS, "last_ns"]} for row in rows if row["packets"]} == {
        name: dict(counters) for name, counters in channels.items()}
    rows = [row for row in database.dicts(f"SELECT * FROM channel_line_health{period}", since, until) if row["packets"]]
    assert len(rows) == len(lines)
    for row in rows:
        truth = lines[row["channel"], row["line"], row["address"]]
        assert all(row[key] == truth[key] for key in ("packets", "first", "gaps", "missing", "lead_count"))
        if row["line"] == "a":
            assert row["lead_min_ns"] is row["lead_mean_ns"] is row["lead_max_ns"] is None
        else:
            assert abs(row["lead_mean_ns"] - truth["lead_sum"] / truth["lead_count"]) <= 0.5
            assert -300 <= row["lead_min_ns"] <= row["lead_mean_ns"] <= row["lead_max_ns"] <= 700
    return low, high


def plant_all(folder, database, mode, *plantings):
    with Plant(folder, mode, WORD, dsn=database.dsn) as plant:
        for planting in plantings:
            plant.ask("add", *planting)
        plant.ask("flush")
    return database


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    with Plant(tmp_path_factory.mktemp("channels"), "live", WORD, dsn=(database := new_database()).dsn) as plant:
        for first, count, packets in PLANTINGS:
            plant.ask("idle", first)
            plant.ask("add", first, count, packets)
        plant.ask("flush")
    return database


def test_any_period_is_exact_for_what_it_says_it_covers(stored):
    dice, seconds = random.Random(1), seconds_of(*PLANTINGS)
    for _ in range(15):
        since, until = sorted(dice.sample(list(seconds), 2))
        assert_exact(stored, seconds, dice.choice([since, since, None]), dice.choice([until, until, None]))


def test_older_seconds_become_minutes_and_then_hours(stored):
    seconds = seconds_of(*PLANTINGS)
    for first, span in (HOUR + 3650, 3600), (HOUR + 100_030, 60), (HOUR + 101_005, 1):
        assert assert_exact(stored, seconds, first, first + 1) == (first // span * span, (first // span + 1) * span)
    assert stored.value("SELECT count(*) FROM hopstitch_private.channel_changes") < 100


def test_a_hub_gives_the_same_rows(stored):
    shard(hub := new_database(), "add", "ny", stored.dsn)
    for call in "channel_health()", f"channel_line_health('feed', to_timestamp({HOUR + 100_030}))":
        assert hub.rows(f"SELECT * FROM {call}") == stored.rows(f"SELECT * FROM {call}") != []
    assert hub.rows("SELECT * FROM channel_health(appliance => 'nobody')") == []


def test_channels_last_as_long_as_seconds(tmp_path):
    database = plant_all(tmp_path, new_database(), "import", (HOUR, 2, 1))
    database.rows("UPDATE hopstitch_private.partitions SET written = written - interval '15 days'")
    assert database.rows("SELECT * FROM channel_health()")
    plant_all(tmp_path, database, "replay")
    assert not database.rows("SELECT * FROM channel_health()")


def test_captures_that_overlap_count_once_and_the_fuller_second_wins(tmp_path):
    database = plant_all(tmp_path, new_database(), "live", (HOUR, 4, 5), (HOUR + 4, 1, 1))
    for _ in range(2):
        plant_all(tmp_path, database, "import", (HOUR, 8, 5))
        assert_exact(database, seconds_of((HOUR, 8, 5)))
    plant_all(tmp_path, database, "import", (HOUR, 4, 5), (HOUR + 4, 1, 1))
    assert_exact(database, seconds_of((HOUR, 8, 5)))


def test_every_incident_counts_once_even_among_equal_ones(tmp_path):
    database = new_database()
    for _ in range(2):
        with Plant(tmp_path, "import", WORD, dsn=database.dsn) as plant:
            plant.ask("gaps", 30_000, HOUR * NS, 0, 1, 0)  # more than a batch holds
            plant.ask("gaps", 2, HOUR * NS, 0, 2, 0)
            plant.ask("gaps", 1, HOUR * NS, 1, 2, 612)
        assert database.rows("SELECT channel, line, sum(incidents) FROM incidents GROUP BY 1, 2 ORDER BY 1, 2") == [
            ("c1", "a", 30_000), ("c2", "a", 2), ("c2", "b", 612)]
