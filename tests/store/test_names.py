"""Appliances that have one name in one database are told apart, and one appliance is never taken for two."""

import contextlib
import re
import shutil
import threading
import time

import pytest
from support.alerting import LIVE, SLOW_RULE, Traffic, Webhook
from support.appliance import IDLE_CONFIG, Appliance
from support.fleet import shard
from support.messages import tap
from support.planting import HOUR, Plant
from support.postgres import new_database, shared_server
from support.programs import hopstitch, wait_for

OTHER = "default-[0-9a-f]{8}"


@pytest.fixture
def database():
    return new_database()


def start(folder, database, *words, mode="live"):
    folder.mkdir(exist_ok=True)
    return Plant(folder, mode, *words, dsn=database.dsn)


def store(plant, second, count):
    """Gives the name that it stored under."""
    plant.ask("add", HOUR + second, 1, count)
    return plant.ask("flush")["name"]


def store_once(folder, database, second, count, *words, **options):
    with start(folder, database, *words, **options) as plant:
        return store(plant, second, count)


@contextlib.contextmanager
def ticking(plant):
    """As a real appliance does, it stores its health all the time."""
    done = threading.Event()

    def tick():
        while not done.wait(0.2):
            plant.ask("idle", HOUR + 1)

    thread = threading.Thread(target=tick)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def counts(database):
    journeys = dict(database.rows("SELECT appliance, count(*) FROM journeys GROUP BY 1"))
    for name, count in journeys.items():
        assert database.value("SELECT count FROM percentiles('trade', 'tick->decoded', appliance => %s)", name) == count
        assert database.value("SELECT sum(messages) FROM feed_health WHERE appliance = %s", name) == count
    return journeys


def crashes(database):
    return database.rows("SELECT run FROM runs WHERE crashed UNION SELECT run FROM gaps WHERE cause = 'crash'")


def test_unnamed_appliances_keep_apart_with_their_imports(tmp_path, database):
    a, b = tmp_path / "a", tmp_path / "b"
    assert store_once(a, database, 0, 1, "unnamed", mode="import") == "default"
    assert store_once(a, database, 1, 2, "unnamed") == "default"
    other = store_once(b, database, 1, 10, "unnamed")
    assert re.fullmatch(OTHER, other)
    assert store_once(b, database, 2, 20, "unnamed") == other
    assert store_once(b, database, 3, 40, "unnamed", mode="import") == other
    assert store_once(a, database, 2, 4, "unnamed") == "default"
    assert counts(database) == {"default": 7, other: 70}
    assert database.value("SELECT count(*) FROM hopstitch_private.paths") == 2


def test_every_kind_of_row_is_renamed_and_nothing_else_changes(tmp_path, database):
    for folder in "ab":
        with start(tmp_path / folder, database, "unnamed", "wild", "dimensions=2", "symbols=5", "channels=3") as plant:
            plant.ask("gaps", 1, HOUR * 10**9, 0, 1, 0)
            plant.ask("alert", 7, HOUR * 10**9, HOUR * 10**9 + 1)
            plant.ask("add", HOUR, 3, 300)
    for source in ["journeys", "hop_latencies", "journey_counts", "feed_health", "incidents", "alerts", "paths",
                   "channel_health()"]:
        first, second = database.rows(f"""SELECT array_agg(r ORDER BY r)::text FROM (
            SELECT appliance, to_jsonb(s) - 'appliance' AS r FROM {source} s) named GROUP BY appliance""")
        assert first == second, source
    by_value = """SELECT * FROM percentiles('trade', 'total', by => (SELECT dimensions[1] FROM paths LIMIT 1),
                                            appliance => %s)"""
    first, second = (database.rows(by_value, name) for name, in database.rows("SELECT appliance FROM paths"))
    assert len(first) > 1 and first == second


@pytest.mark.parametrize("likeness", ["files copied", "disk cloned", "only the name"])
def test_a_running_appliance_keeps_its_name(tmp_path, database, likeness):
    a, b = tmp_path / "a", tmp_path / "b"
    with start(a, database) as first:
        store(first, 0, 1)
        if likeness != "only the name":
            shutil.copytree(a, b)
        if likeness == "disk cloned":
            with start(b, new_database()) as elsewhere:
                place_ns = int(elsewhere.ask("query", 0, "SELECT place_ns FROM hopstitch_private.runs")["text"])
            database.rows("UPDATE hopstitch_private.appliances SET place_ns = %s", place_ns)
        with ticking(first), start(b, database) as second:
            other = store(second, 0, 10)
            assert re.fullmatch(OTHER, other) and f"this one is '{other}'" in second.close()
        assert store(first, 1, 2) == "default"
    assert store_once(b, database, 2, 20) == other and store_once(a, database, 2, 4) == "default"
    assert counts(database) == {"default": 7, other: 30} and not crashes(database)


def test_a_copy_stands_in_until_the_original_is_back(tmp_path, database):
    a, b, c = (tmp_path / name for name in "abc")
    store_once(a, database, 0, 1, "unnamed")
    shutil.copytree(a, b)
    shutil.copytree(a, c)
    assert store_once(c, database, 1, 2, "unnamed") == "default"
    with start(b, database, "unnamed") as copy:
        assert store(copy, 2, 4) == "default"
        with start(a, database, "unnamed") as original:
            assert store(original, 3, 8) == "default"
            other = store(copy, 3, 100)
            assert store(original, 4, 16) == "default"
    third = store_once(c, database, 5, 200, "unnamed")
    assert counts(database) == {"default": 31, other: 100, third: 200} and not crashes(database)


def test_a_spool_that_was_cloned_is_stored_once_for_its_owner(tmp_path, database):
    a, b = tmp_path / "a", tmp_path / "b"
    a.mkdir()
    with Plant(a, "live", "unnamed", dsn=f"host={tmp_path}") as plant:
        plant.ask("add", HOUR, 1, 5)
    shutil.copytree(a, b)
    with start(a, database, "unnamed") as first:
        store(first, 1, 1)
        with ticking(first), start(b, database, "unnamed") as second:
            other = store(second, 1, 10)
            assert second.ask("status")["already_stored"] == 5
    assert counts(database) == {"default": 6, other: 10} and not crashes(database)


def test_one_that_was_cut_off_is_not_left_for_dead(tmp_path, database):
    shared_server().admin.rows("CREATE ROLE cut_off LOGIN SUPERUSER")
    (tmp_path / "a").mkdir()
    with Plant(tmp_path / "a", dsn=database.dsn + " user=cut_off") as first:
        store(first, 0, 1)
        database.rows("ALTER ROLE cut_off NOLOGIN")
        database.rows("SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE usename = 'cut_off'")
        with start(tmp_path / "b", database) as second:
            assert second.ask("flush")["name"] == "default" and crashes(database)
            database.rows("ALTER ROLE cut_off LOGIN")
            assert store(first, 1, 2) == "default"
            other = store(second, 1, 10)
    assert counts(database) == {"default": 3, other: 10} and not crashes(database)


@pytest.mark.parametrize("folder", ["a", "b"], ids=["same data directory", "a standby takes over"])
def test_a_start_after_a_crash_is_no_second_appliance(tmp_path, database, folder):
    """Even while the server still has the session of the one that crashed."""
    with start(tmp_path / "a", database) as crashing:
        store(crashing, 0, 1)
        crashing.kill()
    with contextlib.closing(database.connect()) as lingering:
        lingering.cursor().execute("SELECT hopstitch_private.show_life(run) FROM runs")
        plant = start(tmp_path / folder, database)
        asking = """SELECT 1 FROM pg_stat_activity WHERE datname = current_database()
                    AND query LIKE 'SELECT * FROM admit%%' AND query_start > backend_start + '0.5 s'"""
        wait_for(lambda: database.rows(asking), "it to wait for a sign of life")
    with plant:
        assert store(plant, 1, 2) == "default" and plant.close() == ""
    assert counts(database) == {"default": 3} and len(crashes(database)) == 1


def test_each_dashboard_has_its_own_results_and_alert_ids(database):
    config = IDLE_CONFIG + "alerts: [{name: slow, path: work, metric: max, above: 1us, window: 1s}]\n"
    with Appliance(config, database=database) as first, Appliance(config, database=database) as second:
        now_ns = time.time_ns()
        for appliance, count in [(first, 1), (second, 2)]:
            appliance.send(tap(0, [(point, now_ns + delay, f"id{n}") for point, delay in [("begin", 0), ("end", 5000)]
                                   for n in range(count)]))
        stored = "SELECT id, fired_ns FROM alerts WHERE name = 'slow' AND kind = 'rule'"
        first.wait_for(lambda: len(database.rows(stored)) == 2, "both alerts")
        ids, times = zip(*database.rows(stored))
        assert ids[0] != ids[1] and times[0] == times[1]
        names = [appliance.get("config")["name"] for appliance in (first, second)]
        assert names[0] == "hopstitch" and re.fullmatch("hopstitch-[0-9a-f]{8}", names[1])
        assert [len(appliance.get("journeys", id="id1")["journeys"]) for appliance in (first, second)] == [0, 1]


def test_a_clone_does_not_end_the_originals_alerts(database):
    with Webhook() as hook, Webhook() as clones_hook:
        config = f"{LIVE}alerts: [{SLOW_RULE}]\nnotify: [{{name: pager, webhook: 'URL'}}]"
        with Appliance(config.replace("URL", hook.url), database=database) as original:
            Traffic(original).until(250, lambda: hook.told, "the alert")
            clone = Appliance(config.replace("URL", clones_hook.url), database=database)
            clone.data_dir.mkdir()
            for name in ("collector.lock", "notifications"):
                shutil.copy(original.data_dir / name, clone.data_dir)
            with clone:
                assert clone.get("config")["name"] != "hopstitch"
        assert not [body for body in clones_hook.accepted if body["alert"]["kind"] == "rule"] and not crashes(database)


def test_a_hub_takes_two_unnamed_shards_once_one_is_renamed_and_never_a_copy(tmp_path):
    hub, first, second = new_database(), new_database(), new_database()
    store_once(tmp_path / "a", first, 0, 1, "unnamed")
    shard(hub, "add", "ny", first.dsn)
    assert "it is shard ny, or a copy" in shard(hub, "add", "again", first.dsn, status=2).stderr
    rename = ["sql", "--dsn", second.dsn, "CALL hopstitch_shard.rename_appliance('default', 'west')"]
    with start(tmp_path / "b", second, "unnamed") as plant:
        store(plant, 0, 10)
        assert "rename_appliance('default', 'NAME')" in shard(hub, "add", "chicago", second.dsn, status=2).stderr
        assert "stop it first" in hopstitch(*rename, status=2).stderr
    hopstitch(*rename)
    shard(hub, "add", "chicago", second.dsn)
    assert store_once(tmp_path / "b", second, 1, 20, "unnamed") == "west"
    assert store_once(tmp_path / "b", second, 3600, 40, "name=west") == "west"
    assert counts(hub) == {"default": 1, "west": 70}
