"""The screens on a floor, whose lists do not fit a page."""

import pytest
from browser.tables import exported, rows
from support.appliance import Appliance
from support.programs import wait_for
from web import floor
from web.floor import BURST, CHANNELS, FLAKY, GAPPED, GONE_QUIET, LISTED, NEVER_HEARD, SLOW, TICKS


@pytest.fixture(scope="module")
def replay(tmp_path_factory):
    capture = floor.write_capture(tmp_path_factory.mktemp("floor") / "floor.pcap")
    with Appliance(floor.CONFIG, replay=[capture]) as appliance:
        yield appliance


def channels(page):
    return [row[1] for row in rows(page, "Channels")]


def test_channels_are_paged_sorted_and_searched_as_one_list(browser, page):
    page.goto("/#/feeds")
    panel = page.getByRole("region", name="Channels")
    assert set(channels(page)[:4]) == {GAPPED, GONE_QUIET, NEVER_HEARD, FLAKY}
    assert f"1–50 of {CHANNELS}" in panel.innerText() and "4 with trouble" in panel.innerText()
    for shown in "51–100", "101–120":
        panel.getByRole("button", name="Next page").click()
        panel.getByText(f"{shown} of {CHANNELS}").waitFor()
    assert channels(page)[-1] == "119" and panel.getByRole("button", name="Next page").isDisabled()
    panel.getByRole("button", name="Messages").click()
    wait_for(lambda: channels(page)[0] == FLAKY, "the busiest of all pages")
    assert len(exported(browser, page, "Channels")) == CHANNELS
    panel.getByLabel("Name or address").fill("233.252.0.119")
    wait_for(lambda: channels(page) == ["119"], "the search")


def test_a_channel_opens_into_its_lines_and_its_incidents(page):
    page.goto("/#/feeds")
    page.getByRole("table", name="Channels").getByRole("link", name=FLAKY, exact=True).click()
    lines = rows(page, f"Lines of channel {FLAKY}")
    assert [(line[0], line[1], line[5]) for line in lines] == [
        ("a", "233.252.0.30:14000", "0"), ("b", "233.252.1.30:14000", f"{BURST // 2:,}")]
    incidents = page.getByRole("region", name="Incidents")
    incidents.getByText(f"of {BURST // 2:,} in the period").waitFor()
    listed = rows(page, "Incidents")
    assert {(row[3], row[4]) for row in listed} == {(FLAKY, "b")}
    assert [row[1] for row in listed[:2]] == [f"Gap on a line × {BURST // 2 - LISTED}", "Gap on a line"]
    page.getByRole("button", name="All channels").click()
    incidents.getByLabel("Line").selectOption({"label": "a"})
    wait_for(lambda: [row[3] for row in rows(page, "Incidents")] == [GAPPED], "line a's one gap")


def test_a_value_is_found_among_thousands_and_filters_add_up(page):
    page.goto("/#/path")
    symbols = f"{len({tick.symbol for tick in TICKS}):,}"
    assert rows(page, "Groups")[0][:2] == ["too few", SLOW]
    page.getByRole("region", name="Groups").getByText(f"1–50 of {symbols}").waitFor()
    for dimension, total, value in ("symbol", symbols, SLOW), ("channel", CHANNELS - 1, FLAKY):
        page.getByRole("button", name=f"{dimension} all").click()
        dialog = page.getByRole("dialog")
        dialog.getByText(f"100 of {total}.").waitFor()
        dialog.getByLabel("Find a value").fill(value)
        dialog.getByText("1 value", exact=True).waitFor()
        dialog.getByRole("button", name=value).click()
    count = sum((tick.symbol, tick.channel) == (SLOW, FLAKY) for tick in TICKS)
    wait_for(lambda: [(row[1], row[4]) for row in rows(page, "Groups")] == [(SLOW, str(count))], "both filters")


def test_the_last_of_1024_paths_and_streams_can_be_reached(browser, tmp_path):
    capture = floor.write_wide_capture(tmp_path / "wide.pcap")
    with Appliance(floor.WIDE_CONFIG, replay=[capture]) as appliance, browser.page(appliance.url) as page:
        page.goto("/#/overview")
        page.getByText("1–10 of 1,024").waitFor()
        assert page.locator(".path-card").count() == 10
        page.getByLabel("Find a path").fill("p1023")
        page.getByRole("region", name="p1023").getByText("5.000 µs").first().waitFor()
        page.goto("/#/feeds?offset.streams=800")
        page.getByRole("region", name="Streams").getByRole("button", name="Next page").click()
        page.getByText("1,001–1,024 of 1,024").waitFor()
        assert [row[0] for row in rows(page, "Streams")][-6:-4] == [f"s{floor.LAST_FEED}", "app0"]
        assert len(exported(browser, page, "Streams")) == 1024
