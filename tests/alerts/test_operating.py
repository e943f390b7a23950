"""Reloads, restarts and outages around a live appliance."""

import itertools
import random
import signal
import time

from support import messages
from support.alerting import LIVE, SLOW_RULE, Alertmanager, Traffic, Webhook, firing
from support.appliance import Appliance
from support.postgres import Postgres
from support.programs import wait_for


def rule_names(appliance):
    return [rule["name"] for rule in appliance.get("alerts")["rules"]]


def test_a_reload_loses_no_packet_and_a_bad_file_changes_nothing():
    with Appliance(f"{LIVE}alerts: [{SLOW_RULE}]") as appliance:
        traffic, original = Traffic(appliance), appliance.config.read_text()

        def reload(more_rules):
            appliance.config.write_text(original.replace(SLOW_RULE, f"{SLOW_RULE}, {more_rules}"))
            for turn in range(60):
                traffic.send(250)
                if turn == 30:
                    appliance.process.send_signal(signal.SIGHUP)

        before = traffic.until(250, lambda: firing(appliance), "the alert")["slow"]
        reload("{name: added, path: work, metric: p50, above: 200us, window: 1s}")
        traffic.until(250, lambda: "added" in firing(appliance), "the new rule to fire")
        reload("{name: bad, path: work, metric: p50, above: 200}")
        traffic.until(250, lambda: "config.yaml:9: above: must be a duration" in appliance.log, "the error")
        reload("{unclosed")
        traffic.until(250, lambda: appliance.log.count("config.yaml:") >= 2, "the second error")

        assert rule_names(appliance) == ["slow", "added"]
        assert firing(appliance)["slow"]["id"] == before["id"]
        appliance.wait_for(lambda: appliance.get("summary")["streams"][0]["messages"] == 2 * traffic.sent, "every mark")
        assert [(s["packets"], s["dropped"]) for s in appliance.get("summary")["sources"]] == [(traffic.sent, 0)]


def test_an_appliance_that_never_hears_anything_says_so():
    started_ns = time.time_ns()
    with Appliance(f"{LIVE}alerts: [{SLOW_RULE.replace('window', 'no_data: 1s, window')}]") as appliance:
        alert = appliance.wait_for(lambda: firing(appliance), "the alert")["slow"]
        assert alert["kind"] == "no_data"
        assert int(alert["fired_ns"]) > started_ns


def test_a_silence_survives_a_crash_and_its_end_announces_the_alert():
    with Webhook() as hook, Appliance(f"{LIVE}alerts: [{SLOW_RULE}]\nnotify: [{{webhook: '{hook.url}'}}]") as appliance:
        silence = appliance.request("silences", "POST", {"name": "slow", "duration": "1h", "comment": "<b>é</b>"}).json
        appliance.process.kill()
        appliance.process.wait()
        appliance.start()
        assert appliance.get("silences")["silences"] == [silence]

        assert Traffic(appliance).until(250, lambda: firing(appliance), "the alert")["slow"]["silenced"]
        assert hook.told == []
        assert appliance.request(f"silences/{silence['id']}", "DELETE").status == 200
        wait_for(lambda: hook.told, "the webhook")
        appliance.stop()
        assert [(body["alert"]["silenced"], body["alert"]["cause"]) for body in hook.accepted] == [
            (False, None),
            (False, "stopped"),
        ]
        assert appliance.database.rows("SELECT name, cause FROM alerts") == [("slow", "stopped")]


def test_an_alertmanager_that_was_away_learns_of_a_firing_alert(tmp_path):
    manager = Alertmanager(tmp_path)
    notify = f"notify: [{{alertmanager: '{manager.url}/', resend: 200ms}}]"
    with Appliance(f"{LIVE}alerts: [{SLOW_RULE}]\n{notify}") as appliance:
        with manager:
            Traffic(appliance).until(250, manager.alerts, "Alertmanager to show the alert")
        with manager:
            [alert] = wait_for(manager.alerts, "the restarted Alertmanager to show it")
        assert alert["labels"]["alertname"] == "slow"


def test_a_database_outage_and_a_full_spool_alert_without_a_rule():
    with Postgres() as server, Webhook() as hook:
        appliance = Appliance(f"{LIVE}notify: [{{webhook: '{hook.url}'}}]", database=server.create_database())
        appliance.config.write_text(appliance.config.read_text().replace("store: {", "store: {spool_size: 1MB, "))
        numbers, noise = itertools.count(), random.Random(1)

        def fill_the_spool():
            for number in itertools.islice(numbers, 40):
                marks = [("begin", time.time_ns(), noise.randbytes(100).hex()) for _ in range(6)]
                appliance.send(messages.tap(number, marks))
            return ("spool_full", "firing") in hook.told

        with appliance:
            server.stop()
            appliance.wait_for(fill_the_spool, "the spool to fill")
            appliance.wait_for(lambda: ("database_down", "firing") in hook.told, "the outage's alert")
            server.start()
            stored = "SELECT DISTINCT name, kind, severity FROM alerts ORDER BY name"
            appliance.wait_for(lambda: ("database_down", "resolved") in hook.told, "the outage to end")
            appliance.wait_for(lambda: len(appliance.database.rows(stored)) == 2, "both to be stored")
            assert appliance.database.rows(stored) == [
                ("database_down", "condition", "critical"),
                ("spool_full", "condition", "critical"),
            ]
