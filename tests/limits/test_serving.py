"""Replays and requests past what the appliance keeps, shows or admits."""

import contextlib
import ctypes
import ctypes.util
import http.client
import json
import os
import re
import socket
import struct

import pytest
from support.analysis import MS, S, STREAMS, T0, US, marks, ticks
from support.appliance import IDLE_CONFIG, Appliance
from support.calls import TWO_BUILDS_CONFIG, Thread
from support.frames import udp
from support.limits import MARKED, spaced, write_raw
from support.messages import moldudp64

PASSWORD = "correct horse"


def key_of(appliance, message_id):
    return appliance.get("journeys", id=message_id)["journeys"][0]["key"]


# Limit: silences
def test_a_silence_too_many_is_refused():
    with Appliance(IDLE_CONFIG) as appliance:
        replies = [appliance.request("silences", "POST", {"name": f"n{n}", "duration": "1h"}) for n in range(257)]
    assert [reply.status for reply in replies] == [201] * 256 + [400]
    assert "already 256 silences" in replies[-1].json["error"]


@pytest.fixture
def guarded():
    """Its users' passwords have the cheapest hash that there is."""
    sodium, cheap = ctypes.CDLL(ctypes.util.find_library("sodium")), ctypes.create_string_buffer(128)
    assert sodium.sodium_init() >= 0
    assert not sodium.crypto_pwhash_str(cheap, PASSWORD.encode(), *map(ctypes.c_uint64, (len(PASSWORD), 1, 8192)))
    with Appliance(IDLE_CONFIG) as appliance:
        users = "".join(f"user {name} viewer {cheap.value.decode()}\n" for name in ("forgetful", "busy"))
        (appliance.data_dir / "users").write_text("hopstitch users 1\n" + users)
        yield appliance


def log_in(connection, name, password):
    connection.request("POST", "/api/v1/session", json.dumps({"name": name, "password": password}),
                       {"Content-Type": "application/json"})
    with connection.getresponse() as response:
        response.read()
        return response


# Limit: failed logins for one name
def test_failed_logins_for_one_name_are_limited_whatever_their_address(guarded):
    def fail(host):
        with contextlib.closing(http.client.HTTPConnection(*guarded.address, 60, (f"127.0.0.{host}", 0))) as connection:
            return log_in(connection, "forgetful", "wrong horse").status

    statuses = [fail(host) for host in range(2, 42)]
    assert statuses[:20] == [401] * 20 and 429 in statuses


# Limit: login sessions
def test_a_session_too_many_ends_the_oldest(guarded):
    with contextlib.closing(guarded.connect()) as connection:
        cookies = [log_in(connection, "busy", PASSWORD).headers["Set-Cookie"].partition(";")[0] for _ in range(1025)]
    assert [guarded.request("live", headers={"Cookie": cookie}).status for cookie in cookies[:2]] == [401, 200]


# Limit: siblings and incidents shown
def test_a_journey_says_that_it_has_more_siblings_and_incidents_than_it_shows(tmp_path):
    config = STREAMS + """
paths:
  - name: fan
    steps:
      - {name: tick, stream: feed, id: seq}
      - {name: order, stream: app, type: order, id: id, becomes: link, fanout: true}
"""
    records = [(T0 + n * US, ticks(1 + 2 * n)) for n in range(111)]
    orders = [("order", T0 + MS + n, 1, 5000 + n) for n in range(1010)] + [("order", T0 + MS, 41, 9)]
    records += [(T0 + MS, marks(0, *orders))]
    with Appliance(config, replay=[write_raw(tmp_path, records)]) as appliance:
        many, few = (appliance.get(f"journeys/{key_of(appliance, message_id)}") for message_id in (5000, 9))
    assert (len(many["siblings"]), many["sibling_count"], few["sibling_count"]) == (1000, 1009, 0)
    assert (len(many["incidents"]), many["more_incidents"], few["more_incidents"]) == (100, True, False)


# Limit: calls shown for a journey's hop | call paths on the Calls
def test_a_hop_of_too_many_calls_and_a_period_of_too_many_paths_say_so(tmp_path):
    """The hop's first packets are recorded before event time has begun."""
    thread = Thread()
    thread.mark("begin", 1)
    for outer in range(101):
        thread.call(f"outer{outer}", 1, *[(f"inner{n}", 1) for n in range(199)])
    thread.now += 1
    thread.mark("end", 1)
    with Appliance(TWO_BUILDS_CONFIG, replay=[thread.write(tmp_path / "calls.pcap")]) as appliance:
        hop = appliance.get(f"journeys/{key_of(appliance, 1)}/calls", hop=0)
        assert len(hop["calls"]) == 5000 and "Calls left out, past the first 5000: 15200." in hop["notes"]
        for route, sides in ("calls", {}), ("calls/compare", {"build": "1", "before_build": "1"}):
            assert "more than 20000 call paths: choose a shorter" in appliance.get(route, **sides)["problem"]


# Limit: values of one dimension in a period
def test_a_period_with_too_many_values_of_a_dimension_is_refused(tmp_path):
    """Each second has 524,288 values."""
    config = STREAMS + """
paths:
  - {name: work, by: seq, keep: none, steps: [{name: a, stream: feed, id: seq}, {name: b, stream: feed, id: seq}]}
"""
    times = [T0 + n * S // 32 for n in range(65)]
    sent = [(time, udp(("10.0.0.9", 5000), ("233.252.0.1", 26400), moldudp64(1 + 16384 * n, [b"?"] * 16384)))
            for n, time in enumerate(times)]
    with Appliance(config, replay=[write_raw(tmp_path, sent)]) as appliance:
        fits, too_long = (appliance.request("paths/work/dimensions", limit=1, from_=T0, to=T0 + seconds * S)
                          for seconds in (2, 3))
    assert fits.json["dimensions"][0]["total"] == 1 << 20
    assert too_long.status == 422 and "more than 1048576 values" in too_long.json["error"]


# Limit: an export | traffic read for one search | a packet in the rolling capture
def test_an_export_or_a_search_that_is_too_large_says_so(tmp_path):
    filler = ticks(1, port=9).ljust(300_000, b"\0")
    records = [(T0, marks(0, ("begin", T0, 1), ("end", T0 + 5, 1))), (T0 + MS, filler)]
    for seq, name in (1, "begin"), (2, "end"):
        records += [(T0 + seq * S, marks(seq, (name, T0 + seq * S, 2))), *[(T0 + seq * S, filler)] * 390]
    capture = write_raw(tmp_path, records)
    with Appliance(MARKED + "    timeout: 2s\nevidence: {pinned_percent: 0}", replay=[capture]) as appliance:
        capture.unlink()
        route = f"journeys/{key_of(appliance, 1)}/packets"
        assert struct.pack("<II", 256 << 10, 300_000) in appliance.request(route, margin_ns=10 * MS).body
        refusal = appliance.request(route, margin_ns=1500 * MS)
        assert refusal.status == 422 and "more than the 64" in refusal.json["error"]
        assert "within the 200" in appliance.get(f"journeys/{key_of(appliance, 2)}/messages")["message"]


@pytest.fixture(scope="module")
def flapping(tmp_path_factory):
    """Every other second is slow, which makes 1,100 alerts of five rules. Their target answers nothing."""
    records = spaced((marks(n, *[(name, T0 + n * S + taken, 5 * n + journey) for journey in range(5)
                                 for name, taken in (("begin", 0), ("end", (MS, US)[n % 2]))]) for n in range(440)), S)
    rules = [{"name": f"r{n}", "path": "work", "metric": "max", "above": "100us", "window": "1s"} for n in range(5)]
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        config = IDLE_CONFIG + f"""
alerts: {json.dumps(rules)}
notify: [{{webhook: "http://127.0.0.1:{deaf.getsockname()[1]}/"}}]
web: {{memory: 1MB}}
evidence: {{size: 100GB}}
"""
        capture = write_raw(tmp_path_factory.mktemp("flapping"), records)
        with Appliance(config, replay=[capture, "--notify"]) as appliance:
            yield appliance


# Limit: notifications waiting
def test_notifications_past_those_that_may_wait_are_counted(flapping):
    figures = dict(re.findall(r"^hopstitch_notify_(\w+)\S* (\d+)$", flapping.request("/metrics").text, re.M))
    assert int(figures["queued"]) <= 257 and int(figures["dropped_total"]) >= 2200 - 2 * 256


# Limit: ended alerts in memory | results in memory
def test_what_memory_has_forgotten_is_in_the_database(flapping):
    def count_journeys(second):
        answer = flapping.get("paths/work/journeys", from_=T0 + second * S, to=T0 + (second + 1) * S)
        return answer["source"], len(answer["journeys"])

    assert flapping.get("alerts")["counters"]["forgotten"] == 100
    assert flapping.database.value("SELECT count(*) FROM hopstitch.alerts WHERE kind = 'rule'") == 1100
    assert count_journeys(0) == ("database", 5)
    with flapping.database_away():
        flapping.wait_for(lambda: not flapping.get("live")["database"]["up"], "the loss to be noticed")
        assert (count_journeys(0), count_journeys(439)) == (("memory", 0), ("memory", 5))


# Limit: alert windows pinned
def test_the_oldest_pins_go_when_there_are_too_many(flapping):
    folder = flapping.data_dir / "evidence"
    flapping.stop()
    pin = next(folder.glob("alert-*"))
    for number in range(100_000, 104_200):
        os.link(pin, folder / f"alert-{number}")
    flapping.replay = []
    flapping.start()
    numbers = sorted(int(file.name.partition("-")[2]) for file in folder.glob("alert-*"))
    assert numbers == list(range(104_200 - 4095, 104_200)), "with room for the next"
