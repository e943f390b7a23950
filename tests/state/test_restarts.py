"""The appliance's state across restarts and crashes, and how values say that events were missed."""

import random
import struct
import time

import pytest
from support.analysis import MS, STREAMS, T0, marks, tap_packet, ticks
from support.appliance import IDLE_CONFIG, Appliance
from support.frames import Connection, write_packets
from support.messages import fix_order, tap, tap_record, tap_text
from support.programs import hopstitch
from support.state import EXAMPLES, build, client_of, compile_provider, script, write_trace

QUICK = IDLE_CONFIG.replace("lateness: 1s", "lateness: 100ms")
COUNTER = """
def on_init(state):
    state["py/count"] = 0
    state["py/starts_with"] = "its first value"
def on_event(event, state):
    state["py/count"] += 1
    if event.type == "open":
        state[f"py/open/{event['id']}"] = [None, 1.5, "text", 2**63][event["id"] % 4]
    elif event.type == "close":
        del state[f"py/open/{event['id']}"]
def on_fini(state):
    state["py/count"] = -1
"""
IN_C = """
#include <hopstitch_provider.h>
static int step = 1;
int on_init(struct hopstitch_state *state) { state->user = &step; return state->set(state, "c", hopstitch_integer(0)); }
int on_event(const struct hopstitch_event *event, struct hopstitch_state *state)
{
    (void)event;
    return state->set(state, "c", hopstitch_integer(state->get(state, "c").integer + *(int *)state->user));
}
"""


class Desk(Appliance):
    sequence = 0

    def rpc(self, method, **params):
        return self.get("rpc", method="POST", body={"jsonrpc": "2.0", "id": 1, "method": method, "params": params})

    def mark(self, *made, wait=True):
        """Each is a point and an ID. Returns the last one's time."""
        now = time.time_ns()
        self.send(tap(self.sequence, [(point, now + n, mark_id) for n, (point, mark_id) in enumerate(made)]))
        self.sequence += 1
        last = now + len(made) - 1
        if wait:
            self.wait_for(lambda: self.progress() > last + 1000, "the providers")
        return last

    def progress(self):
        words = self.request("/metrics").text.split("\nhopstitch_state_progress_timestamp_seconds ")
        return int(words[1].split()[0].replace(".", "")) if words[1:] else 0

    def values(self, at, attributes="*"):
        """Those that are not null, and the causes of what was missed before."""
        answer = self.rpc("state.get", time=at, attributes=attributes)
        return ({name: value for name, value in answer["result"].items() if value is not None},
                [span["cause"] for span in answer.get("missed", [])])

    def crash_once_saved(self):
        since = time.time_ns()

        def saved():
            return all(any(end.stat().st_mtime_ns > since for end in folder.glob("*.end")) or self.mark(("x", 0)) * 0
                       for folder in (self.data_dir / "state").iterdir())

        self.wait_for(saved, "the state to be saved")
        self.process.kill()
        self.process.wait()
        self.process = None

    def restart(self, old=None, new=None):
        self.stop()
        if old:
            self.config.write_text(self.config.read_text().replace(str(old), str(new)))
        self.start()


@pytest.mark.parametrize("crashes", [False, True])
def test_history_lasts_and_providers_go_on(tmp_path, crashes):
    native = compile_provider(script(tmp_path, IN_C, "count.c"), tmp_path / "count.so")
    with Desk(QUICK + f"state: {{providers: [{script(tmp_path, COUNTER)}, {native}]}}") as desk:
        before = desk.mark(*(("open", n) for n in range(5)), ("close", 1), wait=crashes)
        if crashes:
            desk.crash_once_saved()
        else:
            desk.wait_for(lambda: "packet_received_total 1" in desk.request("/metrics").text, "the packet")
            desk.stop()
        desk.start()
        kept = {"py/starts_with": "its first value", "py/open/2": "text", "py/open/3": 2**63}
        assert desk.values(before) == (kept | {"py/count": 6, "c": 6}, [])
        assert desk.values(before - 1, "py/open/1") == ({"py/open/1": 1.5}, [])
        blind = desk.rpc("state.get", time=time.time_ns())
        (span,) = blind["missed"]
        assert (span["cause"], span["end"]) == ("not_running", None) and int(span["begin"]) > before

        after = desk.mark(("close", 2), ("close", 0), ("close", 4))  # the last two were present with no value
        del kept["py/open/2"]
        counts = {name: blind["result"][name] + 3 for name in ("py/count", "c")}
        assert desk.values(after) == (kept | counts, ["not_running"]) and min(counts.values()) >= 9
        assert desk.rpc("traces.info")["result"]["missed"] == [span | {"end": str(after - 2)}]
        steps = desk.rpc("state.intervals", attributes="c")
        assert [one["value"] for one in steps["result"]["c"]] == list(range(1, counts["c"] + 1)) and steps["missed"]
        types = [event["type"] for event in desk.rpc("events.range")["result"]["events"] if event["type"] != "x"]
        assert types == ["open"] * 5 + ["close"] * 4

        desk.stop()
        last = max((desk.data_dir / "state/count.so").glob("*.history"))
        done = hopstitch("state", "get", last, "c", "--at", after)
        assert int(done.stdout) == counts["c"] and "may be wrong: events were missed from" in done.stderr


def test_providers_are_added_changed_removed_and_added_again(tmp_path):
    def counter(name, step=1, more=""):
        return script(tmp_path, f"def on_init(state): state.update({name}=0, {more})\n"
                                f"def on_event(event, state): state['{name}'] += {step}", f"{name}.py")

    a, b, c = counter("a"), counter("b"), counter("c")
    with Desk(QUICK + f"state: {{providers: [{a}, {b}]}}") as desk:
        first = desk.mark(("x", 1), ("x", 2))
        counter("a", 10, "fresh=7")
        desk.restart(f"{a}, {b}", f"{c}, {a}")
        second = desk.mark(("x", 3))
        assert desk.values(first)[0] == {"a": 2, "b": 2}
        assert desk.values(second)[0] == {"a": 12, "fresh": 7, "c": 1}
        assert [one["value"] for one in desk.rpc("state.intervals", attributes="b")["result"]["b"]] == [1, 2, None]
        desk.restart(c, b)
        assert desk.values(desk.mark(("x", 4)))[0] == {"a": 22, "fresh": 7, "b": 3}


def test_the_size_holds_over_many_starts_and_what_is_left_is_right(tmp_path):
    provider = script(tmp_path, "def on_event(event, state): state.update(sum=state.get('sum', 0) + event['id'])")
    rng, sums, total = random.Random(15), {}, 0
    with Desk(QUICK + f"state: {{providers: {provider}, size: 200kB}}") as desk:
        for _ in range(3):
            for _ in range(4):
                ids = [rng.randrange(2**40) for _ in range(2000)]
                total += sum(ids)
                sums[desk.mark(*(("x", one) for one in ids))] = total
            desk.restart()
            assert sum(file.stat().st_size for file in desk.data_dir.glob("state/*/*")) <= 200_000
        answers = [desk.rpc("state.get", time=at) for at in sums]
        gone = sum("error" in answer for answer in answers)
        assert 0 < gone < 11 and {answer["error"]["code"] for answer in answers[:gone]} == {-32001}
        assert [answer["result"]["sum"] for answer in answers[gone:]] == list(sums.values())[gone:]
        assert desk.rpc("events.range", limit=1)["result"]["aged_out_until"]


def test_after_kills_at_random_moments_a_value_is_right_or_says_that_it_may_not_be(tmp_path):
    provider = script(tmp_path, "def on_event(event, state): state['count'] = state.get('count', 0) + 1")
    rng, counts, doubts = random.Random(16), {}, []
    with Desk(QUICK + f"state: {{providers: {provider}, size: 6MB}}") as desk:
        counts[desk.mark(("x", 0))] = sent = 1
        desk.wait_for(lambda: len(list(desk.data_dir.glob("state/*/*.end"))) == 2, "the first save")
        for _ in range(3):
            for _ in range(rng.randrange(30, 70)):
                sent += 500
                counts[desk.mark(*(("x", rng.randrange(2**60)) for _ in range(500)), wait=False)] = sent
                time.sleep(0.03)
            desk.process.kill()
            desk.process.wait()
            desk.start()
            assert "damaged" not in desk.log
        for at, count in counts.items():
            values, causes = desk.values(at)
            assert causes or values.get("count") == count
            doubts.append(bool(causes))
        steps = [one["value"] for one in desk.rpc("state.intervals")["result"]["count"]]
        assert steps == list(range(1, len(steps) + 1)) and doubts == sorted(doubts) and doubts[-1]


def test_alerts_are_not_judged_twice_and_say_what_was_missed(tmp_path):
    provider = script(tmp_path, "def on_event(event, state): state['depth'] = event['id']")
    rule = "alerts: [{name: deep, metric: attribute, attribute: depth, above: 5}]\n"
    with Desk(QUICK + rule + f"state: {{providers: {provider}}}") as desk:
        def fired():
            return [alert["summary"] for alert in desk.get("alerts")["firing"] if alert["name"] == "deep"]

        desk.mark(("x", 9))
        assert desk.wait_for(fired, "the first alert") == ["The attribute depth reached 9, above 5"]
        desk.mark(("x", 0))
        desk.restart()
        desk.mark(("x", 7))
        (summary,) = desk.wait_for(fired, "the second")
        assert summary.startswith("The attribute depth reached 7, above 5; that may be wrong, since events were missed")
        assert summary.endswith("(not_running)")


def test_damage_and_a_wrong_clock_cost_only_their_part_and_a_newer_version_is_refused(tmp_path):
    provider = script(tmp_path, "def on_event(event, state): state['count'] = state.get('count', 0) + 1")
    with Desk(QUICK + f"state: {{providers: {provider}}}") as desk:
        first = desk.mark(("x", 1))
        desk.restart()
        desk.mark(("x", 2))
        desk.stop()
        damaged = desk.data_dir / "state/provider.py/1.history"
        damaged.write_bytes(damaged.read_bytes()[:-9])
        desk.start()
        assert "1.history was damaged" in desk.log and desk.values(first) == ({"count": 1}, [])
        ahead = time.time_ns() + 3600 * 10**9
        desk.send(tap(0, [("x", ahead, 3)], run=2))
        desk.wait_for(lambda: desk.progress() > ahead, "the mark from the future")
        desk.restart()
        values, causes = desk.values(desk.mark(("x", 4)))
        assert values == {"count": 3} and "damaged_history" in causes and desk.values(first)[0] == {"count": 1}
        desk.stop()
        newer = desk.data_dir / "state/events/0.history"
        newer.write_bytes(newer.read_bytes()[:16] + struct.pack("<I", 3))
        words = "-c", desk.config, "--dsn", desk.database.dsn, "--listen", "127.0.0.1:0"
        assert "from a newer hopstitch" in hopstitch("run", *words, status=2).stderr


def test_the_example_knows_orders_that_were_open_before(tmp_path):
    provider = script(tmp_path, (EXAMPLES / "open_orders.py").read_text() + """
fix_event = on_event
class Fix(dict):
    type = property(lambda self: self["MsgType"])
def on_event(event, state):
    fix_event(Fix(MsgType=event.type, SenderCompID="F", TargetCompID="F", ClOrdID=str(event["id"]), Symbol="S",
                  OrdStatus="2"), state)
""")
    with Desk(QUICK + f"state: {{providers: {provider}}}") as desk:
        desk.mark(("D", 1), ("D", 2), ("D", 3))
        desk.restart()
        values, _ = desk.values(desk.mark(("8", 2)), ["orders/*", "symbols/*"])
        assert values == {"orders/open": 2, "orders/unanswered": 2, "symbols/S/open": 2}


def with_drops(sequence, at, dropped):
    count = tap_record(3, struct.pack("<IQ", 1, dropped) + tap_text("main"))
    return tap_packet(tap(sequence, [("x", at, sequence)]) + count)


def traffic(fault):
    """A step each 100 ms, of which the fault touches the fifth."""
    connection = Connection()
    for step in range(10):
        at, touched = T0 + step * 100 * MS, step == 4
        order = connection.send(fix_order(step + 1, f"O{step}"))
        yield from [(at, order)] * (not touched or fault != "mirror_loss")
        yield from [(at, ticks(step + 1))] * (not touched or fault not in ("feed_gap", "filled"))
        yield from [(at, ticks(5))] * (step == 6 and fault == "filled")
        if fault == "tap_ring_full":
            yield at, with_drops(step, at, step >= 4)
        elif not touched or fault != "tap_datagram_lost":
            yield at, marks(step, ("x", at, step))


@pytest.mark.parametrize("fault", [None, "filled", "feed_gap", "mirror_loss", "tap_ring_full", "tap_datagram_lost"])
def test_values_from_a_loss_on_say_so(tmp_path, fault):
    provider = script(tmp_path, "def on_event(event, state): state['count'] = state.get('count', 0) + 1")
    capture, config = write_packets(tmp_path / "in.pcap", traffic(fault)), script(tmp_path, STREAMS, "c.yaml")
    history = build(tmp_path / "out.history", provider, capture, "-c", config)
    early, late = (hopstitch("state", "get", history, "count", "--at", T0 + ms * MS).stderr for ms in (250, 500))
    assert "may be wrong" not in early
    assert f"({fault})" in late if fault not in (None, "filled") else not late


def test_a_tracers_discards_show_over_zeromq_from_their_packet_on(tmp_path, capsys):
    trace = write_trace(tmp_path / "t", [(1000 + n, "e", {"n": n}) for n in range(30)], packet_events=10, discarded=3)
    history = build(tmp_path / "h", script(tmp_path, "def on_event(event, state): state['n'] = event['n']"), trace)
    with client_of(history) as client:
        assert client.call("state.get", time=1005) == {"n": 5} and not capsys.readouterr().err
        assert client.call("state.get", time=1015) == {"n": 15} and "discarded" in capsys.readouterr().err
