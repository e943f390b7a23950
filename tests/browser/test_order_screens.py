"""The list of orders, an order's screen, and the chart of what latency costs."""

import pytest
from browser.tables import rows
from support import costly
from support.appliance import Appliance
from support.costly import ODD_ID, ORDERS


@pytest.fixture(scope="module")
def replay(tmp_path_factory):
    capture = costly.write_capture(tmp_path_factory.mktemp("orders") / "in.pcap")
    with Appliance(costly.CONFIG, replay=[capture]) as appliance:
        yield appliance


def test_from_the_list_to_an_order_that_was_not_seen_whole(page):
    page.goto("/")
    page.getByRole("link", name="Orders", exact=True).click()
    page.getByText("50 of 132 orders").waitFor()
    page.getByLabel("Outcome", exact=True).selectOption(label="rejected")
    rejected = {order.id for order in ORDERS if order.fate == "rejected"}
    page.getByText(f"{len(rejected)} of {len(rejected)} orders").waitFor()
    assert {row[1] for row in rows(page, "Orders")} == rejected
    holed = next(order.id for order in ORDERS if order.fate == "holed")
    page.goto(f"/#/orders?id={holed}")
    page.getByRole("link", name=holed, exact=True).click()
    page.getByText("Some of its messages were missed").waitFor()


def test_from_the_search_box_to_an_order_its_packets_and_its_journey(browser, page):
    page.goto("/")
    page.getByRole("searchbox").fill(ODD_ID + "R")
    page.keyboard().press("Enter")
    page.getByRole("table", name="Orders").getByRole("link", name=ODD_ID).click()
    assert [row[4].split()[0] for row in rows(page, "History")] == [
        "new", "accepted", "fill", "replace", "replaced", "fill"]
    assert page.locator("main img").count() == 0
    journey = page.getByRole("table", name="Journeys").getByRole("row").filter(hasText="by_id")
    assert ODD_ID.encode() in browser.download(journey.getByRole("button", name="Download packets"))
    journey.getByRole("link").click()
    page.getByRole("table", name="Order", exact=True).getByRole("link", name=ODD_ID).click()
    page.getByRole("heading", name=f"Order {ODD_ID}").waitFor()


def test_the_chart_of_what_latency_costs(page):
    page.goto("/#/path?name=by_symbol")
    panel = page.getByRole("region", name="What latency costs")
    panel.getByText("The ratios leave out").waitFor()
    panel.getByText("inferred").waitFor()
    for text, band in zip(panel.getByRole("link").allInnerTexts(), costly.expected_bands(ORDERS), strict=True):
        assert float(text.split("%")[0]) == pytest.approx(100 * band["fill_ratio"], abs=0.06)
        assert f"{band['counted']} of {band['orders']} orders" in text
    page.goto("/#/path?name=unkept")
    panel.getByText("stored only some").waitFor()
