"""Intel PT to a call tree, beside `perf script`. The trace is a single-stepped run, repeated until perf needs a second."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from bench.harness import BUILD, ROOT, Bench, Failure, Side, Skip, Words, command, output, seconds

TRIAL_LAPS = 100


def write_traces(folder: Path, *laps: int) -> int:
    """Writes LAPS.data for each length, and returns how many packets a lap receives."""
    maker = ROOT / "tests/pt/long_trace.py"
    return int(output(["env", f"PYTHONPATH={ROOT / 'tests'}", sys.executable, maker, folder, *laps]))


def ours(trace: Path) -> Words:
    return [BUILD / "hopstitch", "profile", trace, "--json"]


def perf_script(trace: Path) -> Words:
    return ["perf", "script", "--itrace=cr", "-i", trace]


def check_counts(trace: Path, packets: int) -> None:
    report = json.loads(output(ours(trace)))
    calls = next(row["calls"] for row in report["functions"] if row["name"] == "on_packet")
    if calls != packets or report["gaps"]:
        raise Failure(f"{trace.name}: {calls} of {packets} packets, and {report['gaps']} gaps")


def peak_memory(name: str, trace: Path) -> Side:
    def sample() -> float:
        done = subprocess.run(["time", "-f", "%M", *map(str, ours(trace))], capture_output=True, text=True, check=True)
        return int(done.stderr.split()[-1]) / 1000

    return Side(name, sample, "MB")


def run(bench: Bench) -> None:
    for tool in "perf", "time":
        if not shutil.which(tool):
            raise Skip(f"needs {tool}")
    folder = bench.scratch / "pt"
    folder.mkdir()
    write_traces(folder, TRIAL_LAPS)
    trial = min(seconds(perf_script(folder / f"{TRIAL_LAPS}.data")) for _ in range(2))
    laps = TRIAL_LAPS if bench.quick else max(TRIAL_LAPS, round(2 * TRIAL_LAPS / trial))
    packets = write_traces(folder, 1, laps, 10 * laps)
    empty, trace, longer = (folder / f"{count}.data" for count in (1, laps, 10 * laps))
    check_counts(trace, laps * packets)
    check_counts(longer, 10 * laps * packets)

    perf, one_core = bench.measure(
        command("perf script --itrace=cr", perf_script(trace), perf_script(empty)),
        command("hopstitch profile", ours(trace), ours(empty)),
    )
    bench.ratio("PT to a call tree, on one core", perf, one_core, at_least=10)
    serial, parallel = bench.measure(command("one core", ours(longer)), command("two cores", ours(longer), core_count=2))
    bench.ratio("the gain from a second core", serial, parallel)
    long, short = bench.measure(peak_memory("ten times as long", longer), peak_memory("the trace", trace), rounds=3)
    bench.ratio("peak memory for a trace ten times as long", long, short, at_most=1.2)
