"""`hopstitch profile` and `diff` on generated traces, against the stepping and against perf's own decoder."""

import json
import shutil
import subprocess
from collections import Counter

import pytest
from support.calls import nested_as_a_viewer_would
from support.perf_data import PerfData, one_thread
from support.programs import BUILD, ROOT, hopstitch
from support.pt_packets import MTC_NS, SYSCALL_NS, Cpu, unambiguous
from support.stepping import functions, step

FIELDS = "pid,tid,time,flags,ip,sym,symoff,addr"


def profile(*words, **options):
    return json.loads(hopstitch("profile", *words, "--json", **options).stdout)


def by_name(report):
    return {function["name"]: function for function in report["functions"]}


def by_path(report):
    path, rows = [], {}
    for row in report["tree"]:
        path[row["depth"]:] = [row["name"]]
        rows[tuple(path)] = row
    return rows


def plain_calls(report):
    return +Counter({name: row["calls"] - row["tail_calls"] for name, row in by_name(report).items()})


def own_functions(run):
    return {run.bias + address: name for name, (address, _) in functions(run.program).items() if ".cold" not in name}


@pytest.fixture(scope="module")
def trace(run, tmp_path_factory):
    return one_thread(run, Cpu().execute(run).data).save(tmp_path_factory.mktemp("trace") / "perf.data")


@pytest.fixture(scope="module")
def report(trace):
    return profile(trace)


def test_counts_agree_with_the_stepping(run, report):
    names, called, jumped_to = own_functions(run), Counter(), Counter()
    for (address, _), (target, _) in zip(run.steps, run.steps[1:]):
        kind = run.kinds[address][0]
        if kind in ("call", "indirect call"):
            called[names.get(target)] += 1
        elif kind != "return" and target in names:
            jumped_to[names[target]] += 1
    found = by_name(report)
    assert sum(plain_calls(report).values()) == sum(called.values())
    assert called["handle"] == 60 and jumped_to["leaf"] == 20 and called["book::update(double)"] == 15
    for name in (set(called) | set(jumped_to)) - {None}:
        assert (found[name]["calls"], found[name]["tail_calls"]) == (called[name] + jumped_to[name], jumped_to[name])
    assert (report["gaps"], report["decode_errors"]) == (0, 0)


def test_paths_and_instructions_agree_with_the_stack_pointer(run, trace):
    """A function has ended once the stack pointer is above where it was on entry, however that came about."""
    names, stack, calls, instructions = own_functions(run), [], Counter(), Counter()
    for address, pointer in run.steps:
        while stack and pointer > stack[-1][1]:
            stack.pop()
        if address in names:
            stack.append(((*(stack[-1][0] if stack else ()), names[address]), pointer))
            calls[stack[-1][0]] += 1
        instructions.update(path for path, _ in stack)
    rows = {path[path.index("main"):]: row for path, row in by_path(profile(trace)).items() if "main" in path}
    own = {path: row for path, row in rows.items() if set(path) <= set(names.values()) and len(path) > 1}
    assert {path: row["calls"] for path, row in own.items()} == {path: n for path, n in calls.items() if len(path) > 1}
    assert {("main", "with_longjmp", "leaf"), ("main", "with_exception", "leaf")} <= set(own)
    for path, row in own.items():
        if not {"jump_out", "passes_exception"} & set(path):  # these move the pointer a little before they jump
            assert row["instructions"] == instructions[path], path


def test_stubs_libraries_and_the_kernel_are_shown(report):
    paths = {path[-3:] for path in by_path(report)}
    assert ("library_scale@plt", "library_scale", "library_helper") in paths
    found = by_name(report)
    assert found["library_scale"]["calls"] == found["library_scale"]["tail_calls"] == 60
    assert found["getppid"]["untraced_ns"] == SYSCALL_NS
    assert not any("cold" in name for name in found)


def test_times_follow_the_trace(report):
    handle = by_name(report)["handle"]
    # A direct call has the time of the packet before it, a few instructions earlier.
    assert handle["instructions"] <= handle["total_ns"] <= handle["instructions"] + 10 * handle["calls"]


def test_a_coarse_clock_is_reported(run, tmp_path):
    path = one_thread(run, Cpu(clock="mtc").execute(run).data, clock="mtc").save(tmp_path / "perf.data")
    assert profile(path)["resolution_ns"] == MTC_NS


def test_the_chrome_trace_nests_calls_that_share_a_time(run, tmp_path):
    path = one_thread(run, Cpu(clock="mtc").execute(run).data, clock="mtc").save(tmp_path / "perf.data")
    assert "add --pairs" in hopstitch("profile", path, "--chrome", tmp_path / "chrome").stderr
    report = profile(path, "--root", "handle", "--chrome", tmp_path / "chrome", "--pairs")
    assert nested_as_a_viewer_would(json.loads((tmp_path / "chrome").read_text())) == {
        ">".join(names): row["calls"] for names, row in by_path(report).items()}


@pytest.mark.parametrize("branches, fields", [("be", FIELDS), ("cre", "+flags,+addr")])
def test_counts_agree_with_perf_script(run, trace, report, tmp_path, branches, fields):
    command = ["perf", "script", "-i", trace, "--ns", f"--itrace={branches}", "-F", fields]
    vdso = next(mapping for mapping in run.mappings if mapping.path == "[vdso]").build_id.hex()
    cached = tmp_path / ".debug/.build-id" / vdso[:2] / vdso[2:]
    cached.mkdir(parents=True)
    shutil.copy(run.program.with_name("vdso.so"), cached / "vdso")
    text = subprocess.check_output(command, text=True)
    assert "error" not in text
    theirs, ours = plain_calls(profile("-", input=text)), plain_calls(report)
    assert sum(theirs.values()) == sum(ours.values()) == text.count(" call ")
    ours["book::update"] = ours.pop("book::update(int)") + ours.pop("book::update(double)")  # perf drops parameters
    for name in set(own_functions(run).values()) | {"book::update", "library_helper"}:
        assert theirs[name] == ours[name], name
    paths = {path[-3:] for path in by_path(profile("-", input=text))}
    assert ("main", "with_exception", "leaf") in paths
    if branches == "be":  # without jumps, a longjmp shows only if libc has its symbols
        assert ("main", "with_longjmp", "leaf") in paths


def test_a_trace_that_begins_mid_stack_finds_its_callers(run, tmp_path):
    helper = next(at for at, (address, _) in enumerate(run.steps) if own_functions(run).get(address) == "second_hop")
    path = one_thread(run, Cpu().execute(run, helper + 1, unambiguous(run, 3000)).data).save(tmp_path / "perf.data")
    rows = by_path(profile(path))
    assert (rows["main", "handle", "second_hop"]["calls"], rows["main", "handle", "second_hop"]["incomplete"]) == (0, 1)
    assert rows["main", "handle"]["calls"] > 5


def moved(run, folder, skip=""):
    """The trace as another host would have recorded it, and a sysroot with that host's files."""
    recording = PerfData(ids="mappings")
    recording.add(3, b"d\0\0\0d\0\0\0traced\0", 100, 100)
    for mapping in run.mappings:
        there = mapping.path if mapping.path == "[vdso]" else "/elsewhere" + mapping.path
        recording.map(type(mapping)(**{**vars(mapping), "path": there}), 100, 1)
        if there != mapping.path and not (skip and there.endswith(skip)):
            (copy := folder / "root" / there[1:]).parent.mkdir(parents=True, exist_ok=True)
            copy.symlink_to(mapping.path)
    recording.trace(Cpu().execute(run).data, tid=100)
    return recording.save(folder / "perf.data"), folder / "root"


def test_a_sysroot_supplies_the_binaries(run, report, tmp_path):
    path, root = moved(run, tmp_path)
    refusal = subprocess.run([BUILD / "hopstitch", "profile", path], capture_output=True, text=True).stderr
    assert f"/elsewhere{run.program} (build ID {run.mappings[0].build_id.hex()}) is missing" in refusal
    assert profile(path, "--sysroot", root)["tree"] == report["tree"]


def test_another_build_is_named_and_not_decoded(run, report, tmp_path):
    path, root = moved(run, tmp_path, skip="libscale.so")
    library = next(mapping for mapping in run.mappings if mapping.path.endswith("libscale.so"))
    rebuilt = root / ("elsewhere" + library.path)
    subprocess.run(["gcc", "-O1", "-shared", "-fPIC", ROOT / "tests/pt/library.c", "-o", rebuilt], check=True)
    done = hopstitch("profile", path, "--sysroot", root, "--json")
    assert f"libscale.so was traced with build ID {library.build_id.hex()}, but {rebuilt} has build ID" in done.stderr
    partial = json.loads(done.stdout)
    assert partial["decode_errors"] > 0 and partial["gaps"] > 0
    assert "library_helper" not in by_name(partial)
    assert plain_calls(partial) <= plain_calls(report)


def test_a_stripped_program_is_named_by_a_listing(run, report, tmp_path):
    path, root = moved(run, tmp_path, skip="/traced")
    subprocess.run(["strip", run.program, "-o", root / f"elsewhere{run.program}"], check=True)
    unnamed = f"[traced+{functions(run.program)['handle'][0]:#x}]"
    assert by_name(profile(path, "--sysroot", root))[unnamed]["calls"] == 60
    (tmp_path / "nm.txt").write_bytes(subprocess.check_output(["nm", run.program]))
    assert by_path(profile(path, "--sysroot", root, "--symbols", tmp_path / "nm.txt")) == by_path(report)


def test_binaries_without_a_build_id_get_a_warning(run, tmp_path):
    path = one_thread(run, Cpu().execute(run, stop=unambiguous(run, 500)).data, ids=None).save(tmp_path / "perf.data")
    assert f"no build ID for {run.program}" in hopstitch("profile", path).stderr


def test_diff_ranks_the_extra_lock_first(tmp_path):
    for version in 1, 2:
        program = tmp_path / f"v{version}"
        source = ROOT / "examples/receive_path/receive_path.c"
        subprocess.run(["gcc", "-O2", "-static", f"-DVERSION={version}", source, "-o", program], check=True)
        run = step(program, 2)
        one_thread(run, Cpu().execute(run).data).save(tmp_path / f"v{version}.data")
    words = "--root", "on_packet", "--json"
    result = json.loads(hopstitch("diff", tmp_path / "v1.data", tmp_path / "v2.data", *words, status=1).stdout)
    assert result["verdict"] == "regression"
    assert result["changes"][0]["path"][:4] == ["on_packet", "parse_quote", "find_symbol", "read_under_lock"]
    same = json.loads(hopstitch("diff", tmp_path / "v1.data", tmp_path / "v1.data", *words).stdout)
    assert same["verdict"] == "unchanged"
