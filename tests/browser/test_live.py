"""The page beside a running appliance, as it gets traffic, loses its database, stops and comes back."""

import itertools
import time

from support.appliance import Appliance
from support.messages import tap
from support.programs import free_port

CONFIG = """
sources: [{name: taps, udp: "127.0.0.1:TAP_PORT"}]
streams: [{name: app, protocol: tap, filter: udp}]
paths:
  - name: work
    timeout: 20ms
    steps: [{name: begun, stream: app, type: begun, id: id}, {name: done, stream: app, type: done, id: id}]
alerts: [{name: slow, path: work, metric: max, above: 100us, window: 1s, no_data: "off"}]
"""

NUMBERS = itertools.count()


def work_until_shown(appliance, latency_ns, locator):
    def shown():
        number, now = next(NUMBERS), time.time_ns()
        appliance.send(tap(number, [("begun", now - latency_ns, number), ("done", now, number)]))
        return locator.first().isVisible()

    appliance.wait_for(shown, f"the page to show journeys of {latency_ns} ns")


def test_figures_and_alerts_go_on_without_the_database(browser):
    with Appliance(CONFIG) as appliance, browser.page(appliance.url) as page:
        page.goto("/")
        page.getByText("No packet has arrived yet.").waitFor()
        totals, banner = page.locator(".totals"), page.getByText("The database is down.")
        work_until_shown(appliance, 12_345, totals.getByText("12.345 µs"))
        with appliance.database_away():
            work_until_shown(appliance, 234_567, banner)
            work_until_shown(appliance, 345_678, totals.getByText("345.678 µs"))
            alert = page.getByRole("listitem").filter(hasText="slow has been firing")
            work_until_shown(appliance, 345_678, alert)
            alert.getByTitle("Open this journey").first().click()
            page.getByRole("table", name="Waterfall").getByText("begun → done").waitFor()
        banner.waitFor(state="hidden")


def test_a_comparison_of_moving_periods_is_not_asked_anew_each_second(browser):
    asked = "performance.getEntriesByType('resource').filter(({name}) => name.includes('/compare?')).length"
    with Appliance(CONFIG) as appliance, browser.page(appliance.url) as page:
        now = time.time_ns()
        appliance.send(tap(0, [("begun", now, 1), ("done", now, 1)]))
        appliance.wait_for(lambda: appliance.get("live")["span"], "event time to begin")
        page.goto("/#/compare?last=1h&compare=1d")
        page.getByRole("region", name="Hop by hop").waitFor()
        end = int(appliance.get("live")["end"])
        appliance.wait_for(lambda: int(appliance.get("live")["end"]) >= end + 4 * 10**9, "the period to move")
        assert page.evaluate(asked) <= 2


def test_a_stopped_appliance_is_announced_and_found_again(browser):
    with Appliance(CONFIG, listen=f"127.0.0.1:{free_port()}") as appliance, browser.page(appliance.url) as page:
        page.goto("/")
        page.getByText("Live", exact=True).waitFor()
        appliance.stop()
        assert "Disconnected from the appliance." in page.getByRole("alert").innerText()
        assert not page.getByText("Live", exact=True).isVisible()
        appliance.start()
        page.getByText("Live", exact=True).waitFor()
        assert page.getByRole("alert").count() == 0


def test_a_shared_link_opens_after_signing_in(browser):
    appliance = Appliance(CONFIG)
    appliance.add_user("desk", "correct horse battery")
    with appliance, browser.page(appliance.url) as page:
        page.goto("/#/alerts")
        page.getByLabel("Name").fill("desk")
        page.getByLabel("Password").fill("wrong")
        page.keyboard().press("Enter")
        assert "password" in page.getByRole("alert").innerText()
        page.getByLabel("Password").fill("correct horse battery")
        page.keyboard().press("Enter")
        page.getByRole("table", name="Rules").getByText("slow").waitFor()
        assert page.getByRole("button", name="Silence slow").count() == 0, "a viewer cannot silence"
        page.getByRole("button", name="Sign out").click()
        page.getByRole("button", name="Sign in").waitFor()
