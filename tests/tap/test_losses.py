"""No mark vanishes: it arrives, or the appliance hears that it was dropped, and when."""

import errno
import json
import platform
import shutil
from pathlib import Path

import pytest
from support.programs import hopstitch
from support.tap import ENDED, dropped_in, marks_in

RELAY = """
streams: [{name: app, protocol: tap}]
paths:
  - name: relay
    timeout: 30s
    steps:
      - {name: sent, stream: app, type: counted, where: {process: first}, id: id}
      - {name: received, stream: app, type: counted, id: id, where: {process: second}}
lateness: 30s
"""
only_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="steps with the trap flag")


def has_segment(pid):
    return any(int(line.split()[4]) == pid for line in Path("/proc/sysvipc/shm").read_text().splitlines()[1:])


@pytest.mark.parametrize("options, logged", [
    ({"prefix": ["prlimit", "--fsize=300000"]}, ""),  # room for the file, but not for a ring
    ({"prefix": ["prlimit", "--fsize=1000"]}, "has no ring file: File too large"),
    ({"prefix": ["prlimit", "--nofile=4"]}, "has no ring file: Too many open files"),
    ({"HOPTAP_SLOTS": "1k"}, "has no ring file: Invalid argument"),
])
def test_journeys_through_a_program_with_no_ring_blame_the_tap(host, options, logged):
    forwarder = host.forwarder()
    forwarder.pause()
    first, second = host.start("obey", HOPTAP_PROCESS="first"), host.start("obey", HOPTAP_PROCESS="second", **options)
    host.order(first, 10)
    assert host.order(second, 10) == 10
    forwarder.resume()
    forwarder.wait_until(lambda datagrams: dropped_in(datagrams) == 10, "the first drops")
    host.order(first, 10)
    host.order(second, 10)
    second.communicate()
    forwarder.wait_until(lambda seen: any(one.flags & ENDED for one in seen), "the end")
    host.order(first, 3)  # for which the tap is not to blame
    assert dropped_in(forwarder.finish()) == 20 and logged in forwarder.log and not has_segment(second.pid)
    (host.folder / "config.yaml").write_text(RELAY)
    summary = hopstitch("analyze", forwarder.capture, "-c", host.folder / "config.yaml", "--json").stdout
    reasons = json.loads(summary)["paths"][0]["reasons"]
    assert {reason: count for reason, count in reasons.items() if count} == {"tap_ring_full": 20, "capture_ended": 3}


def test_programs_with_no_ring_file_count_together_for_a_later_forwarder(host):
    living = host.start("obey", HOPTAP_SLOTS="1k")
    host.order(living, 4)
    assert host.run("plain", 5, prefix=["prlimit", "--fsize=1000"]) == f"{-errno.EFBIG} 5\n"
    assert dropped_in(host.forwarder().finish()) == 9 and has_segment(living.pid)
    living.communicate()
    assert not has_segment(living.pid)


def test_a_tap_that_is_turned_off_is_silent(host):
    forwarder = host.forwarder()
    host.run("plain", 5, HOPTAP_SLOTS=0)
    assert forwarder.finish() == []


@pytest.mark.parametrize("forwarder_is", ["running", "paused", "started later"])
def test_marks_outlive_their_directory_also_of_threads_that_start_later(host, forwarder_is):
    forwarder = None if forwarder_is == "started later" else host.forwarder()
    if forwarder_is == "paused":
        forwarder.pause()
    program = host.start("obey_then_threads", 5)
    host.order(program, 2)
    if forwarder_is == "running":
        forwarder.wait_for_marks(2)
    shutil.rmtree(host.rings)
    host.order(program, 1)
    forwarder = forwarder or host.forwarder()
    forwarder.resume()
    forwarder.wait_for_marks(3)
    program.communicate()
    datagrams = forwarder.finish()
    assert len(marks_in(datagrams)) == 3 + 8 * 5 and not dropped_in(datagrams) and datagrams[-1].flags & ENDED


def test_a_removed_file_has_one_forwarder_only(host):
    old, program = host.forwarder(), host.start("obey")
    host.order(program, 1)
    old.wait_for_marks(1)
    old.pause()
    shutil.rmtree(host.rings)
    new = host.forwarder()
    host.order(program, 5)
    assert not marks_in(new.finish())
    old.resume()
    assert len(marks_in(old.finish())) == 6


def test_a_program_that_reuses_the_librarys_descriptor_keeps_its_file(host):
    forwarder = host.forwarder()
    host.run("reuses_descriptors", 5, HOPTAP_SLOTS=64)
    assert len(marks_in(forwarder.finish())) == 1 + 8 * 5


@pytest.fixture(scope="module")
def interrupted(installed):
    return installed.build("interrupted.c", "interrupted")


@only_x86
@pytest.mark.parametrize("kind", ["inlined", "called"])
def test_a_handler_at_any_instruction_of_a_mark_spoils_nothing_and_is_kept_or_counted(host, interrupted, kind):
    forwarder = host.forwarder("--poll", "0s" if kind == "inlined" else "1ms")
    rounds, dropped = map(int, host.run(kind, program=interrupted, HOPTAP_COUNTER="tsc").split())
    datagrams = forwarder.finish()
    marks = marks_in(datagrams)
    outer = [(mark.id, mark.link, mark.fields) for mark in marks if mark.point == "outer"]
    assert outer == [(n, None, {"text": "outer"} if kind == "called" else {}) for n in (0, *range(rounds + 1))]
    inner = [mark for mark in marks if mark.point != "outer"]
    assert all(mark.link == mark.id or mark.fields == {"text": "long enough for a second slot"} for mark in inner)
    assert 0 < dropped == dropped_in(datagrams) == 2 * (rounds + 1) - len(inner)


@only_x86
def test_a_handlers_marks_within_a_traced_call_are_kept_or_counted(host, interrupted):
    forwarder = host.forwarder()
    rounds, dropped = map(int, host.run("scope", program=interrupted, HOPTAP_COUNTER="tsc").split())
    forwarder.stop()
    marks = hopstitch("decode", forwarder.capture, "--protocol", "tap", "--json").stdout.splitlines()
    assert 0 < dropped == 2 * (rounds + 1) - len(marks) and f"; {dropped} events dropped" in forwarder.log
    tree = json.loads(hopstitch("profile", forwarder.capture, "--json").stdout)["tree"]
    assert [(row["name"], row["calls"]) for row in tree] == [("outer", rounds + 2)]


@only_x86
def test_the_released_header_still_works_and_its_marks_took_no_fewer_instructions(host, installed, interrupted):
    shutil.copy(Path(__file__).parent / "released/hoptap.h.txt", host.folder / "released.h")
    flags = "-include", host.folder / "released.h"
    forwarder = host.forwarder()
    host.run("varied", 3000, program=installed.build("subject.c", "old_subject", "-D_GNU_SOURCE", *flags))
    assert [mark.id for mark in marks_in(forwarder.finish())] == list(range(3000))
    old, new = (int(host.run("inlined", program=program, HOPTAP_COUNTER="tsc").split()[0])
                for program in (installed.build("interrupted.c", "old_interrupted", *flags), interrupted))
    assert new <= old


def test_names_reach_the_log_escaped(host):
    forwarder = host.forwarder()
    host.run("plain", HOPTAP_COUNTER="monotonic", HOPTAP_PROCESS="a\x1b[2J\x9b\u202eb")
    forwarder.stop()
    assert r"a\x1b[2J\xc2\x9b\xe2\x80\xaeb (pid" in forwarder.log
