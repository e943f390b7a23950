"""Captures that overlap, imported one after another or at once, give what the whole would."""

import json
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from support import desk
from support.appliance import IDLE_CONFIG, Appliance
from support.frames import write_packets
from support.planting import HOUR, Plant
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

    def run(*periods, config=desk.CONFIG, database=None):
        done = SimpleNamespace(database=database or new_database(), warnings="", reports=[])
        (folder / "desk.yaml").write_text(config)
        for since_ns, until_ns in periods:
            capture = desk.write_period(folder / "part.pcap", since_ns, until_ns)
            output = hopstitch("import", capture, "-c", folder / "desk.yaml", "--dsn", done.database.dsn, "--json")
            done.warnings += "".join(line for line in output.stderr.splitlines(True) if "first at" in line)
            done.reports.append(json.loads(output.stdout))
        return done

    return run


@pytest.fixture(scope="module")
def whole(load):
    return load((FIRST, LAST)).database


def assert_same(database, other, *queries):
    for sql in queries:
        rows = Counter(other.rows(f"SET jit = off; {sql}"))
        assert rows and Counter(database.rows(f"SET jit = off; {sql}")) == rows, sql


@pytest.mark.parametrize("periods", [
    [(FIRST, before(710)), (before(590), LAST)],
    [(before(590), LAST), (FIRST, before(710))],
    [(before(702), before(704)), (FIRST, LAST), (before(606), before(608))],
    [(FIRST, before(705)), (before(705), LAST), (FIRST, before(705)), (FIRST, LAST)],
], ids=["later", "earlier", "within", "adjacent"])
def test_what_captures_share_counts_once(load, whole, periods):
    done = load(*periods)
    assert_same(done.database, whole, HOPS, JOURNEYS, COUNTS, *LATENCIES, *FEEDS)
    assert done.warnings == ""
    assert sum(report["journeys"] for report in done.reports) == whole.value("SELECT count(*) FROM journeys")
    ledger = dict(done.database.rows("SELECT counter, sum(value) FROM ledger WHERE stage = 'store' GROUP BY 1"))
    assert ledger["already_stored"] == sum(report["already_stored"] for report in done.reports) > 0


def test_an_overlap_within_one_second(load, whole):
    assert_same(load((FIRST, before(706)), (before(700), LAST)).database, whole, HOPS, JOURNEYS, COUNTS, *LATENCIES)


def test_a_journey_that_a_capture_cut_short_gets_its_other_hops(load, whole):
    [trade] = [trade for trade in desk.TRADES if trade.seq == 705]
    done = load((FIRST, trade.decision_ns), (before(590), LAST), (before(590), LAST))
    assert_same(done.database, whole, HOPS, *LATENCIES)
    assert done.database.rows("SELECT status FROM find_journeys('705') ORDER BY 1") == [("complete",), ("filtered",)]
    assert done.warnings.count("a stored journey was cut short") == 1 and done.reports[2]["journeys"] == 0


def test_other_journeys_of_the_same_period_are_added_with_a_warning(load, whole):
    done = load((FIRST, LAST))
    shifted = desk.CONFIG.replace("    protocol: itch50\n", "    protocol: itch50\n    offset: -1ns\n")
    done = load((FIRST, LAST), config=shifted, database=done.database)
    assert done.warnings.count("more than one capture or config") == 1
    for sql in "SELECT count(*) FROM journeys", "SELECT count FROM percentiles('trade', 'total')":
        assert done.database.value(sql) == 2 * whole.value(sql)


def test_without_stored_journeys_only_the_edges_count_twice_and_that_is_said(load, whole):
    config = desk.CONFIG.replace("    by:", "    keep: none\n    by:")
    done = load((FIRST, before(710)), (before(590), LAST), config=config)
    assert done.warnings.count("count twice") == 1
    differing = {row[0] for row in set(done.database.rows(COUNTS)) - set(whole.rows(COUNTS))}
    assert {int(time.timestamp()) for time in differing} == {tick_ns(seq) // desk.SECOND for seq in (590, 709)}
    assert_same(done.database, whole, *FEEDS)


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
def test_an_import_that_lost_its_turn_says_if_another_took_it(tmp_path, another_comes):
    database = new_database()
    with Plant(tmp_path, "import", dsn=database.dsn) as first:
        first.ask("add", HOUR, 1, 100)
        assert database.value("""SELECT pg_terminate_backend(pid, 10000) FROM pg_locks l JOIN pg_database d
                                 ON d.oid = l.database AND datname = current_database() WHERE locktype = 'advisory'""")
        if another_comes:
            (tmp_path / "second").mkdir()
            Plant(tmp_path / "second", "import", dsn=database.dsn).close()
        assert ("may count twice" in first.close()) == another_comes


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
