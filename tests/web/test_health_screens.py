"""The summary, feeds, system, ledger, clocks and metrics of the planted capture."""

import json
import re
import subprocess

from support.desk import HOST, LINE_B_BEHIND, MISSING, NEGATIVE, SECOND, SPACING, START, TICKS, TRADES
from support.programs import hopstitch


def test_the_summary_is_what_analyze_prints(desk, desk_capture):
    printed = json.loads(hopstitch("analyze", desk_capture, "-c", desk.config, "--json", status=1).stdout)
    served = desk.get("summary")
    for path in printed["paths"]:
        del path["tail"]
    assert {key: printed[key] for key in served} == served
    assert {"sources", "streams", "paths"} <= set(served)


def test_a_line_that_is_behind_has_a_negative_lead(desk):
    feed = desk.get("feeds")["streams"][0]
    assert (feed["feed"]["messages"], feed["feed"]["missing"], feed["feed"]["copies"]) == (TICKS - 1, 1, TICKS - 1)
    a, b = feed["lines"]
    assert (a["win_rate"], b["win_rate"]) == (1, 0)
    assert b["lead"]["min_ns"] == b["lead"]["max_ns"] == -LINE_B_BEHIND


def test_the_gap_is_an_incident_of_its_stream_and_time(either):
    answer = either.get("incidents", kind="feed_gap", stream="feed")
    assert answer["source"] == either.source
    assert {(gap["line"], gap["first"], gap["count"]) for gap in answer["incidents"]} == {
        (line, str(MISSING), 1) for line in ("a", "b", None)}
    missed_ns = START + (MISSING - 1) * SPACING
    assert len(either.get("incidents", from_=missed_ns, to=missed_ns + 1)["incidents"]) == 3
    assert either.get("incidents", limit=2)["more"]
    for elsewhere in {"stream": "orders"}, {"kind": "reset"}, {"to": START + SECOND}, {"from_": START + 90 * SECOND}:
        assert either.get("incidents", **elsewhere)["incidents"] == []


def test_the_clock_bounds_show_the_mark_that_came_before_its_tick(either):
    answer = either.get("clocks", points=2000)
    assert answer["period"]["source"] == either.source
    assert {point["host"] for point in answer["points"]} == {HOST}
    faults = [point for point in answer["points"] if point["high_ns"] == -40]
    assert 0 <= int(faults[0]["time"]) // SECOND - (START + (NEGATIVE - 1) * SPACING) // SECOND <= 2
    assert answer["points"][0]["low_ns"] < 0 < answer["points"][0]["high_ns"]


def test_the_ledger_balances_from_the_packets_to_the_rows(desk):
    accounts = {(account["stage"], account["name"]): account for account in desk.get("ledger")["accounts"]}
    for account in accounts.values():
        assert account["balanced"] and account["total"] == sum(entry["count"] for entry in account["entries"])
        assert not any(entry["count"] for entry in account["entries"] if entry["own_loss"])
    assert accounts["packets", None]["total"] == 2 * (TICKS - 1) + 2 * len(TRADES) - 1
    assert accounts["decoding", None]["total"] == accounts["packets", None]["total"]
    assert accounts["events", "trade"]["total"] == TICKS - 1 + 2 * len(TRADES) - 1
    stored = desk.database.value("SELECT count(*) FROM journeys")
    assert accounts["journeys", "trade"]["total"] == accounts["store", None]["entries"][0]["count"] == stored == TICKS


def test_the_system_screen_has_the_sender_and_the_store(desk, desk_without_database):
    system = desk.get("system")
    [sender] = system["senders"]
    assert (sender["host"], sender["marks"], sender["lost_datagrams"]) == (HOST, len(TRADES), 0)
    assert system["store"]["up"] and 0 < system["disk"]["free_bytes"] <= system["disk"]["total_bytes"]
    assert desk_without_database.get("system")["store"]["error"]
    assert desk.get("/healthz") == {"status": "ok", "problems": []}
    assert desk_without_database.get("/healthz") == {"status": "degraded", "problems": ["database"]}


def test_promtool_accepts_the_metrics(either):
    reply = either.request("/metrics")
    assert reply.headers["Content-Type"].startswith("text/plain; version=0.0.4")
    checked = subprocess.run(["promtool", "check", "metrics"], input=reply.body, capture_output=True)
    assert (checked.returncode, checked.stdout + checked.stderr) == (0, b"")
    series = [line.rpartition(" ")[0] for line in reply.text.splitlines() if line[0] != "#"]
    assert len(series) == len(set(series)) and all(name.startswith("hopstitch_") for name in series)
    assert r'hopstitch_clock_fault{host="tra\"der\\\n<b>"}' in series
    assert f"hopstitch_store_up {int(either.source == 'database')}\n" in reply.text


def test_the_buckets_of_the_metrics_are_exact(desk):
    text = desk.request("/metrics").text
    buckets = re.findall(r'_seconds_bucket\{path="trade",hop="tick->decision",le="(.*)"\} (\d+)', text)
    assert buckets[0] == ("-0.000000001", "1") and buckets[-1] == ("+Inf", str(len(TRADES)))
    for bound, count in buckets[:-1]:
        assert int(count) == sum(trade.latency(0) <= int(bound.replace(".", "")) for trade in TRADES)
    assert 'hopstitch_journeys_total{path="trade",status="lost"} 1\n' in text
