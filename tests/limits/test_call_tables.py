"""Traces that overfill the tables of `profile` and `diff`."""

import json
import shutil
import struct
import subprocess
import sys
from types import SimpleNamespace

import pytest
from support.analysis import T0, tap_packet
from support.calls import Thread, by_path, compile_traced, diff, profile
from support.limits import patched, spaced, write_raw
from support.messages import tap, tap_record, tap_text
from support.perf_data import PerfData
from support.programs import BUILD, hopstitch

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
    def record(name, callees, cost_ns=100):
        thread = Thread(probe_ns=30)
        for _ in range(20):
            thread.call("work", 5, *[(f"new{n}", cost_ns) for n in range(callees)])
        return thread.write(tmp_path / name)

    report = diff(record("before", 0), record("after", 210), "--root", "work", status=1)
    assert len(report["changes"]) == 200 and "Changes left out, past the first 200: 10." in report["notes"]
    assert len(report["functions"]) == 200 and "Functions left out, past the first 200: 11." in report["notes"]
    report = diff(record("before", 210), record("after", 210, cost_ns=145), "--root", "work", status=0)
    assert "Differences within the noise left out, past the first 200: 10." in report["notes"]


# Limit: functions of a trace
def test_functions_past_the_last_are_unknown(tmp_path):
    def number(value):
        value *= 2
        return bytes([value >> shift & 127 | 128 for shift in (0, 7, 14)] + [value >> 21])

    def save(count):
        """A saved profile of many names and one call, of the last: far quicker than a trace that calls them all."""
        digits = [b"%03x" % n for n in range(4096)]
        names = b"".join(b"\x0c" + first + (b"\x0c" + first).join(digits) for first in digits[:count >> 12])
        node = number(0) + number(count - 1) + number(1) + number(1) + bytes(5)
        (tmp_path / "body").write_bytes(bytes(6) + number(count) + names + number(1) + node + bytes(2))
        packed = subprocess.check_output(["zstd", "-1", "-c", tmp_path / "body"])
        (tmp_path / "profile").write_bytes(b"HOPPROF\1" + packed)
        return tmp_path / "profile"

    for count, name in (4096, "000fff"), (1 << 22, "[unknown]"):
        report = profile(save(count))
        assert [row["name"] for row in report["functions"]] == [name]
        assert any("more than 4194303 functions" in note for note in report["notes"]) == (name == "[unknown]")


# Limit: binaries of a tap
@pytest.mark.parametrize("spacing, cause", [(0, "more than 1024 binaries"), (4096, "more than 1024 files loaded")])
def test_functions_of_too_many_binaries_are_counted_without_names(tmp_path, spacing, cause):
    def call_in_library(n):
        start, path = 4096 + n * spacing, b"/absent/%d.so" % n
        module = tap_record(7, struct.pack("<QQQBH", start, 4096, 0, 0, len(path)) + path)
        return module + b"".join(tap_record(kind, struct.pack("<QQ", start, T0 + n), 1) for kind in (ENTER, LEAVE))

    report = profile(write_raw(tmp_path, spaced(tap_packet(tap(n, []) + call_in_library(n)) for n in range(1025))))
    assert [row["calls"] for row in report["functions"]] == [1] * 1025
    assert any(cause in note for note in report["notes"])


# Limit: programs and libraries with traced functions
def test_calls_in_too_many_libraries_are_dropped_and_counted(tmp_path):
    (tmp_path / "work.c").write_text("void work(void) {}")
    library = compile_traced(tmp_path / "work.c", tmp_path / "work.so", "-shared", "-fPIC")
    for n in range(515):
        shutil.copy(library, tmp_path / f"{n}.so")
    calling = "import ctypes\nfor n in range(515): ctypes.CDLL(f'./{n}.so').work()"
    preloading = "env", f"LD_PRELOAD={BUILD / '.libs' / 'libhoptap.so'}"
    hopstitch("record", "-o", "calls.pcap", "--", *preloading, sys.executable, "-c", calling, cwd=tmp_path)
    report = profile(tmp_path / "calls.pcap")
    assert [(row["name"], row["calls"]) for row in report["functions"]] == [("work", 512)]
    assert "Events lost: 6." in report["notes"]


# Limit: mappings copied
def test_a_recording_whose_code_is_replaced_too_often_is_refused(tmp_path):
    recording = PerfData()
    for n in range(8192 + 1100):
        start = 4096 * (1 + n % 8192)
        mapping = SimpleNamespace(start=start, end=start + 4096, offset=n << 20, path="/absent", build_id=b"")
        recording.map(mapping, 1, n)
    recording.trace(b"\0", tid=1)
    refusal = hopstitch("profile", recording.save(tmp_path / "perf.data"), status=2, memory_mib=1024).stderr
    assert "replace their code too often" in refusal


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
