"""libhoptap in real programs, seen through hoptapd."""

import errno
import json
import os
import signal
import stat
import subprocess
import sys
from collections import Counter

import pytest
from support.programs import BUILD, hopstitch, wait_for
from support.tap import ENDED, dropped_in, marks_in

STRICT = ["-pedantic", "-Wshadow", "-Wconversion", "-Wcast-qual", "-Wundef"]


def forms(lap):
    return [
        ("largest", 2**64 - 1, None, {}),
        ("negative", str(-(2**63)), None, {}),
        ("either", 0 if lap else "-1", None, {}),
        ("text", "042", None, {}),
        ("null", "", None, {}),
        ("wide", "w" * 255, None, {}),
        ("numbers", 5, 6, {}),
        ("mixed", 5, "C6", {}),
        ("minus", 5, "-6", {}),
        ("one", 7, None, {"change": -3}),
        ("fields", 8, None, {"i": -2, "u": 2**64 - 1, "f": 0.1, "t": "ABCD"}),
        ("once", lap + 1, None, {}),
    ]


CPP_FORMS = [
    ("temporary", "a" * 40, "7", {"side": -1}),
    ("template", 1, None, {"value": 2.5}),
    ("template", 1, None, {"value": "two"}),
]


@pytest.mark.parametrize(
    "compiler, flags, static",
    [
        ("gcc", ["-std=c11"], False),
        ("gcc", ["-O0", "-static"], True),
        ("g++", ["-std=c++11", "-Wold-style-cast"], False),
    ],
)
def test_every_form_of_mark_arrives_as_written(host, installed, compiler, flags, static):
    program = installed.build("forms.c", f"forms{flags[0]}", *STRICT, *flags, compiler=compiler, static=static)
    forwarder = host.forwarder("--host", "trade01")
    assert host.run(program=program) == "2\n"
    datagrams = forwarder.finish()
    seen = [(mark.point, mark.id, mark.link, mark.fields) for mark in marks_in(datagrams)]
    assert seen == forms(0) + forms(1) + (CPP_FORMS if compiler == "g++" else [])
    assert {datagram.names for datagram in datagrams} == {("trade01", "forms", "v1.2")}


def test_disabled_marks_need_no_library_and_evaluate_nothing(host, installed):
    program = installed.build("forms.c", "disabled", *STRICT, "-DHOPTAP_DISABLE", static=True)
    assert host.run(program=program) == "0\n"
    assert "hoptap" not in subprocess.check_output(["nm", program], text=True)


@pytest.mark.parametrize("language", ["c", "c++"])
def test_a_fraction_as_id_does_not_compile(installed, language):
    words = ["gcc", "-x", language, f"-I{installed.include}", "-c", "-o", installed.root / "no.o", "-"]
    source = '#include <hoptap.h>\nvoid f(double x) { HOPTAP_MARK("p", x); }'
    done = subprocess.run(words, input=source, capture_output=True, text=True)
    assert done.returncode and "an ID is an integer or text" in done.stderr


def test_the_tap_needs_only_libc_and_exports_only_its_versioned_interface(installed):
    for binary in (installed.lib / "libhoptap.so.1", BUILD / "hoptapd"):
        lines = subprocess.check_output(["objdump", "-p", binary], text=True).splitlines()
        assert {line.split()[1] for line in lines if "NEEDED" in line and "ld-linux" not in line} == {"libc.so.6"}
    exported = subprocess.check_output(["nm", "-Dj", "--defined-only", installed.lib / "libhoptap.so"], text=True)
    names = ["describe", "dropped", "enter", "leave", "prepare", "write", "writer_"]
    hooks = {"__cyg_profile_func_enter", "__cyg_profile_func_exit"}
    assert set(exported.split()) == {"HOPTAP_1", *hooks, *(f"hoptap_{name}@@HOPTAP_1" for name in names)}
    archived = subprocess.check_output(["nm", "-gj", "--defined-only", installed.lib / "libhoptap.a"], text=True)
    assert all(name.startswith("hoptap_") for name in set(archived.split()) - hooks)


FROM_PYTHON = """
import ctypes, struct, sys
library = ctypes.CDLL(sys.argv[1])
name, label = ctypes.create_string_buffer(b"script"), ctypes.create_string_buffer(b"size")
point = ctypes.create_string_buffer(struct.pack("PQQ", ctypes.addressof(name), 0, 0))
for kind, count in (2, 2), (3, 2), (9, 2), (2, 0), (2, 2):
    values = struct.pack("PIIQ" * 2, 0, 2, 0, 42, ctypes.addressof(label), kind, 0, 100)
    library.hoptap_write(point, 0, values, ctypes.c_size_t(count))
print(library.hoptap_describe(b"late", None))
"""


def test_other_languages_use_the_c_interface_and_their_mistakes_are_counted(host, installed):
    forwarder = host.forwarder()
    assert int(host.run("-c", FROM_PYTHON, installed.lib / "libhoptap.so.1", program=sys.executable)) == -errno.EBUSY
    datagrams = forwarder.finish()
    seen = [(mark.point, mark.id, mark.fields, mark.dropped_before) for mark in marks_in(datagrams)]
    assert seen == [("script", 42, {"size": 100}, 0), ("script", 42, {"size": 100}, 3)]


def test_names_default_to_the_program_and_its_build_id(host):
    forwarder = host.forwarder()
    host.run("plain")
    host.run("plain", HOPTAP_PROCESS="gateway", HOPTAP_BUILD="2.0")
    notes = subprocess.check_output(["readelf", "-n", host.subject], text=True)
    build_id = notes.split("Build ID: ")[1][:12]
    node = os.uname().nodename
    assert {one.names for one in forwarder.finish()} == {(node, "subject", build_id), (node, "gateway", "2.0")}


def test_a_mark_makes_no_system_call_allocation_or_page_fault(host):
    allocations, faults, dropped = map(int, host.run("sealed", 400000, HOPTAP_SLOTS=262144).split())
    assert allocations == 0 and dropped > 0
    assert faults < 10  # the program's own code may still be paged in; the ring alone has 2,048 pages
    host.run("unsealed", status=-signal.SIGSYS)  # the guard does catch the set-up's calls


def test_a_full_ring_drops_counts_and_recovers(host):
    forwarder = host.forwarder()
    forwarder.pause()
    program = host.start("obey", HOPTAP_SLOTS=1024)
    assert host.order(program, 2000) == 976
    forwarder.resume()
    forwarder.wait_until(lambda datagrams: dropped_in(datagrams) == 976, "the drops of a thread that is now quiet")
    assert host.order(program, 5) == 976
    seen = [(mark.id, mark.dropped_before) for mark in marks_in(forwarder.finish())]
    assert seen == [(n, 0) for n in range(1024)] + [(n, 976) for n in range(2000, 2005)]


TWO_PROCESSES = """
streams: [{name: app, protocol: tap}]
paths:
  - name: relay
    timeout: 30s
    steps:
      - {name: sent, stream: app, type: counted, where: {process: first}, id: id}
      - {name: received, stream: app, type: counted, where: {process: second}, id: id}
lateness: 30s
"""


def test_journeys_that_a_full_ring_cut_short_blame_the_tap(host):
    forwarder = host.forwarder()
    forwarder.pause()
    host.run("plain", 2000, HOPTAP_PROCESS="first")
    host.run("plain", 2000, HOPTAP_PROCESS="second", HOPTAP_SLOTS=1024)
    forwarder.resume()
    forwarder.stop()
    config = host.folder / "config.yaml"
    config.write_text(TWO_PROCESSES)
    (path,) = json.loads(hopstitch("analyze", forwarder.capture, "-c", config, "--json").stdout)["paths"]
    assert path["journeys"] == {"complete": 1024, "partial": 0, "filtered": 0, "lost": 976}
    assert {reason: count for reason, count in path["reasons"].items() if count} == {"tap_ring_full": 976}


def test_a_small_ring_under_load_accounts_for_every_mark_in_its_place(host):
    forwarder = host.forwarder("--poll", "10us")
    host.run("varied", 6000, HOPTAP_SLOTS=256)
    datagrams = forwarder.finish()
    marks = marks_in(datagrams)
    assert len(marks) + dropped_in(datagrams) == 6000
    for place, mark in enumerate(marks):
        letter = chr(ord("a") + mark.id % 26)
        texts = {"a": letter * (mark.id * 7 % 256), "b": letter * (mark.id * 13 % 256)}
        assert mark.fields == (texts if mark.id % 3 else {})
        assert mark.id == place + mark.dropped_before
    assert [one.sequence for one in datagrams] == list(range(len(datagrams)))
    assert max(one.size for one in datagrams) <= 1472


def test_threads_have_their_own_rings(host):
    forwarder = host.forwarder()
    host.run("threads", 2000)
    marks = marks_in(forwarder.finish())
    for worker in range(8):
        own = [mark for mark in marks if mark.thread == f"worker-{worker}"]
        assert [(mark.id, mark.fields) for mark in own] == [(n, {"worker": worker}) for n in range(2000)]
        assert [mark.time for mark in own] == sorted(mark.time for mark in own)


def test_threads_that_exit_hand_on_their_rings_and_lose_nothing(host):
    forwarder = host.forwarder()
    forwarder.pause()
    program = host.start("churn", 3)
    program.stdout.readline()
    assert host.files()[0].stat().st_size < 3_000_000  # one ring
    forwarder.resume()
    seen = Counter((mark.thread, mark.fields["worker"]) for mark in marks_in(forwarder.finish()))
    assert seen == {(f"worker-{n}", n): 3 for n in range(300)}


def test_threads_that_overfill_their_rings_take_bounded_memory_and_are_counted(host):
    program = host.start("churn", 100, HOPTAP_SLOTS=256)
    program.stdout.readline()
    assert host.files()[0].stat().st_size < 1_000_000
    datagrams = host.forwarder().finish()
    assert len(marks_in(datagrams)) + dropped_in(datagrams) == 300 * 100
    assert all(mark.thread == f"worker-{mark.fields['worker']}" for mark in marks_in(datagrams))


def test_the_child_of_a_fork_is_a_run_of_its_own(host):
    forwarder = host.forwarder()
    host.run("forked")
    datagrams = forwarder.finish()
    by_run = {}
    for datagram in datagrams:
        by_run.setdefault((datagram.run, datagram.pid), []).extend((mark.point, mark.id) for mark in datagram.marks)
    assert sorted(map(sorted, by_run.values())) == [
        [("child", 1), *(("counted", n) for n in range(100, 110)), ("worked", 0)],
        [*(("counted", n) for n in range(20)), ("parent", 1), ("worked", 0)],
    ]
    assert all(mark.tid == mark.pid for mark in marks_in(datagrams) if mark.point == "counted")


def test_forking_while_threads_come_and_go(host):
    forwarder = host.forwarder()
    host.run("forks_among_threads", HOPTAP_SLOTS=64)
    assert sorted(mark.id for mark in marks_in(forwarder.finish()) if mark.point == "child") == list(range(30))


def test_a_daemon_keeps_its_ring_and_lets_go_of_its_parents(host):
    forwarder = host.forwarder()
    parent = host.start("daemonised")
    host.order(parent, 1)
    forwarder.wait_until(lambda datagrams: any(one.flags & ENDED for one in datagrams), "the parent's end")
    host.order(parent, 2)
    datagrams = forwarder.finish()
    assert [one.pid for one in datagrams if one.flags & ENDED] == [parent.pid]
    assert [mark.id for mark in marks_in(datagrams) if mark.pid != parent.pid] == [0, 1, 2]


@pytest.mark.parametrize("forwarder_first", [True, False])
def test_marks_made_just_before_kill_9_arrive_and_the_ring_is_removed(host, forwarder_first):
    forwarder = host.forwarder() if forwarder_first else None
    host.run("killed", 5000, status=-signal.SIGKILL)
    forwarder = forwarder or host.forwarder()
    wait_for(lambda: not host.files(), "the ring's removal")
    datagrams = forwarder.finish()
    assert [mark.id for mark in marks_in(datagrams)] == list(range(5000))
    assert datagrams[-1].flags & ENDED


def test_with_no_forwarder_nothing_is_left_behind(host):
    living = host.start("obey")
    host.order(living, 1)
    kept = host.files()
    for _ in range(3):
        host.run("killed", status=-signal.SIGKILL)
        assert len(host.files()) == 2
    assert host.run("plain", 100000) == f"0 {100000 - 65536}\n"
    assert host.files() == kept


def test_rings_are_private_whatever_the_umask(host):
    host.order(host.start("obey", prefix=["sh", "-c", 'umask 0; exec "$@"', "sh"]), 1)
    assert [stat.S_IMODE(path.stat().st_mode) for path in (host.rings, *host.files())] == [0o700, 0o600]


@pytest.mark.parametrize("fault, failure", [("open", errno.EPERM), ("link", errno.ENOTDIR), ("owner", errno.EPERM)])
def test_a_directory_that_is_not_private_is_refused(host, fault, failure):
    target = host.folder / "target" if fault == "link" else host.rings
    target.mkdir(0o700)
    if fault == "link":
        host.rings.symlink_to(target)
    elif fault == "open":
        target.chmod(0o777)
    elif os.geteuid() == 0:
        os.chown(target, 65534, 65534)
    else:
        pytest.skip("only root can give a directory away")
    assert host.run("plain", 5) == f"{-failure} 5\n"
    assert not host.files()


@pytest.mark.parametrize(
    "options, failure",
    [
        ({"HOPTAP_SLOTS": 0}, errno.ECANCELED),
        ({"HOPTAP_SLOTS": "1k"}, errno.EINVAL),
        ({"HOPTAP_COUNTER": "sundial"}, errno.EINVAL),
        ({"prefix": ["prlimit", "--fsize=1000"]}, errno.EFBIG),
    ],
)
def test_a_program_that_gets_no_ring_runs_unharmed(host, options, failure):
    assert host.run("plain", 5, **options) == f"{-failure} 5\n"


def test_marks_of_a_thread_with_no_room_for_its_ring_are_reported(host):
    forwarder = host.forwarder()
    assert host.run("plain", 7, prefix=["prlimit", "--fsize=300000"]) == f"{-errno.EFBIG} 7\n"
    assert forwarder.finish()[-1].dropped == {0: 7}


# Limit: a process's points
def test_points_past_the_tables_end_are_counted(host):
    forwarder = host.forwarder()
    dropped = int(host.run("many_points"))
    datagrams = forwarder.finish()
    assert 0 < dropped == dropped_in(datagrams)
    assert [mark.id for mark in marks_in(datagrams)] == list(range(20000 - dropped))
