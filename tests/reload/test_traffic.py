"""Reloads under traffic: what stays loses nothing, and counts nothing twice."""

import contextlib
import itertools
import os
import random
import threading
import time

import pytest
from support import messages
from support.appliance import Appliance
from support.frames import Connection, ethernet, metamako, udp
from support.network import private_network
from support.reloading import metric, reload, totals
from support.state import script

TAPS = "sources: [{name: taps, udp: '127.0.0.1:TAP_PORT'}]\n"
OUTCOMES = "SELECT path, status::text, reason::text, count(*) FROM journeys GROUP BY 1, 2, 3 ORDER BY 1, 2, 3"


def path(name, points=("begin", "end"), stream="app", more=""):
    steps = ", ".join(f"{{name: {point}, stream: {stream}, type: {point}, id: id}}" for point in points)
    return f"{{name: {name}, timeout: 1h, {more}steps: [{steps}]}}"


def config(paths, streams=("app",), lateness="1s"):
    listed = ", ".join(f"{{name: {name}, protocol: tap}}" for name in streams)
    return f"{TAPS}lateness: {lateness}\nstreams: [{listed}]\npaths: [{', '.join(paths)}]\n"


@contextlib.contextmanager
def meanwhile(step):
    done, failures = threading.Event(), []

    def repeat():
        try:
            while not done.wait(0.005):
                step()
        except BaseException as failure:
            failures.append(failure)

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
    assert not failures


class Marks:
    """Each journey ends 200 datagrams after it began, so that many are open at any reload."""

    def __init__(self, appliance):
        self.appliance, self.begun, self.ended, self.datagrams = appliance, 0, 0, 0

    def send(self, *marks):
        self.appliance.send(messages.tap(self.datagrams, [(point, time.time_ns(), number) for point, number in marks]))
        self.datagrams += 1

    def step(self):
        self.send(("begin", self.begun), *[("end", self.ended)] * (self.begun >= 200))
        self.ended += self.begun >= 200
        self.begun += 1

    def finish(self):
        for number in range(self.ended, self.begun):
            self.send(("end", number))


def test_a_path_that_stays_loses_nothing_while_all_around_it_changes():
    chance, rounds = random.Random(1), int(os.environ.get("RELOADS", 12))
    with Appliance(config([path("work")])) as appliance:
        marks, seen = Marks(appliance), [0]

        def look():
            seen.append(metric(appliance, 'hopstitch_journeys_total{path="work",status="complete"}'))
            for route in ("live", "config", "feeds", "system", "ledger", "paths/work/journeys", "paths/work/hops"):
                appliance.get(route)
            time.sleep(0.05)

        with meanwhile(marks.step), meanwhile(look):
            for _ in range(rounds):
                streams = ["app", *chance.sample(["s1", "s2", "s3"], chance.randrange(4))]
                paths = [path("work"), *(path(name, chance.choice([("begin", "end"), ("begin", "middle", "end")]),
                                              chance.choice(streams), chance.choice(["", "by: process, "]))
                                         for name in chance.sample(["p1", "p2", "p3"], chance.randrange(4)))]
                chance.shuffle(streams)
                chance.shuffle(paths)
                reload(appliance, config(paths, streams, chance.choice(["1s", "1500ms"])))
                assert [stream["name"] for stream in appliance.get("config")["streams"]] == streams
                time.sleep(chance.random() * 0.4)
        marks.finish()
        count = marks.begun
        appliance.wait_for(lambda: totals(appliance, "paths", "work")["journeys"]["complete"] == count, "every journey")

        assert seen == sorted(seen)
        work, app = totals(appliance, "paths", "work"), totals(appliance, "streams", "app")
        assert (work["events"], work["joined"], work["total"]["count"]) == (2 * count, 2 * count, count)
        assert (app["messages"], app["gaps"], app["restarts"]) == (2 * count, 0, 0)
        histogram = 'hopstitch_hop_latency_seconds_count{path="work",hop="total"}'
        appliance.wait_for(lambda: metric(appliance, histogram) == count, "the last second to end")
        assert all(account["balanced"] for account in appliance.get("ledger")["accounts"])
        assert [(s["packets"], s["dropped"]) for s in appliance.get("summary")["sources"]] == [(marks.datagrams, 0)]
        with appliance.database_away():
            appliance.wait_for(lambda: not appliance.get("live")["database"]["up"], "the database to be missed")
            assert appliance.get("paths/work/hops")["total"]["latency"]["count"] == count
        appliance.wait_for(lambda: appliance.get("live")["database"]["up"], "the database to be back")
        appliance.stop()

        rows = appliance.database.rows
        assert [row for row in rows(OUTCOMES) if row[0] == "work"] == [("work", "complete", None, count)]
        assert not [row for row in rows(OUTCOMES) if row[1] == "lost" and row[2] != "own_drop"]
        assert rows("SELECT count FROM percentiles('work', 'total')") == [(count,)]
        assert rows("SELECT sum(messages) FROM feed_health WHERE stream = 'app'") == [(2 * count,)]
        assert rows("SELECT count(*) FROM feed_health WHERE messages < 0") == [(0,)]
        assert rows("SELECT count(*) FROM gaps") == [(0,)]


def test_the_open_journeys_of_a_path_that_goes_or_changes_its_steps_are_our_own_loss():
    with Appliance(config([path("gone"), path("changed"), path("tuned")])) as appliance:
        marks = Marks(appliance)
        marks.send(("begin", 1), ("begin", 2), ("end", 1))
        appliance.wait_for(lambda: totals(appliance, "streams", "app")["messages"] == 3, "the marks")
        reload(appliance, config([path("tuned").replace("1h", "2h"), path("changed", ("begin", "middle", "end")),
                                  path("new")]))
        marks.send(("end", 2), ("begin", 3), ("middle", 3), ("end", 3))
        appliance.wait_for(lambda: totals(appliance, "paths", "new")["journeys"]["complete"], "the new path's journey")
        assert appliance.request("paths/gone/hops").status == 404
        [found] = appliance.wait_for(lambda: appliance.get("paths/new/journeys")["journeys"], "it to be stored")
        assert appliance.get(f"journeys/{found['key']}/messages")["outcome"] == "found"
        appliance.stop()
        assert appliance.database.rows(OUTCOMES) == [
            ("changed", "complete", None, 2), ("changed", "lost", "own_drop", 1),
            ("gone", "complete", None, 1), ("gone", "lost", "own_drop", 1),
            ("new", "complete", None, 1), ("tuned", "complete", None, 3)]


def test_an_answer_that_a_reload_may_have_hidden_is_not_blamed_on_the_other_side():
    def paths(narrowed, widened, more=""):
        return config([path("narrowed", stream=narrowed), path("widened", stream=widened), path("same"),
                       path("picky").replace("type: end", "type: end" + more)], ["app", "spare"]).replace(
            "spare, protocol: tap", "spare, protocol: tap, filter: tcp")

    def send(offset_s, point, number):
        appliance.send(messages.tap(next(datagrams), [(point, now_ns + offset_s * 10**9, number)]))

    with Appliance(paths("[app, spare]", "app")) as appliance:
        now_ns, datagrams = time.time_ns() - 4 * 3600 * 10**9, itertools.count()
        for number in ("before", "other", "other"):
            send(0, "begin" if number == "before" else "filler", number)
        appliance.wait_for(lambda: totals(appliance, "streams", "app")["messages"] == 3, "the marks")
        reload(appliance, paths("app", "[spare, app]", ", where: {process: strategy}"))
        reload(appliance, paths("app", "[spare, app]", ", where: {process: strategy}"))
        for offset_s in range(600, 3 * 3600, 20):
            send(offset_s, "begin" if offset_s == 1800 else "filler", "after")
        appliance.wait_for(lambda: totals(appliance, "paths", "same")["journeys"]["lost"] == 2, "both to time out")
        appliance.stop()
        reasons = appliance.database.rows("SELECT path, message_id, reason::text FROM journeys")
    assert sorted(row[:2] for row in reasons if row[2] != "no_reply") == [("narrowed", "before"), ("picky", "before")]
    assert len(reasons) == 8 and {row[2] for row in reasons} == {"no_reply", "own_drop"}


# With no switch's stamps, what a DPDK port holds while a busy machine stalls would count as our own loss.
FEED = """{name: feed, protocol: itch50, timestamps: metamako,
           channels: [{name: one, a: '233.252.0.1:26400', b: '233.252.0.129:26400'}]}"""
ELM = "{name: elm, protocol: fix, timestamps: metamako, filter: tcp port 9400}"
OAK = "{name: oak, protocol: fix, timestamps: metamako, filter: tcp port 9500}"
CORES = sorted(os.sched_getaffinity(0))
MIRRORS = {"interface": "interface: near",
           "dpdk": f"dpdk: 'net_af_packet0,iface=near', queues: 2, ring: 4096, cores: [{CORES[0]}, {CORES[-1]}]"}


@pytest.mark.parametrize("mirror", MIRRORS)
def test_a_venue_joins_a_path_in_the_middle_of_a_message_and_of_a_feed(mirror):
    def floor(streams, venues):
        return f"""
sources: [{{name: mirror, {MIRRORS[mirror]}}}]
lateness: 3s
streams: [{", ".join(streams)}]
paths:
  - name: orders
    timeout: 1h
    by: stream
    steps:
      - {{name: order, stream: {venues}, type: D, id: [connection, ClOrdID]}}
      - {{name: ack, stream: {venues}, type: "8", id: [connection, ClOrdID]}}
alerts: [{{name: gap, metric: gaps, window: 1h}}]
"""

    with private_network() as network, Appliance(floor([FEED, ELM], "[elm]"), network=network) as appliance:
        wire, sent = network.wire("far"), []
        elm, oak = Connection(server=("10.0.0.2", 9400)), Connection(server=("10.0.0.3", 9500))

        def send(*packets):
            for packet in packets:
                sent.append(wire.send(metamako(ethernet(packet), time.time_ns())))

        def tick(line, *numbers):
            send(*(udp(("10.0.1.1", 1), (line, 26400), messages.moldudp64(n, [messages.itch_add(n)])) for n in numbers))

        def await_packets():
            appliance.wait_for(lambda: appliance.get("summary")["packets"]["received"] == len(sent), "the packets")

        a, b, cut = "233.252.0.1", "233.252.0.129", messages.fix_order(2, "cut")
        send(*elm.handshake(), elm.send(messages.fix_order(1, "open")), elm.send(cut[:30]))
        tick(a, 1, 2, 3, 4)
        tick(b, 1, 2)
        await_packets()
        reload(appliance, floor([OAK, ELM, FEED], "[oak, elm]"))
        tick(b, 3, 4, 6)
        tick(a, 6)
        send(elm.send(cut[30:]), elm.reply(messages.fix_report(1, "open")), elm.reply(messages.fix_report(2, "cut")))
        send(*oak.handshake(), oak.send(messages.fix_order(1, "new")), oak.reply(messages.fix_report(1, "new")))

        numbers = iter(range(3, 10**6))

        def trade():
            number = next(numbers)
            send(elm.send(messages.fix_order(number, number)), elm.reply(messages.fix_report(number, number)))

        with meanwhile(trade):
            for streams in ([FEED, OAK, ELM], [ELM, FEED, OAK]):
                reload(appliance, floor(streams, "[elm, oak]"))
        await_packets()
        appliance.wait_for(lambda: totals(appliance, "streams", "feed")["gaps"], "the gap")
        reload(appliance, floor([OAK, FEED, ELM], "[elm, oak]"))
        [alert] = appliance.wait_for(lambda: appliance.get("alerts")["firing"], "the alert")
        assert (alert["subject"], alert["peak_value"]) == ("feed", 1)
        feed = totals(appliance, "streams", "feed")
        assert (feed["messages"], feed["copies"], feed["gaps"], feed["missing"]) == (5, 5, 1, 1)
        with appliance.database_away():
            incidents = appliance.get("incidents", kind="feed_gap", line="")["incidents"]
            assert [(incident["stream"], incident["first"]) for incident in incidents] == [("feed", "5")]
        appliance.wait_for(lambda: appliance.get("live")["database"]["up"], "the database to be back")
        appliance.stop()

        rows = appliance.database.rows
        assert rows("SELECT dimensions->>'stream', status::text, count(*) FROM journeys GROUP BY 1, 2 ORDER BY 1") == [
            ("elm", "complete", next(numbers) - 1), ("oak", "complete", 1)]
        assert rows("SELECT DISTINCT kind::text FROM incidents") == [("feed_gap",)]
        assert rows("SELECT messages, copies, missing FROM channel_health('feed')") == [(5, 5, 1)]


def test_a_state_provider_goes_on_and_sees_a_new_stream(tmp_path):
    counting = script(tmp_path, "def on_event(e, state): state[e['stream']] = state.get(e['stream'], 0) + 1")
    state = f"state: {{providers: [{counting}]}}\n"
    with Appliance(config([], ["old", "stays"]) + state) as appliance:
        marks = Marks(appliance)

        def counts():
            asked = {"jsonrpc": "2.0", "id": 1, "method": "state.get", "params": {"time": sent_ns}}
            return appliance.get("rpc", method="POST", body=asked).get("result")

        marks.send(("begin", 1), ("begin", 2))
        appliance.wait_for(lambda: totals(appliance, "streams", "old")["messages"] == 2, "the marks")
        reload(appliance, config([], ["stays", "new"]) + state)
        marks.send(("begin", 3))
        sent_ns = time.time_ns()
        marks.send(("begin", 4))
        appliance.wait_for(lambda: counts() == {"old": 2, "stays": 3, "new": 1}, "the counts")


def test_forwarding_begins_and_ends_with_a_reload():
    with Appliance(config([path("work", ("there", "back"))])) as far, Appliance(config([])) as near:
        def forwarding(*points):
            entries = ", ".join(f"{{name: {name}, stream: app, type: {point}, id: id, to: '127.0.0.1:{far.tap_port}'}}"
                                for point, name in points)
            return config([]) + f"forward: [{entries}]\n" * bool(points)

        marks = Marks(near)
        for count, points in enumerate([[("begin", "there")], [("end", "back"), ("begin", "there")], []], 1):
            reload(near, forwarding(*points))
            marks.send(("begin", count), ("end", count))
            near.wait_for(lambda: totals(near, "streams", "app")["messages"] == 2 * count, "the marks")
        near.stop()
        far.wait_for(lambda: totals(far, "paths", "work")["journeys"]["complete"] == 1, "the journey")
        assert [step["events"] for step in totals(far, "paths", "work")["steps"]] == [2, 1]
