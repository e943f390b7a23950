"""Captures that overlap count once. Where that cannot be known, they are refused, and nothing is stored."""

import json
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from support import desk
from support.analysis import marks
from support.appliance import IDLE_CONFIG, Appliance
from support.frames import write_packets
from support.planting import HOUR, NS, Plant
from support.postgres import new_database
from support.programs import hopstitch, wait_for

HOPS = "SELECT time_ns, message_id, step_id, hop, latency_ns, error_ns, dimensions::text FROM hop_latencies"
JOURNEYS = "SELECT ids::text, times_ns::text, status, reason, first_own_step FROM journeys"
LATENCIES = ["SELECT * FROM percentiles('trade')",
             "SELECT * FROM percentiles('trade', bucket => '1 s', by => 'Symbol')"]
COUNTS = "SELECT * FROM count_journeys('trade', bucket => '1 s')"
FEEDS = ["SELECT stream, sum(packets), sum(bytes), sum(messages), sum(missing) FROM feed_health GROUP BY 1",
         "SELECT line, sum(first), sum(missing) FROM line_health GROUP BY 1",
         "SELECT channel, packets, messages, missing FROM channel_health()",
         "SELECT address, packets, first, missing FROM channel_line_health()"]
ALERTS = "SELECT id, resolved_ns, cause, peak_value, worst::text FROM alerts"


def tick_ns(seq):
    return desk.START + (seq - 1) * desk.SPACING


def before(seq):
    """An instant at which no journey is on its way."""
    return tick_ns(seq) - desk.SPACING // 2


FIRST, LAST = before(480), before(830)  # around a gap, a lost journey, a fan-out and a negative hop


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    folder = tmp_path_factory.mktemp("overlap")

    def run(*periods, config=desk.CONFIG, database=None, options=(), status=0, shift_ns=0):
        done = SimpleNamespace(database=database or new_database(), errors="", reports=[])
        (folder / "desk.yaml").write_text(config)
        for since_ns, until_ns in periods:
            capture = desk.write_period(folder / "part.pcap", since_ns, until_ns, shift_ns)
            output = hopstitch("import", capture, "-c", folder / "desk.yaml", "--dsn", done.database.dsn, "--json",
                               *options, status=status)
            done.errors += output.stderr
            done.reports += map(json.loads, output.stdout.splitlines())
        return done

    return run


@pytest.fixture(scope="module")
def whole(load):
    return load((FIRST, LAST)).database


def assert_same(database, other, *queries):
    for sql in queries:
        rows = Counter(other.rows(f"SET jit = off; {sql}"))
        assert rows and Counter(database.rows(f"SET jit = off; {sql}")) == rows, sql


EVERYTHING = [HOPS, JOURNEYS, COUNTS, *LATENCIES, *FEEDS]
UNKEPT = desk.CONFIG.replace("    by:", "    keep: none\n    by:")
CUT = next(trade.decision_ns for trade in desk.TRADES if trade.seq == 705)  # in the middle of a journey


def row_counts(database):
    views = database.rows("SELECT viewname FROM pg_views WHERE schemaname = 'hopstitch'")
    return {view: database.value(f"SELECT count(*) FROM {view}") for view, in views}


@pytest.mark.parametrize("periods", [
    [(FIRST, CUT), (before(590), LAST), (before(590), LAST)],
    [(FIRST, before(706)), (before(705), LAST)],
    [(before(590), LAST), (FIRST, CUT)],
    [(before(702), before(704)), (FIRST, LAST), (before(606), before(609))],
    [(FIRST, CUT), (CUT, LAST), (FIRST, CUT), (FIRST, LAST)],
], ids=["later", "by one tick", "earlier", "within", "adjacent"])
def test_what_captures_share_counts_once(load, whole, periods):
    database = load(*periods).database
    assert_same(database, whole, *EVERYTHING, "SELECT * FROM incidents", "SELECT time, host FROM clocks",
                "SELECT sum(value) FROM ledger WHERE stage = 'store' AND counter = 'stored'")


@pytest.mark.parametrize("order", [1, -1], ids=["later", "earlier"])
def test_journeys_that_are_not_kept_count_once_too(load, whole, order):
    database = load(*[(FIRST, before(710)), (before(590), LAST)][::order], config=UNKEPT).database
    assert_same(database, whole, COUNTS, *LATENCIES, *FEEDS)


def test_the_same_traffic_with_other_stamps_is_refused_or_replaces_or_fills(load, whole):
    database = load((FIRST, before(710))).database
    counts = row_counts(database)
    refusal = load((FIRST, LAST), database=database, shift_ns=-3, status=2).errors
    assert "nothing was stored" in refusal and "--replace" in refusal and "--fill" in refusal
    assert row_counts(database) == counts
    assert "only as a whole" in load((before(600), LAST), database=database, shift_ns=-3, options=["--replace"],
                                     status=2).errors
    load((FIRST, before(760)), database=database, shift_ns=-3, options=["--replace"])
    assert_same(database, load((FIRST, before(760)), shift_ns=-3).database, *EVERYTHING)
    load((FIRST, LAST), database=database, options=["--fill"])
    ticks = [tick for tick, in database.rows("SELECT message_id FROM journeys WHERE first_own_step = 0")]
    assert len(ticks) == len(set(ticks)) and "829" in ticks
    assert database.value("SELECT sum(count) FROM count_journeys('trade') WHERE status IS NOT NULL") == (
        database.value("SELECT count(*) FROM journeys"))
    messages = "SELECT sum(messages) FROM feed_health"
    assert database.value(messages) <= whole.value(messages)


def test_a_changed_path_is_refused_and_a_new_one_is_added(load, whole):
    database = load((FIRST, LAST)).database
    shifted = desk.CONFIG.replace("    protocol: itch50\n", "    protocol: itch50\n    offset: -1ns\n")
    assert "the path trade was otherwise" in load((FIRST, LAST), config=shifted, database=database, status=2).errors
    added = desk.CONFIG.replace("alerts:", """  - name: quick
    steps: [{name: tick, stream: feed, id: seq}, {name: decision, stream: app, type: decide, id: id}]
alerts:""")
    first, again = load((FIRST, LAST), (FIRST, LAST), config=added, database=database).reports
    assert (first["journeys"], again["journeys"]) == (830 - 480 - 1, 0)
    assert_same(database, whole, COUNTS, *LATENCIES, *FEEDS)


def test_a_pipe_counts_once_and_is_continued(whole, tmp_path):
    database = new_database()
    (tmp_path / "desk.yaml").write_text(desk.CONFIG)
    for period in (FIRST, CUT), (CUT, LAST), (FIRST, LAST):
        with subprocess.Popen(["cat", desk.write_period(tmp_path / "c.pcap", *period)], stdout=subprocess.PIPE) as cat:
            hopstitch("import", "-", "-c", tmp_path / "desk.yaml", "--dsn", database.dsn, stdin=cat.stdout)
    assert_same(database, whole, *EVERYTHING)


def test_a_capture_of_what_ran_live_is_refused_unless_it_only_fills(tmp_path):
    """Its stamps are not the live ones, as with any other capturing device."""
    start_ns = time.time_ns() // NS * NS - 20 * NS

    def write(name, since_s, until_s, shift_ns):
        times = range(start_ns + since_s * NS + 1000 + shift_ns, start_ns + until_s * NS, NS // 10)
        return write_packets(tmp_path / name, [(at + 500, marks(n, ("begin", at, at), ("end", at + 100, at)))
                                               for n, at in enumerate(times)])

    database = new_database()
    (tmp_path / "config.yaml").write_text(IDLE_CONFIG.replace("TAP_PORT", "7700"))
    words = ["-c", tmp_path / "config.yaml", "--dsn", database.dsn]
    hopstitch("import", write("live.pcap", 2, 6, 0), *words)
    database.rows("""UPDATE hopstitch_private.runs SET mode = 'live'; DELETE FROM hopstitch_private.captures;
                     UPDATE hopstitch_private.second_histograms SET capture = NULL;
                     UPDATE hopstitch_private.chunks SET capture = NULL""")
    counts, other = row_counts(database), write("other.pcap", 0, 8, 7000)
    assert "Give --fill" in hopstitch("import", other, *words, status=2).stderr
    assert "cannot be replaced" in hopstitch("import", other, *words, "--replace", status=2).stderr
    assert row_counts(database) == counts
    hopstitch("import", other, *words, "--fill")
    assert database.rows("SELECT DISTINCT count FROM percentiles('work', 'total', bucket => '1 s')") == [(10,)]
    assert database.value("SELECT count(*) FROM journeys") == 80


def test_what_a_running_appliance_has_yet_to_store_is_refused(tmp_path):
    database, now = new_database(), int(time.time()) + 2
    with Plant(tmp_path, dsn=database.dsn) as live:
        live.ask("flush")
        (tmp_path / "import").mkdir()
        plant = Plant(tmp_path / "import", "import", dsn=database.dsn)
        plant.ask("add", now, 1, 10)
        assert "is about to store" in plant.close(status=2)
    assert database.value("SELECT count(*) FROM journeys") == 0


def test_a_capture_does_not_take_over_the_alert_of_a_live_run(load):
    database = load((before(1200), before(1480))).database
    rows = "SELECT run, capture, alert::text FROM hopstitch_private.alerts"
    database.rows("""INSERT INTO hopstitch_private.runs (id, appliance, mode, started_ns, ended_ns)
                     SELECT 1, appliance, 'live', 1, 2 FROM hopstitch_private.alerts;
                     WITH gone AS (DELETE FROM hopstitch_private.alerts RETURNING *)
                     INSERT INTO hopstitch_private.alerts (appliance, id, run, time, alert)
                     SELECT appliance, 7, 1, time, alert FROM gone""")
    live = database.rows(rows)
    load((before(1200), before(1900)), database=database)
    assert len(live) == 1 and database.rows(rows) == live


def test_an_alert_ends_with_its_capture_and_the_longer_one_is_kept(load):
    short, long = (before(1200), before(1480)), (before(1200), before(1900))
    database = load(short).database
    [(cause, resolved_ns)] = database.rows("SELECT cause, resolved_ns FROM alerts")
    assert cause == "stopped" and tick_ns(1479) <= resolved_ns < short[1]
    load(long, short, database=database)
    assert_same(database, load(long).database, ALERTS)
    assert database.value("SELECT cause FROM alerts") == "recovered"


def test_every_kind_of_journey_that_ran_live_is_known_again(tmp_path):
    database = new_database()
    for mode, stored in ("live", 3000), ("import", 0):
        with Plant(tmp_path, mode, "wild", "dimensions=2", dsn=database.dsn) as plant:
            plant.ask("add", HOUR, 2, 1500)
            status = plant.ask("flush")
            assert (status["stored"], status["already_stored"], plant.close()) == (stored, 3000 - stored, "")
        assert database.value("SELECT sum(count) FROM count_journeys('trade') WHERE status IS NOT NULL") == 3000
        assert database.value("SELECT sum(messages) FROM feed_health") == 3000


WAITING = "waiting for another import or replay of 'default'"


def start_waiting(folder, mode, database):
    folder.mkdir()
    plant = Plant(folder, mode, dsn=database.dsn)
    wait_for(lambda: WAITING in plant.errors.read_text(), "it to wait")
    return plant


@pytest.mark.parametrize("mode, ending", [("import", Plant.close), ("replay", lambda plant: plant.ask("flush"))],
                         ids=["import", "replay that stays up"])
def test_captures_that_are_stored_at_once_take_turns(tmp_path, mode, ending):
    database = new_database()
    with Plant(tmp_path, mode, dsn=database.dsn) as first:
        first.ask("status")
        with start_waiting(tmp_path / "second", "import", database) as second:
            first.ask("add", HOUR, 1, 100)
            ending(first)
            second.ask("add", HOUR, 2, 100)
            assert second.ask("flush")["already_stored"] == 100
    assert database.value("SELECT count(*) FROM journeys") == 200
    assert database.value("SELECT count FROM percentiles('trade', 'tick->decoded')") == 200


def test_commands_that_start_together_count_what_they_share_once(whole, tmp_path):
    database = new_database()
    (tmp_path / "desk.yaml").write_text(desk.CONFIG)
    captures = [desk.write_period(tmp_path / f"{since_ns}.pcap", since_ns, until_ns)
                for since_ns, until_ns in ((FIRST, before(710)), (before(590), LAST))]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda file: hopstitch("import", file, "-c", tmp_path / "desk.yaml", "--dsn", database.dsn),
                      captures))
    assert_same(database, whole, HOPS, JOURNEYS, COUNTS, *LATENCIES, *FEEDS)


def test_only_captures_of_one_name_wait_and_a_killed_one_holds_nobody_up(tmp_path):
    database = new_database()
    with Plant(tmp_path, "import", dsn=database.dsn) as first:
        first.ask("status")
        with start_waiting(tmp_path / "second", "import", database) as second:
            assert Plant(tmp_path, "import", "name=other", dsn=database.dsn).close() == ""
            assert Plant(tmp_path, "live", dsn=database.dsn).close() == ""
            first.kill()
            second.ask("flush")


def test_a_replay_that_waits_can_be_stopped(tmp_path):
    database = new_database()
    appliance = Appliance("name: default" + IDLE_CONFIG, replay=[write_packets(tmp_path / "c.pcap", [])],
                          database=database)
    with Plant(tmp_path, "import", dsn=database.dsn) as first:
        first.ask("status")
        with subprocess.Popen(appliance.command, stderr=subprocess.PIPE, text=True) as replay:
            assert any(WAITING in line for line in replay.stderr)
            replay.terminate()
            assert "stopped while waiting" in replay.communicate(timeout=60)[1]
    appliance.close()


@pytest.mark.parametrize("another_comes", [True, False])
def test_an_import_that_lost_its_turn_fails_if_another_took_it(tmp_path, another_comes):
    database = new_database()
    with Plant(tmp_path, "import", dsn=database.dsn) as first:
        first.ask("add", HOUR, 1, 100)
        assert database.value("""SELECT pg_terminate_backend(pid, 10000) FROM pg_locks l JOIN pg_database d
                                 ON d.oid = l.database AND datname = current_database() WHERE locktype = 'advisory'""")
        if another_comes:
            (tmp_path / "second").mkdir()
            Plant(tmp_path / "second", "import", dsn=database.dsn).close()
        assert ("has taken over" in first.close(status=2 * another_comes)) == another_comes
    assert database.value("SELECT count(*) FROM journeys") == 100 * (not another_comes)


def test_a_capture_fills_in_after_a_crash(tmp_path):
    database = new_database()
    with Plant(tmp_path, dsn=database.dsn) as plant:
        plant.ask("add", HOUR, 1, 100)
        plant.ask("begin", HOUR + 1, 100)
        plant.ask("flush")
        plant.kill()
    with Plant(tmp_path, "import", dsn=database.dsn) as plant:
        plant.ask("add", HOUR, 3, 100)
    assert database.value("SELECT count(*) FROM journeys") == 300
    assert database.value("SELECT count FROM percentiles('trade', 'tick->decoded')") == 300
