"""What becomes of alerts, and of what the targets are owed, when the appliance stops or crashes."""

import contextlib
import json
import re
import socket
import time

from support import messages
from support.alerting import LIVE, SLOW_RULE, Alertmanager, Traffic, Webhook, firing
from support.appliance import Appliance
from support.programs import wait_for

BOTH = [("slow", "firing"), ("slow", "resolved")]


def config(*targets):
    return f"{LIVE}alerts: [{SLOW_RULE}]\nnotify: {json.dumps(targets)}"


def crash(appliance):
    appliance.process.kill()
    appliance.process.wait()


def of_slow(hook):
    return [body["alert"] for body in hook.accepted if body["alert"]["name"] == "slow"]


def owed(appliance):
    return (appliance.data_dir / "notifications").exists()


def test_every_kind_of_target_hears_the_end_at_the_next_start_without_the_database(tmp_path):
    with contextlib.ExitStack() as stack:
        hook, manager = stack.enter_context(Webhook()), stack.enter_context(Alertmanager(tmp_path))
        syslog = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        syslog.bind(("127.0.0.1", 0))
        syslog.settimeout(60)
        appliance = stack.enter_context(Appliance(config(
            {"webhook": hook.url}, {"alertmanager": manager.url, "resend": "1h"},
            {"syslog": f"udp://127.0.0.1:{syslog.getsockname()[1]}"})))
        traffic = Traffic(appliance)

        def stored():
            return appliance.database.rows("SELECT fired_value, peak_value, cause FROM alerts WHERE name = 'slow'")

        def managed():
            return [alert for alert in manager.alerts() if alert["labels"]["alertname"] == "slow"]

        traffic.until(250, lambda: managed() and hook.told, "the targets to hear")
        assert b"FIRING slow" in syslog.recv(4096)
        traffic.until(900, lambda: stored() == [(250_000, 900_000, None)], "the peak to be stored")
        saved = appliance.data_dir / "notifications"
        for _ in range(2):  # the first may have begun before the peak
            before = saved.stat().st_mtime_ns
            traffic.until(900, lambda: saved.stat().st_mtime_ns != before, "the peak to be kept")
        crash(appliance)
        with appliance.database_away():
            appliance.start()
            wait_for(lambda: len(of_slow(hook)) == 2 and not managed(), "the targets to hear the end")
            assert re.search(rb"RESOLVED slow \(stopped after ", syslog.recv(4096))
        fired, ended = of_slow(hook)
        assert (ended["id"], ended["state"], ended["cause"]) == (fired["id"], "resolved", "stopped")
        assert (ended["peak_value"], ended["worst"][0]["latency_ns"]) == (900_000, 900_000)
        wait_for(lambda: stored() == [(250_000, 900_000, "stopped")], "the end to be stored")
        appliance.stop()
        assert not owed(appliance)
        assert len(of_slow(hook)) == 2


def test_what_was_queued_outlives_a_crash_a_stop_and_a_run_that_tells_nobody():
    class Quiet(Appliance):
        words = []

        @property
        def command(self):
            return [*super().command, *self.words]

    with Webhook(*[503] * 1000) as hook, Webhook() as other:
        with Quiet(config({"webhook": hook.url, "retries": 100}, {"webhook": other.url})) as appliance:
            traffic = Traffic(appliance)
            traffic.until(250, lambda: firing(appliance), "the alert")
            traffic.until(50, lambda: not firing(appliance), "its end")
            traffic.until(250, lambda: len(other.told) == 3, "another")
            crash(appliance)
            appliance.start()
            wait_for(lambda: len({(alert["id"], alert["state"]) for alert in of_slow(other)}) == 4, "its end")
            appliance.stop()
            assert "notify webhook: stopped with 4 unsent" in appliance.log
            appliance.words = ["--no-notify"]
            appliance.start().stop()
            hook.statuses.clear()
            appliance.words = []
            appliance.start()
            wait_for(lambda: not owed(appliance), "all to be delivered")
        assert hook.told == BOTH * 2
        assert [alert["cause"] for alert in of_slow(hook)] == [None, "recovered", None, "stopped"]


def test_a_damaged_file_is_named_and_prevents_no_start():
    with Webhook() as hook, Appliance(config({"webhook": hook.url})) as appliance:
        appliance.stop()
        (appliance.data_dir / "notifications").write_bytes(b"HOPSNAP")
        appliance.start()
        assert "/notifications: it is no snapshot" in appliance.log
        Traffic(appliance).until(250, lambda: hook.told, "an alert")


def test_a_journey_that_is_lost_after_a_restart_is_a_share_of_those_that_started_with_it():
    rule = "{name: gone, path: work, metric: lost, above: 1%, window: 1s, no_data: 'off'}"
    with Appliance(f"{LIVE.replace('timeout: 10ms', 'timeout: 10s')}alerts: [{rule}]") as appliance:
        def stored():
            return appliance.database.value("SELECT count(*) FROM journeys")

        start = time.time_ns()
        marks = [("begin", start, n) for n in range(10)] + [("end", start, n) for n in range(9)]
        appliance.send(messages.tap(0, marks))
        appliance.wait_for(lambda: stored() >= 9, "the complete journeys")
        appliance.stop()
        # On a machine so slow that it has timed out already, there is nothing to carry.
        if stored() == 9:
            appliance.start()
            alerts = Traffic(appliance).until(50, lambda: appliance.get("alerts/history")["firings"], "the alert")
            assert [alert["summary"] for alert in alerts] == ["1 of 10 journeys on work were lost: 10%, above 1%"]
