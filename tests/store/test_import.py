"""`hopstitch import` of a planted capture, and docs/sql.md held against the result."""

import gzip
import json
import re
import subprocess
import sys
from collections import Counter
from types import SimpleNamespace

import pytest
from support import desk
from support.frames import write_packets
from support.postgres import new_database
from support.programs import ROOT, SHARED, hopstitch

MANUAL = (ROOT / "docs/sql.md").read_text()
ORDERS = [trade for trade in desk.TRADES if trade.order_ns]


@pytest.fixture(scope="module")
def imported(tmp_path_factory):
    folder, database = tmp_path_factory.mktemp("import"), new_database()
    capture, config = desk.write_capture(folder / "desk.pcap"), folder / "desk.yaml"
    config.write_text(desk.CONFIG)
    report = hopstitch("import", capture, "-c", config, "--dsn", database.dsn, "--json")
    return SimpleNamespace(database=database, capture=capture, config=config, report=json.loads(report.stdout))


def test_the_hops_are_the_planted_ones(imported):
    rows = imported.database.rows("SELECT message_id, step_id, from_step, latency_ns, from_ns FROM hop_latencies")
    expected = [(str(t.seq), t.order_id, "tick", t.latency(0), t.tick_ns) for t in desk.TRADES]
    expected += [(str(t.seq), t.order_id, "decision", t.latency(1), t.decision_ns) for t in ORDERS]
    assert Counter(rows) == Counter(expected) and imported.report["hops"] == len(expected)
    hosts = imported.database.rows("SELECT DISTINCT from_host, to_host FROM hop_latencies WHERE from_step = 'tick'")
    assert hosts == [(None, desk.HOST)]


def test_percentiles_and_the_ledger_are_those_of_analyze(imported):
    summary = json.loads(hopstitch("analyze", imported.capture, "-c", imported.config, "--json", status=1).stdout)
    keys = ["count", "min_ns", "p50_ns", "p90_ns", "p99_ns", "p999_ns", "max_ns"]
    [path] = summary["paths"]
    rows = imported.database.rows(f"SELECT {', '.join(keys)} FROM percentiles('trade')")
    assert rows == [tuple(hop[key] for key in keys) for hop in [*path["hops"], path["total"]]]
    ledger = dict(imported.database.rows("SELECT stage || '.' || counter, sum(value) FROM ledger GROUP BY 1"))
    journeys = sum(ledger[f"journeys.{status}"] for status in ("complete", "partial", "filtered", "lost"))
    assert journeys == ledger["store.stored"] == imported.database.value("SELECT count(*) FROM journeys")
    assert ledger["capture.packets"] == ledger["packets.received"] == summary["sources"][0]["packets"]


def test_feed_health_falls_in_the_right_seconds(imported):
    ticks = [desk.START + (seq - 1) * desk.SPACING for seq in range(1, desk.TICKS + 1) if seq != desk.MISSING]
    rows = imported.database.rows("SELECT to_ns(time), sum(messages) FROM feed_health WHERE stream = 'feed' GROUP BY 1")
    planted = Counter(tick - tick % desk.SECOND for tick in ticks)
    assert sum(count for _, count in rows) == len(ticks)
    assert all(abs(count - planted[time]) <= 1 for time, count in rows)  # a second's first packet ends the one before
    assert imported.database.rows("SELECT line, min_ns, max_ns FROM line_leads") == [("b", -700, -700)]
    assert imported.database.rows("SELECT max(messages) FROM feed_peaks WHERE stream = 'feed'") == [(1,)]
    assert imported.database.rows("SELECT DISTINCT host FROM clocks") == [(desk.HOST,)]


def test_every_gap_of_two_lossy_lines_is_stored(tmp_path):
    accept = SHARED / "acceptance" / "accept"
    if not accept.exists():
        pytest.skip(f"{accept} is absent")
    subprocess.run([sys.executable, accept, "make", "ab-lines", tmp_path], check=True)
    database = new_database()
    hopstitch("import", tmp_path / "capture.pcap", "-c", tmp_path / "config.yaml", "--dsn", database.dsn)
    rows = database.rows("SELECT line, count(*), sum(count) FROM incidents WHERE kind = 'feed_gap' GROUP BY 1")
    gaps = {line: (count, missing) for line, count, missing in rows}
    assert gaps["b"][0] == 612
    assert gaps.pop(None)[1] == json.loads((tmp_path / "expected.json").read_text())["streams"][0]["missing"]
    assert gaps == {line: (count, missing) for line, count, missing
                    in database.rows("SELECT line, gaps, missing FROM channel_line_health()")}


def test_a_capture_with_no_packets_stores_no_health(tmp_path):
    database, config = new_database(), tmp_path / "config.yaml"
    config.write_text("streams: [{name: feed, protocol: itch50, channels: [{name: one, a: '233.252.0.1:14310'}]}]")
    hopstitch("import", write_packets(tmp_path / "empty.pcap", []), "-c", config, "--dsn", database.dsn)
    assert database.rows("SELECT time FROM feed_health UNION SELECT since FROM channel_health()") == []


def row_counts(database):
    views = database.rows("SELECT viewname FROM pg_views WHERE schemaname = 'hopstitch'")
    return {view: database.value(f"SELECT count(*) FROM {view}") for view, in views}


def test_the_same_capture_is_stored_once(imported, tmp_path):
    database = new_database()
    words = ["-c", imported.config, "--dsn", database.dsn]
    hopstitch("import", imported.capture, *words)
    before = row_counts(database)
    renamed = tmp_path / "other.pcap.gz"
    renamed.write_bytes(gzip.compress(imported.capture.read_bytes(), 1))
    again = hopstitch("import", renamed, *words).stdout
    assert again == f"stored 0 journeys with 0 hops; {before['journeys']} journeys were in the database already\n"
    assert {view for view, count in row_counts(database).items() if count != before[view]} == {"runs", "ledger"}
    assert database.value("SELECT count(DISTINCT run) FROM ledger WHERE stage <> 'store'") == 1
    assert database.value("SELECT count FROM percentiles('trade', 'total')") == len(ORDERS)


@pytest.mark.parametrize("keep, kept", [("none", lambda n: n == 0), ("notable", lambda n: len(ORDERS) < n < 2500)])
def test_histograms_cover_the_journeys_that_are_not_kept(imported, tmp_path, keep, kept):
    database, config = new_database(), tmp_path / "config.yaml"
    config.write_text(desk.CONFIG.replace("    by:", f"    keep: {keep}\n    by:"))
    hopstitch("import", imported.capture, "-c", config, "--dsn", database.dsn)
    assert kept(database.value("SELECT count(*) FROM journeys"))
    for sql in ("SELECT * FROM percentiles('trade', by => 'Symbol')", "SELECT * FROM count_journeys('trade')"):
        assert database.rows(sql) == imported.database.rows(sql)


def test_bad_input_gives_one_line_and_makes_no_database(imported, tmp_path):
    words = ["-c", imported.config, "--data-dir", tmp_path / "data"]
    assert hopstitch("import", imported.config, *words, status=2).stderr.count("\n") == 1
    complaint = hopstitch("import", imported.capture, *words, "--dsn", f"host={tmp_path}", status=2).stderr
    assert "cannot connect to PostgreSQL" in complaint and complaint.count("\n") == 1
    assert not (tmp_path / "data").exists()


def test_the_cookbook(imported):
    recipes = re.findall(r"```sql\n(.*?)```", MANUAL, re.DOTALL)
    hops, minutes, symbols, order, slowest, exact, lost, league, lines, channels, line_gaps, gaps, alerts, ledger = map(
        imported.database.dicts, recipes)
    assert [(row["place"], row["lost"]) for row in league] == [(1, 0), (2, 0), (3, 0), (4, 0), (None, 1)]
    totals = sorted((trade.latency("total") for trade in ORDERS), reverse=True)
    trade = next(trade for trade in ORDERS if trade.order_id == "O1300-0")
    assert [row["hop"] for row in hops] == ["tick->decision", "decision->order", "total"]
    assert [row["p99_ns"] > 200_000 for row in minutes] == [False, False, True, False]
    assert symbols[0]["symbol"] == "SLOW" and symbols[1]["p99_ns"] < 20_000
    assert [row["hop_ns"] for row in order] == [None, trade.latency(0), trade.latency(1)]
    assert [row["total_ns"] for row in slowest] == totals[:5]
    assert [row["to_process"] for row in exact] == ["strategy"] and 3900 < exact[0]["p99_ns"] < 6000
    assert lost == [{"reason": "no_reply", "count": 1}]
    assert [(row["line"], row["first"], row["missing"]) for row in lines] == [("a", desk.TICKS - 1, 1), ("b", 0, 1)]
    assert [(row["messages"], row["missing"]) for row in channels] == [(desk.TICKS - 1, 1)]
    assert {row["line"]: row["gaps"] for row in line_gaps} == {"a": 1, "b": 1, None: 1}
    assert [(row["first"], row["count"]) for row in gaps] == [(desk.MISSING, 1)]
    assert [row["name"] for row in alerts] == ["slow"] and int(alerts[0]["worst_id"]) in desk.STALL
    stored = imported.report["journeys"]
    assert [row["journeys"] for row in ledger] == [0, 0, stored, stored]


def test_the_manual_names_every_view_column_and_function(imported):
    documented = {name: {*re.findall(r"`(\w+)`", columns), "appliance"}
                  for name, columns in re.findall(r"^\| `(\w+)` \|[^|]*\| (`.*) \|$", MANUAL, re.MULTILINE)}
    assert documented == {view: set(columns) for view, columns in imported.database.rows(
        """SELECT table_name, array_agg(column_name::text ORDER BY ordinal_position) FROM information_schema.columns
           WHERE table_schema = 'hopstitch' GROUP BY 1""")}
    signatures = imported.database.rows("""SELECT proname || '(' || array_to_string(proargnames[:pronargs], ', ') || ')'
                                           FROM pg_proc WHERE pronamespace = 'hopstitch'::regnamespace""")
    assert signatures and [signature for signature, in signatures if f"`{signature}`" not in MANUAL] == []
