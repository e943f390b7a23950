"""Intel PT to a call tree, beside `perf script`. A single-stepped run is repeated until perf needs a second.

perf's time goes mostly to each call and return that it prints, and libipt's to each branch. The ratio therefore
depends on the program, and is measured for one that is mostly calls and one that is mostly loops.
"""

import json
import shutil
import sys
from pathlib import Path

from bench.harness import (HOPSTITCH, ROOT, Bench, Failure, Series, Skip, Words, command, output, peak_megabytes,
                           seconds)

TRIAL_LAPS = 300


def write_traces(work: str, folder: Path, *laps: int) -> tuple[str, int]:
    """Writes LAPS.data for each length. Returns a function, and how often a lap calls it."""
    maker = ROOT / "tests/pt/long_trace.py"
    root, calls = output(["env", f"PYTHONPATH={ROOT / 'tests'}", sys.executable, maker, work, folder, *laps]).split()
    return root, int(calls)


def ours(trace: Path) -> Words:
    return [HOPSTITCH, "profile", trace, "--json"]


def perf_script(trace: Path) -> Words:
    return ["perf", "script", "--itrace=cr", "-i", trace]


def check_counts(trace: Path, root: str, expected: int) -> None:
    report = json.loads(output(ours(trace)))
    calls = next(row["calls"] for row in report["functions"] if row["name"] == root)
    if calls != expected or report["gaps"]:
        raise Failure(f"{trace.name}: {calls} of {expected} calls of {root}, and {report['gaps']} gaps")


def measure(bench: Bench, work: str) -> None:
    folder = bench.scratch / f"pt-{work}"
    folder.mkdir()
    write_traces(work, folder, TRIAL_LAPS)
    trial = min(seconds(perf_script(folder / f"{TRIAL_LAPS}.data")) for _ in range(2))
    laps = TRIAL_LAPS if bench.quick else max(TRIAL_LAPS, round(2 * TRIAL_LAPS / trial))
    root, calls = write_traces(work, folder, 1, laps, 10 * laps)
    empty, trace, longer = (folder / f"{count}.data" for count in (1, laps, 10 * laps))
    check_counts(trace, root, laps * calls)

    perf, one_core, two_cores = bench.measure(
        command("perf script --itrace=cr", perf_script(trace), perf_script(empty), core_count=2),
        command("hopstitch, one core", ours(trace), ours(empty)),
        command("hopstitch, two cores", ours(trace), ours(empty), core_count=2),
    )
    bench.ratio(f"mostly {work}: PT to a call tree, on two cores", perf, two_cores, at_least=10)
    bench.ratio(f"mostly {work}: the same on one core", perf, one_core)
    long = Series("ten times as long", "MB", [peak_megabytes(ours(longer))])
    short = Series("the trace", "MB", [peak_megabytes(ours(trace))])
    bench.ratio(f"mostly {work}: peak memory for a trace ten times as long", long, short, at_most=1.2)


def run(bench: Bench) -> None:
    for tool in "perf", "time":
        if not shutil.which(tool):
            raise Skip(f"needs {tool}")
    for work in "calls", "loops":
        measure(bench, work)
