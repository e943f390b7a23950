"""`hopstitch report` against planted traffic, on a capture, a database and a hub."""

import json
import math
import os
import random
from datetime import datetime, timezone
from html.parser import HTMLParser
from types import SimpleNamespace

import pytest
from support import desk
from support.analysis import MS, S, STREAMS, T0, US, marks, ticks
from support.appliance import Appliance
from support.fleet import TRADES, shared_fleet
from support.frames import Connection, write_packets
from support.messages import fix_order
from support.postgres import new_database
from support.programs import hopstitch, wait_for

HOSTILE = "<script>alert(1)</script>&\"'\u202e"
PATH = STREAMS + """
name: desk
paths:
  - name: trade
    timeout: 20ms
    by: [SenderCompID]
    objectives: [%s]
    steps:
      - {name: tick, stream: feed, id: seq}
      - {name: seen, stream: app, type: seen, id: id}
      - {name: order, stream: orders, type: D, id: ClOrdID}
  - name: idle
    steps: [{name: a, stream: app, type: a, id: id}, {name: b, stream: app, type: b, id: id}]
alerts: [{name: slow, path: trade, metric: max, above: 500us, window: 1s}]
"""
COUNT, LOST, SLOW, SESSIONS = 600, {50, 51, 52}, range(200, 205), 40


def planted():
    """
    Ten ticks a second for a minute. Orders take 5 us, but five of one session in second 20 take 900 us. The host's
    clock is right at first, 300 us behind from second 30, and no mark joins after second 39.
    """
    line, rows = Connection(), []
    for n in range(COUNT):
        time, order = T0 + n * 100 * MS, 900 * US if n in SLOW else 5 * US
        skew = -300 * US if n >= 300 else 0
        mark = ("seen", time + 2 * US + skew, n + 1) if n < 400 else ("other", time, n + 1)
        rows += [(time, ticks(n + 1)), (time + 4 * US, marks(n + 1, mark))]
        if n not in LOST:
            sender = HOSTILE if n in SLOW else f"S{n % SESSIONS}"
            rows.append((time + order, line.send(fix_order(n + 1, n + 1, sender=sender))))
    return rows + [(T0 + 60 * S - 1, ticks(COUNT + 1, 0))]


@pytest.fixture(scope="module")
def day(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    capture, database = write_packets(folder / "day.pcap", planted()), new_database()
    (folder / "plain.yaml").write_text(PATH % "")
    hopstitch("import", capture, "-c", folder / "plain.yaml", "--dsn", database.dsn)
    return SimpleNamespace(folder=folder, capture=capture, database=database)


def run(day, *words, objectives="", status=0, period=(T0, T0 + 60 * S), **options):
    config = day.folder / "config.yaml"
    config.write_text(PATH % objectives)
    ends = ["--from", period[0], "--to", period[1]] if period else []
    return hopstitch("report", "-c", config, "--dsn", day.database.dsn, *ends, *words, status=status, **options)


def figures(day, *words, **options):
    return json.loads(run(day, "--json", *words, **options).stdout)


def test_a_capture_gives_the_figures_of_its_database_and_leaves_nothing(day, tmp_path):
    stored = figures(day, objectives="{metric: p99, at_most: 10us}")
    direct = hopstitch("report", day.capture, "-c", day.folder / "config.yaml", "--json",
                       env=os.environ | {"TMPDIR": str(tmp_path)})
    assert json.loads(direct.stdout) == stored
    assert list(tmp_path.iterdir()) == []
    assert (stored["blind"]["blind_ns"], stored["objectives"]["met"]) == (0, 1)


def test_times_of_day_are_on_the_day_in_which_a_capture_has_them(day, tmp_path):
    midnight = (T0 // (86400 * S) + 1) * 86400 * S
    capture = write_packets(tmp_path / "night.pcap", [(midnight - S, ticks(1)), (midnight + S, ticks(2))])
    words = "report", capture, "-c", day.folder / "plain.yaml", "--json", "--timezone", "UTC"
    period = json.loads(hopstitch(*words, "--from", "23:59", "--to", "00:01").stdout)["period"]
    assert (int(period["from"]), int(period["to"])) == (midnight - 60 * S, midnight + 60 * S)
    assert "outside the period" in hopstitch(*words, "--from", "09:30", "--to", "16:00", status=2).stderr


def test_verdicts(day):
    wanted = {
        "{metric: p99, at_most: 10us}": "met",
        "{metric: p99.5, at_most: 10us}": "missed",
        "{metric: max, at_most: 900us}": "met",
        "{metric: max, at_most: 899999ns}": "missed",
        "{metric: p50, at_most: 5001ns}": "uncertain",
        "{metric: p99.99, at_most: 1ms}": "too_few",
        "{metric: p99.9, at_most: 10us}": "missed",  # five are too many even among a thousand
        "{metric: p50, at_most: 1ms, min_samples: 598}": "too_few",
        "{metric: p99, to: seen, at_most: 1ms}": "uncertain",  # a quarter are negative
        "{metric: lost, at_most: 0.501%}": "met",
        "{metric: lost, at_most: 0.5%}": "missed",
    }
    report = figures(day, objectives=", ".join(wanted), status=1, period=(T0, T0 + 60 * S))
    assert dict(zip(wanted, (item["verdict"] for item in report["paths"][0]["objectives"]))) == wanted
    lost = report["paths"][0]["objectives"][-1]
    assert (lost["samples"], lost["share"]) == (COUNT - 1, len(LOST) / (COUNT - 1)), "the capture's end cut one off"


def test_an_objective_with_no_data_is_not_met(day):
    done = run(day, "--json", objectives="{metric: max, at_most: 1s}, {metric: lost, at_most: 1%}", status=1,
               period=(T0 - 60 * S, T0))
    report = json.loads(done.stdout)
    assert (report["objectives"]["no_data"], report["blind"]["blind_ns"]) == (2, 60 * S)
    assert "objective not met: trade, max of total: no_data" in done.stderr


def test_the_worst_values_and_moments(day):
    report = figures(day, "--rows", 3)
    trade, idle = report["paths"]
    values, = trade["worst_values"]
    assert (values["total"], len(values["items"]), values["samples"]) == (SESSIONS + 1, 3, COUNT - len(LOST))
    assert [values["items"][0][key] for key in ("value", "count", "max_ns")] == [HOSTILE, 5, 900 * US]
    assert (trade["worst_moments"]["total"], trade["worst_moments"]["items"][0]["time"]) == (60, str(T0 + 20 * S))
    assert trade["journeys"]["most_lost"]["items"] == [{"time": str(T0 + 5 * S), "judged": 10, "lost": 3}]
    assert idle["hops"][0]["count"] == 0
    assert [(rule["name"], rule["firings"]) for rule in report["alerts"]["rules"]] == [("slow", 1)]
    assert {row["stream"]: row["messages"] for row in report["feeds"]["streams"]}["feed"] == COUNT


def test_an_alert_belongs_to_the_period_in_which_its_trouble_began(day):
    for second, firings in (19, 0), (20, 1):
        assert figures(day, period=(T0, T0 + (second + 1) * S))["alerts"]["firings"]["total"] == firings


def test_a_proof_does_not_outlast_the_hops_that_gave_it(day):
    clocks = figures(day)["clocks"]
    host, source = clocks["items"]
    assert (host["name"], host["claimed_ns"], host["proven_at_least_ns"]) == ("trader", 100, 298 * US)
    assert 28 * S <= host["proven_within_ns"] <= 30 * S and 19 * S <= host["proven_outside_ns"] <= 21 * S
    assert sum(host[f"{state}_ns"] for state in ("proven_within", "proven_outside", "claimed_within")) == 60 * S
    assert (source["kind"], source["claimed_ns"], source["unknown_ns"]) == ("source", None, 60 * S)
    assert [(item["name"], item["state"]) for item in clocks["periods"]["items"]] == [
        ("trader", "proven_outside"), ("capture", "unknown")]
    tight = figures(day, "--clock-limit", "99ns", period=(T0, T0 + 20 * S))["clocks"]["items"][0]
    assert (tight["claimed_outside_ns"], tight["proven_at_most_ns"]) == (20 * S, 3 * US)
    loose = figures(day, "--clock-limit", "1ms", period=(T0 + 32 * S, T0 + 36 * S))["clocks"]["items"][0]
    assert (loose["claimed_within_ns"], loose["unknown_ns"]) == (0, 4 * S)  # the claim is disproved


def test_a_clock_fault_shows_in_sparse_traffic(tmp_path):
    """An order every 18 s. The fifth's mark is 200 us early."""
    line, rows, database = Connection(), [], new_database()
    for n in range(1, 9):
        time = T0 + n * 18 * S
        rows += [(time, ticks(n)), (time + 4 * US, marks(n, ("seen", time + (-198 if n == 5 else 2) * US, n))),
                 (time + 5 * US, line.send(fix_order(n, n)))]
    (tmp_path / "plain.yaml").write_text(PATH % "")
    hopstitch("import", write_packets(tmp_path / "a.pcap", rows), "-c", tmp_path / "plain.yaml", "--dsn", database.dsn)
    clocks = figures(SimpleNamespace(folder=tmp_path, database=database), period=(T0, T0 + 200 * S))["clocks"]
    first = clocks["periods"]["items"][0]
    assert (first["state"], first["from"], first["length_ns"]) == ("proven_outside", str(T0 + 90 * S), S)


def test_blind_time_counts_once(day):
    """Seeded gaps and drops, in and around the capture, against a count of milliseconds."""
    chance, blind = random.Random(7), set(range(-10_000, 0)) | set(range(60_000, 70_000))
    day.database.rows("SET search_path = hopstitch_private; "
                      "SELECT ensure_partition('incidents', 'desk', to_timestamp(%s))", T0 // S)
    try:
        for n in range(40):
            begin = chance.randrange(-15_000, 72_000) if n % 2 else chance.randrange(58_000)
            end = begin + chance.randrange(1, 3000)
            blind |= set(range(max(begin, -10_000), min(end, 70_000)))
            if n % 2:
                day.database.rows("INSERT INTO hopstitch_private.gaps (run, cause, begin_ns, end_ns) "
                                  "SELECT id, %s, %s, %s FROM hopstitch_private.runs LIMIT 1",
                                  chance.choice(["crash", "source_down"]), T0 + begin * MS, T0 + end * MS)
            else:
                day.database.rows("INSERT INTO hopstitch_private.incidents (time, begin_ns, end_ns, first, count, "
                                  "appliance, kind) VALUES (to_timestamp(%s), %s, %s, 0, 1, 'desk', 'own_drop')",
                                  T0 // S + begin // 1000, T0 + begin * MS, T0 + end * MS)
        got = figures(day, period=(T0 - 10 * S, T0 + 70 * S))["blind"]
    finally:
        day.database.rows("DELETE FROM hopstitch_private.gaps")
        day.database.rows("DELETE FROM hopstitch_private.incidents WHERE kind = 'own_drop'")
    assert got["blind_ns"] == sum(cause["blind_ns"] for cause in got["causes"]) == len(blind) * MS
    assert {cause["cause"] for cause in got["causes"]} == {"crash", "source_down", "not_running", "own_drop"}


def test_what_measuring_lost_is_not_blamed_on_the_path(tmp_path):
    """Tap datagrams are missing, and with them the marks that end a fifth of the journeys."""
    rows = [row for n in range(1, 201) for row in [(T0 + n * 10 * MS, ticks(n))] + (n % 5 != 2) * [
        (T0 + n * 10 * MS + 4 * US, marks(n, ("seen", T0 + n * 10 * MS + 2 * US, n)))]]
    config, database = tmp_path / "config.yaml", new_database()
    config.write_text(STREAMS + """paths: [{name: p, timeout: 5ms, objectives: [{metric: lost, at_most: 1%}],
        steps: [{name: tick, stream: feed, id: seq}, {name: seen, stream: app, type: seen, id: id}]}]""")
    hopstitch("import", write_packets(tmp_path / "a.pcap", rows), "-c", config, "--dsn", database.dsn)
    done = hopstitch("report", "-c", config, "--dsn", database.dsn, "--from", T0, "--to", T0 + 9 * S, "--json",
                     status=1)
    objective, = json.loads(done.stdout)["paths"][0]["objectives"]
    assert [objective[key] for key in ("verdict", "breaches_at_least", "breaches_at_most")] == ["uncertain", 0, 40]


def test_a_day_is_of_its_zone(day):
    def period(*words, **options):
        got = figures(day, *words, period=None, **options)["period"]
        return datetime.fromtimestamp(int(got["from"]) // S, timezone.utc).strftime("%F %R"), got["length_ns"] // S

    assert period("--day", "2020-03-08", "--timezone", "America/New_York") == ("2020-03-08 05:00", 23 * 3600)
    assert period("--day", "2020-03-08", env=os.environ | {"TZ": "Asia/Tokyo"}) == ("2020-03-07 15:00", 24 * 3600)
    assert period("--to", "2020-03-08 09:30", "--timezone", "UTC") == ("2020-03-08 00:00", 570 * 60)
    assert period("--day", "yesterday", "--timezone", "UTC")[1] == 24 * 3600


def test_the_page_needs_nothing_and_keeps_wire_text_as_text(day):
    class Reader(HTMLParser):
        tags, links, text = set(), [], []

        def handle_starttag(self, tag, attrs):
            self.tags.add(tag)
            self.links += [value for name, value in attrs if name in ("href", "src")]

        def handle_data(self, data):
            self.text.append(data)

    run(day, "-o", day.folder / "page.html", objectives="{metric: max, at_most: 10us}", status=1)
    page, reader = (day.folder / "page.html").read_text(), Reader()
    reader.feed(page)
    assert not reader.tags & {"script", "link", "img"} and "url(" not in page and "\u202e" not in page
    assert all(link.startswith("#") for link in reader.links)
    assert any(text.startswith(HOSTILE[:-1]) for text in reader.text)
    assert {"MISSED", f"10 of {SESSIONS + 1}", "900 µs"} <= set(reader.text)


def test_new_objectives_do_not_make_an_import_a_different_one(day):
    (day.folder / "more.yaml").write_text(PATH % "{metric: max, at_most: 1s}")
    before = figures(day)
    done = hopstitch("import", day.capture, "-c", day.folder / "more.yaml", "--dsn", day.database.dsn)
    assert "stored 0" in done.stdout
    assert figures(day) == before


def test_a_hub_reports_as_one_database_of_all_would(tmp_path):
    fleet, config = shared_fleet(), tmp_path / "desk.yaml"
    config.write_text(desk.CONFIG.replace("name: desk", "name: east"))

    def report(database, *words):
        return json.loads(hopstitch("report", "-c", config, "--dsn", database.dsn, "--day", "2020-04-07", "--timezone",
                                    "UTC", "--json", *words).stdout)

    whole, east = report(fleet.hub), report(fleet.whole)
    assert whole == report(fleet.whole, "--all") and east == report(fleet.hub, "--appliance", "east")
    assert (whole["appliances"], east["appliances"]) == (["east", "west"], ["east"])
    totals = sorted(trade.order_ns - trade.tick_ns for trades in TRADES.values() for trade in trades if trade.order_ns)
    total = whole["paths"][0]["hops"][-1]
    assert (total["count"], total["max_ns"]) == (len(totals), totals[-1])
    assert total["p99_ns"] == pytest.approx(totals[math.ceil(0.99 * len(totals)) - 1], rel=0.004)


def test_a_live_appliance_serves_its_day_so_far():
    config = "sources: [{name: taps, udp: '127.0.0.1:TAP_PORT'}]\nstreams: [{name: app, protocol: tap}]\n"
    with Appliance(config) as live:
        wait_for(lambda: live.database.value("SELECT count(*) FROM clock_errors") >= 4, "some seconds")
        began = live.database.value("SELECT begin_ns FROM coverage")
        report = live.get("report", from_=began - 10 * S, to=began + 3600 * S)
        assert report["period"]["unfinished"] and 10 * S <= report["blind"]["blind_ns"] < 11 * S
        assert [(clock["kind"], clock["name"]) for clock in report["clocks"]["items"]] == [("source", "taps")]
        page = live.request("report.html", day="today", zone="Asia/Tokyo")
        assert "attachment" in page.headers["Content-Disposition"] and "The period is not over" in page.text


@pytest.mark.parametrize("objective, problem", [
    ("{metric: mean, at_most: 1us}", "config.yaml:12: metric: must be a percentile"),
    ("{metric: p99, at_most: 100}", "at_most: must be a duration"),
    ("{metric: lost, at_most: 1us}", "at_most: must be a share"),
    ("{metric: lost, from: tick, at_most: 1%}", "from: does not apply"),
    ("{metric: p99, from: order, at_most: 1us}", "a hop goes from one step to the next"),
    ("{metric: p99, to: ack, at_most: 1us}", "'ack'"),
    ("{metric: p99}", "at_most"),
])
def test_a_bad_objective_is_named(day, objective, problem):
    assert problem in run(day, objectives=objective, status=2).stderr


# Limit: objectives of a path
def test_objectives_are_limited(day):
    assert figures(day, objectives=", ".join(["{metric: max, at_most: 1s}"] * 32))["objectives"]["met"] == 32
    assert "32" in run(day, objectives=", ".join(["{metric: max, at_most: 1s}"] * 33), status=2).stderr


@pytest.mark.parametrize("words, problem", [
    (["--day", "09:30"], "--day: must be"), (["--day", "2026-02-30"], "--day: must be"),
    (["--day", "2099-01-01"], "has not begun"), (["--timezone", "Mars/Olympus"], "--timezone: must be a time zone"),
    (["--appliance", "other"], "one of: desk"), (["--clock-limit", "100"], "--clock-limit must be"),
])
def test_a_bad_option_is_named(day, words, problem):
    assert problem in run(day, *words, period=None, status=2).stderr
