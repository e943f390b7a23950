from support import desk
from support.appliance import Hub
from support.fleet import shared_fleet


def test_a_hub_shows_its_shards_and_names_one_that_is_down(browser):
    fleet = shared_fleet()
    with Hub(desk.CONFIG, database=fleet.hub) as hub, browser.page(hub.url) as page:
        page.goto("/")
        page.getByRole("table", name="Shards").getByText("west").waitFor()
        page.getByRole("table", name="Slowest journeys").waitFor()
        assert page.getByRole("link", name="Feeds").count() == page.getByRole("link", name="Calls").count() == 0
        fleet.west_server.stop()
        try:
            page.getByRole("alert").getByText("Shard chicago is down.", exact=True).waitFor()
            assert page.getByRole("region", name="trade").count() == 0
        finally:
            fleet.west_server.start()
        page.getByRole("table", name="Slowest journeys").waitFor()
