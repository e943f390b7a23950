"""Under load, things fail. Afterwards the rows are the planted truth less exactly the stated loss."""

import contextlib
import os
import subprocess
import threading
import time

import pytest
from support.planting import HOUR, NS, Plant, plain_latency_sql
from support.postgres import Postgres
from support.programs import wait_for
from support.proxy import CommitCutter

RATE = 2000  # so journey n starts in second n // RATE


@pytest.fixture(scope="module")
def own_server():
    with Postgres() as server:
        yield server


@pytest.fixture
def server(own_server):
    if own_server.process.poll() is not None:
        own_server.start()
    own_server.thaw()
    return own_server


@pytest.fixture
def database(server):
    return server.create_database()


class Load(contextlib.AbstractContextManager):
    """Plants second after second on a thread, and keeps the latest status."""

    def __init__(self, plant, first_second=0):
        self.plant, self.seconds, self.failure = plant, first_second, None
        self.status = plant.ask("status")
        self.stopping = threading.Event()
        self.thread = threading.Thread(target=self._plant)
        self.thread.start()

    def _plant(self):
        try:
            while not self.stopping.wait(0.05):
                self.status = self.plant.ask("add", HOUR + self.seconds, 1, RATE)
                self.seconds += 1
        except (AssertionError, OSError, ValueError) as failure:
            self.failure = failure

    def __exit__(self, *_):
        self.stopping.set()
        self.thread.join()

    def wait_for(self, condition, what):
        wait_for(lambda: self.failure or condition(self.status), what)
        assert not self.failure

    def wait_for_more(self, counter):
        before = self.status[counter]
        self.wait_for(lambda status: status[counter] > before, f"{counter} to rise")


def stored_ids(database):
    """Checks that what is there is right, and is there once."""
    [(ids, hops, wrong)] = database.rows(
        f"""SELECT array_agg(id) FILTER (WHERE step = 1), count(*),
                   count(*) FILTER (WHERE latency_ns <> {plain_latency_sql("id", "step")}
                                    OR time_ns / {NS} <> {HOUR} + id / {RATE})
            FROM (SELECT message_id::bigint AS id, time_ns, latency_ns,
                         array_position('{{decoded,decision,sent,order}}', to_step) AS step FROM hop_latencies) h"""
    )
    assert wrong == 0 and len(ids) == len(set(ids)) and hops == hops_of(ids)
    assert database.rows("SELECT sum(journeys), sum(hops) FROM runs") == [(len(ids), hops)]
    return set(ids)


def hops_of(ids):
    return sum(1 if number % 20 else 4 for number in ids)


def check_nothing_lost(database, seconds, gaps=()):
    assert stored_ids(database) == set(range(seconds * RATE))
    assert database.value("SELECT count FROM percentiles('trade', 'tick->decoded')") == seconds * RATE
    assert database.value("SELECT sum(messages) FROM feed_health") == seconds * RATE
    assert [cause for cause, in database.rows("SELECT cause FROM gaps")] == list(gaps)


def check_stated_loss(database, seconds, cause):
    """Gives the IDs that are missing."""
    missing = set(range(seconds * RATE)) - stored_ids(database)
    gaps = database.dicts("SELECT * FROM gaps")
    assert missing and {gap["cause"] for gap in gaps} == {cause}
    assert [sum(gap[key] for gap in gaps) for key in ("journeys", "hops")] == [len(missing), hops_of(missing)]
    for second in {HOUR + number // RATE for number in missing}:
        assert any(gap["begin_ns"] <= second * NS < gap["end_ns"] for gap in gaps)
    ledger = dict(database.rows("SELECT counter, sum(value) FROM ledger WHERE stage = 'store' GROUP BY 1"))
    offered = seconds * RATE
    assert ledger == dict(offered=offered, stored=offered - len(missing), dropped=len(missing), already_stored=0)
    return missing


@pytest.mark.parametrize("harm, cure", [("stop", "start"), ("kill", "start"), ("freeze", "thaw")])
def test_nothing_is_lost_while_postgresql_is_away(server, database, tmp_path, harm, cure):
    with Plant(tmp_path, dsn=database.dsn) as plant:
        with Load(plant) as load:
            load.wait_for_more("stored")
            getattr(server, harm)()
            load.wait_for(lambda status: len(list(plant.data_dir.glob("spool/*.batch"))) > 1, "the spool to fill")
            assert harm == "freeze" or load.status["conditions"] == ["database_down"]
            getattr(server, cure)()
            load.wait_for_more("stored")
        status = plant.ask("flush")
        assert (status["stored"], status["waiting"], status["conditions"]) == (load.seconds * RATE, 0, [])
    check_nothing_lost(database, load.seconds)
    assert not list(plant.data_dir.glob("spool/*"))


def test_a_commit_of_unknown_outcome_is_stored_once(server, database, tmp_path):
    with CommitCutter(server) as cutter, Plant(tmp_path, dsn=cutter.dsn(database)) as plant:
        with Load(plant) as load:
            cutter.cuts.extend(["after", "before", "before", "after", "after"])
            load.wait_for(lambda status: not cutter.cuts, "every cut")
        status = plant.ask("flush")
        assert status["failures"] >= 5 and (status["stored"], status["already_stored"]) == (load.seconds * RATE, 0)
    check_nothing_lost(database, load.seconds)


def test_the_spool_outlives_a_crash_and_is_stored_once(server, database, tmp_path):
    with Plant(tmp_path, dsn=database.dsn) as plant:
        plant.ask("add", HOUR, 3, RATE)
        plant.ask("flush")
        server.stop()
        plant.ask("add", HOUR + 3, 3, RATE)
        plant.ask("alert", 7, (HOUR + 4) * NS, 0)
        wait_for(lambda: any(b"Too slow" in read(file) for file in plant.data_dir.glob("spool/*.batch")), "the spool")
        plant.kill()
    files = {file: file.read_bytes() for file in plant.data_dir.glob("spool/*.batch")}
    server.start()
    for already_stored in (0, 3 * RATE):
        with Plant(tmp_path, dsn=database.dsn) as plant:
            status = plant.ask("flush")
            assert (status["recovered"], status["already_stored"], status["waiting"]) == (3 * RATE, already_stored, 0)
        check_nothing_lost(database, 6, gaps=["crash"])
        for file, content in files.items():  # as if it had died between the commit and removing the file
            file.write_bytes(content)
    assert database.rows("SELECT cause, resolved_ns FROM alerts") == [("stopped", (HOUR + 6) * NS)]


def read(file):
    with contextlib.suppress(FileNotFoundError):
        return file.read_bytes()
    return b""


def test_a_crash_loses_only_what_its_gap_covers(database, tmp_path):
    with Plant(tmp_path, dsn=database.dsn) as plant, Load(plant) as load:
        load.wait_for_more("stored")
        load.wait_for_more("stored")
        load.wait_for(lambda status: status["waiting"], "journeys in memory")
        plant.process.kill()
        plant.process.wait()
    with Plant(tmp_path, dsn=database.dsn) as plant:
        plant.ask("idle", HOUR + 1000)
    ids, [gap] = stored_ids(database), database.dicts("SELECT * FROM gaps")
    assert ids == set(range(len(ids))) and len(ids) >= load.status["stored"]
    assert gap["cause"] == "crash" and gap["begin_ns"] <= (HOUR + len(ids) // RATE) * NS <= gap["begin_ns"] + NS
    assert database.rows("SELECT crashed, ended IS NULL FROM runs ORDER BY started") == [(True, True), (False, False)]


@pytest.mark.parametrize("database_is", ["up", "frozen"])
def test_a_crash_loses_at_most_a_second_of_finished_journeys(server, tmp_path_factory, database_is):
    """A starved machine can make any one trial late, so the promise must hold in one of a few."""
    def trial():
        folder, database = tmp_path_factory.mktemp("crash"), server.create_database()
        with Plant(folder, dsn=database.dsn) as plant:
            plant.ask("status")
            if database_is == "frozen":
                server.freeze()
            given_at = []
            for _ in range(15):  # a trickle, which fills no batch and ends no second
                plant.ask("begin", HOUR + len(given_at), 1)
                given_at.append(time.monotonic())
                time.sleep(0.1)
            killed_at = time.monotonic()
            plant.kill()
        server.thaw()
        Plant(folder, dsn=database.dsn).close()
        stored = {int(number) for number, in database.rows("SELECT message_id FROM journeys")}
        return stored >= {number for number, at in enumerate(given_at) if at <= killed_at - 1}

    assert any(trial() for _ in range(4))


def test_stopping_while_the_database_is_away_keeps_everything_for_the_next_start(server, database, tmp_path):
    with Plant(tmp_path, dsn=database.dsn) as plant:
        plant.ask("status")
        server.stop()
        plant.ask("add", HOUR, 5, RATE)
        assert f"{5 * RATE} journeys" in plant.close()
    assert "cannot connect to PostgreSQL" in Plant(tmp_path, "replay", dsn=database.dsn).close(status=2)
    server.start()
    Plant(tmp_path, dsn=database.dsn).close()
    check_nothing_lost(database, 5)


@pytest.mark.parametrize("harm, cure", [("stop", "start"), ("freeze", "thaw")])
def test_it_captures_from_the_start_without_a_database(server, database, tmp_path, harm, cure):
    getattr(server, harm)()
    for second, end in enumerate([Plant.close, Plant.kill] if harm == "stop" else []):
        with Plant(tmp_path, "live", f"first_id={second * RATE}", dsn=database.dsn) as plant:
            assert plant.ask("add", HOUR + second, 1, RATE)["conditions"] == ["database_down"]
            plant.ask("alert", second, HOUR * NS, HOUR * NS + second + 1)
            wait_for(lambda: any(b"%d" % (HOUR * NS + second + 1) in read(file)
                                 for file in plant.data_dir.glob("spool/*.batch")), "the spool")
            end(plant)
    seconds = 3 if harm == "stop" else 1
    with Plant(tmp_path, "live", f"first_id={(seconds - 1) * RATE}", dsn=database.dsn) as plant:
        assert plant.ask("add", HOUR + seconds - 1, 1, RATE)["conditions"] == ["database_down"]
        getattr(server, cure)()
        assert plant.ask("flush")["conditions"] == []
        assert "will be tried again" not in plant.close()
    check_nothing_lost(database, seconds, gaps=["crash"] * (harm == "stop"))


@pytest.fixture
def small_disk(tmp_path):
    folder = tmp_path / "data"
    folder.mkdir()
    if os.geteuid() or subprocess.run(["mount", "-t", "tmpfs", "-o", "size=512k", "tmpfs", folder]).returncode:
        pytest.skip("cannot mount a small disk")
    yield
    subprocess.run(["umount", "--lazy", folder], check=True)


def overflow_the_spool(server, database, plant):
    with Load(plant) as load:
        load.wait_for_more("stored")
        server.stop()
        load.wait_for(lambda status: status["dropped"], "a drop")
        assert sorted(load.status["conditions"]) == ["database_down", "spool_full"]
    assert sum(len(read(file)) for file in plant.data_dir.glob("spool/*.batch")) <= 2**20
    server.start()
    status = plant.ask("flush")
    plant.close()
    missing = check_stated_loss(database, load.seconds, "spool_full")
    assert len(missing) == status["dropped"] and max(missing) < load.seconds * RATE - 1
    return status


# Limit: results waiting
def test_a_full_spool_drops_the_oldest_and_says_exactly_what(server, database, tmp_path):
    with Plant(tmp_path, dsn=database.dsn, spool_size="1MB") as plant:
        assert overflow_the_spool(server, database, plant)["spool_failures"] == 0


def test_a_full_disk_drops_the_oldest_and_says_exactly_what(server, database, small_disk, tmp_path):
    with Plant(tmp_path, dsn=database.dsn) as plant:
        assert overflow_the_spool(server, database, plant)["spool_failures"] > 0


@pytest.mark.parametrize("damage", [lambda data: data[:200] + bytes([data[200] ^ 1]) + data[201:], lambda data: b""])
def test_a_damaged_spool_file_costs_only_its_own_batch(server, database, tmp_path, damage):
    with Plant(tmp_path, dsn=database.dsn, spool_size="10MB") as plant:
        plant.ask("status")
        server.stop()
        plant.ask("add", HOUR, 20, RATE)
    victim = max(plant.data_dir.glob("spool/*.batch"), key=lambda file: file.stat().st_size)
    victim.write_bytes(damage(victim.read_bytes()))
    server.start()
    with Plant(tmp_path, dsn=database.dsn) as plant:
        assert plant.ask("flush")["batches_damaged"] == 1
        assert "fails its checksum" in plant.close()
    assert len(check_stated_loss(database, 20, "spool_damaged")) < 20 * RATE


def test_a_refused_batch_does_not_hold_up_the_rest_nor_lose_an_alert(database, tmp_path):
    with Plant(tmp_path, dsn=database.dsn) as plant:
        plant.ask("add", HOUR, 1, RATE)
        plant.ask("alert", 7, HOUR * NS, 0)
        plant.ask("flush")
        database.rows("ALTER TABLE hopstitch_private.chunks "
                      "ADD CONSTRAINT nothing CHECK (1 / (count - count) = 1) NOT VALID")
        plant.ask("alert", 7, HOUR * NS, (HOUR + 1) * NS)
        plant.ask("add", HOUR + 1, 1, RATE)
        plant.ask("flush")
        database.rows("ALTER TABLE hopstitch_private.chunks DROP CONSTRAINT nothing")
        plant.ask("add", HOUR + 2, 1, RATE)
    assert check_stated_loss(database, 3, "refused") == set(range(RATE, 2 * RATE))
    [alert] = database.dicts("SELECT * FROM alerts")
    assert (alert["resolved_ns"], alert["worst"][0]["id"]) == ((HOUR + 1) * NS, r"a\x00\xff")


def test_an_import_that_was_killed_can_be_run_again(database, tmp_path):
    seconds = 130
    with Plant(tmp_path, "import", dsn=database.dsn) as plant:
        plant.ask("add", HOUR, seconds, RATE)
        plant.wait_for(lambda status: status["stored"], "a first batch")
        plant.kill()
    with Plant(tmp_path, "import", dsn=database.dsn) as plant:
        plant.ask("add", HOUR, seconds, RATE)
        status = plant.ask("flush")
    assert status["stored"] == seconds * RATE
    assert database.value("SELECT count(*) FROM journeys") == seconds * RATE
    assert database.value("SELECT count FROM percentiles('trade', 'tick->decoded')") == seconds * RATE


def test_an_import_that_cannot_see_what_is_stored_stores_no_more(database, tmp_path):
    with Plant(tmp_path, "import", dsn=database.dsn) as plant:
        plant.ask("add", HOUR, 1, 10)
    with Plant(tmp_path, "import", dsn=database.dsn) as plant:
        plant.ask("status")
        database.rows("ALTER TABLE hopstitch_private.chunks RENAME last_ns TO gone")
        plant.ask("add", HOUR, 2, 20)
        assert "nothing was stored: cannot see what is stored already: column" in plant.close(status=2)
    assert database.value("SELECT count FROM percentiles('trade', 'tick->decoded')") == 10


def test_queries_name_what_went_wrong_and_recover(server, database, tmp_path):
    with Plant(tmp_path, dsn=database.dsn) as plant:
        def outcome(sql, limit_ms=30000):
            return plant.ask("query", limit_ms, sql)["outcome"]

        assert plant.ask("query", 0, "SELECT path FROM paths")["text"] == "trade"
        assert outcome("SELECT pg_sleep(60)", 100) == "timeout"
        assert outcome("SELECT lastval()") == "unanswerable"  # it has the SQLSTATE of data that cannot answer
        assert outcome("DELETE FROM paths") == outcome("SELEC") == "failed"
        assert all(plant.ask("query", 0, f"SELECT {i % 70}")["text"] == str(i % 70) for i in range(140))
        server.freeze()
        assert outcome("SELECT 1", 100) == "timeout"
        server.stop()
        assert outcome("SELECT 1") == "down"
        plant.wait_for(lambda status: not status["up"], "an idle store to notice")
        server.start()
        assert outcome("SELECT 1") == "done"


def test_a_replay_outlasts_an_absence_and_fails_only_if_results_are_left(server, database, tmp_path):
    with Plant(tmp_path, "replay", dsn=database.dsn) as plant:
        plant.ask("status")
        server.stop()
        plant.ask("add", HOUR, 1, RATE)
        plant.wait_for(lambda status: status["failures"], "a failure")
        server.start()
        plant.ask("flush")
        server.stop()
        plant.ask("alert", 7, HOUR * NS, 0)
    server.start()
    check_nothing_lost(database, 1)
    with Plant(tmp_path, "replay", dsn=database.dsn) as plant:
        plant.ask("add", HOUR, 1, RATE)
        server.stop()
        plant.ask("add", HOUR + 1, 1, RATE)
        assert "not everything was stored" in plant.close(status=2)
