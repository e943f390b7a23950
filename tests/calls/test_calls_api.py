"""Calls and comparisons from the appliance, whose config moves the tap's times by two seconds."""

import jsonschema
import pytest
from support.appliance import Appliance
from support.calls import T0, TWO_BUILDS_CONFIG, Thread, by_path, two_builds

S = 10**9
START = T0 + 2 * S


@pytest.fixture(scope="module")
def ask(tmp_path_factory):
    """Holds each answer against its schema."""
    with Appliance(TWO_BUILDS_CONFIG, replay=[two_builds(tmp_path_factory.mktemp("builds") / "calls.pcap")]) as served:
        components = served.get("openapi.json")["components"]

        def get(schema, route, **parameters):
            answer = served.get(route, **parameters)
            jsonschema.validate(answer, {"$ref": f"#/components/schemas/{schema}", "components": components})
            return answer

        yield get


def test_a_period_has_exactly_its_own_calls(ask):
    tree = by_path(ask("Calls", "calls", from_=START + 3 * S, to=START + 5 * S)["profile"]["tree"])
    assert (tree["on_packet"]["calls"], tree["on_packet>book>lock<b>"]["total_ns"]) == (200, 100 * 300)
    old = ask("Calls", "calls", build="1.0", root="book")["profile"]
    assert (old["invocations"], list(by_path(old["tree"]))) == (400, ["book"])
    assert "nothing from that time" in ask("Calls", "calls", to=START - 100 * S)["problem"]
    assert "'absent'" in ask("Calls", "calls", root="absent")["problem"]


@pytest.mark.parametrize("sides", [{"where": "build=1.1", "before_where": "build=1.0"},
                                   {"from_": START + 4 * S, "to": START + 8 * S}])
def test_builds_or_periods_are_compared_hop_by_hop(ask, sides):
    answer = ask("HopComparison", "paths/work/compare", **sides)
    assert answer["verdict"] == "regression" and int(answer["before"]["last"]) == START + 4 * S
    assert {tuple(change["path"]) for change in answer["changes"]} == {("work", "begin", "end")}
    first, second, _ = answer["paths"][0]["hops"]
    assert first["p50"]["delta_ns"] == pytest.approx(300, abs=8)
    assert first["count_before"] == first["count_after"] == 400
    assert second["p50"]["verdict"] == "unchanged"
    assert ask("HopComparison", "paths/work/compare", **sides, threshold="1us")["verdict"] == "unchanged"


@pytest.mark.parametrize("sides", [{"build": "1.1", "before_build": "1.0"},
                                   {"from_": START + 4 * S, "to": START + 8 * S}])
def test_builds_or_periods_are_compared_by_call_path(ask, sides):
    (change,) = ask("CallComparison", "calls/compare", **sides)["diff"]["changes"]
    assert (change["path"], change["delta_ns"]) == (["on_packet", "book", "lock<b>"], pytest.approx(300, abs=1))


def test_a_hop_opens_into_the_calls_between_its_marks(ask):
    key = ask("Journeys", "journeys", id=2003)["journeys"][0]["key"]
    calls = ask("HopCalls", f"journeys/{key}/calls", hop=0)["calls"]
    assert [tuple(call.values()) for call in calls] == [
        ("on_packet", 0, -50, 1750, 1800), ("parse", 1, 0, 600, 600), ("checksum", 2, 400, 600, 200),
        ("book", 1, 600, 1500, 900), ("lock<b>", 2, 1200, 1500, 300)]
    calls = ask("HopCalls", f"journeys/{key}/calls", hop=1)["calls"]
    assert [call["name"] for call in calls] == ["on_packet", "encode"]


def steady_calls(path, first, count):
    """One call each millisecond, with a mark at its start."""
    thread = Thread(run=first + 1)
    for number in range(first, first + count):
        thread.now = T0 + number * 10**6
        thread.mark("tick", number)
        thread.call("parse", 400)
        thread.flush()
    return thread.write(path)


def assert_all_of_the_part_read(appliance, count):
    answer = appliance.get("calls", from_=START, to=START + count * 10**6)
    first = (int(answer["read"]["from"]) - START) // 10**6
    assert 0 < first < count and answer["profile"]["tree"][0]["calls"] == count - first


def test_a_period_that_begins_before_a_restart_says_which_part_was_read(tmp_path):
    with Appliance(TWO_BUILDS_CONFIG, replay=[steady_calls(tmp_path / "a.pcap", 0, 500)]) as appliance:
        appliance.stop()
        appliance.replay = [steady_calls(tmp_path / "b.pcap", 500, 500)]
        assert_all_of_the_part_read(appliance.start(), 1000)


def test_so_does_one_that_begins_before_the_oldest_packets(tmp_path):
    config = TWO_BUILDS_CONFIG + "evidence: {size: 4MB, pinned_percent: 75}"
    with Appliance(config, replay=[steady_calls(tmp_path / "c.pcap", 0, 8000)]) as appliance:
        assert_all_of_the_part_read(appliance, 8000)
