"""Runs `analyze` for the suites that time it. Every input must give the right counts before it is timed."""

import json
import re
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.harness import BUILD, HOPSTITCH, Bench, Failure, Series, Side, Skip, Words, command, output


@dataclass
class Job:
    capture: Path
    config: Path

    def words(self, capture: Path | None = None, core_count: int = 1) -> Words:
        return [HOPSTITCH, "analyze", capture or self.capture, "-c", self.config, "--json", "--cores", core_count]

    def counts(self, core_count: int = 1) -> dict[str, int]:
        return counts_in(json.loads(output(self.words(core_count=core_count))))

    def check(self, expected: dict[str, int], times: int = 1, core_count: int = 1) -> None:
        found = self.counts(core_count)
        for name, count in expected.items():
            if found[name] != count * times:
                raise Failure(f"{self.capture.name}: {name} is {found[name]}, and should be {count * times}")


def counts_in(summary: dict[str, Any]) -> dict[str, int]:
    counts = {f"{stream['name']} messages": stream["messages"] for stream in summary["streams"]}
    counts |= {f"{stream['name']} missing": stream["missing"] for stream in summary["streams"] if "missing" in stream}
    for path in summary["paths"]:
        counts |= {f"{path['name']} {status}": count for status, count in path["journeys"].items()}
    return counts


class AnalysisSuite:
    def __init__(self, bench: Bench, empty: Path) -> None:
        self.bench = bench
        self.empty = empty  # a capture on which to time start-up

    def analyze(self, job: Job, name: str = "analyze", core_count: int = 1) -> Side:
        return command(name, job.words(None, core_count), job.words(self.empty, core_count), core_count)

    def beside_loop(self, work: str, job: Job, at_most: float | None) -> None:
        loop = BUILD / "bench" / "pcap_loop"
        bare = command("pcap_next_ex", [loop, job.capture], [loop, self.empty])
        ours, theirs = self.bench.measure(self.analyze(job), bare)
        self.bench.ratio(f"{work}: time over a bare loop's", ours, theirs, at_most)

    def own_memory(self, job: Job, name: str) -> Series:
        return Series(name, "MB", [peak_own_bytes(job.words()) / 1e6 for _ in range(min(self.bench.rounds, 2))])

    def run(self, *parts: Callable[[], None]) -> None:
        """One part's failure does not stop the others."""
        failures = []
        for part in parts:
            try:
                part()
            except Skip as reason:
                self.bench.note(f"skipped {part.__name__}: {reason}")
            except Failure as reason:
                failures.append(str(reason))
        if failures:
            raise Failure("; ".join(failures))


def peak_own_bytes(words: Words) -> int:
    """Resident memory that no file backs, polled: the kernel's own peak would count the shared libraries."""
    peak_kib = 0
    with subprocess.Popen([str(word) for word in words], stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text()
            peak_kib = max(peak_kib, sum(map(int, re.findall(r"Rss(?:Anon|Shmem):\s*(\d+)", status))))
            time.sleep(0.001)
    if process.returncode:
        raise Failure(f"analyze exited with {process.returncode}")
    return peak_kib * 1024
