"""Rules and notify targets across a reload."""

import time

from support import messages
from support.alerting import LIVE, SLOW_RULE, Traffic, Webhook, firing
from support.appliance import Appliance
from support.programs import wait_for
from support.reloading import reload, totals

# The same path and stream, each in second place.
MOVED = LIVE.replace("streams: [", "streams: [{name: spare, protocol: tap, filter: tcp}, ")
MOVED = MOVED.replace("paths:\n", """paths:
  - {name: first, steps: [{name: a, stream: spare, type: a, id: id}, {name: b, stream: spare, type: b, id: id}]}
""")
# With a window of an hour it stays firing, however the test is held up.
LASTING_RULE = SLOW_RULE.replace("1s", "1h")


def targets(*entries):
    return f"notify: [{', '.join('{' + entry + '}' for entry in entries)}]\n"


def test_a_firing_alert_goes_on_and_each_target_hears_of_it_once():
    with Webhook() as gone, Webhook() as stays, Webhook(*[503] * 99) as away, Webhook() as new, Webhook() as mended:
        rules = f"alerts: [{LASTING_RULE}]\n"
        first = targets(f"webhook: '{gone.url}'", f"webhook: '{stays.url}'", f"webhook: '{away.url}', retries: 100",
                        f"name: moves, webhook: '{gone.url}/moves'")
        second = targets(f"webhook: '{away.url}', retries: 100, headers: {{X-Key: fresh}}", f"webhook: '{new.url}'",
                         f"name: moves, webhook: '{mended.url}'", f"webhook: '{stays.url}', severity: critical")
        with Appliance(LIVE + rules + first) as appliance:
            traffic = Traffic(appliance)
            alert = traffic.until(250, lambda: firing(appliance), "the alert")["slow"]
            wait_for(lambda: len(gone.told) == 2 and stays.told and away.requests, "the first targets")
            reload(appliance, MOVED + rules + second)
            away.statuses.clear()
            wait_for(lambda: away.told and new.told and mended.told, "the others")
            assert away.requests[-1][0]["X-Key"] == "fresh"
            reload(appliance, MOVED + rules + second)
            traffic.until(900, lambda: firing(appliance)["slow"]["peak_value"] == 900_000, "the rule to find its path")
            assert firing(appliance)["slow"]["id"] == alert["id"]

            reload(appliance, MOVED + second)
            appliance.stop()
            assert appliance.database.rows("SELECT name, cause FROM alerts") == [("slow", "rule_changed")]
        assert gone.told == [("slow", "firing")] * 2 + [("slow", "resolved")]
        assert gone.accepted[-1]["alert"]["cause"] == "target_removed"
        for hook in (stays, away, new, mended):
            assert hook.told == [("slow", "firing"), ("slow", "resolved")]


def test_a_rule_on_streams_counts_only_what_is_new_and_lets_go_of_those_that_leave():
    def config(streams, watched):
        listed = ", ".join(f"{{name: {name}, protocol: tap}}" for name in streams)
        return (f"sources: [{{name: taps, udp: '127.0.0.1:TAP_PORT'}}]\nstreams: [{listed}]\n"
                f"alerts: [{{name: gap, metric: gaps, window: 1h, stream: [{watched}]}}]")

    def peaks():
        return {alert["subject"]: alert["peak_value"] for alert in appliance.get("alerts")["firing"]}

    def send(*numbers):
        appliance.send(*(messages.tap(number, [("mark", time.time_ns(), number)]) for number in numbers))

    with Appliance(config("ab", "a")) as appliance:
        send(0, 2, 4)
        appliance.wait_for(lambda: peaks() == {"a": 2} and totals(appliance, "streams", "b")["gaps"] == 2, "two gaps")
        [before] = appliance.get("alerts")["firing"]
        reload(appliance, config("cba", "a, b"))
        send(6)
        appliance.wait_for(lambda: peaks().get("b"), "the third")
        assert peaks()["b"] == 1 and before["id"] in [alert["id"] for alert in appliance.get("alerts")["firing"]]
        reload(appliance, config("b", "b"))
        assert peaks() == {"b": 1}
        appliance.stop()
        assert appliance.database.rows("SELECT subject, cause FROM alerts ORDER BY 1") == [
            ("a", "rule_changed"), ("b", "stopped")]
