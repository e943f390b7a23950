"""Providers and inputs through `state build`, and what it refuses."""

import random
import shutil
import subprocess

import pytest
from support.analysis import MS, STREAMS, T0, analyze_files, marks, ticks
from support.calls import Thread
from support.frames import Connection, udp, write_packets
from support.lttng import lttng_session
from support.messages import fix_order, fix_report, itch_add, itch_delete, moldudp64
from support.programs import ROOT, hopstitch
from support.state import EXAMPLES, build, client_of, compile_provider, get, script, write_trace

QUEUE = [(T0, "other", {"cpu_id": 9}), (T0 + 10, "enqueue", {"size": 5}), (T0 + 20, "dequeue", {"size": 2})]


@pytest.fixture
def trace(tmp_path):
    return write_trace(tmp_path / "trace", QUEUE)


def refused(folder, provider, *inputs):
    before = set(folder.iterdir())
    done = hopstitch("state", "build", *inputs, "--provider", provider, "-o", folder / "history", status=2)
    assert set(folder.iterdir()) == before
    return done.stderr


def test_state_and_event_behave_like_dicts(tmp_path, trace):
    provider = script(tmp_path, """
import decimal, helper
kept = []
def on_event(event, state):
    kept.append(event)
def on_fini(state):
    assert [dict(event) for event in kept[:2]] == [{"cpu_id": 9}, {"size": 5, "cpu_id": 0}]
    assert kept[2].type == "dequeue" and kept[2].get("nothing") is None and "size" in kept[2]
    state.update(big=2**64 - 1, low=-2**63, real=2.0, text='é"\\n', none=None, gone=1, flag=True, mine=helper.VALUE)
    del state["gone"]
    assert len(state) == 7 and "none" in state and "gone" not in state and state.get("gone", 4) == 4
    assert state == dict(state.items()) and state["big"] == 2**64 - 1
""")
    script(tmp_path, "VALUE = 3", "helper.py")
    history = build(tmp_path / "history", provider, trace)
    assert repr(get(history, "*", T0 + 20)) == repr(
        {"big": 2**64 - 1, "flag": 1, "low": -2**63, "mine": 3, "real": 2.0, "text": 'é"\n'})
    assert get(history, "real", T0 + 19) is None


def test_a_provider_may_have_no_hooks(tmp_path, trace):
    assert get(build(tmp_path / "history", script(tmp_path, ""), trace), "*", T0) == {}


@pytest.mark.parametrize("text, told", [
    ("def on_event(event, state):\n  if event.time % 100: state['n'] += 1", ["Traceback", "line 2", "KeyError: 'n'",
                                                                             f"{T0 + 10} enqueue size=5"]),
    ("def on_init(state): state['n'] = []", ["TypeError", "not list"]),
    ("def on_fini(state): state['n'] = 2**64", ["OverflowError"]),
    ("def on_fini(state): raise SystemExit(0)", ["SystemExit"]),
    ("def on_init(state)", ["SyntaxError", "provider.py"]),
])
def test_an_exception_is_shown_and_leaves_no_file(tmp_path, trace, text, told):
    stderr = refused(tmp_path, script(tmp_path, text), trace)
    assert all(part in stderr for part in told), stderr


@pytest.mark.parametrize("compiler", ["cc", "g++"])
def test_a_native_provider(tmp_path, trace, compiler):
    library = compile_provider(EXAMPLES / "queue.c", tmp_path / "queue.so", compiler)
    assert "has no size" in refused(tmp_path, library, write_trace(tmp_path / "bad", [(T0, "enqueue", {"n": 1})]))
    history = build(tmp_path / "history", library, trace)
    assert [get(history, "queue", T0 + offset) for offset in (-1, 0, 10, 20)] == [None, 0, 5, 3]


def test_a_library_from_a_later_header_is_refused(tmp_path, trace):
    source = script(tmp_path, "const int hopstitch_provider_version = 2;", "later.c")
    assert "version 2" in refused(tmp_path, compile_provider(source, tmp_path / "later.so"), trace)


@pytest.mark.parametrize("entry, leave", [("syscall_entry_read", "syscall_exit_read"), ("sys_read", "exit_syscall")])
def test_linux_follows_a_thread(tmp_path, entry, leave):
    def switch(old, new, state):
        return "sched_switch", dict(prev_comm=f"t{old}", prev_tid=old, prev_state=state,
                                    next_comm=f"t{new}", next_tid=new)

    story = [(entry, {"fd": 1}), switch(0, 7, 0), (entry, {"fd": 1}), switch(7, 0, 1), ("sched_wakeup", {"tid": 7}),
             switch(0, 7, 0), (leave, {"ret": 0}), switch(7, 8, 0x100), switch(8, 7, 0), switch(7, 0, 0x10)]
    trace = write_trace(tmp_path / "trace", [(T0 + i, *event) for i, event in enumerate(story)])
    with client_of(build(tmp_path / "history", "linux", trace)) as client:
        states = [tuple(client.call("state.get", time=T0 + i, attributes=["cpus/*", "threads/7/s*"]).values())
                  for i in range(len(story))]
        assert client.call("state.get", time=T0 + 1, attributes="*name") == {
            "threads/7/name": "t7", "threads/8/name": None}
    assert states == [(None, None, None), (7, "running", None), (7, "running", "read"), (0, "blocked", "read"),
                      (0, "runnable", "read"), (7, "running", "read"), (7, "running", None), (8, "runnable", None),
                      (7, "running", None), (0, "exited", None)]


def test_open_orders_from_fix(tmp_path):
    session = Connection()
    packets = [*session.handshake(), session.send(fix_order(1, "A")), session.send(fix_order(2, "B")),
               session.reply(fix_report(1, "A", (39, "0"))),
               session.reply(fix_report(2, "A", (39, "2"), exec_type="F")),
               udp(("10.0.0.1", 5000), ("233.54.12.1", 26400), moldudp64(1, [itch_delete(1)]))]
    capture = write_packets(tmp_path / "orders.pcap", [(T0 + i, packet) for i, packet in enumerate(packets)])
    history = build(tmp_path / "history", EXAMPLES / "open_orders.py", capture,
                    "-c", script(tmp_path, STREAMS, "c.yaml"))
    assert [tuple(get(history, "orders/*", T0 + i).values()) for i in range(3, 8)] == [
        (1, 1), (2, 2), (2, 1), (1, 1), (1, 1)]


def test_messages_marks_and_traces_merge_by_time_without_copies(tmp_path, trace):
    late = marks(0, ("decide", T0 + 12, 1))
    packets = [(T0 + 15, ticks(1)), (T0 + 5, ticks(1)), (T0 + 30, ticks(1, 2)), (T0 + MS, late), (T0 + MS, late)]
    second = write_trace(tmp_path / "two", [(T0 + 11, "x", {"n": 1})])
    inputs = write_packets(tmp_path / "c.pcap", packets), trace, second
    history = build(tmp_path / "history", script(tmp_path, ""), *inputs, "-c", script(tmp_path, STREAMS, "c.yaml"))
    with client_of(history) as client:
        assert [(int(event["time"]) - T0, event["type"]) for event in client.events()] == [
            (0, "other"), (5, "A"), (10, "enqueue"), (11, "x"), (12, "decide"), (20, "dequeue"), (30, "A")]


@pytest.mark.parametrize("prices", [(1, 1), (1, 2)], ids=["equal bytes", "bytes that differ by line"])
def test_an_earlier_copy_replaces_the_message_of_its_own_channel(tmp_path, prices):
    config = """streams: [{name: feed, protocol: itch50, channels: [{name: x, a: "233.0.0.1:1", b: "233.0.0.1:2"},
                                                                   {name: y, a: "233.0.0.2:1", b: "233.0.0.2:2"}]}]"""
    packets = [(T0 + after, udp(("10.0.0.9", 5000), (group, 1 + line), moldudp64(1, [itch_add(1, price=prices[line])])))
               for after, group, line in ((50, "233.0.0.1", 0), (50, "233.0.0.2", 0), (20, "233.0.0.2", 1))]
    history = build(tmp_path / "history", "linux", write_packets(tmp_path / "c.pcap", packets),
                    "-c", script(tmp_path, config, "c.yaml"))
    with client_of(history) as client:
        assert [(int(event["time"]) - T0, event["fields"]["channel"]) for event in client.events()] == [
            (20, "y"), (50, "x")]


def test_a_path_from_the_wire_into_a_trace(tmp_path):
    config = """
streams: [{name: feed, protocol: itch50, filter: udp dst port 26400}, {name: app, protocol: ctf}]
paths:
  - name: p
    timeout: 1ms
    steps: [{name: tick, stream: feed, type: A, id: seq}, {name: seen, stream: app, type: "app:seen", id: id}]
"""
    numbers = range(1, 300)
    capture = write_packets(tmp_path / "c.pcap", [(T0 + n * 10 * MS, ticks(n)) for n in numbers])
    trace = write_trace(tmp_path / "trace", [(T0 + n * 10 * MS + n, "app:seen", {"id": n}) for n in numbers])
    assert analyze_files(tmp_path, config, [trace, capture]).hops == [(str(n), [n]) for n in numbers]


def test_discarded_events_are_told_at_every_use(tmp_path):
    history = build(tmp_path / "history", "linux",
                    write_trace(tmp_path / "trace", QUEUE, packet_events=1, discarded=21))
    assert "discarded: 42" in hopstitch("state", "get", history, "*", "--at", T0).stderr


def test_what_a_tap_lost_is_counted_once_despite_copies_and_overtaking(tmp_path):
    thread = Thread()
    for number in range(100):
        thread.dropped = number // 10
        thread.mark("m", number)
        thread.flush()
    came = [thread.packets[number] for number in (2, 3, 6, 6, 4, 4, 1, 99, 50)]
    history = build(tmp_path / "history", "linux", write_packets(tmp_path / "c.pcap", came),
                    "-c", script(tmp_path, STREAMS, "c.yaml"))
    with client_of(history) as client:
        losses = client.call("traces.info")["losses"]
    assert (losses["discarded_events"], losses["discarded_packets"]) == (9, len(range(2, 100)) - 6)


def test_a_tap_datagram_is_not_lost_however_many_overtook_it(tmp_path):
    sent = [(T0 + n, marks(n, ("m", T0 + n, n))) for n in range(300)]
    capture = write_packets(tmp_path / "c.pcap", sent[:5] + sent[7:] + sent[5:6])
    with client_of(build(tmp_path / "history", "linux", capture, "-c", script(tmp_path, STREAMS, "c.yaml"))) as client:
        lost = client.call("traces.info")["losses"]["discarded_packets"]
    assert lost == analyze_files(tmp_path, STREAMS, [capture]).stream("app")["missing"] == 1


def test_a_trace_that_cannot_be_read_whole_is_refused(tmp_path, trace):
    stream = (trace / "cpu0").read_bytes()
    for damaged in stream[:-3], stream[:-20] + b"\x63" + stream[-19:]:
        (trace / "cpu0").write_bytes(damaged)
        assert str(trace) in refused(tmp_path, "linux", trace)
    (trace / "metadata").unlink()
    assert "no CTF trace" in refused(tmp_path, "linux", trace)


def test_a_damaged_history_is_refused_by_name(tmp_path, trace):
    whole = build(tmp_path / "whole", EXAMPLES / "buffer.py", trace).read_bytes()
    places = [0, 16, len(whole) - 1, *random.Random(1).sample(range(len(whole)), 12)]
    flipped = [whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1:] for at in places]
    for damaged in [*flipped, b"", whole[:25], whole[:-1], whole + b"\0"]:
        (tmp_path / "hurt").write_bytes(damaged)
        assert "hurt" in hopstitch("state", "get", tmp_path / "hurt", "buffer/bytes", "--at", T0, status=2).stderr


@pytest.mark.skipif(not shutil.which("lttng-sessiond"), reason="lttng-tools is not installed")
def test_a_fresh_lttng_recording(tmp_path):
    program = tmp_path / "traced"
    subprocess.run(["cc", "-I", ROOT, ROOT / "tests/state/traced.c", "-o", program, "-llttng-ust", "-ldl"], check=True)
    with lttng_session(tmp_path) as session:
        session.lttng("enable-event --userspace ring:*", "start")
        assert session.start(program).wait() == 0
        session.lttng("destroy")
    with client_of(build(tmp_path / "history", EXAMPLES / "buffer.py", session.trace)) as client:
        assert client.call("traces.info")["events"] == 200
        assert client.call("state.get", time=2**62) == {
            "buffer/bytes": 0, "buffer/peak": 5050, "buffer/status": "empty"}
