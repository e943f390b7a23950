"""Many values of one rule at once: what targets, the API, SQL and /metrics get."""

import re
import socket
import time
from collections import Counter

import pytest
from support import frames
from support.alerting import Alertmanager, Webhook
from support.appliance import Appliance
from support.by_value import START, US, Desks, Journey, each_symbol, packets, path
from support.programs import hopstitch, wait_for

SYMBOLS = 2000
ODD = ["(other)", 'a"b\n', None]


@pytest.fixture(scope="module")
def storm(tmp_path_factory):
    """One symbol is slow, then all are, then all but the last five recover."""
    folder = tmp_path_factory.mktemp("storm")
    journeys = [*(Journey(START + n * US, US, symbol) for n, symbol in enumerate(ODD)),
                *each_symbol(1, lambda n: 600 * US if n == 0 else US, SYMBOLS),
                *each_symbol(2, lambda n: (600 + n) * US, SYMBOLS),
                *each_symbol(3, lambda n: 600 * US if n >= SYMBOLS - 5 else US, SYMBOLS)]
    with Webhook() as hook, Webhook() as manager, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as syslog:
        syslog.bind(str(folder / "log"))
        syslog.settimeout(60)
        config = f"""{path()}
alerts: [{{name: slow, path: work, by: link, metric: p99, above: 500us, window: 1s}}]
notify: [{{webhook: '{hook.url}'}}, {{alertmanager: '{manager.url}', resend: 1h}}, {{syslog: {folder}/log}}]
metrics: [{{path: work, by: link, max_values: 10}}]
"""
        capture = frames.write_packets(folder / "c.pcap", packets(journeys))
        with Appliance(config, replay=[capture, "--notify"]) as appliance:
            metrics = appliance.request("/metrics").text
            appliance.stop()
        logged = [syslog.recv(4096).decode() for _ in range(4)]
        yield appliance.database, metrics, hook.accepted, manager.accepted, logged


def test_each_kind_of_target_gets_one_notification_for_a_storm(storm):
    _, _, hooked, managed, logged = storm
    texts = ["FIRING slow (warning): p99 from begin to end on work for link S0 is 600us",
             "FIRING slow (warning): 1999 values of link on work, which makes 2000 firing. The worst of the new: "
             "p99 from begin to end on work for link S1999 is 2.599ms",
             "RESOLVED slow (recovered): 1995 values of link on work, with 5 still firing. The worst had fired with: "
             "p99 from begin to end on work for link S1994 is 2.594ms",
             "RESOLVED slow (stopped): 5 values of link on work, with 0 still firing."]
    assert [body["text"][:len(text)] for body, text in zip(hooked, texts, strict=True)] == texts
    assert all(text in line for line, text in zip(logged, texts))
    assert [len(body) for body in managed] == [1, 1999, 1995, 5]
    assert set(hooked[0]) == {"version", "appliance", "text", "url", "alert"}
    fired, recovered, stopped = (body["group"] for body in hooked[1:])
    assert [alert["subject"] for alert in fired["worst"]] == [f"work/S{1999 - n}" for n in range(10)]
    assert (fired["count"], fired["firing"], hooked[1]["alert"]) == (1999, 2000, fired["worst"][0])
    assert sorted([hooked[0]["alert"]["id"], *fired["ids"]]) == sorted(recovered["ids"] + stopped["ids"])


def test_each_alert_of_a_storm_is_stored(storm):
    stored = "SELECT cause, dimension, count(DISTINCT dimension_value) FROM alerts GROUP BY 1, 2 ORDER BY 1"
    assert storm[0].rows(stored) == [("recovered", "link", 1995), ("stopped", "link", 5)]


# Limit: labelled values
def test_metrics_label_the_first_values_and_sum_the_rest(storm):
    metrics = storm[1]

    def series(name, more=""):
        found = re.findall(rf'hopstitch_{name}{{path="work",dimension="link",value="(.*?)"{more}}} (\S+)\n', metrics)
        assert len(found) == len(dict(found))
        return {value: float(number) for value, number in found}

    counts = {r"\\x28other)": 1, r"a\"b\\x0a": 1, **{f"S{n}": 3 for n in range(8)}, "(other)": 3 * 1992, "(none)": 1}
    assert series("value_journeys_total", ',status="complete"') == series("value_latency_seconds_count") == counts
    assert series("value_latency_seconds_sum")["S1"] == 0.000603
    assert series("value_latency_seconds_bucket", ',le="0.000001023"')["S1"] == 2
    assert 'hopstitch_values_unlabelled{path="work",dimension="link"} 1992\n' in metrics


def test_values_are_silenced_listed_reloaded_and_ended_after_a_crash(tmp_path):
    desks, count = Desks(), 60
    with Webhook() as hook, Alertmanager(tmp_path) as manager:
        config = f"""lateness: 1s
sources: [{{name: taps, udp: '127.0.0.1:TAP_PORT'}}]{path()}
alerts: [{{name: slow, path: work, by: link, metric: max, above: 500us, window: 1h}}]
notify: [{{webhook: '{hook.url}'}}, {{alertmanager: '{manager.url}'}}]
metrics: [{{path: work, by: link}}]
"""
        with Appliance(config) as appliance:
            def until_firing(latency):
                def send_and_check():
                    now = time.time_ns()
                    journeys = [Journey(now, latency + n, f"S{n}") for n in range(count)]
                    appliance.send(*(payload for _, payload in desks.datagrams(journeys)))
                    firing = appliance.get("alerts", values=1000)["firing"]
                    return sum(alert["peak_value"] >= latency for alert in firing) == count and firing

                return {alert["subject"]: alert for alert in appliance.wait_for(send_and_check, "every value")}

            def told():
                return Counter(body["alert"]["state"] for body in hook.accepted
                               for _ in range(body.get("group", {"count": 1})["count"]))

            appliance.request("silences", "POST", {"name": "slow", "subject": "work/S5", "duration": "1h"})
            before = until_firing(600 * US)
            assert [subject for subject, alert in before.items() if alert["silenced"]] == ["work/S5"]
            wait_for(lambda: told()["firing"] == len(manager.alerts()) == count - 1, "the targets")
            live, listed = appliance.get("live"), appliance.get("alerts", values=2, id=before["work/S0"]["id"])
            assert (len(live["alerts"]), live["unlisted_alerts"]) == (50, {"unsilenced": 9, "silenced": 1})
            assert [alert["subject"] for alert in listed["firing"]] == ["work/S59", "work/S58", "work/S0"]
            assert [(len(rule["subjects"]), rule["subject_count"]) for rule in listed["rules"]] == [(2, count)]

            appliance.config.write_text(appliance.config.read_text().replace("[link, process]", "[process, link]"))
            hopstitch("reload", "-c", appliance.config)
            after = until_firing(900 * US)
            assert {alert["id"] for alert in after.values()} == {alert["id"] for alert in before.values()}
            assert f'_labelled{{path="work",dimension="link"}} {count}\n' in appliance.request("/metrics").text

            appliance.request("silences", "POST", {"name": "*", "subject": "work", "duration": "1h"})
            assert appliance.get("live")["unlisted_alerts"] == {"unsilenced": 0, "silenced": 10}
            appliance.process.kill()
            appliance.process.wait()
            appliance.start()
            wait_for(lambda: told()["resolved"] == count - 1 and manager.alerts() == [], "the ends")
            assert hook.accepted[-1]["group"]["count"] == count - 1
