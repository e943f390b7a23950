"""A storm of alerts by value on the page."""

from support import frames
from support.appliance import Appliance
from support.by_value import US, each_symbol, packets, path

ODD = "<b>A&B</b> #1"


def test_a_storm_is_counted_whole_and_an_alert_leads_to_its_value(browser, tmp_path):
    journeys = each_symbol(1, lambda n: (600 + n) * US, 300)
    journeys[0] = journeys[0]._replace(symbol=ODD)
    config = path().replace("none", "all") + "alerts: [{name: slow, path: work, by: link, metric: max, above: 500us}]"
    capture = frames.write_packets(tmp_path / "c.pcap", packets(journeys))
    with Appliance(config, replay=[capture]) as appliance, browser.page(appliance.url) as page:
        mildest = appliance.get("alerts", values=300)["firing"][-1]
        page.goto(f"/#/alerts?id={mildest['id']}")
        page.getByText("300 alerts are firing.").waitFor()
        page.getByRole("table", name="Rules").getByText("300 values on work, 300 firing").waitFor()
        assert "(300 firing)" in page.title()
        page.getByRole("link", name=f"See {ODD} at that time").click()
        page.getByRole("table", name="Journeys").waitFor()
        assert "where.link=%3Cb%3EA%26B" in page.url()
