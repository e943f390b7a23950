"""Upkeep, when journeys come late and when the clock has been ahead."""

import tempfile
from pathlib import Path

from support.planting import HOUR, NS, Plant
from support.postgres import Postgres, new_database
from support.stepped_clock import SteppedClock

DAY = 86400


def summed(database):
    """How many parts the minutes have, and the hours."""
    return [database.value(f"SELECT count(*) FROM hopstitch_private.{table}_histograms WHERE hop = 0 AND NOT grouped")
            for table in ("minute", "hour")]


def counted(database):
    return database.value("SELECT sum(count) FROM count_journeys('trade') WHERE status IS NOT NULL")


def test_late_journeys_count_at_once_but_are_summed_together(tmp_path):
    database = new_database()
    with Plant(tmp_path, dsn=database.dsn) as plant:
        plant.ask("add", HOUR, 1, 10)
        plant.ask("add", HOUR + DAY, 1, 10)
        for second in range(5):
            plant.ask("flush")
            plant.ask("late", HOUR + second, 1, 1)
        plant.ask("flush")
        assert (counted(database), *summed(database)) == (25, 1, 1)
        for _ in range(2):
            database.rows("UPDATE hopstitch_private.unrolled SET added = added - interval '61 min'"
                          " WHERE to_ns(time) < %s", (HOUR + 60) * NS)
            plant.ask("flush")
        assert (counted(database), *summed(database)) == (25, 2, 2)


def test_the_present_minute_is_not_over_because_the_clock_was_ahead(tmp_path):
    database = new_database()
    with Plant(tmp_path, dsn=database.dsn) as plant:
        plant.ask("add", HOUR + 3600, 1, 10)
        plant.ask("idle", HOUR)
        for second in range(5):
            plant.ask("flush")
            plant.ask("add", HOUR + second, 1, 10)
        plant.ask("flush")
        assert summed(database) == [0, 0]
        plant.ask("idle", HOUR + 70)
        plant.ask("flush")
        assert (counted(database), *summed(database)) == (60, 1, 0)


def test_a_hub_hears_the_live_run_and_not_one_that_ended_while_the_clock_was_ahead(tmp_path):
    database = new_database()
    with Plant(tmp_path, dsn=database.dsn) as plant:
        plant.ask("add", HOUR + 3600, 1, 10)
    database.rows("UPDATE hopstitch_private.runs SET written = now() + interval '1 h'")
    with Plant(tmp_path, dsn=database.dsn) as plant:
        plant.ask("add", HOUR, 1, 10)
        plant.ask("flush")
        assert database.rows("SELECT silent, settled_ns FROM hopstitch_shard.report()") == [([], (HOUR + 1) * NS)]


def test_nothing_goes_for_its_age_because_the_clock_has_leapt(tmp_path, monkeypatch):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)  # the server may run as another user
        clock = SteppedClock(Path(folder))
        with monkeypatch.context() as patch:
            for name, value in clock.environment.items():
                patch.setenv(name, value)
            server = Postgres()
        with server, Plant(tmp_path, dsn=(database := server.create_database()).dsn) as plant:
            plant.ask("add", HOUR, 1, 10)
            plant.ask("add", HOUR + DAY, 1, 10)
            plant.ask("flush")
            for lead_s in 4000 * DAY, 0:
                clock.lead_by(lead_s)
                assert plant.ask("flush")["partitions_dropped"] == 0
            assert database.value("SELECT count(*) FROM journeys") == counted(database) == 20
            database.rows("UPDATE hopstitch_private.partitions SET written = written - interval '10 days'")
            assert plant.ask("flush")["partitions_dropped"] > 0
            assert "clock has stepped forward by" in plant.close()
