"""Providers in the appliance, and rules on their attributes."""

import json
import re
import struct
import time

from support.analysis import MS, S, T0, marks
from support.appliance import IDLE_CONFIG, Appliance
from support.frames import ethernet, pcapng, pcapng_block, write_packets
from support.messages import tap
from support.programs import hopstitch
from support.state import script

IN_FLIGHT = """
def on_init(state):
    state["in_flight"] = 0
def on_event(event, state):
    state["in_flight"] += 1 if event.type == "begin" else -1
"""
RULE = "alerts: [{name: crowded, metric: attribute, attribute: in_*, above: 2, clear: 0}]\n"


def rpc(appliance, method, **params):
    response = appliance.get("rpc", method="POST", body={"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
    return response.get("result", response.get("error"))


def state_metrics(appliance):
    return dict(re.findall(r"^hopstitch_state_(\w+) (\S+)$", appliance.request("/metrics").text, re.M))


def firing(appliance):
    return {alert["name"]: alert["summary"] for alert in appliance.get("alerts")["firing"]}


def test_one_provider_fails_and_the_other_carries_on(tmp_path):
    faulty = script(tmp_path, "def on_event(event, state): state['inverse'] = 1 / (event['id'] - 2)", "faulty.py")
    config = IDLE_CONFIG + RULE + f"state: {{providers: [{script(tmp_path, IN_FLIGHT)}, {faulty}]}}"
    with Appliance(config) as appliance:
        now = time.time_ns()
        appliance.send(tap(0, [("begin", now + n, n) for n in (1, 2, 3)] + [("end", now + 9, 2)]))
        appliance.wait_for(lambda: {"crowded", "state_provider_2_stopped"} <= set(firing(appliance)), "both alerts")
        assert "ZeroDivisionError" in firing(appliance)["state_provider_2_stopped"] and "Traceback" in appliance.log
        assert firing(appliance)["crowded"] == "The attribute in_flight reached 3, above 2"
        assert rpc(appliance, "state.get", time=now + 1) == {"in_flight": 1, "inverse": -1.0}
        assert rpc(appliance, "state.get", time=now + 9) == {"in_flight": 2, "inverse": None}
        journey, = appliance.wait_for(lambda: appliance.get("journeys", id=3)["journeys"], "the journey")
        state = appliance.get(f"journeys/{journey['key']}/state", attributes="in_f*")
        assert state == {"time": str(now + 3), "settled": True, "values": {"in_flight": 3}, "missed": []}

        appliance.wait_for(lambda: appliance.get("journeys", id=3)["source"] == "database", "it to be stored")
        appliance.stop()
        appliance.start()
        assert appliance.get(f"journeys/{journey['key']}/state", attributes="in_f*") == state


def test_a_slow_provider_drops_and_counts(tmp_path):
    slow = script(tmp_path, f"""
import os, time
def on_event(event, state):
    while not os.path.exists({str(tmp_path / "go")!r}):
        time.sleep(0.01)
    state["seen"] = state.get("seen", 0) + 1
""")
    with Appliance(IDLE_CONFIG + f"state: {{providers: {slow}}}") as appliance:
        # Each event carries the long names, so few fill the provider's queue.
        start, batches, size = time.time_ns(), 8, 2500
        made = [("x" * 255, start + n, n) for n in range(batches * size - 1)] + [("begin", start + batches * size, 1)]
        appliance.send(*(tap(batch, made[batch * size:][:size], host="h" * 255, process="p" * 255)
                         for batch in range(batches)))
        appliance.wait_for(lambda: rpc(appliance, "traces.info")["events"] == batches * size, "decoding")
        journey, = appliance.wait_for(lambda: appliance.get("journeys", id=1)["journeys"], "the journey")
        state_route = f"journeys/{journey['key']}/state"
        assert not appliance.get(state_route)["settled"]
        info = rpc(appliance, "traces.info")
        assert int(state_metrics(appliance)["dropped_events_total"]) == info["losses"]["dropped_events"]
        (tmp_path / "go").touch()
        seen = {"seen": info["events"] - info["losses"]["dropped_events"]}
        appliance.wait_for(lambda: rpc(appliance, "state.get", time=2**62) == seen, "the provider to catch up")
        assert info["losses"]["dropped_events"] > 0 and "lags" in appliance.log
        assert [span["cause"] for span in appliance.get(state_route)["missed"]] == ["provider_lag"]
        appliance.wait_for(lambda: appliance.get(state_route)["settled"], "the journey's state")


def test_what_the_capture_dropped_is_missing_from_the_state_too(tmp_path):
    dropped = pcapng_block(5, struct.pack("<IQHHQ4x", 0, 0, 5, 8, 17))
    (tmp_path / "c.pcapng").write_bytes(pcapng([(T0, ethernet(marks(0, ("begin", T0, 1))))]) + dropped)
    config = IDLE_CONFIG + f"state: {{providers: {script(tmp_path, IN_FLIGHT)}}}"
    with Appliance(config, replay=[tmp_path / "c.pcapng"]) as appliance:
        assert rpc(appliance, "traces.info")["losses"]["dropped_packets"] == 17
        assert rpc(appliance, "traces.info")["missed"] == [{"cause": "own_drop", "begin": str(T0), "end": str(T0)}]
        assert state_metrics(appliance) == {
            "dropped_packets_total": "17", "late_events_total": "0", "dropped_events_total": "0",
            "oldest_timestamp_seconds": f"{T0 // S}.000000000"}


def many_marks(folder, thousands):
    packets = [(T0 + b * MS, marks(b, *[("m", T0 + b * MS + n, b * 1000 + n) for n in range(1000)]))
               for b in range(thousands)]
    return write_packets(folder / "c.pcap", packets)


# Limit: the oldest live state
def test_the_history_keeps_to_its_size(tmp_path):
    provider = script(tmp_path,
                      "def on_event(event, state): state.update(last=event['id'], steady=state.get('steady', 5))")
    config = IDLE_CONFIG + f"state: {{providers: {provider}, size: 200kB}}"
    with Appliance(config, replay=[many_marks(tmp_path, 40)]) as appliance:
        assert rpc(appliance, "state.get", time=T0)["code"] == -32001
        info = rpc(appliance, "traces.info")
        assert info["count"] == 1 and T0 < int(info["begin"]) < T0 + 35 * MS
        kept = rpc(appliance, "state.intervals")
        values = [interval["value"] for interval in kept["last"]]
        assert values == list(range(values[0], 40000)) and [interval["value"] for interval in kept["steady"]] == [5]
        assert rpc(appliance, "events.range", limit=1)["aged_out_until"] is None  # they take less room


def test_queries_for_events_that_have_aged_out_say_so(tmp_path):
    config = IDLE_CONFIG + f"state: {{providers: {script(tmp_path, 'def on_event(event, state): pass')}, size: 100kB}}"
    with Appliance(config, replay=[many_marks(tmp_path, 120)]) as appliance:
        page = rpc(appliance, "events.range", limit=1)
        [oldest] = page["events"]
        last_gone = int(oldest["fields"]["id"]) - 1
        until = T0 + last_gone // 1000 * MS + last_gone % 1000
        assert page["aged_out_until"] == str(until) and last_gone > 0
        for asked in {"begin": T0, "end": T0 + MS}, {"begin": until}, {"cursor": f"{T0 + 5}.0.0"}:
            assert rpc(appliance, "events.range", **asked)["aged_out_until"] == str(until)
        for asked in {"begin": until + 1}, {"cursor": page["cursor"]}, {"end": T0 - 1}:
            assert rpc(appliance, "events.range", **asked)["aged_out_until"] is None
        assert rpc(appliance, "events.next", time=until - 1) == oldest | {"aged_out_until": str(until)}
        assert rpc(appliance, "events.next", time=until) == oldest


def test_a_rule_on_an_attribute_gates_a_capture(tmp_path):
    story = [("begin", 0), ("begin", 1500), ("begin", 2100), ("end", 2101), ("end", 3200), ("end", 4300),
             ("begin", 7000)]
    packets = [(T0 + ms * MS, marks(n, (point, T0 + ms * MS, n))) for n, (point, ms) in enumerate(story)]
    config = script(tmp_path, IDLE_CONFIG.replace("TAP_PORT", "7700") + RULE + "state: {providers: provider.py}",
                    "c.yaml")
    words = "analyze", write_packets(tmp_path / "c.pcap", packets), "-c", config, "--json"
    script(tmp_path, IN_FLIGHT)
    alert, = json.loads(hopstitch(*words, status=1).stdout)["alerts"]["history"]
    assert (alert["subject"], int(alert["fired_ns"]), int(alert["resolved_ns"])) == (
        "in_flight", T0 + 3 * S, T0 + 6 * S)
    script(tmp_path, "def on_event(event, state): event['nothing']")
    assert "cannot be judged" in hopstitch(*words, status=2).stderr
