"""A hub over two shards answers as the one database that holds both appliances' results."""

import contextlib
import json
import math
import re
from collections import Counter

import psycopg2
import pytest
from support import desk
from support.fleet import PASSWORD, TRADES, import_desk, shard
from support.postgres import new_database
from support.programs import hopstitch

PERIOD = "since => '2020-04-07 13:40:07Z', until => '2020-04-07 13:42:11Z'"


def totals(*names):
    return sorted(trade.latency("total") for name in names for trade in TRADES[name] if trade.order_ns)


@pytest.mark.parametrize("where", ["whole", "hub"])
@pytest.mark.parametrize("appliance", ["east", "west", None])
def test_each_appliance_keeps_its_name_and_its_planted_figures(fleet, where, appliance):
    database, planted = getattr(fleet, where), totals(*([appliance] if appliance else TRADES))
    [row] = database.dicts("SELECT * FROM percentiles('trade', 'total', appliance => %s)", appliance)
    assert (row["count"], row["min_ns"], row["max_ns"]) == (len(planted), planted[0], planted[-1])
    for key, fraction in ("p50_ns", 0.5), ("p90_ns", 0.9), ("p99_ns", 0.99), ("p999_ns", 0.999):
        assert row[key] == pytest.approx(planted[math.ceil(fraction * len(planted)) - 1], rel=0.004)
    assert planted == database.value(
        """SET jit = off; SELECT array_agg(total_ns ORDER BY total_ns) FROM journeys
           WHERE total_ns IS NOT NULL AND appliance = coalesce(%s, appliance)""", appliance)


@pytest.mark.parametrize("call", [
    "percentiles('trade')",
    "percentiles('trade', bucket => '1 s')",
    f"percentiles('trade', 'decision->order', {PERIOD}, bucket => '1 min', by => 'Symbol')",
    f"percentiles('trade', {PERIOD}, bucket => '7 s', dimensions => '{{\"Symbol\": \"WEST\"}}')",
    "percentiles('trade', until => '2019-01-01')",
    "percentiles('trade', appliance => 'nobody')",
    "percentile(0.973, 'trade', 'tick->decision')",
    f"histogram('trade', {PERIOD}, by => 'Symbol')",
    "count_journeys('trade')",
    f"count_journeys('trade', {PERIOD}, bucket => '10 s')",
    "why_slow('trade')",
    f"why_slow('trade', {PERIOD}, dimensions => '{{\"Symbol\": \"SLOW\"}}')",
    "why_slow('trade', until => '2019-01-01')",
    "list_journeys('trade', max_rows => 7)",
    "list_journeys('trade', 'tick->decision', max_ns => 7000, max_rows => 3)",
    "list_journeys('trade', sort => 'newest', appliance => 'west')",
    "find_journeys('WO1302-0')",
    "find_journeys('''); DROP SCHEMA hopstitch; --')",
])
def test_a_function_gives_the_same_rows_in_the_same_order(fleet, call):
    rows = fleet.whole.rows(f"SELECT * FROM {call}")
    assert fleet.hub.rows(f"SELECT * FROM {call}") == rows
    assert rows or re.search("2019|nobody", call)


def unordered(database, sql):
    return Counter(database.rows(f"SET jit = off; SELECT r::text FROM ({sql}) r"))


def test_views_and_searches_give_the_same_rows(fleet):
    views = {name for name, in fleet.whole.rows("SELECT viewname FROM pg_views WHERE schemaname = 'hopstitch'")}
    of_runs = {"runs": "mode, journeys, hops", "ledger": "stage, subject, counter, value", "gaps": "cause",
               "line_leads": "line, count"}
    sources = [*views, f"find_journeys('{desk.FANNED_OUT}')", f"journeys_at('trade', {desk.START})",
               "list_journeys('trade', status => 'lost')"]
    empty = {"gaps", "matches", "orders", "order_messages"}
    for source in sources:
        sql = f"SELECT appliance, {of_runs.get(source, '*')} FROM {source}"
        assert unordered(fleet.hub, sql) == unordered(fleet.whole, sql), source
        assert source in empty or fleet.hub.value(f"SELECT count(DISTINCT appliance) FROM {source}") == 2, source


@pytest.mark.parametrize("call, words", [
    ("percentiles('trades')", "there is no path 'trades'"), ("percentiles('trade', by => 'x')", "no dimension 'x'"),
    ("list_journeys('trade', 'a->b')", "no hop 'a->b'"), ("count_journeys('trade', bucket => '1 ms')", "a bucket must"),
    ("why_slow('trades')", "there is no path 'trades'"),
])
def test_a_wrong_name_is_the_same_error(fleet, call, words):
    with pytest.raises(psycopg2.errors.InvalidParameterValue, match=words):
        fleet.hub.rows(f"SELECT * FROM {call}")


def plan_nodes(database, sql):
    nodes = [database.value(f"EXPLAIN (ANALYZE, VERBOSE, FORMAT JSON) {sql}")[0]["Plan"]]
    for node in nodes:
        nodes += node.get("Plans", [])
    return nodes


def test_shards_apply_time_filters_and_do_the_sums(fleet):
    sql = """SELECT appliance, count(*), max(latency_ns) FROM hop_latencies
             WHERE time >= '2020-04-07 13:40Z' AND time < '2020-04-07 13:41Z' GROUP BY 1"""
    scans = [node for node in plan_nodes(fleet.hub, sql) if "Remote SQL" in node]
    assert [node["Actual Rows"] for node in scans] == [1, 1]
    for node in scans:
        assert re.search(r'count\(\*\), max.* WHERE .*"time" >= .*"time" < .*GROUP BY', node["Remote SQL"])
    sql = "SELECT * FROM clocks WHERE appliance = 'east' AND time >= (SELECT now() - interval '1 h')"
    [only] = [node["Remote SQL"] for node in plan_nodes(fleet.hub, sql) if "Remote SQL" in node]
    assert '"time" >= $1' in only


def test_shards_merge_their_histograms(fleet):
    sql = """SELECT * FROM hopstitch_private.histogram_parts('trade', 'total', '2020-04-07 13:40:07Z',
                                                             '2020-04-07 13:42:11Z', 0, NULL, NULL, NULL)"""
    stored, sent = (plan_nodes(database, sql)[0]["Actual Rows"] for database in (fleet.whole, fleet.hub))
    assert stored > 100 and sent == 2


def test_a_reader_may_use_the_hub_and_cannot_see_the_password(fleet):
    with contextlib.closing(fleet.hub.connect()) as connection, connection.cursor() as cursor:
        cursor.execute("SET ROLE hopstitch_reader")
        for source in "shards", "paths", "percentiles('trade')", "why_slow('trade')", "pg_user_mappings":
            cursor.execute(f"SELECT * FROM {source}")
            rows = cursor.fetchall()
            assert rows and "secret" not in str(rows)
    assert PASSWORD in str(fleet.hub.rows("SELECT unnest(umoptions) FROM pg_user_mappings")).replace("\\\\", "\\")


def test_a_shard_that_is_down_is_named_and_never_left_out(fleet):
    with contextlib.closing(fleet.hub.connect()) as kept, kept.cursor() as cursor:
        def count():
            cursor.execute("SELECT count FROM percentiles('trade', 'total')")
            return cursor.fetchone()[0]

        assert count() == len(totals(*TRADES))
        fleet.west_server.stop()
        try:
            for source in ("percentiles('trade')", "count_journeys('trade')", "list_journeys('trade')",
                           "find_journeys('1')", "why_slow('trade')", "journeys", "feed_health"):
                with pytest.raises(psycopg2.OperationalError, match='shard chicago is down|server "chicago"'):
                    fleet.hub.rows(f"SELECT * FROM {source}")
            assert fleet.hub.rows("SELECT shard, up FROM shards ORDER BY 1") == [("chicago", False), ("ny", True)]
            assert re.search(r"chicago +west .* down: .*refused", shard(fleet.hub, "list", status=1).stdout)
            east = len(totals("east"))
            assert fleet.hub.value("SELECT count FROM percentiles('trade', 'total', appliance => 'east')") == east
            assert fleet.hub.value("SELECT count(total_ns) FROM journeys WHERE appliance = 'east'") == east
        finally:
            fleet.west_server.start()
        assert count() == len(totals(*TRADES)), "the connection that died is replaced"

        fleet.west_server.freeze()
        try:
            with pytest.raises(psycopg2.OperationalError, match="shard chicago is down: .*timeout"):
                count()
        finally:
            fleet.west_server.thaw()
        assert count() == len(totals(*TRADES))


def test_adding_and_removing_shards(fleet):
    hub, third = new_database(), new_database()

    def refusal(database, *words):
        text = shard(database, *words, status=2).stderr
        assert text.count("\n") == 1
        return text

    assert "it has no shards" in refusal(hub, "list")
    assert "needs a database of its own" in refusal(fleet.east, "add", "x", fleet.west_dsn)
    assert "no appliance has stored anything there" in refusal(hub, "add", "x", third.dsn)
    assert "it is a hub itself" in refusal(hub, "add", "x", fleet.hub.dsn)
    assert "password authentication failed" in refusal(hub, "add", "x", fleet.west_dsn + " password=wrong")
    assert "the DSN must be like" in refusal(hub, "add", "x", "nonsense")
    with pytest.raises(psycopg2.OperationalError, match="this hub has no shards"):
        hub.rows("SELECT * FROM percentiles('trade')")
    with pytest.raises(AssertionError, match="it is a hub, which stores nothing"):
        import_desk("east", hub)

    assert re.search(r"ny +east .* up", shard(hub, "add", "ny", fleet.east.dsn).stdout)
    assert "shard ny has an appliance named east too" in refusal(hub, "add", "again", fleet.whole.dsn)

    # A path that only one shard has, and then a second appliance there.
    import_desk("north", third, desk.TRADES[:20], desk.CONFIG.replace("trade", "other"))
    shard(hub, "add", "oslo", third.dsn)
    assert hub.value("SELECT count FROM percentiles('other', 'total')") == 20
    import_desk("south", third, desk.TRADES[:30])
    assert hub.value("SELECT count FROM percentiles('trade', 'total')") == len(totals("east")) + 30
    assert "attach its new appliance south" in shard(hub, "list").stdout
    assert re.search(r"oslo +north,south .* up *\n", shard(hub, "add", "oslo", third.dsn).stdout)
    assert hub.value("SELECT count(total_ns) FROM journeys WHERE appliance = 'south'") == 30

    third.rows("INSERT INTO hopstitch_private.migrations VALUES (9999, 'later')")
    assert "its schema has version 9999" in shard(hub, "list", status=1).stdout
    assert "oslo" not in shard(hub, "remove", "oslo").stdout
    assert "there is no shard 'oslo'" in refusal(hub, "remove", "oslo")
    answer = hopstitch("sql", "--dsn", hub.dsn, "--json", "SELECT count FROM percentiles('trade', 'total')").stdout
    assert json.loads(answer) == {"count": len(totals("east"))}
