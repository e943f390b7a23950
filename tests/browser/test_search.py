"""The search box, by fields and by the parts of an ID."""

from browser.tables import rows
from support import two_firms
from support.appliance import Appliance
from support.frames import write_packets

ORDERS = two_firms.orders()[:100]


def search(page, text, title):
    page.getByRole("searchbox").fill(text)
    page.keyboard().press("Enter")
    page.getByText(title).waitFor()


def test_the_search_box(browser, tmp_path):
    capture = write_packets(tmp_path / "in.pcap", two_firms.records(ORDERS))
    with Appliance(two_firms.CONFIG, replay=[capture]) as appliance, browser.page(appliance.url) as page:
        page.goto("/")
        search(page, "ORD-17", "4 journeys")
        assert [row[2] for row in rows(page, "Matches") if "lost" in row[3].lower()] == ["FIRM1|ORD-17"]
        wanted = [f"{order.firm}|{order.id}" for order in reversed(ORDERS)
                  if (order.firm, order.symbol, order.fields["Account"]) == ("FIRM2", "BP", "a long account é")]
        search(page, 'Symbol=BP Account="a long account é" FIRM2', f"{len(wanted)} journeys")
        assert [row[2] for row in rows(page, "Matches")] == wanted
        search(page, "FIRM2|ORD-17", "Other paths may know it by one part")
        page.getByRole("link", name="FIRM2|ORD-17").click()
        page.getByText("ack.OrderID X35").waitFor()
