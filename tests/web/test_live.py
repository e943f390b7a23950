"""A live appliance, fed over UDP: events, alerts and figures, with the database and without."""

import itertools
import time

import pytest
from support.appliance import IDLE_CONFIG, Appliance, read_event
from support.messages import tap

RULE = "alerts: [{name: slow, path: work, metric: max, above: 100us, clear: 80us, window: 1s, no_data: off}]"
sequence = itertools.count()


def send_journey(appliance, name, latency_ns):
    begin_ns = time.time_ns() - latency_ns
    appliance.send(tap(next(sequence), [("begin", begin_ns, name), ("end", begin_ns + latency_ns, name)]))


def slow_alerts(alerts):
    return [alert for alert in alerts if alert["name"] == "slow"]


def await_event(stream, condition):
    for _ in range(60):
        name, live = read_event(stream)
        assert name == "live"
        if condition(live):
            return live
    pytest.fail(f"the last event was {live}")


def test_figures_alerts_and_journeys_go_on_while_the_database_is_away():
    with Appliance(IDLE_CONFIG + RULE) as appliance, appliance.open("events") as stream:
        assert stream.headers["Content-Type"] == "text/event-stream"
        first = read_event(stream)[1]
        assert (first["state"], first["span"], first["database"]["up"]) == ("live", None, True)
        with appliance.database_away():
            send_journey(appliance, "late", 250_123)
            live = await_event(stream, lambda live: not live["database"]["up"] and slow_alerts(live["alerts"])
                               and live["paths"][0]["journeys"]["complete"])
            assert live["paths"][0]["total"]["latency"]["max_ns"] == 250_123
            [alert] = slow_alerts(live["alerts"])
            key = alert["worst"][0]["key"]
            assert appliance.get(f"journeys/{key}")["journey"]["id"] == "late"
            series = appliance.get("paths/work/series")
            assert (series["period"]["source"], series["points"][0]["latency"]["max_ns"]) == ("memory", 250_123)
            assert 'hopstitch_alert_firing{name="slow",kind="rule"' in appliance.request("/metrics").text

            silence = appliance.request("silences", "POST", {"name": "slow", "duration": "1h"}).json
            assert [alert["silenced"] for alert in slow_alerts(appliance.get("alerts")["firing"])] == [True]
        appliance.wait_for(lambda: appliance.get("journeys", id="late")["source"] == "database"
                           and appliance.get("journeys", id="late")["journeys"], "the journey to be stored")

        appliance.stop()
        while read_event(stream):
            pass
        appliance.start()
        assert appliance.get("silences")["silences"] == [silence]
        assert appliance.get(f"journeys/{key}")["journey"]["total_ns"] == 250_123
        assert appliance.get("paths/work/hops")["total"]["latency"]["count"] == 1
        assert slow_alerts(appliance.get("alerts/history")["firings"])
