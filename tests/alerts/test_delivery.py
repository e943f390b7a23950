"""One live alert fires and resolves, with every kind of target listening. Each test looks at what one of them saw."""

import contextlib
import json
import re
import socket
import subprocess
from types import SimpleNamespace

import pytest
from support.alerting import LIVE, SLOW_RULE, Alertmanager, Traffic, Webhook, firing
from support.appliance import Appliance
from support.programs import wait_for

BOTH = [("slow", "firing"), ("slow", "resolved")]


def make_certificate(path):
    words = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1".split()
    path.write_bytes(subprocess.run([*words, "-keyout", "-"], check=True, capture_output=True).stdout)
    return path


def start_receivers(stack, folder):
    def datagram_socket(family, address):
        receiver = stack.enter_context(socket.socket(family, socket.SOCK_DGRAM))
        receiver.bind(address)
        receiver.settimeout(60)
        return receiver

    seen = SimpleNamespace(
        flaky=stack.enter_context(Webhook(503, 429)),
        refusing=stack.enter_context(Webhook(400)),
        broken=stack.enter_context(Webhook(500, 500)),
        hanging=stack.enter_context(Webhook(None)),
        stuck=stack.enter_context(Webhook(None)),
        pager=stack.enter_context(Webhook()),
        secure=stack.enter_context(Webhook(certificate=make_certificate(folder / "hook.pem"))),
        local=datagram_socket(socket.AF_UNIX, str(folder / "log")),
        remote=datagram_socket(socket.AF_INET, ("127.0.0.1", 0)),
        manager=Alertmanager(folder),
    )
    return seen, [
        {"name": "stuck", "webhook": seen.stuck.url, "timeout": "60s"},
        {"name": "flaky", "webhook": seen.flaky.url + "?key=secret", "headers": {"X-Desk": "equities"}},
        {"name": "refusing", "webhook": seen.refusing.url},
        {"name": "broken", "webhook": seen.broken.url, "retries": 1},
        {"name": "hanging", "webhook": seen.hanging.url, "timeout": "1s"},
        {"name": "pager", "webhook": seen.pager.url, "severity": "critical"},
        {"name": "secure", "webhook": seen.secure.url, "ca_file": str(folder / "hook.pem")},
        {"name": "untrusted", "webhook": seen.secure.url, "retries": 0},
        {"syslog": str(folder / "log")},
        {"syslog": f"udp://127.0.0.1:{seen.remote.getsockname()[1]}", "facility": "local3"},
        {"alertmanager": seen.manager.url, "labels": {"desk": "equities"}},
    ]


def count(metrics, counter, target):
    return int(re.search(rf'^hopstitch_notif\w*_{counter}_total{{[^}}]*"{target}"[^}}]*}} (\d+)$', metrics, re.M)[1])


@pytest.fixture(scope="module")
def seen(tmp_path_factory, no_proxy):
    with contextlib.ExitStack() as stack:
        seen, targets = start_receivers(stack, tmp_path_factory.mktemp("hooks"))
        stack.enter_context(seen.manager)
        with Appliance(f"{LIVE}alerts: [{SLOW_RULE}]\nnotify: {json.dumps(targets)}") as appliance:
            traffic = Traffic(appliance)
            seen.alert = traffic.until(250, lambda: firing(appliance), "the alert")["slow"]
            seen.managed = traffic.until(250, seen.manager.alerts, "Alertmanager to show it")
            traffic.until(50, lambda: not firing(appliance), "the alert to resolve")
            wait_for(lambda: seen.manager.alerts() == [], "Alertmanager to resolve it")  # it would expire in minutes
            for hook in seen.flaky, seen.refusing, seen.broken, seen.hanging, seen.secure:
                wait_for(lambda: BOTH[1] in hook.told, "every webhook")
            wait_for(lambda: count(appliance.request("/metrics").text, "delivered", "flaky") == 2, "the count")
            seen.metrics, seen.url = appliance.request("/metrics").text, appliance.url
            appliance.stop()
            seen.log, seen.database = appliance.log, appliance.database
        yield seen


def test_a_webhook_is_retried_in_order(seen):
    assert [body["alert"]["state"] for _, body in seen.flaky.requests] == ["firing"] * 3 + ["resolved"]
    assert seen.flaky.told == BOTH
    assert [count(seen.metrics, counter, "flaky") for counter in ("failed_attempts", "abandoned")] == [2, 0]


def test_a_webhook_gets_the_alert_its_worst_journeys_and_a_link(seen):
    headers, body = seen.flaky.requests[0]
    assert (headers["X-Desk"], headers["Content-Type"]) == ("equities", "application/json")
    assert (body["version"], body["appliance"]) == (1, "rack1")
    assert body["text"] == "FIRING slow (warning): max from begin to end on work is 250us, above 100us"
    assert body["url"] == f"{seen.url}#/alerts?id={seen.alert['id']}"
    assert body["alert"]["worst"][0]["latency_ns"] == 250_000


def test_a_refusal_or_the_last_retry_gives_up_one_message_only(seen):
    assert (len(seen.refusing.requests), seen.refusing.told) == (2, BOTH[1:])
    assert (len(seen.broken.requests), seen.broken.told) == (3, BOTH[1:])
    assert count(seen.metrics, "abandoned", "refusing") == count(seen.metrics, "abandoned", "broken") == 1
    assert "notify refusing: gave up telling that slow fired: HTTP status 400" in seen.log


def test_a_timeout_is_retried(seen):
    assert list(dict.fromkeys(seen.hanging.told)) == BOTH
    assert re.search(r"notify hanging: .*timed out", seen.log)


def test_a_stuck_target_holds_up_neither_the_others_nor_the_exit(seen):
    assert len(seen.stuck.requests) == 1
    assert "notify stuck: stopped with 2 unsent" in seen.log


def test_a_target_hears_only_of_its_severities(seen):
    assert seen.pager.requests == []


def test_https_needs_a_trusted_certificate(seen):
    assert seen.secure.told == BOTH
    assert re.search(r"notify untrusted: .*certificate", seen.log)


def test_a_url_stays_out_of_logs_and_metrics(seen):
    assert "secret" not in seen.log + seen.metrics


def test_syslog(seen):
    assert re.match(rb"<28>hopstitch\[\d+\]: FIRING slow \(warning\): max .* J\d+ \(250us\)", seen.local.recv(4096))
    assert re.match(rb"<29>hopstitch\[\d+\]: RESOLVED slow \(recovered after ", seen.local.recv(4096))
    assert re.match(rb"<156>1 [-\dT:]{19}\.\d{6}Z rack1 hopstitch \d+ alert - FIRING slow ", seen.remote.recv(4096))


def test_alertmanager(seen):
    [alert] = seen.managed
    assert alert["labels"] == {"alertname": "slow", "kind": "rule", "severity": "warning", "subject": "work",
                               "metric": "max", "path": "work", "instance": "rack1", "desk": "equities",
                               "alert_id": alert["annotations"]["id"]}
    assert (alert["status"]["state"], alert["annotations"]["id"]) == ("active", seen.alert["id"])


def test_the_alert_is_stored_once(seen):
    rows = seen.database.rows("SELECT id::text, name, fired_ns::text, fired_value, cause FROM alerts")
    assert rows == [(seen.alert["id"], "slow", seen.alert["fired_ns"], 250_000, "recovered")]
