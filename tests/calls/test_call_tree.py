"""The engine's arithmetic, on traces whose every time is known."""

import json
import random
from collections import defaultdict

import pytest
from support.calls import T0, Thread, by_path, nested_as_a_viewer_would, profile
from support.messages import tap_record
from support.programs import SHARED, hopstitch


def figures(row, *keys):
    return tuple(row[key] for key in keys or ("calls", "total_ns", "self_ns"))


@pytest.fixture
def capture(tmp_path):
    """100 packets, of which number n spends n ns in `read`; and one more `read` from elsewhere."""
    thread = Thread(probe_ns=11)
    for number in range(1, 101):
        thread.call("packet", 10, ("parse", 20, ("read", number)), ("book", 30), ("book", 5))
    thread.call("timer", 1, ("read", 7))
    return thread.write(tmp_path / "calls.pcap")


def test_the_probes_cost_is_taken_out_of_every_time(capture):
    report = profile(capture)
    assert {path: figures(row) for path, row in by_path(report["tree"]).items()} == {
        "packet": (100, 11550, 1000), "packet>parse": (100, 7050, 2000), "packet>parse>read": (100, 5050, 5050),
        "packet>book": (200, 3500, 3500), "timer": (1, 8, 1), "timer>read": (1, 7, 7)}
    assert figures(by_path(report["tree"])["packet>parse>read"], "p50_ns", "p99_ns", "max_ns") == (50, 99, 100)
    assert figures(report["functions"][0], "name", "calls", "tail_calls", "self_ns") == ("read", 101, 0, 5057)
    assert report["probe_ns"] == 22 and "22.0ns a call, has been taken out" in report["notes"][0]


def test_a_root_gives_its_own_calls_and_its_slowest_beside_a_typical_one(capture):
    report = profile(capture, "--root", "parse")
    assert report["invocations"] == 100 and list(by_path(report["tree"])) == ["parse", "parse>read"]
    assert [one["total_ns"] for one in report["slowest"]] == [120, 119, 118, 117, 116]
    assert [figures(call, "name", "offset_ns", "total_ns") for call in report["slowest"][0]["calls"]] == [
        ("parse", 0, 120), ("read", 20, 100)]
    assert abs(report["typical"]["total_ns"] - 70) <= 3
    lines = [line.split() for line in hopstitch("profile", capture, "--root", "packet").stdout.splitlines()]
    assert "book 200 2 35ns 35ns 5ns 30ns 30ns".split() in lines
    assert ("book" + " (2 calls) 35ns" * 4).split() in lines


def test_callers_have_the_figures_of_the_calls_that_they_made(capture):
    callers = profile(capture, "--callers", "read")["callers"]
    assert [figures(row, "name", "calls", "total_ns") for row in callers] == [("parse", 100, 5050), ("timer", 1, 7)]


def test_a_short_table_keeps_the_heaviest_rows_and_says_what_is_left_out(capture):
    lines = hopstitch("profile", capture, "--rows", 2).stdout.splitlines()
    assert [line.split()[0] for line in lines[3:5]] == ["packet", "parse"] and "and 4 more" in lines[5]


def test_a_saved_profile_gives_the_same_report_and_takes_any_root(capture, tmp_path):
    saved = tmp_path / "saved"
    assert profile(capture, "--root", "packet", "-o", saved) == profile(saved)
    assert profile(saved, "--root", "read")["tree"] == profile(capture, "--root", "read")["tree"]
    assert saved.stat().st_size < capture.stat().st_size / 10


def test_a_damaged_or_newer_profile_is_refused(capture, tmp_path):
    saved = tmp_path / "saved"
    profile(capture, "-o", saved)
    whole = saved.read_bytes()
    for content, message in [(whole[:-9], "damaged or cut short"), (whole[:40] + b"xx" + whole[42:], "damaged"),
                             (whole[:7] + b"\2" + whole[8:], "has version 2")]:
        saved.write_bytes(content)
        assert message in hopstitch("profile", saved, status=2).stderr


def test_exports(capture, tmp_path):
    folded = hopstitch("profile", capture, "--root", "packet", "--folded", "-").stdout.splitlines()
    assert sorted(folded) == ["packet 1000", "packet;book 3500", "packet;parse 2000", "packet;parse;read 5050"]
    trace = json.loads(hopstitch("profile", capture, "--chrome", "-").stdout)
    calls = [event for event in trace["traceEvents"] if event["ph"] == "X"]
    assert len(calls) == 502 and trace["traceEvents"][0]["args"] == {"name": "main"}
    first = next(call for call in calls if call["name"] == "read")
    assert int(trace["otherData"]["origin_ns"]) + round(first["ts"] * 1000) == T0 + 52 and first["dur"] == 0.012


def test_a_saved_profiles_invocations_nest_though_calls_read_below_zero(tmp_path):
    thread = Thread(probe_ns=11)
    for number in range(20):
        thread.call("packet", number, ("parse", -4, ("read", 9), ("read", -6)), ("book", 0), ("book", 5))
    profile(thread.write(tmp_path / "calls.pcap"), "--root", "packet", "-o", tmp_path / "saved")
    whole = json.loads(hopstitch("profile", tmp_path / "saved", "--chrome", "-").stdout)["traceEvents"]
    assert [event["ph"] for event in whole] == ["X"] * 36
    trace = json.loads(hopstitch("profile", tmp_path / "saved", "--chrome", "-", "--pairs").stdout)
    assert nested_as_a_viewer_would(trace) == {
        "packet": 6, "packet>parse": 6, "packet>parse>read": 12, "packet>book": 12}
    begin, end = [event["ts"] for event in trace["traceEvents"] if event["name"] == "packet"][-2:]
    assert round(1000 * (end - begin)) == 23


def test_mistakes_are_named(capture, tmp_path):
    assert "no call of 'pars'; it has 'parse'" in hopstitch("profile", capture, "--root", "pars", status=2).stderr
    assert "would be overwritten" in hopstitch("profile", capture, "-o", capture, status=2).stderr
    assert "No such file" in hopstitch("profile", tmp_path / "absent", status=2).stderr
    assert "No space" in hopstitch("profile", capture, "--folded", "/dev/full", status=2).stderr
    assert "--sysroot absent: No such" in hopstitch("profile", capture, "--sysroot", "absent", cwd=tmp_path).stderr
    marks = Thread()
    marks.mark("point", 1)
    assert "-finstrument-functions" in hopstitch("profile", marks.write(tmp_path / "marks.pcap"), status=2).stderr


def test_a_trace_that_begins_mid_stack_is_put_beneath_the_callers_that_show_later(tmp_path):
    thread = Thread()
    thread.call("leaf", 5)
    thread.leave("middle")
    thread.call("middle", 1, ("leaf", 7))
    thread.leave("main")
    tree = by_path(profile(thread.write(tmp_path / "calls.pcap"))["tree"])
    assert {path: figures(row, "calls", "incomplete", "total_ns") for path, row in tree.items()} == {
        "main": (0, 1, 0), "main>middle": (1, 1, 8), "main>middle>leaf": (2, 0, 12)}


@pytest.mark.parametrize("loss, counter", [("dropped", "lost_events"), ("sequence", "lost_datagrams")])
def test_a_call_that_touches_a_gap_is_counted_but_not_timed(tmp_path, loss, counter):
    thread = Thread()
    thread.call("work", 100)
    thread.enter("work")
    thread.flush()
    setattr(thread, loss, getattr(thread, loss) + 3)
    thread.now += 10**6
    thread.leave("work")
    thread.flush()
    thread.packets.append(thread.packets[0])  # a mirror's copy
    report = profile(thread.write(tmp_path / "calls.pcap"))
    assert figures(report["functions"][0], "calls", "incomplete", "total_ns", "max_ns") == (2, 2, 100, 100)
    assert figures(report, "gaps", counter) == (1, 3)
    lines = hopstitch("profile", tmp_path / "calls.pcap", "--root", "work").stdout.splitlines()
    assert "work * 2 1 100ns 100ns 100ns 100ns 100ns".split() in map(str.split, lines)


# Limit: depth of a call path
def test_deep_recursion_keeps_exact_counts_in_a_bounded_tree(tmp_path):
    thread = Thread()
    for event in [thread.enter] * 3000 + [thread.leave] * 3000:
        event("again")
        thread.now += 1
    report = profile(thread.write(tmp_path / "calls.pcap"))
    assert figures(report["functions"][0]) == (3000, 5999, 5999) and len(report["tree"]) == 512


def test_tail_calls_in_a_ring_are_all_counted_and_end_with_the_call_that_began_them(tmp_path):
    starts = {"main": 0x1000, "even": 0x2000, "odd": 0x3000}
    branches = [("call", "main", "even", 0), *[("jmp", "even", "odd", 0), ("jmp", "odd", "even", 0)] * 100,
                ("return", "even", "main", 13)]
    (tmp_path / "text").write_text("".join(
        f"1/1 5.{10 * n:09}: 1 branches:u: {kind} {starts[source] + 8:x} {source}+0x8 (/a) => "
        f"{starts[target] + offset:x} {target}+{offset:#x} (/a)\n"
        for n, (kind, source, target, offset) in enumerate(branches)))
    report = profile(tmp_path / "text")
    assert {row["name"]: figures(row, "calls", "tail_calls") for row in report["functions"] if row["calls"]} == {
        "even": (101, 100), "odd": (100, 100)}
    assert by_path(report["tree"])["main>even"]["total_ns"] == 2010 and len(report["tree"]) < 20


@pytest.mark.parametrize("step", [1, 10, 10.02, 1000])
def test_the_clocks_real_step_is_found(tmp_path, step):
    thread, chance, ticks = Thread(), random.Random(1), 0
    for event in [thread.enter, thread.leave] * 300:
        ticks += chance.randrange(1, 20)
        thread.now = T0 + int(ticks * step)
        event("work")
    assert profile(thread.write(tmp_path / "calls.pcap"))["resolution_ns"] == int(step)


@pytest.mark.parametrize("seed", range(5))
def test_random_calls_of_several_threads_add_up_as_a_model_says(tmp_path, seed):
    chance, paths, functions = random.Random(seed), defaultdict(list), defaultdict(lambda: [0, 0, 0])

    def invent(above):
        name, own = chance.choice("abcde"), chance.randrange(200)
        inner = [invent([*above, name]) for _ in range(chance.randrange(3) if len(above) < 6 else 0)]
        total = own + sum(time for _, time in inner)
        paths[">".join([*above, name])].append((total, own))
        for index, part in enumerate((1, total * (name not in above), own)):
            functions[name][index] += part
        return (name, own, *(call for call, _ in inner)), total

    threads = [Thread(run=number, probe_ns=3 * number) for number in range(3)]
    for _ in range(200):
        chance.choice(threads).call(*invent([])[0])
    report = profile(threads[0].write(tmp_path / "calls.pcap", *threads[1:]))
    assert {row["name"]: list(figures(row)) for row in report["functions"]} == functions
    assert {path: (*figures(row), row["max_ns"]) for path, row in by_path(report["tree"]).items()} == {
        path: (len(calls), *map(sum, zip(*calls)), max(calls)[0]) for path, calls in paths.items()}


def test_damaged_datagrams_are_counted_and_never_fatal(capture):
    whole, chance, errors = capture.read_bytes(), random.Random(1), 0
    for _ in range(20):
        damaged = bytearray(whole)
        for _ in range(30):
            damaged[chance.randrange(130, 900)] = chance.randrange(256)
        capture.write_bytes(damaged)
        errors += profile(capture, "--root", "packet")["decode_errors"]
    assert errors


def test_lttng_counts_match_the_published_ones():
    traces = SHARED / "data" / "traces"
    if not traces.is_dir():
        pytest.skip(f"{traces} is absent")
    expected = json.loads((traces / "EXPECTED.json").read_text())["ctf"]["glxgears-cyg-profile"]
    report = profile(traces / "ctf/glxgears-cyg-profile", "--symbols", traces / "ctf/glxgears-symbols.txt")
    assert {row["name"]: row["calls"] for row in report["functions"]} == expected["calls"]
    assert {row["name"]: row["total_ns"] for row in report["functions"] if row["total_ns"]} == expected[
        "inclusive_ns_of_completed_calls"]


@pytest.mark.parametrize("late, behind_ms, lost", [(5, 90, 0), (5, 120, 1), (0, 90, 0)])
def test_a_datagram_that_was_overtaken_is_waited_for(tmp_path, late, behind_ms, lost):
    thread = Thread()
    for _ in range(200):
        thread.call("work", 10**6)
        thread.flush()
    time_ns, packet = thread.packets[late]
    thread.packets[late] = time_ns + behind_ms * 10**6, packet
    report = profile(thread.write(tmp_path / "calls.pcap"))
    assert (report["functions"][0]["calls"], report["gaps"], report["lost_datagrams"]) == (200 - lost, lost, lost)


# Limit: tap datagrams that wait
@pytest.mark.parametrize("count, lost", [(1000, 0), (1200, 1)])
def test_only_so_many_datagrams_wait_for_one(tmp_path, count, lost):
    thread = Thread()
    for number in range(count):
        thread.call("work", 10)
        thread.records += [tap_record(99, bytes(60000))] * (number > 1)
        thread.flush()
    thread.packets[1] = thread.now + 1, thread.packets[1][1]
    assert profile(thread.write(tmp_path / "calls.pcap"))["lost_datagrams"] == lost


def test_calls_after_the_clock_is_set_back_keep_their_times(tmp_path):
    thread = Thread()
    for number in range(20):
        thread.now -= 10**9 * (number == 5)
        thread.call("outer", 100, ("inner", 50))
    outer = by_path(profile(thread.write(tmp_path / "in.pcap"))["tree"])["outer"]
    assert (outer["calls"], outer["total_ns"]) == (20, 20 * 150)


def test_names_in_a_chrome_trace_cannot_control_or_reorder_text(tmp_path):
    thread = Thread()
    thread.name = "a\x1b\x9b\u202e"
    thread.call("b\u2066é", 100)
    hopstitch("profile", thread.write(tmp_path / "in.pcap"), "--chrome", tmp_path / "out.json")
    named, call = json.loads((tmp_path / "out.json").read_text())["traceEvents"]
    assert (named["args"]["name"], call["name"]) == (r"a\x1b\xc2\x9b\xe2\x80\xae", r"b\xe2\x81\xa6é")
