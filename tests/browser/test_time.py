"""The page and the API of a running appliance and its hub, when the clock steps and when journeys take long."""

import itertools
import time

from support.appliance import Appliance, Hub
from support.fleet import shard
from support.messages import tap
from support.postgres import new_database
from support.stepped_clock import SteppedClock

NS = 10**9
PATHS = """
streams: [{name: app, protocol: tap, filter: udp, stale_after: 10m}]
paths:
  - name: work
    timeout: 1h
    steps: [{name: begun, stream: app, type: begun, id: id}, {name: done, stream: app, type: done, id: id}]
"""
CONFIG = f"""{PATHS}
name: rack1
lateness: 500ms
sources: [{{name: taps, udp: "127.0.0.1:TAP_PORT"}}]
alerts:
  - {{name: slow, path: work, metric: max, above: 1s, window: 1s, no_data: 10m}}
  - {{name: quiet, metric: stale}}
  - {{name: silent, metric: silent_sender, above: 10m}}
"""


def test_the_screens_follow_a_clock_that_steps_forward_and_back(browser, tmp_path):
    clock, numbers, hub_database = SteppedClock(tmp_path), itertools.count(), new_database()

    class Stepped(Appliance):
        @property
        def command(self):
            return [*clock.prefix, *super().command]

    def work_until(latency_ns, condition, what):
        def checked():
            number, now = next(numbers), clock.now_ns()
            appliance.send(tap(number, [("begun", now - latency_ns, number), ("done", now, number)]))
            return condition()

        appliance.wait_for(checked, what)

    def is_at_present(server, latency_ns):
        live, points = server.get("live"), server.get("paths/work/series", from_="-30s")["points"]
        ends = live["span"] and [live["end"], live["span"]["to"]]
        near = ends and all(abs(int(end) - clock.now_ns()) < 600 * NS for end in ends)
        return near and points and points[-1]["latency"]["max_ns"] == latency_ns

    with Stepped(CONFIG) as appliance, browser.page(appliance.url) as page:
        shard(hub_database, "add", "ny", appliance.database.dsn)
        with Hub(PATHS, database=hub_database) as hub:
            page.goto("/")
            for lead_s, latency_ns in (0, 12_345), (3600, 345_678), (0, 23_456):
                clock.lead_by(lead_s)
                shown = page.locator(".totals").getByText(f"{latency_ns / 1000} µs").first()
                work_until(latency_ns, shown.isVisible, "the overview")
                for server in appliance, hub:
                    work_until(latency_ns, lambda: is_at_present(server, latency_ns), "the API")
        page.goto("/#/path?name=work")
        work_until(23_456, page.getByText("23.456 µs").first().isVisible, "the path's screen")
        assert page.getByText("345.678 µs").count() == 0
        [journey] = appliance.get("paths/work/journeys", order="newest", limit=1)["journeys"]
        assert journey["total_ns"] == 23_456
        assert appliance.get(f"journeys/{journey['key']}")["journey"]["id"] == journey["id"]
        assert appliance.request(f"journeys/{journey['key']}/packets").status == 200

        clock.lead_by(3600)
        work_until(345_678, lambda: is_at_present(appliance, 345_678), "the future")
        clock.lead_by(0)
        appliance.wait_for(lambda: int(appliance.get("live")["end"]) < time.time_ns() + 600 * NS, "it with no traffic")
        work_until(34_567, lambda: is_at_present(appliance, 34_567), "the present")
        assert appliance.get("alerts/history")["firings"] == []


def test_a_journey_that_outlasts_the_overviews_ten_seconds_shows_there_and_in_its_own_second(browser):
    with Appliance(CONFIG) as appliance, browser.page(appliance.url) as page:
        start = time.time_ns()
        appliance.send(tap(0, [("begun", start, "first"), ("done", start + 1000, "first")]))
        appliance.wait_for(lambda: appliance.get("live")["window_ns"] >= 2 * NS, "time to pass")
        start = time.time_ns()
        appliance.send(tap(1, [("begun", start, "slow"), ("begun", start, "quick"), ("done", start + 5, "quick")]))
        second = {"from_": start // NS * NS, "to": start // NS * NS + NS}
        page.goto("/")
        appliance.wait_for(lambda: int(appliance.get("live")["end"]) > start + 14 * NS, "time to pass")
        total = time.time_ns() - start
        appliance.send(tap(2, [("done", start + total, "slow")]))
        appliance.wait_for(lambda: appliance.get("live")["paths"][0]["journeys"]["complete"] == 1, "the overview")

        def in_second():
            series = appliance.get("paths/work/series", **second)
            latencies = [point["latency"] for point in series["points"]]
            return series["period"]["source"], [(latency["count"], latency["max_ns"]) for latency in latencies]

        assert in_second() == ("memory", [(2, total)])
        assert appliance.get("paths/work/series", from_=start + 2 * NS)["points"] == []
        [alert] = appliance.get("alerts/history")["firings"] or appliance.get("alerts")["firing"]
        assert int(alert["fired_ns"]) > start + total - 2 * NS and alert["worst"][0]["id"] == "slow"
        page.getByRole("listitem").filter(hasText="slow has been firing").getByTitle("Open this journey").click()
        page.getByRole("table", name="Waterfall").getByText("begun → done").waitFor()
        appliance.stop()
        appliance.start()
        assert in_second() == ("database", [(2, total)])
