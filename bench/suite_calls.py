"""Call tracing beside uftrace, and whether `diff` finds a planted slowdown and nothing else."""

import json
import shutil
import subprocess
from pathlib import Path
from typing import Any

from bench.harness import (BUILD, HOPSTITCH, ROOT, Bench, Failure, Series, Side, Skip, Words, command, cores, output,
                           peak_megabytes, pinned, seconds)

EXAMPLE = ROOT / "examples/receive_path/receive_path.c"
TAP: Words = [f"-L{BUILD}/.libs", "-lhoptap", f"-Wl,-rpath,{BUILD}/.libs"]
RUNS_A_SIDE = 5
PLANTED_SHARE = 0.16
CHECKED_BYTES = 256
UNTRACED_PACKETS, UNTRACED_LAPS = 10_000, 40


def build(program: Path, source: Path, *flags: str | int | Path) -> Path:
    output(["gcc", "-O2", "-pthread", "-finstrument-functions", source, *flags, "-o", program])
    return program


def record(capture: Path, program: Path, *arguments: int) -> str:
    words: Words = [HOPSTITCH, "record", "-o", capture, "--", *pinned([program, *arguments], cores(1))]
    return output(pinned(words, cores(2)[:1]))


def uftrace_record(folder: Path, program: Path, *arguments: int) -> str:
    shutil.rmtree(folder, ignore_errors=True)
    words: Words = ["uftrace", "record", "--no-libcall", "--no-event", "-d", folder, program, *arguments]
    return output(pinned(words, cores(1)))


def saved_run(program: Path, name: str) -> Path:
    capture, saved = program.parent / "run.pcap", program.parent / name
    record(capture, program, 5000)
    output([HOPSTITCH, "profile", capture, "--root", "on_packet", "-o", saved])
    return saved


def compare(before: Path, after: Path, runs: int = RUNS_A_SIDE) -> Any:
    pairs = [(saved_run(before, f"before{run}"), saved_run(after, f"after{run}")) for run in range(runs)]
    words = [HOPSTITCH, "diff", *(pair[0] for pair in pairs), "vs", *(pair[1] for pair in pairs), "--json"]
    done = subprocess.run([str(word) for word in words], capture_output=True, text=True)
    if done.returncode > 1:
        raise Failure(done.stderr)
    return json.loads(done.stdout)


def checking(extra_bytes: int) -> str:
    return f"-DCHECKED_BYTES={CHECKED_BYTES + extra_bytes}"


def untraced_ns(folder: Path, extra_bytes: int) -> tuple[float, float]:
    """What a packet takes with no probe in the program, as it is and with more bytes checked.

    Noise only adds time, so each figure is from the quickest of many short runs.
    """
    programs = [folder / "untraced", folder / "untraced-slower"]
    for program, extra in zip(programs, (0, extra_bytes)):
        output(["gcc", "-O2", "-pthread", checking(extra), EXAMPLE, "-o", program])
    runs = [(programs[0], 0), *((program, UNTRACED_PACKETS) for program in programs)]
    laps = [[seconds(pinned(run, cores(1))) for run in runs] for _ in range(UNTRACED_LAPS)]
    startup, usual, slower = (min(lap[i] for lap in laps) for i in range(len(runs)))
    return (usual - startup) * 1e9 / UNTRACED_PACKETS, (slower - startup) * 1e9 / UNTRACED_PACKETS


def size_slowdown(folder: Path) -> int:
    """How many more bytes `checksum` must check for the path to take 16% longer. hopstitch has no part in this."""
    trial_bytes = 3 * CHECKED_BYTES
    usual_ns, slower_ns = untraced_ns(folder, trial_bytes)
    if slower_ns <= usual_ns:
        raise Failure("checking four times as many bytes took no longer")
    return round(trial_bytes * PLANTED_SHARE * usual_ns / (slower_ns - usual_ns))


def change_ns(report: Any, function: str) -> float:
    return float(next(row["delta_ns"] for row in report["functions"] if row["name"] == function))


def blames(report: Any, function: str, cause: str) -> bool:
    first = report["changes"][0] if report["verdict"] == "regression" and report["changes"] else None
    return first is not None and first["path"][-1] == function and first["cause"] == cause


def judge_diffs(bench: Bench, usual: Path) -> None:
    def tally(name: str, outcomes: list[bool]) -> Series:
        return Series(name, f"of {len(outcomes)}", [sum(outcomes)])

    tries = 2 if bench.quick else 10
    for runs in RUNS_A_SIDE, 1:
        bench.note(f"comparing a build with itself, {runs} a side")
        alarms = [compare(usual, usual, runs)["verdict"] == "regression" for _ in range(tries)]
        bench.figure(f"regressions of a build against itself, {runs} a side", tally("diff", alarms), at_most=0)

    extra_bytes, tries = size_slowdown(usual.parent), 1 if bench.quick else 3
    planted = build(usual.parent / "planted", EXAMPLE, checking(extra_bytes), *TAP)
    usual_ns, slower_ns = untraced_ns(usual.parent, extra_bytes)
    bench.figure("the planted slowdown, timed without probes", Series("clock", "%", [100 * (slower_ns / usual_ns - 1)]))
    reports = [compare(usual, planted) for _ in range(tries)]
    bench.ratio("what diff gives its function, beside that",
                Series("diff", "ns", [change_ns(report, "checksum") for report in reports]),
                Series("without probes", "ns", [slower_ns - usual_ns]))
    shares = [100 * report["total"]["delta_ns"] / report["total"]["before_ns"] for report in reports]
    bench.figure("what diff gives the whole path, with the other functions' noise", Series("diff", "%", shares))
    found = [blames(report, "checksum", "slower") for report in reports]
    bench.figure("the planted slowdown found in its function", tally("diff", found), at_least=tries)

    locking = build(usual.parent / "locking", EXAMPLE, "-DVERSION=2", *TAP)
    found = [blames(compare(usual, locking, 1), "read_under_lock", "new_calls") for _ in range(tries)]
    bench.figure("the extra lock ranked first, 1 a side", tally("diff", found), at_least=tries)


def measure_speed(bench: Bench, usual: Path) -> None:
    folder, source = usual.parent, ROOT / "bench/call_cost.c"
    ours, theirs = build(folder / "cost", source, *TAP), build(folder / "cost-plain", source)
    tap, uftrace = bench.measure(
        Side("a call through the tap", lambda: float(record(folder / "cost.pcap", ours)), "ns"),
        Side("a call through uftrace", lambda: float(uftrace_record(folder / "cost.data", theirs)), "ns"))
    bench.ratio("a traced call beside uftrace's", tap, uftrace, at_most=0.25)

    packets = 20_000 if bench.quick else 200_000
    plain = build(folder / "plain", EXAMPLE)
    for name, count in ("long", packets), ("short", packets // 10):
        record(folder / f"{name}.pcap", usual, count)
    uftrace_record(folder / "long.data", plain, packets)
    report, uftrace = bench.measure(
        command("hopstitch profile", [HOPSTITCH, "profile", folder / "long.pcap"]),
        command("uftrace report", ["uftrace", "report", "-d", folder / "long.data"]))
    bench.ratio("uftrace report beside hopstitch profile, on the same calls", uftrace, report, at_least=5)

    rooted: Words = [HOPSTITCH, "profile", "--root", "on_packet"]
    long, short = (Series(f"a {name} trace", "MB", [peak_megabytes([*rooted, folder / f"{name}.pcap"])])
                   for name in ("long", "short"))
    bench.ratio("peak memory for a trace ten times as long", long, short, at_most=1.2)


def run(bench: Bench) -> None:
    if not shutil.which("uftrace") or not shutil.which("time"):
        raise Skip("needs uftrace and time")
    folder = bench.scratch / "calls"
    folder.mkdir()
    usual = build(folder / "usual", EXAMPLE, *TAP)
    measure_speed(bench, usual)
    judge_diffs(bench, usual)
    shutil.rmtree(folder)
