"""Function entries and exits that a real LTTng records."""

import json
import os
import shutil
from pathlib import Path
from subprocess import PIPE

import pytest
from support.calls import by_path, compile_traced, profile
from support.lttng import lttng_session
from support.programs import BUILD, hopstitch, wait_for

SOURCE = Path(__file__).with_name("bursts.c")
CALLS, FILES = "enable-event -u lttng_ust_cyg_profile*", "enable-event -u lttng_ust_statedump:*,lttng_ust_lib:*"
CONTEXTS = "add-context -u -t vpid -t vtid"

pytestmark = pytest.mark.skipif(not shutil.which("lttng-sessiond"), reason="lttng-tools is not installed")


@pytest.fixture
def session(tmp_path):
    with lttng_session(tmp_path) as started:
        yield started


def launch(session, *words, probe="liblttng-ust-cyg-profile.so"):
    preload = f"LD_PRELOAD={probe}:liblttng-ust-dl.so"
    one_buffer = "taskset", "-c", min(os.sched_getaffinity(0))
    return session.start(*one_buffer, "env", preload, *words, stdin=PIPE, stdout=PIPE, bufsize=1)


def burst(program, count):
    program.stdin.write(f"{count}\n")
    assert program.stdout.readline() == "waiting\n"


def counts(report):
    return {path: row["calls"] for path, row in by_path(report["tree"]).items()}


def test_the_statedump_names_the_functions_of_each_process(session, tmp_path):
    plugin = compile_traced(SOURCE, tmp_path / "plugin.so", "-DPLUGIN", "-shared", "-fPIC", link=False)
    moving = compile_traced(SOURCE, tmp_path / "moving", "-Wl,--build-id=0x0123456789abcdef", link=False)
    fixed = compile_traced(SOURCE, tmp_path / "fixed", "-no-pie", link=False)
    session.lttng(CALLS, FILES, CONTEXTS, "start")
    launch(session, moving, plugin).communicate("3\n\n")
    launch(session, fixed, probe="liblttng-ust-cyg-profile-fast.so").communicate("2\n\n")
    session.lttng("destroy")
    expected = {"main": 2, "main>plugin": 1, "main>tick": 5, "main>tick>leaf": 45, "main>tick>woken": 2}
    report = profile(session.trace)
    assert counts(report) == expected and (report["threads"], report["gaps"]) == (2, 0)
    (tmp_path / "root").mkdir()
    moving.rename(tmp_path / "root/moving")
    shutil.copy(BUILD / "hoptapd", moving)
    assert f"{moving} was traced with build ID 0123456789abcdef" in hopstitch("profile", session.trace).stderr
    assert counts(profile(session.trace, "--sysroot", tmp_path / "root")) == expected


def test_a_statedump_names_the_calls_before_it_too(session, tmp_path):
    session.lttng(CALLS, CONTEXTS, "start")
    with launch(session, compile_traced(SOURCE, tmp_path / "program", link=False)) as program:
        burst(program, 3)
        session.lttng("stop")
        assert "lttng_ust_statedump" in hopstitch("profile", session.trace).stderr
        session.lttng(FILES, "start")

        def dumped():
            session.lttng("regenerate statedump", "stop", "start")
            return "[0x" not in hopstitch("profile", session.trace).stdout

        wait_for(dumped, "the statedump", seconds=20)
        program.communicate("\n2\n\n")
    session.lttng("destroy")
    assert counts(profile(session.trace)) == {"main": 1, "main>tick": 5, "main>tick>leaf": 45, "main>tick>woken": 2}


def test_no_call_is_timed_across_lost_events(session, tmp_path):
    """The burst overfills the buffer, so its last call loses its entry. That exit must not end an earlier call."""
    session.lttng("enable-channel -u calls --subbuf-size 4096 --num-subbuf 2", "enable-channel -u files",
                  f"{CALLS} -c calls", f"{FILES} -c files", CONTEXTS, "start")
    with launch(session, compile_traced(SOURCE, tmp_path / "program", link=False)) as program:
        burst(program, 1)
        program.stdin.write("\n")
        with session.consumer_stopped():
            burst(program, 1000)
        program.communicate("\n")
    session.lttng("destroy")
    report = profile(session.trace, "--chrome", tmp_path / "chrome")
    assert report["lost_events"] and report["events"] + report["lost_events"] == 2 * (1 + 10 * 1001 + 2)
    calls = [event for event in json.loads((tmp_path / "chrome").read_text())["traceEvents"] if event["ph"] == "X"]
    *whole, last = (call for call in calls if call["name"] == "tick")
    assert last["args"] == {"incomplete": True}
    assert sum("args" not in call for call in whole) > 5
