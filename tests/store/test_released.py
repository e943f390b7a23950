"""What each release stored opens whole. That release's own build wrote the files: see support/released.py."""

import gzip
import json
import shutil
from collections import Counter

import psycopg2
import pytest
from psycopg2.extensions import parse_dsn
from support import released
from support.appliance import Appliance
from support.fleet import shard
from support.planting import Plant
from support.postgres import new_database
from support.programs import hopstitch

FOR_EVER = "{journeys: 36500d}"


@pytest.fixture(scope="module", params=sorted(released.FOLDER.iterdir()), ids=lambda folder: folder.name)
def release(request):
    return request.param


def upgrade(database, folder):
    Plant(folder, "import", "name=upgrader", dsn=database.dsn).close()
    database.rows("""DELETE FROM hopstitch_private.runs WHERE appliance = 'upgrader';
                     DELETE FROM hopstitch_private.paths WHERE appliance = 'upgrader'""")
    return database


@pytest.fixture(scope="module")
def upgraded(release, tmp_path_factory):
    return upgrade(released.restore(release / "database.sql.gz"), tmp_path_factory.mktemp("upgrade"))


def unordered(rows, like):
    """Later releases may add columns."""
    return Counter(json.dumps({key: row[key] for key in like}, sort_keys=True) for row in rows)


def assert_answers_as_it_did(database, release):
    answers = json.loads(gzip.decompress((release / "answers.json.gz").read_bytes()))
    for alert in answers["alerts"]:
        if alert["appliance"] == "desk" and not alert["cause"]:  # 0.1.0 left it firing, though its capture had ended
            alert.update(cause="stopped", resolved_ns=alert["fired_ns"])
    assert len(answers["journeys"]) == 80 + len(released.STORED) and len(answers["alerts"]) == 2
    for source, rows in answers.items():
        like = rows[0] if rows else ()
        assert unordered(released.rows_of(database, source), like) == unordered(rows, like), source


def test_every_view_and_function_answers_as_it_did(release, upgraded):
    assert_answers_as_it_did(upgraded, release)


def test_an_upgraded_schema_is_that_of_a_new_database(upgraded, tmp_path):
    """It is not, if a migration has been edited since its release."""
    fresh = upgrade(new_database(), tmp_path)
    ours = "::regnamespace::text LIKE 'hopstitch%'"
    for sql in (f"SELECT pg_get_functiondef(oid) FROM pg_proc WHERE pronamespace{ours}",
                f"""SELECT relname, attname, atttypid::regtype::text
                    FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
                    WHERE relnamespace{ours} AND NOT relispartition AND attnum > 0""",
                "SELECT * FROM hopstitch_private.partitioned"):
        assert set(upgraded.rows(sql)) == set(fresh.rows(sql))


def test_old_journeys_are_exported_but_not_counted_by_value(upgraded):
    rows = hopstitch("export", "journeys", "--cursor", "start", "--dsn", upgraded.dsn).stdout.splitlines()
    assert len(rows) == len(set(rows)) == upgraded.value("SELECT count(*) FROM journeys") > 80
    with pytest.raises(psycopg2.errors.ObjectNotInPrerequisiteState, match="stored by an earlier release"):
        upgraded.rows("SELECT * FROM league('trade', 'Symbol', 'loss')")


def test_what_users_have_built_on_the_schema_outlasts_an_upgrade(release, tmp_path):
    database = released.restore(release / "database.sql.gz")
    database.rows("""CREATE VIEW public.mine AS SELECT (SELECT count(*) FROM incidents) AS incidents, p.count
                     FROM percentiles('trade', 'total') p, count_journeys('trade') c,
                          list_journeys('trade', max_rows => 1);
                     GRANT SELECT ON journeys TO pg_monitor""")
    before = database.rows("TABLE public.mine")
    assert before and upgrade(database, tmp_path).rows("TABLE public.mine") == before
    assert database.value("SELECT has_table_privilege('pg_monitor', 'journeys', 'SELECT')")


def test_a_hub_is_upgraded_with_its_shard_attached(release, upgraded):
    hub, address = released.restore(release / "hub.sql.gz"), parse_dsn(upgraded.dsn)
    hub.rows("ALTER SERVER ny OPTIONS (SET host %s, SET dbname %s)", address["host"], address["dbname"])
    assert "desk,rack" in shard(hub, "list").stdout
    assert_answers_as_it_did(hub, release)


def test_its_capture_is_not_stored_again(release):
    database = released.restore(release / "database.sql.gz")
    totals = "SELECT (SELECT sum(packets) FROM feed_health), (SELECT sum(count) FROM percentiles('trade'))"
    totals += ", (SELECT sum(count) FROM percentiles('trade', by => 'Symbol'))"
    before = database.rows(totals)
    assert released.import_desk(database).startswith("stored 0 journeys with 0 hops; 80 journeys")
    assert database.rows(totals) == before


def start_on(release, left_out=()):
    appliance = Appliance(released.CONFIG, database=released.restore(release / "database.sql.gz"), retention=FOR_EVER)
    shutil.unpack_archive(release / "data_dir.tar.gz", appliance.data_dir)
    for shelf in left_out:
        for file in appliance.data_dir.glob(f"evidence/{shelf}-*"):
            file.unlink()
    return appliance


def packets_outcome(appliance, number):
    [journey] = appliance.get("journeys", id=f"id{number}")["journeys"]
    return appliance.get(f"journeys/{journey['key']}/messages")["outcome"]


def test_the_spool_the_rolling_capture_and_the_silences(release):
    numbers = [*released.STORED, *released.SPOOLED]
    with start_on(release, left_out=["alert", "outlier"]) as appliance:
        database = appliance.database
        appliance.wait_for(lambda: database.rows("SELECT cause FROM gaps") == [("crash",)], "the spool to be stored")
        assert set(database.rows("SELECT message_id, latency_ns FROM hop_latencies WHERE path = 'work'")) == {
            (f"id{n}", released.latency_ns(n)) for n in numbers}
        assert database.value("SELECT count FROM percentiles('work', 'total')") == len(numbers)
        if release.name >= "0.3.0":  # the earlier ones have no dimensions on this path, and no incident in the spool
            assert database.rows("SELECT value, count FROM percentiles('work', 'total', by => 'host')") == [
                ("h0", 10), ("h1", 10)]
            assert database.rows("SELECT kind, channel, incidents FROM incidents WHERE appliance = 'rack'") == [
                ("tap_datagram_lost", None, 1)]
        assert {packets_outcome(appliance, n) for n in numbers} == {"found"}
        [silence] = appliance.get("silences")["silences"]
        assert int(silence["ends_ns"]) - int(silence["starts_ns"]) == 7200 * 10**9
        assert all(silence[key] == value for key, value in released.SILENCE.items() if key != "duration")


def test_an_appliance_with_the_default_name_keeps_its_data_even_if_another_comes_first(release, tmp_path):
    database = released.restore(release / "database.sql.gz")
    shutil.unpack_archive(release / "data_dir.tar.gz", tmp_path / "owner/data")
    (tmp_path / "stranger").mkdir()
    for folder in ("stranger", "owner"):
        with Plant(tmp_path / folder, "live", "name=rack", "unnamed", dsn=database.dsn) as plant:
            assert (plant.ask("flush")["name"] == "rack") == (folder == "owner")


@pytest.mark.parametrize("left_out", ["alert", "outlier"])
def test_either_kind_of_pin_alone(release, left_out):
    with start_on(release, left_out=["rolling", left_out]) as appliance:
        assert packets_outcome(appliance, released.SLOWEST) == "found"
