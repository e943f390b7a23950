"""Real programs, through libhoptap, hoptapd and `record`."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from support.calls import RECEIVE_PATH, by_path, compile_traced, diff, profile
from support.programs import BUILD, hopstitch
from support.tap import Forwarder

SOURCE = Path(__file__).parent / "traced.cc"


def record(capture, *words, **variables):
    hopstitch("record", "-o", capture, "--", *words, env=os.environ | variables)
    return capture


def counts(report):
    return {path: row["calls"] for path, row in by_path(report["tree"]).items()}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("traced")
    return (compile_traced(SOURCE, folder / "program", compiler="g++"),
            compile_traced(SOURCE, folder / "plugin.so", "-DPLUGIN", "-shared", "-fPIC", compiler="g++"))


@pytest.mark.parametrize("counter", ["", "monotonic"])
def test_every_call_has_its_own_path(built, tmp_path, counter):
    capture = record(tmp_path / "calls.pcap", *built, 5, HOPTAP_COUNTER=counter)
    report, add = profile(capture), "desk::Book::add(int)"
    assert counts(report) == {
        "main": 1, "main>jumps": 1, "main>jumps>doomed": 4, "main>jumps>doomed>jumper": 4, "main>jumps>leaf": 2,
        "main>jumps>inlined": 4, "main>jumps>inlined>leaf": 4,
        "main>throws": 1, f"main>throws>{add}": 1, f"main>throws>{add}>{add}": 1, f"main>throws>{add}>{add}>{add}": 1,
        "main>throws>leaf": 1, "main>plugin": 1, "main>plugin>plugin_detail()": 1, "main>plugin>leaf": 1,
        "main>on_signal": 1, "main>on_signal>leaf": 1, "worker": 1, "worker>leaf": 5,
        "main>blocks": 1, "main>blocks>outer": 1, "main>blocks>outer>inner": 3, "main>blocks>outer>inner>leaf": 2,
        "forked": 1, "forked>forked": 1}
    assert {row["name"] for row in report["functions"] if row["incomplete"]} == {"doomed", "jumper"}
    assert report["threads"] == 3 and report["probe_ns"] > 0 and report["gaps"] == 0
    assert profile(capture, "--chrome", tmp_path / "chrome") == report  # an export leaves the engine no shortcut
    assert profile(capture, "--root", "desk::Book::add")["invocations"] == 1
    (mark,) = hopstitch("decode", capture, "--protocol", "tap", "--json").stdout.splitlines()
    assert json.loads(mark)["type"] == "seen"


def test_scopes_need_no_compiler_option_and_can_be_compiled_out(tmp_path):
    source = tmp_path / "scopes.c"
    source.write_text("""#include <hoptap.h>
        static int step(int n) { HOPTAP_FUNCTION(); if (n) { HOPTAP_SCOPE("odd"); return 1; } return 0; }
        int main(void) { HOPTAP_SCOPE("all"); return step(0) + step(1) - 1; }""")
    program = compile_traced(source, tmp_path / "scopes", "-std=c11", "-pedantic", instrument=False)
    assert counts(profile(record(tmp_path / "calls.pcap", program))) == {"all": 1, "all>step": 2, "all>step>odd": 1}
    compile_traced(source, tmp_path / "plain", "-DHOPTAP_DISABLE", instrument=False, link=False)


def test_record_loses_nothing_however_small_the_ring(built, tmp_path):
    report = profile(record(tmp_path / "calls.pcap", *built, 3000, HOPTAP_SLOTS="256"))
    assert (counts(report)["worker>leaf"], report["lost_events"]) == (3000, 0)


def test_a_live_program_never_waits_and_its_losses_are_counted(built, tmp_path):
    forwarder = Forwarder(tmp_path / "rings", tmp_path / "calls.pcap")
    forwarder.pause()
    try:
        variables = {"HOPTAP_DIR": str(tmp_path / "rings"), "HOPTAP_SLOTS": "256"}
        subprocess.run([*built, "3000"], env=os.environ | variables, check=True, timeout=60)
    finally:
        forwarder.resume()
        forwarder.stop()
    report = profile(forwarder.capture)
    leaf, worker = (by_path(report["tree"])[path] for path in ("worker>leaf", "worker"))
    assert 2 * leaf["calls"] - leaf["incomplete"] + 1 + report["lost_events"] == 6002
    assert (worker["incomplete"], worker["p50_ns"]) == (1, None)


def test_a_replaced_binary_is_named_by_its_build_id_and_found_in_a_sysroot(tmp_path):
    program = compile_traced(RECEIVE_PATH, tmp_path / "program", "-no-pie", "-Wl,--build-id=0x0123456789abcdef",
                             link=False)
    capture = record(tmp_path / "calls.pcap", "env", f"LD_PRELOAD={BUILD}/.libs/libhoptap.so", program, 3)
    kept = tmp_path / "root" / program.relative_to("/")
    kept.parent.mkdir(parents=True)
    program.rename(kept)
    shutil.copy(BUILD / "hoptapd", program)
    done = hopstitch("profile", capture, "--json")
    assert "0123456789abcdef" in done.stderr and str(program) in done.stderr
    assert all(row["name"].startswith("[program+0x") for row in json.loads(done.stdout)["functions"])
    assert counts(profile(capture, "--sysroot", tmp_path / "root"))["main>on_packet>update_book"] == 24
    (tmp_path / "listing").write_bytes(subprocess.check_output(["nm", kept]))
    assert counts(profile(capture, "--symbols", tmp_path / "listing"))["main>on_packet>update_book"] == 24


def test_the_examples_extra_lock_is_its_only_new_call(tmp_path):
    captures = [record(tmp_path / f"{n}.pcap", compile_traced(RECEIVE_PATH, tmp_path / f"v{n}", f"-DVERSION={n}"), 2000)
                for n in (1, 2)]
    changes = diff(*captures, "--root", "on_packet", "--threshold", "1s", status=0)["changes"]
    assert [(change["path"], change["calls_after"]) for change in changes if "calls" in change["cause"]] == [
        (["on_packet", "parse_quote", "find_symbol", "read_under_lock"], 8)]
