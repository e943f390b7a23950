"""Traces that overfill the tables of `profile` and `diff`."""

import json
import struct

from support.analysis import T0, tap_packet
from support.calls import Thread, by_path, diff, profile
from support.limits import patched, spaced, write_raw
from support.messages import tap, tap_record, tap_text
from support.perf_data import PerfData
from support.programs import hopstitch

ENTER, LEAVE = 5, 6


def point(number):
    return tap_record(2, struct.pack("<I", number) + tap_text(f"f{number}") + b"\0")


def event(kind, number, time_ns=T0):
    return tap_record(kind, struct.pack("<IQ", number, time_ns))


# Limit: call paths of a tree
def test_paths_past_those_of_a_full_tree_hang_from_the_top(tmp_path):
    callees = range(1024)
    points = b"".join(map(point, callees))
    calls = b"".join(event(kind, callee) for callee in callees for kind in (ENTER, LEAVE))
    capture = write_raw(tmp_path, spaced(
        tap_packet(tap(n, []) + points + point(2000 + n) + event(ENTER, 2000 + n) + calls + event(LEAVE, 2000 + n))
        for n in range(1030)))
    report = profile(capture, "--root", "f7")
    assert report["invocations"] == 1030 and any("full at 1048576 call paths" in note for note in report["notes"])


# Limit: threads followed at once | runs followed at once
def test_the_open_call_of_a_forgotten_thread_or_run_is_incomplete(tmp_path):
    def thread(tid, kind):
        return tap_record(3, struct.pack("<IQ", tid, 0) + tap_text("t")) + event(kind, 0, T0 + kind)

    def threads(count):
        return [tap(4 * lap + part, []) + point(0) + b"".join(thread(1 + n, kind) for n in range(part, count, 4))
                for lap, kind in enumerate((ENTER, LEAVE)) for part in range(4)]

    def runs(count):
        return [tap(lap, [], run=run + 1) + point(0) + thread(7, kind)
                for lap, kind in enumerate((ENTER, LEAVE)) for run in range(count)]

    for make, most in (threads, 4096), (runs, 256):
        for count in most - 1, most + 1:
            report = profile(write_raw(tmp_path, ((T0, tap_packet(datagram)) for datagram in make(count))))
            assert any("Incomplete calls" in note for note in report["notes"]) == (count > most)
            assert by_path(report["tree"])["f0"]["calls"] == count


# Limit: open calls of a thread
def test_a_call_too_many_that_is_open_is_a_gap(tmp_path):
    packet = tap_packet(tap(0, []) + point(0) + event(ENTER, 0) * 4000)
    report = profile(write_raw(tmp_path, spaced(patched(packet, 44, "<Q", n) for n in range(263))))
    assert report["functions"][0]["calls"] == 263 * 4000 and "Gaps in the trace: 1." in report["notes"]


# Limit: changes listed by diff
def test_changes_past_those_listed_are_counted(tmp_path):
    def record(name, callees):
        thread = Thread()
        for _ in range(20):
            thread.call("work", 5, *[(f"new{n}", 100) for n in range(callees)])
        return thread.write(tmp_path / name)

    report = diff(record("before", 0), record("after", 210), "--root", "work", status=1)
    assert len(report["changes"]) == 200 and "Changes left out, past the first 200: 10." in report["notes"]


# Limit: trace buffers
def test_a_recording_of_too_many_trace_buffers_is_refused(tmp_path):
    recording = PerfData()
    for index in range(8193):
        recording.trace(b"\0", tid=1, index=index)
    line, = hopstitch("profile", recording.save(tmp_path / "perf.data"), status=2).stderr.splitlines()
    assert "more than 8192 trace buffers" in line


# Limit: calls shown of one invocation
def test_calls_past_those_shown_of_an_invocation_are_counted(tmp_path):
    thread = Thread()
    thread.call("outer", 5, *[("inner", 3)] * 2100)
    slowest, = profile(thread.write(tmp_path / "calls.pcap"), "--root", "outer")["slowest"]
    assert (len(slowest["calls"]), slowest["calls_left_out"]) == (2000, 101)


# Limit: inputs on a side of diff
def test_diff_takes_so_many_inputs_and_no_more(tmp_path):
    thread = Thread()
    thread.call("work", 5)
    capture = thread.write(tmp_path / "calls.pcap")
    assert diff(*[capture] * 64, "vs", capture, status=0)["changes"] == []
    line, = hopstitch("diff", *[capture] * 65, "vs", capture, status=2).stderr.splitlines()
    assert "up to 64" in line


# Limit: a line of perf script
def test_a_line_that_is_too_long_is_skipped_and_counted():
    text = "".join(f"1/1 5.000000100: call 1008 main+0x8 => 2000 {name}+0x0\n" for name in ("x" * 65536, "f"))
    report = json.loads(hopstitch("profile", "-", "--json", input=text).stdout)
    assert {row["name"] for row in report["functions"]} == {"main", "f"}
    assert any("skipped" in note and note.endswith(": 1.") for note in report["notes"])
