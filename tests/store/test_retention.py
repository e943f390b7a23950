"""Old partitions go, by age and by size, and ingest does not wait for that."""

import contextlib
import time
from concurrent.futures import ThreadPoolExecutor

from support.planting import HOUR, NS, Plant
from support.postgres import new_database


def hours_with(database, view):
    return [hour for hour, in database.rows(
        f"SELECT DISTINCT (extract(epoch FROM time)::bigint - {HOUR}) / 3600 FROM {view} ORDER BY 1")]


def let_days_pass(database, days):
    database.rows("UPDATE hopstitch_private.partitions SET written = written - %s * interval '1 day'", days)
    database.rows("UPDATE hopstitch_private.unrolled SET added = added - %s * interval '1 day'", days)


def test_each_level_lasts_as_long_as_its_setting_even_for_an_old_capture(tmp_path):
    database = new_database()
    with Plant(tmp_path, "replay", dsn=database.dsn, retention={"journeys": "2d", "seconds": "4d"}) as plant:
        plant.ask("add", HOUR, 2, 40)
        assert plant.ask("flush")["partitions_dropped"] == 0
        for days, journeys, seconds, minutes in [(1, 80, 2, 1), (2, 0, 2, 1), (2, 0, 0, 1), (90, 0, 0, 0)]:
            let_days_pass(database, days)
            plant.ask("flush")
            assert database.rows(
                """SELECT (SELECT count(*) FROM journeys), (SELECT count(*) FROM journey_counts),
                          (SELECT count(*) FROM percentiles('trade', 'total', bucket => '1 min')),
                          (SELECT count FROM percentiles('trade', 'tick->decoded'))"""
            ) == [(journeys, seconds, minutes, 80)]
            edge = "SELECT count FROM percentiles('trade', 'tick->decoded', since => to_timestamp(%s))"
            assert database.value(edge, HOUR + 1) == (40 if seconds else 80)
    with Plant(tmp_path, dsn=database.dsn) as plant:
        assert plant.ask("flush")["seconds_from_ns"] == str((HOUR + 3600) * NS)
    with Plant(tmp_path, "import", dsn=database.dsn) as plant:
        plant.ask("add", HOUR, 2, 40)
        assert plant.ask("flush")["stored"] == 80
    assert database.value("SELECT count FROM percentiles('trade', 'tick->decoded')") == 80
    assert database.value(edge, HOUR + 1) == 80, "the seconds did not come back, so the period is still widened"


def test_dropping_what_a_wrong_clock_put_in_the_future_does_not_hide_the_present(tmp_path):
    database = new_database()
    with Plant(tmp_path, "import", dsn=database.dsn) as plant:
        plant.ask("add", HOUR, 1, 10)
        plant.ask("add", int(time.time()) + 3 * 3600, 1, 10)
    for period, kept_from in (">", None), ("<", HOUR + 3600):
        assert len(database.rows(f"""SELECT hopstitch_private.drop_detached(name)
            FROM hopstitch_private.partitions, set_config('search_path', 'hopstitch_private', true)
            WHERE kind = 'second_histograms' AND since {period} now()""")) == 1
        assert database.value("SELECT extract(epoch FROM seconds_from) FROM hopstitch_private.appliances") == kept_from


def test_origins_go_with_their_last_journeys(tmp_path):
    database, origins = new_database(), "SELECT count(*) FROM hopstitch_private.origins"
    with Plant(tmp_path, "import", "wild", dsn=database.dsn) as plant:
        plant.ask("add", HOUR, 1, 150)
    let_days_pass(database, 8)
    assert database.value(origins) == 40
    with Plant(tmp_path, "import", dsn=database.dsn) as plant:
        plant.ask("add", HOUR + 3600, 1, 20)
    with Plant(tmp_path, "replay", dsn=database.dsn) as plant:
        plant.ask("flush")
    assert database.value(origins) == 2
    assert database.rows("SELECT DISTINCT origins -> 1 ->> 'thread' FROM journeys") == [("thread1",)]


def test_recent_data_stays_however_long_ago_it_was_written(tmp_path):
    database = new_database()
    with Plant(tmp_path, dsn=database.dsn) as plant:
        plant.ask("add", int(time.time()), 1, 10)
        plant.ask("flush")
        let_days_pass(database, 30)
        assert plant.ask("flush")["partitions_dropped"] == 0


def test_a_partition_that_is_being_made_is_never_due(tmp_path):
    database = new_database()
    with Plant(tmp_path, dsn=database.dsn) as plant:
        plant.ask("flush")
    private = "SET search_path = hopstitch_private; "
    making = private + "SELECT ensure_partition('chunks', (SELECT min(name) FROM appliances), to_timestamp(%s))"
    with ThreadPoolExecutor(1) as pool, contextlib.closing(database.connect()) as connection:
        made = pool.submit(lambda: [database.rows(making, HOUR + 3600 * hour) for hour in range(40)])
        while not made.done():
            with connection.cursor() as cursor:
                cursor.execute(private + "SELECT name FROM next_to_drop(NULL, NULL, 1e15::bigint, 0)")
                assert cursor.fetchall() == []
        made.result()


# Limit: the database
def test_the_size_limit_takes_the_oldest_journeys_of_this_appliance_only(tmp_path):
    database = new_database()
    with Plant(tmp_path, "import", "name=other", dsn=database.dsn) as plant:
        plant.ask("add", HOUR, 1, 10)
    with Plant(tmp_path, dsn=database.dsn, retention={"size": "3MB"}) as plant:
        for hour in range(4):
            plant.ask("add", HOUR + 3600 * hour, 1, 70000)
            status = plant.ask("flush")
    assert status["partitions_dropped"] and status["database_bytes"] <= 3e6
    assert hours_with(database, "journeys WHERE appliance = 'default'") in ([3], [2, 3], [1, 2, 3])
    assert hours_with(database, "journeys WHERE appliance = 'other'") == [0]
    assert hours_with(database, "journey_counts") == [0, 1, 2, 3]
    assert database.value("SELECT count FROM percentiles('trade', 'tick->decoded', appliance => 'other')") == 10


def test_an_open_query_stalls_neither_ingest_nor_other_queries(tmp_path):
    database = new_database()
    with Plant(tmp_path, "replay", dsn=database.dsn) as plant:
        plant.ask("add", HOUR, 1, 10)
        plant.ask("flush")
        with contextlib.closing(database.connect()) as reader:
            reader.cursor().execute("BEGIN; SELECT count(*) FROM journeys")
            let_days_pass(database, 8)
            plant.ask("flush")
            plant.ask("add", HOUR + 3600, 1, 10)
            status = plant.ask("flush")
            assert (status["stored"], status["partitions_dropped"]) == (20, 0)
            assert hours_with(database, "journeys") == [1]
        assert plant.ask("flush")["partitions_dropped"] == 1
        assert plant.close() == ""
