"""Public LTTng traces, against what other tools found in them."""

import collections
import json

import pytest
from support.analysis import analyze_files
from support.programs import SHARED, hopstitch
from support.state import build, client_of, get, script

TRACES = SHARED / "data" / "traces"
pytestmark = pytest.mark.skipif(not TRACES.is_dir(), reason=f"{TRACES} is absent")

COUNTER = """
import collections
counts = collections.Counter()
def on_event(event, state):
    counts[event.type] += 1
def on_fini(state):
    state.update(counts)
"""
CALLBACKS = """
streams: [{name: ros, protocol: ctf}]
paths:
  - name: callback
    timeout: 2ms
    steps:
      - {name: start, stream: ros, type: "ros2:callback_start", id: [vtid, callback]}
      - {name: end, stream: ros, type: "ros2:callback_end", id: [vtid, callback]}
"""


@pytest.fixture(scope="module")
def expected():
    return json.loads((TRACES / "EXPECTED.json").read_text())["ctf"]


@pytest.mark.parametrize("name", ["many-threads", "ros2", "glxgears-cyg-profile", "hello-lost"])
def test_every_event_is_read_and_every_loss_told(tmp_path, expected, name):
    facts, history = expected[name], tmp_path / "history"
    done = hopstitch("state", "build", TRACES / "ctf" / name, "--provider", script(tmp_path, COUNTER), "-o", history)
    discarded = facts.get("discarded_published", 0)
    assert str(discarded) in done.stderr if discarded else done.stderr == ""
    assert get(history, "*", facts["end_ns"]) == facts["by_name"]
    with client_of(history) as client:
        info = client.call("traces.info")
    assert (info["events"], int(info["begin"]), int(info["end"])) == (
        facts["events"], facts["begin_ns"], facts["end_ns"])
    assert (info["count"], info["losses"]["discarded_events"]) == (1, discarded)


def test_each_cpus_thread(tmp_path, expected):
    facts = expected["many-threads"]["cur_tid"]
    with client_of(build(tmp_path / "history", "linux", TRACES / "ctf" / "many-threads")) as client:
        for time, threads in (facts["at"] | facts["edges"]).items():
            state = client.call("state.get", time=time, attributes="cpus/*/tid")
            assert state == {f"cpus/{cpu}/tid": tid for cpu, tid in threads.items()}
            statuses = client.call("state.get", time=time, attributes="threads/*/status")
            assert {name for name, status in statuses.items() if status == "running"} == {
                f"threads/{tid}/status" for tid in threads.values() if tid}


def test_nested_fields_have_their_natural_types(tmp_path, expected):
    provider = script(tmp_path,
                      "def on_event(e, state): state.setdefault('x', repr([e['arrfield1'], e['floatfield']]))")
    begin = expected["hello-lost"]["begin_ns"]
    with client_of(build(tmp_path / "history", provider, TRACES / "ctf" / "hello-lost")) as client:
        assert client.call("state.get", time=begin) == {"x": "[[1, 2, 3], 2222.0]"}
        assert client.call("events.next", time=begin - 1)["fields"]["arrfield1"] == ["1", "2", "3"]


def test_ros2_callbacks_as_a_path(tmp_path, expected):
    latencies = collections.defaultdict(list)
    for journey_id, (latency,) in analyze_files(tmp_path, CALLBACKS, [TRACES / "ctf" / "ros2"]).hops:
        thread, callback = journey_id.split("|")
        latencies[f"{thread}/{int(callback):#x}"].append(latency)
    assert {key: {"n": len(each), "min": min(each), "max": max(each), "sum": sum(each)}
            for key, each in latencies.items()} == expected["ros2"]["callback_ns"]["by_key"]
