"""The screens, over a replayed capture whose every figure is known."""

import subprocess
from urllib.parse import parse_qsl

from browser.tables import exported, rows
from support.appliance import Appliance
from support.programs import wait_for
from support.trading_minute import (CONFIG, HOSTILE, HOSTILE_ID, NEVER_SENT, NS, STALLED, START_NS, TICKS, UNANSWERED,
                                    WORST, hops_of, start_of, write_capture)

MINUTE = f"from={START_NS}&to={START_NS + 60 * NS}"


def listed_ticks(page):
    return sorted(int(row[1].split()[0]) for row in rows(page, "Journeys"))


def address(page):
    return dict(parse_qsl(page.url().partition("?")[2]))


def search(page, text):
    page.getByRole("searchbox").fill(text)
    page.keyboard().press("Enter")


def drag(page, chart, start, end):
    """Between two (x, y) places, as shares of the plot from its top left."""
    plot = page.getByRole("img", name=chart).locator(".u-over")
    plot.scrollIntoViewIfNeeded()
    box, mouse, before = plot.boundingBox(), page.mouse(), page.url()
    mouse.move(box["x"] + start[0] * box["width"], box["y"] + start[1] * box["height"])
    mouse.down()
    mouse.move(box["x"] + end[0] * box["width"], box["y"] + end[1] * box["height"], steps=3)
    mouse.up()
    wait_for(lambda: page.url() != before, "the drag to change the address")


def test_from_an_alert_to_its_journey_to_its_packets(browser, page):
    page.goto("/")
    page.getByRole("list", name="Alerts").getByRole("link", name="slow").click()
    page.getByRole("table", name="Alert slow").getByRole("link").first().click()
    page.getByText("The largest delay was in decoded → decided.").waitFor()
    assert page.getByRole("heading", level=1).innerText() == f"{WORST} → ORD-{WORST}"
    assert [row[1] for row in rows(page, "Waterfall")] == [f"{ns / 1000:.3f} µs" for ns in hops_of(WORST)]
    assert [row[2] for row in rows(page, "Waterfall")][1::2] == ["", ""], "hops on one clock have no error bar"
    track = page.locator(".track").first()
    room, typical = track.boundingBox(), track.locator(".typical").boundingBox()
    assert typical["y"] + typical["height"] <= room["y"] + room["height"], "the typical bar is not clipped away"
    page.getByRole("region", name="Messages").getByText("ZSLOW").first().waitFor()
    assert page.getByText("coarse").count() == 0

    pcapng = browser.download(page.getByRole("button", name="Download packets"))
    tshark = ["tshark", "-r", "-", "-T", "fields", "-e", "frame.time_epoch"]
    times = subprocess.run(tshark, input=pcapng, capture_output=True, check=True).stdout.replace(b".", b"").split()
    offsets = {int(time) - start_of(WORST) for time in times}
    assert offsets >= {0, sum(hops_of(WORST)[:3]), sum(hops_of(WORST))}
    assert max(map(abs, offsets)) <= 1_000_000


def test_search_finds_a_journey_by_the_id_at_any_step(page):
    page.goto("/")
    for text, heading in [("42", "42 → ORD-42"), ("ORD-43", "43 → ORD-43"), ("SECOND", "200 → SECOND")]:
        search(page, text)
        page.getByRole("heading", name=heading).waitFor()
    assert [row[0] for row in rows(page, "Fan-out")] == ["200 → SECOND", "200 → FIRST"]
    search(page, "200")
    assert sorted(row[2] for row in rows(page, "Matches")) == ["200 → FIRST", "200 → SECOND"]
    search(page, f"ORD-{UNANSWERED}")
    assert "Last seen at order. No loss was seen" in page.getByRole("alert").innerText()
    search(page, "042")
    page.getByText("No journey has this ID").waitFor()


def test_a_zoom_lists_its_journeys_and_survives_sharing(browser, replay, page):
    page.goto(f"/#/path?{MINUTE}")
    drag(page, "Latency heatmap", (0.505, 0.01), (0.745, 0.5))
    assert (int(address(page)["from"]), int(address(page)["to"])) == (START_NS + 30 * NS, START_NS + 45 * NS)
    wait_for(lambda: listed_ticks(page) == list(STALLED), "only the stalled journeys")
    with browser.page(replay.url) as colleague:
        colleague.goto(page.url())
        assert rows(colleague, "Journeys") == rows(page, "Journeys")
        colleague.reload()
        assert listed_ticks(colleague) == list(STALLED)
    page.goBack()
    wait_for(lambda: len(listed_ticks(page)) == 50, "the zoom to be undone")


def test_the_other_charts_zoom_too(page):
    page.goto(f"/#/path?{MINUTE}&limit=200")
    drag(page, "Percentiles over time", (0.255, 0.5), (0.328, 0.5))
    wait_for(lambda: listed_ticks(page) == list(range(NEVER_SENT + 1, 400)), "the journeys of five seconds")
    page.goto(f"/#/path?{MINUTE}")
    drag(page, "Percentile curve", (0.6, 0.5), (0.98, 0.5))
    wait_for(lambda: WORST in listed_ticks(page) and set(listed_ticks(page)) <= set(STALLED), "the tail's journeys")


def test_the_path_names_the_slow_hop_and_symbol(page):
    page.goto(f"/#/path?{MINUTE}")
    why = page.getByRole("region", name="Why was it slow?")
    why.getByText("mostly in decoded → decided").first().waitFor()
    assert [row[1] for row in rows(page, "Groups")] == ["ZSLOW", "ZFAST"]
    page.getByRole("combobox", name="Symbol").selectOption({"label": "ZFAST"})
    wait_for(lambda: {row[2] for row in rows(page, "Journeys")} == {"ZFAST"}, "the filter")
    assert not set(listed_ticks(page)) & set(STALLED)


def test_a_second_period_is_laid_over_the_first(browser, page):
    page.goto(f"/#/path?from={START_NS + 36 * NS}&to={START_NS + 38 * NS}&compare=previous")
    page.getByRole("button", name="p99, other period").waitFor()
    page.getByRole("columnheader", name="p99 change").waitFor()
    changes = {row["hop"]: int(row["p99_change_ns"]) for row in exported(browser, page, "Hops")}
    assert abs(changes["decoded → decided"] - 300_000) < 2000
    assert abs(changes["tick → decoded"]) < 100


def test_every_digit_reaches_the_screen_the_csv_and_the_address(browser, page):
    instant = 1586266796413334123
    assert start_of(WORST) == instant
    page.goto("/#/path")
    page.getByRole("button", name="Whole capture").click()
    page.getByLabel("From (UTC)").fill("2020-04-07 13:39:56.413334123")
    page.getByLabel("To (UTC)").fill("2020-04-07 13:39:56.413334124")
    page.getByRole("button", name="Show this period").click()
    wait_for(lambda: listed_ticks(page) == [WORST], "the journey of that nanosecond")
    assert address(page) == {"from": str(instant), "to": str(instant + 1)}
    assert rows(page, "Journeys")[0][0] == "2020-04-07 13:39:56.413334123"
    [row] = exported(browser, page, "Journeys")
    assert (row["time_ns"], row["total_ns"]) == (str(instant), str(sum(hops_of(WORST))))


def test_an_id_that_looks_like_html_stays_text(browser, page):
    page.goto("/#/path")
    page.getByRole("table", name="Journeys").getByText(HOSTILE_ID).waitFor()
    assert HOSTILE_ID in [row["last_id"] for row in exported(browser, page, "Journeys")]
    assert page.locator("main img").count() == 0
    search(page, HOSTILE_ID)
    page.getByRole("heading", name=f"{HOSTILE} → {HOSTILE_ID}").waitFor()
    page.getByRole("region", name="Messages").getByText(HOSTILE_ID).first().waitFor()
    assert page.locator("main img").count() == 0


def test_the_keys_reach_every_screen_and_setting(browser, replay):
    with browser.page(replay.url, timezoneId="Asia/Kolkata", colorScheme="light") as page:
        page.goto("/")
        diagram = page.getByRole("group", name="Steps of tick_to_trade")
        diagram.getByText("thread main").waitFor()
        boxes = ["wire feed", "host trader", "process strategy", "thread main", "wire orders"]
        assert diagram.locator(".diagram-box").allInnerTexts() == boxes

        page.keyboard().press("4")
        a, b = exported(browser, page, "A/B lines")
        assert (a["brought_first"], b["brought_first"], b["lead_max_ns"]) == ("0", str(len(TICKS) - 1), "150")
        assert f"1 sequence number from {NEVER_SENT}" in [row[5] for row in rows(page, "Incidents")]

        page.keyboard().press("5")
        assert {row[4] for row in rows(page, "Ledger")} == {"balances"}
        assert rows(page, "Tap senders")[0][:2] == ["trader", "strategy"]

        page.keyboard().press("2")
        page.keyboard().press("u")
        page.keyboard().press("t")
        page.reload()
        assert rows(page, "Journeys")[0][0] == "2020-04-07 19:09:56.413334123"
        assert page.locator("html").getAttribute("data-theme") == "dark"


def test_a_silence_is_added_and_ended(replay, page):
    page.goto("/#/alerts")
    page.getByRole("button", name="Silence slow").click()
    page.getByLabel("For how long").fill("soon")
    page.getByRole("button", name="Add the silence").click()
    assert "duration" in page.getByRole("dialog").getByRole("alert").innerText()
    page.getByLabel("For how long").fill("2h")
    page.getByRole("button", name="Add the silence").click()
    assert rows(page, "Silences")[0][0] == "slow"
    [silence] = replay.get("silences")["silences"]
    assert int(silence["ends_ns"]) - int(silence["starts_ns"]) == 7200 * NS
    page.getByRole("button", name="End the silence of slow").click()
    page.getByText("Nothing is silenced").waitFor()
    assert replay.get("silences")["silences"] == []


def test_no_screen_is_wider_than_a_phone(browser, replay):
    shown = {"overview": "Slowest journeys", f"path?{MINUTE}": "Groups", f"search?id={WORST}": "Steps",
             "feeds": "Incidents", "system": "Ledger", "alerts": "History", "compare": "Hop by hop"}
    with browser.page(replay.url, viewport={"width": 390, "height": 800}) as page:
        for route, table in shown.items():
            page.goto(f"/#/{route}")
            page.getByRole("table", name=table).waitFor()
            assert page.evaluate("document.documentElement.scrollWidth") <= 390, route


def test_a_wrong_address_says_what_is_wrong(page):
    for route, text in [("nowhere", "There is no such screen"), ("path?name=gone", "No path is named gone"),
                        ("journey?key=nonsense", "Cannot show the journey"),
                        (f"path?from={START_NS - 9 * NS}&to={START_NS - NS}", "Nothing was measured in this period")]:
        page.goto(f"/#/{route}")
        page.getByText(text).first().waitFor()


def test_the_league_table_ranks_three_ways_and_leads_to_journeys(page):
    page.goto(f"/#/path?from={START_NS + 30 * NS}&to={START_NS + 60 * NS}&percentile=90")
    panel = page.getByRole("region", name="Groups")
    assert [row[0] for row in rows(page, "Groups")] == ["1", "2"]
    for rank, title, column in ("loss", "loss", "Of journeys"), ("change", "change of p90", "p90 before"):
        panel.getByLabel("Rank").selectOption({"label": rank})
        panel.getByText(f"League table by {title}").waitFor()
        panel.getByRole("columnheader", name=column).waitFor()
    value = rows(page, "Groups")[0][1]
    panel.getByRole("link", name="journeys").first().click()
    wait_for(lambda: all(value in row for row in rows(page, "Journeys")), "that value's journeys")


def test_poll_time_stamps_are_labelled_wherever_they_show(browser, tmp_path):
    panels = {
        "overview": ["Alerts", "tick_to_trade"],
        f"search?id={WORST}": ["Waterfall", "Steps"],
        "path": ["Heatmap", "Percentiles over time", "Journeys", "Why was it slow?", "Percentile curve", "Hops",
                 "Groups"],
        "feeds": ["Streams", "A/B lines", "Incidents"],
        "alerts": ["History"],
        "compare": ["Hop by hop"],
    }
    capture = write_capture(tmp_path / "polled.pcapng", stamps="coarse")
    with Appliance(CONFIG, replay=[capture]) as appliance, browser.page(appliance.url) as page:
        for route, titles in panels.items():
            page.goto(f"/#/{route}")
            for title in titles:
                page.getByLabel(title, exact=True).getByText("coarse", exact=True).first().waitFor()


def test_the_report_of_the_replayed_day_can_be_downloaded(browser, page):
    page.goto("/")
    page.getByRole("list", name="Alerts").waitFor()
    page.getByRole("button", name="Report").click()
    report = browser.download(page.getByRole("button", name="Download the report")).decode()
    assert "<h1>Latency report, " in report and f"{len(TICKS):,}" in report
