"""State, evidence and call trees take the same messages for copies as `analyze` does."""

import json
import random

import pytest
from support import frames
from support.analysis import MS, T0, US, analyze_files
from support.appliance import Appliance
from support.calls import Thread, by_path, profile
from support.messages import fix_order, itch_add, moldudp64
from support.programs import hopstitch
from support.state import build, client_of

CHANNELS, TICKS = 3, 300


def address(channel, line):
    return f"233.252.{line}.{channel}", 14000 + line


FEEDS = {
    "channels": {"channels": [{"name": f"c{channel}", "a": "%s:%d" % address(channel, 0),
                               "b": "%s:%d" % address(channel, 1)} for channel in range(CHANNELS)]},
    "lines": {"lines": [{"name": "a", "filter": "udp dst port 14000"}, {"name": "b", "filter": "udp dst port 14001"}]}}


def config_with(feed):
    return "\n".join(f"{key}: {json.dumps(value)}" for key, value in {
        "streams": [{"name": "feed", "protocol": "itch50", **feed},
                    {"name": "orders", "protocol": "fix", "filter": "tcp port 9876"},
                    {"name": "app", "protocol": "tap", "filter": "udp dst port 7700"}],
        "paths": [{"name": "trade", "timeout": "20ms", "steps": [
            {"name": "tick", "stream": "feed", "id": "order_ref"},
            {"name": "decide", "stream": "app", "type": "decide", "id": "id"},
            {"name": "order", "stream": "orders", "type": "D", "id": "ClOrdID"}]}]}.items()) + "\n"


def tick_id(channel, seq):
    return 1000 * (channel + 1) + seq


def tick_time(channel, seq):
    return T0 + seq * 100 * US + channel * 30 * US


def on_two_lines(rng, sent):
    """Yields (when it is read, its time, the packet). Line b is read 20 ms late, but may be stamped first."""
    for time_ns, packet_on in sent:
        for line in rng.choice([[0], [1], [0, 1], [0, 1]]):
            stamp = time_ns + rng.randrange(3 * US)
            yield stamp + line * 20 * MS, stamp, packet_on(line)


def feed_packets(rng):
    """All channels have one session name and the same numbers."""
    return on_two_lines(rng, (
        (tick_time(channel, seq), lambda line: frames.udp(
            ("10.0.0.9", 5000), address(channel, line), moldudp64(seq, [itch_add(tick_id(channel, seq))])))
        for seq in range(1, TICKS + 1) for channel in range(CHANNELS)))


def tap_packets(rng):
    """Each call of `loop` spans two datagrams, and every other datagram has no mark."""
    thread = Thread()
    for seq in range(1, TICKS + 1):
        for channel in range(CHANNELS):
            thread.now = tick_time(channel, seq) + 5 * US
            thread.enter("loop")
            thread.mark("decide", tick_id(channel, seq))
            thread.flush()
            thread.call("work", 700)
            thread.leave("loop")
            thread.flush()
    return on_two_lines(rng, ((time_ns, lambda _: packet) for time_ns, packet in thread.packets))


def order_packets(rng):
    """Some are resent, and some have a mirror's copy that is read later and stamped earlier."""
    line, number = frames.Connection(), 0
    for seq in range(1, TICKS + 1):
        for channel in range(CHANNELS):
            time_ns, number = tick_time(channel, seq) + 20 * US, number + 1
            packet = line.send(fix_order(number, tick_id(channel, seq)))
            yield time_ns, time_ns, packet
            if rng.random() < 0.2:
                yield time_ns + 1, time_ns - US, packet
            if rng.random() < 0.2:
                yield time_ns + US, time_ns + US, line.send(fix_order(number, tick_id(channel, seq), (43, "Y")))


@pytest.fixture(scope="module")
def capture(tmp_path_factory):
    rng = random.Random(3)
    records = sorted([*feed_packets(rng), *tap_packets(rng), *order_packets(rng)])
    return frames.write_packets(tmp_path_factory.mktemp("lines") / "all.pcap", [record[1:] for record in records])


@pytest.fixture(scope="module", params=FEEDS)
def config(request):
    return config_with(FEEDS[request.param])


@pytest.fixture(scope="module")
def times(capture, config):
    """Of each journey's steps, by its ID."""
    got = analyze_files(capture.parent, config, [capture])
    assert got.path["journeys"]["complete"] == CHANNELS * TICKS == len(got.journeys)
    assert all(stream["copies"] > 100 for stream in got.summary["streams"])
    return {journey["id"]: journey["times"] for journey in got.journeys}


def test_state_has_each_message_once_at_its_journeys_time(tmp_path, capture, config, times):
    (tmp_path / "c.yaml").write_text(config)
    with client_of(build(tmp_path / "history", "linux", capture, "-c", tmp_path / "c.yaml")) as client:
        events = list(client.events())
        assert not any(client.call("traces.info")["losses"].values())
    steps = {"feed": ("tick", "order_ref"), "app": ("decide", "id"), "orders": ("order", "ClOrdID")}
    assert sorted((str(event["fields"][id]), step, event["time"])
                  for event in events for step, id in [steps[event["fields"]["stream"]]]) == sorted(
        (id, step, time) for id, journey in times.items() for step, time in journey.items())
    assert {event["fields"].get("connection") for event in events} == {None, "10.0.0.1:40000-10.0.0.2:9876"}
    if "channels" in config:
        assert {(event["fields"]["channel"], int(event["fields"]["order_ref"]) // 1000)
                for event in events if event["type"] == "A"} == {("c0", 1), ("c1", 2), ("c2", 3)}


def test_evidence_gives_each_journey_again_and_every_call(tmp_path, capture, config, times):
    with Appliance(config, replay=[capture]) as appliance:
        for id in random.Random(1).sample(sorted(times), 25):
            [journey] = appliance.get("journeys", id=id)["journeys"]
            report = appliance.get(f"journeys/{journey['key']}/messages")
            assert (report["outcome"], report["warnings"]) == ("found", []), id
            (tmp_path / "export.pcapng").write_bytes(appliance.request(f"journeys/{journey['key']}/packets").body)
            again = analyze_files(tmp_path, config, [tmp_path / "export.pcapng"])
            assert [one["times"] for one in again.journeys] == [times[id]]
        half = appliance.get("calls", from_=tick_time(0, 101), to=tick_time(0, 251))["profile"]
    assert (by_path(half["tree"])["loop>work"]["total_ns"], half["gaps"]) == (150 * CHANNELS * 700, 0)


def test_decode_names_only_the_channels_that_the_config_does(tmp_path, capture, config):
    (tmp_path / "c.yaml").write_text(config)
    lines = hopstitch("decode", capture, "-c", tmp_path / "c.yaml").stdout.splitlines()
    feeds = ["feed/c0", "feed/c1", "feed/c2"] if "channels" in config else ["feed"]
    assert {line.split()[1] for line in lines} == {"app", "orders", *(f"{feed}/{b}" for feed in feeds for b in "ab")}


def test_a_call_tree_has_what_either_line_brought(capture):
    report = profile(capture)
    assert (report["gaps"], report["lost_datagrams"]) == (0, 0)
    assert {path: (row["calls"], row["incomplete"], row["total_ns"]) for path, row in by_path(report["tree"]).items()
            } == dict.fromkeys(["loop", "loop>work"], (CHANNELS * TICKS, 0, CHANNELS * TICKS * 700))
