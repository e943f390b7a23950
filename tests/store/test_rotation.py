"""Files that are imported one by one give what they would together."""

import functools
import random
import subprocess

import pytest
from support.appliance import Appliance
from support.programs import capped, wait_for
from support.rotation import CONFIG, SECOND, START, Importer, assert_shows, between, shown, traffic

REASONS = "SELECT reason, count(*) FROM journeys WHERE reason IS NOT NULL GROUP BY 1"
WAITING = "SELECT 1 FROM pg_locks WHERE NOT granted AND relation = to_regclass('hopstitch_private.' || %s)"


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    @functools.cache
    def of(seed=1, end=None):
        return shown(Importer(tmp_path_factory.mktemp("whole")).each(traffic(seed)[:end]))

    return of


def test_the_traffic_has_what_can_go_wrong(whole):
    assert all(whole().values())
    assert {row.split(",")[2] for row, in whole()["alerts"]} == {
        "slow", "slowest", "unusual", "unanswered", "slow_symbol", "unanswered_symbol", "holes", "silent"}
    assert {reason for _, _, reason, _ in whole()["reasons"]} == {None, "no_reply", "capture_ended"}


@pytest.mark.parametrize("seed", [1, 2])
def test_files_cut_at_random_packets(tmp_path, whole, seed):
    packets, chance = traffic(seed), random.Random(seed)
    inside_a_message = [n + 1 for n, (_, packet) in enumerate(packets) if packet[9] == 6 and b"\x0110=" not in packet]
    cuts = {*chance.sample(range(1, len(packets)), 6), *chance.sample(inside_a_message, 2)}
    cuts = sorted({*cuts, min(cuts) + 1, max(range(1, len(packets)), key=lambda n: packets[n][0] - packets[n - 1][0])})
    importer = Importer(tmp_path)
    for number, (first, end) in enumerate(zip([0, *cuts], [*cuts, None])):
        assert importer.run(packets[first:end]).stderr == ""
        if number == 5:
            assert_shows(importer.database, whole(seed, end))
    assert_shows(importer.database, whole(seed))
    assert importer.database.value("SELECT count(snapshot) FROM hopstitch_private.captures") == 1


def test_a_tail_that_has_been_summed_is_replaced_too(tmp_path, whole):
    importer = Importer(tmp_path)
    database = importer.each(between(traffic(), -1, 13))
    assert dict(database.rows(REASONS))["capture_ended"] > 0
    for _ in "minutes", "hours":
        database.rows("UPDATE hopstitch_private.unrolled SET added = added - interval '2 h'")
        importer.run([])
    assert database.value("SELECT count(*) FROM hopstitch_private.unrolled") == 0
    assert_shows(importer.each(between(traffic(), 13, 99)), whole())


def test_an_import_that_is_killed_can_be_run_again(tmp_path, whole):
    importer = Importer(tmp_path)
    database = importer.each(between(traffic(), -1, 8))
    rest = importer.write(between(traffic(), 8, 99))
    # Each lock stops it at another point: while it takes the earlier tail out, and at the end of its packets.
    for table in "clock_seconds", "capture_files":
        with database.connect() as blocker, blocker.cursor() as cursor:
            cursor.execute(f"BEGIN; LOCK hopstitch_private.{table} IN SHARE MODE")
            with subprocess.Popen([*capped(), "import", rest, *importer.words], stderr=subprocess.DEVNULL) as process:
                try:
                    wait_for(lambda: database.rows(WAITING, table), "it to get that far")
                finally:
                    process.kill()
        blocker.close()
    database.rows("""CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''no''; END';
                     CREATE TRIGGER fail BEFORE UPDATE OF finished OR DELETE ON hopstitch_private.captures
                     FOR EACH ROW WHEN (OLD.has_tail) EXECUTE FUNCTION fail()""")
    importer.run(between(traffic(), 8, 99), status=2)
    database.rows("DROP TRIGGER fail ON hopstitch_private.captures")
    assert "was cut short" in importer.run(between(traffic(), 8, 99)).stderr
    assert_shows(database, whole())


@pytest.mark.parametrize("missing_s, reasons", [(1, {"own_drop"}), (6, {"capture_ended"})], ids=["short", "long"])
def test_nobody_is_blamed_for_a_missing_file(tmp_path, missing_s, reasons):
    packets, importer = traffic(troubled=False), Importer(tmp_path)
    importer.run(between(packets, -1, 8))
    assert "packets may be missing" in importer.run(between(packets, 8 + missing_s, 99)).stderr
    assert set(dict(importer.database.rows(REASONS))) == reasons
    assert importer.database.rows("SELECT sum(missing), sum(tcp_mirror_lost_bytes) FROM feed_health") == [(0, 0)]
    assert importer.database.rows("SELECT name FROM alerts WHERE name = 'holes'") == []


def test_files_out_of_order_blame_nobody_and_together_leave_no_seam(tmp_path, whole):
    parts = [between(traffic(), *period) for period in ((-1, 4), (4, 9), (9, 99))]
    importer = Importer(tmp_path)
    database = importer.each(parts[2], parts[0], parts[1], parts[0], parts[1])
    starts = "SELECT path, time_ns FROM journeys"
    assert len(database.rows(starts)) == len(set(database.rows(starts))) >= sum(whole()["journeys"].values()) - 1
    assert dict(database.rows(REASONS))["no_reply"] == sum("no_reply" in row for row, in whole()["journeys"])
    importer.run(*parts, options=["--replace"])
    assert_shows(database, whole(), but=["ledger"])


# Limit: snapshots of imports
def test_the_next_day_leaves_the_tail_and_snapshots_are_bounded(tmp_path):
    importer, packets = Importer(tmp_path, CONFIG[:CONFIG.index("alerts:")]), between(traffic(troubled=False), -1, 0.3)
    wire = [packet for packet in packets if packet[1][9] == 6]
    database = importer.each(wire)
    [(reason, count)] = database.rows(REASONS)
    importer.each(*([(time_ns + day * 86400 * SECOND, packet) for time_ns, packet in wire] for day in range(1, 18)))
    assert database.rows(REASONS) == [("capture_ended", 18 * count)] and reason == "capture_ended"
    assert database.value("SELECT count(snapshot) FROM hopstitch_private.captures") == 16


def test_a_changed_config_goes_on_with_what_is_unchanged(tmp_path, whole):
    importer = Importer(tmp_path)
    database = importer.each(between(traffic(), -1, 10.02))
    before = database.rows("SELECT j::text FROM journeys j WHERE path = 'trade'")
    importer.config.write_text(CONFIG.replace("name: decision", "name: choice").replace("above: 100us", "above: 1s"))
    importer.run(between(traffic(), 10.02, 99))
    assert set(database.rows("SELECT j::text FROM journeys j WHERE path = 'venue'")) == {
        row for row in whole()["journeys"] if ",venue," in row[0]}
    assert set(database.rows("SELECT j::text FROM journeys j WHERE steps[2] = 'decision'")) == set(before)
    assert database.rows("SELECT cause FROM alerts WHERE name = 'slow'") == [("rule_changed",)]
    assert database.value("SELECT sum(journeys) FROM runs") == database.value("SELECT count(*) FROM journeys")


def test_two_series_with_their_own_configs_share_a_name(tmp_path):
    config = CONFIG[:CONFIG.index("alerts:")]
    other = config.replace("name: trade", "name: trade2").replace("name: venue", "name: venue2")
    other = other.replace("protocol:", "offset: 1ns, protocol:").replace("offset: 1ns, protocol: itch50",
                                                                         "offset: 1ns\n    protocol: itch50")
    importer, packets = Importer(tmp_path), traffic(troubled=False)
    for period in (-1, 5), (5, 99):
        for text in config, other:
            importer.config.write_text(text)
            importer.run(between(packets, *period))
    counts = dict(importer.database.rows("SELECT path, count(*) FROM journeys WHERE status = 'complete' GROUP BY 1"))
    assert len(counts) == 4 and len(set(counts.values())) == 1 and importer.database.rows(REASONS) == []


def test_a_replay_goes_on_from_an_import_and_is_continued(tmp_path, whole):
    importer = Importer(tmp_path)
    database = importer.each(between(traffic(), -1, 7))
    with Appliance(CONFIG, replay=[importer.write(between(traffic(), 5, 10))], database=database, retention="{}"):
        wait_for(lambda: database.value("SELECT count(*) FROM hopstitch_private.captures WHERE finished") == 2,
                 "its end")
    assert database.value("SELECT max(time_ns) FROM journeys") > START + 9 * SECOND
    assert_shows(importer.each(between(traffic(), 10, 99)), whole())
