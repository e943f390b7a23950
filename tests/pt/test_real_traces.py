"""Traces from real CPUs. Their binaries are not public, so the perf.data files show only the container."""

import json
import subprocess

import pytest
from support.programs import BUILD, hopstitch

RECORD_TYPES = {
    "MMAP": 1, "COMM": 3, "EXIT": 4, "SAMPLE": 9, "MMAP2": 10, "AUX": 11, "ITRACE_START": 12, "SWITCH_CPU_WIDE": 15,
    "HEADER_ATTR": 64, "FINISHED_ROUND": 68, "AUXTRACE_INFO": 70, "AUXTRACE": 71, "TIME_CONV": 79, "HEADER_FEATURE": 80,
}  # fmt: skip
RECORDINGS = ["quipper/perf.data.intel_pt-4.14", "quipper/perf.data.piped.intel_pt-4.14"]
TEXTS = ["btree_rebalance_decode_error", "demo_with_branch_misses", "demo_with_branch_misses_and_cache_misses",
         "hello_world_userspace"]


@pytest.fixture(scope="module")
def expected(real_traces):
    return json.loads((real_traces / "EXPECTED.json").read_text())["pt"]


@pytest.mark.parametrize("name", RECORDINGS)
def test_recordings_parse_to_their_records(real_traces, expected, name):
    wanted, found = expected[name], {"build": []}
    command = [BUILD / "tests/pt/inspect", "records", real_traces / "pt" / name]
    for line in subprocess.check_output(command, text=True).splitlines():
        kind, *values = line.split()
        found.setdefault(kind, []).append(values)
    records = {int(kind): int(count) for kind, count in found["records"]}
    assert records == {RECORD_TYPES[k]: n for k, n in wanted["records"].items()}
    keys = "time_shift", "time_mult", "time_zero", "tsc_ctc_n", "tsc_ctc_d", "max_nonturbo_ratio"
    info = [wanted["auxtrace_info"][key] for key in keys]
    assert [int(value) for value in found["setup"][0]] == [int(wanted["attrs"][0]["config"], 16), *info]
    assert found["cpu"] == [["6,78,3"]]
    assert set(wanted["mmap2"]) <= {" ".join(mapping) for mapping in found["mapping"]}
    assert len(found["mapping"]) == wanted["records"]["MMAP2"]
    assert len(found["build"]) == wanted["build_id_count"]
    assert wanted["user_build_ids"].items() <= dict(found["build"]).items()
    streams = {cpu: (int(size), int(points)) for cpu, size, points in found["stream"]}
    assert streams == {cpu: (size, wanted["packets"][cpu]["PSB"]) for cpu, size in wanted["aux_bytes"].items()}


def test_missing_binaries_are_named_with_their_build_ids(real_traces, expected):
    errors = hopstitch("profile", real_traces / "pt" / RECORDINGS[0], status=2).stderr
    for path in "/usr/bin/coreutils", "/lib64/ld-2.23.so":
        assert f"{path} (build ID {expected[RECORDINGS[0]]['user_build_ids'][path]}) is missing" in errors
    assert "kernel code is not decoded" in errors


@pytest.mark.parametrize("name", TEXTS)
def test_texts_give_their_call_counts(real_traces, expected, name):
    wanted = expected[f"magic-trace/{name}.perf"]
    report = json.loads(hopstitch("profile", real_traces / f"pt/magic-trace/{name}.perf", "--json").stdout)
    calls = {row["name"]: row["calls"] - row["tail_calls"] for row in report["functions"]}
    assert {name: count for name, count in calls.items() if count} == wanted["calls"]
    assert report["overflows"] + report["decode_errors"] == wanted["trace_errors"]
    assert report["skipped_lines"] == wanted["lines"] - sum(wanted["by_kind"].values()) - wanted["trace_errors"]


def test_lazy_binding_leaves_the_stack_alone(real_traces):
    path = real_traces / "pt/magic-trace/hello_world_userspace.perf"
    tree = json.loads(hopstitch("profile", path, "--root", "main", "--json").stdout)["tree"]
    assert "fwrite" in [row["name"] for row in tree] and tree[0]["total_ns"] > tree[1]["total_ns"] > 1000
