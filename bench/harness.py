"""What every suite uses: interleaved measuring, and results held against targets."""

import contextlib
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

ROOT = Path(__file__).resolve().parents[1]
BUILD = Path(os.environ.get("HOPSTITCH_BUILD", ROOT / "build")).resolve()
HOPSTITCH = BUILD / "hopstitch"
SHARED = ROOT.parent / "shared"

Words = Sequence[str | int | Path]


class Skip(Exception):
    """A suite cannot run here; the text says what is missing."""


class Failure(Exception):
    """A measurement went wrong, so it gives no figure."""


@dataclass
class Side:
    """One contestant. `sample` measures it once; `startup`, if given, does the same on an empty input."""

    name: str
    sample: Callable[[], float]
    unit: str = "s"
    startup: Callable[[], float] | None = None


@dataclass
class Series:
    """Repeated measurements of one thing, with `startup` already taken off."""

    name: str
    unit: str
    samples: list[float]
    startup: float | None = None

    @property
    def median(self) -> float:
        return statistics.median(self.samples)

    @property
    def spread(self) -> float:
        """The range of the samples, as a share of their median."""
        return (max(self.samples) - min(self.samples)) / abs(self.median) if self.median else 0.0

    def per(self, count: float, unit: str = "ns", scale: float = 1e9) -> "Series":
        """Seconds for everything, as the cost of one of `count` items."""
        return Series(self.name, unit, [sample * scale / count for sample in self.samples])

    def rate(self, count: float, unit: str) -> "Series":
        """Seconds for `count` items, as items a second."""
        return Series(self.name, unit, [count / sample for sample in self.samples])


@dataclass
class Result:
    suite: str
    work: str
    value: float
    unit: str
    series: list[Series]
    at_most: float | None
    at_least: float | None

    @property
    def met(self) -> bool | None:
        """None where there is no target."""
        if self.at_most is None and self.at_least is None:
            return None
        too_high = self.at_most is not None and self.value > self.at_most
        too_low = self.at_least is not None and self.value < self.at_least
        return not (too_high or too_low)


def cores(count: int) -> list[int]:
    """The last `count` cores that this process may use: the first tends to take the interrupts."""
    allowed = sorted(os.sched_getaffinity(0))
    if len(allowed) < count:
        raise Skip(f"needs {count} cores")
    return allowed[-count:]


def pinned(words: Words, on: Sequence[int]) -> list[str]:
    return ["taskset", "-c", ",".join(map(str, on)), *map(str, words)]


def _run(words: Words, stdout: int) -> str:
    done = subprocess.run([str(word) for word in words], stdout=stdout, stderr=subprocess.PIPE, text=True)
    if done.returncode:
        raise Failure(f"{' '.join(map(str, words))} exited with {done.returncode}: {done.stderr.strip()[-500:]}")
    return done.stdout or ""


def output(words: Words) -> str:
    """Runs a command, which must succeed, and returns what it printed."""
    return _run(words, subprocess.PIPE)


def seconds(words: Words) -> float:
    """The wall time of a command, which must succeed. What it prints is thrown away."""
    started = time.perf_counter()
    _run(words, subprocess.DEVNULL)
    return time.perf_counter() - started


def peak_megabytes(words: Words) -> float:
    """Through `time`, since a child of this process would start with its peak."""
    with tempfile.NamedTemporaryFile("r") as printed:
        output(["time", "-f", "%M", "-o", printed.name, *words])
        return int(printed.read()) / 1024


@dataclass
class Running:
    """A program that runs beside a measurement."""

    process: "subprocess.Popen[str]"
    errors: IO[str]

    def read(self, pattern: str = ".*") -> str:
        """Waits for a line that matches, and gives the match or its last group."""
        for line in self.process.stdout or ():
            if found := re.search(pattern, line):
                return found[found.lastindex or 0]
        self.errors.seek(0)
        raise Failure(f"{self.process.args!r} ended before it printed '{pattern}': {self.errors.read()[-500:]}")


@contextlib.contextmanager
def running(words: Words) -> Iterator[Running]:
    with tempfile.TemporaryFile("w+") as errors, subprocess.Popen(
        [str(word) for word in words], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=errors, text=True
    ) as process:
        try:
            yield Running(process, errors)
        finally:
            process.terminate()
            process.communicate()


def command(name: str, words: Words, empty: Words | None = None, core_count: int = 1) -> Side:
    """A side that times a whole pinned process. `empty` is the same command on an empty input."""
    on = cores(core_count)
    startup = None if empty is None else lambda: seconds(pinned(empty or (), on))
    return Side(name, lambda: seconds(pinned(words, on)), "s", startup)


@dataclass
class Bench:
    """Handed to each suite's `run`."""

    suite: str
    scratch: Path  # shared by the suites of one run, and deleted after it
    rounds: int = 5
    quick: bool = False  # small inputs: shows that a suite works, and little about speed
    results: list[Result] = field(default_factory=list)

    def note(self, text: str) -> None:
        print(f"{self.suite}: {text}", file=sys.stderr, flush=True)

    def measure(self, *sides: Side, rounds: int | None = None, warm_up: bool = True) -> list[Series]:
        """Samples every side once a round, each round starting one side later, so that drift hits all alike."""
        self.note("measuring " + ", ".join(side.name for side in sides))
        samples: list[list[float]] = [[] for _ in sides]
        startups: list[list[float]] = [[] for _ in sides]
        if warm_up:
            for side in sides:
                side.sample()
        for lap in range(min(rounds or self.rounds, self.rounds)):
            for turn in range(len(sides)):
                index = (lap + turn) % len(sides)
                samples[index].append(sides[index].sample())
                if startup := sides[index].startup:
                    startups[index].append(startup())
        return [_less_startup(*parts) for parts in zip(sides, samples, startups)]

    def ratio(
        self, work: str, top: Series, bottom: Series, at_most: float | None = None, at_least: float | None = None
    ) -> None:
        """Reports the median of `top` over that of `bottom`."""
        if top.unit != bottom.unit or bottom.median <= 0:
            raise Failure(f"{work}: cannot divide {top.median} {top.unit} by {bottom.median} {bottom.unit}")
        self.results.append(Result(self.suite, work, top.median / bottom.median, "x", [top, bottom], at_most, at_least))

    def figure(self, work: str, series: Series, at_most: float | None = None, at_least: float | None = None) -> None:
        """Reports a median that stands alone, such as bytes a hop."""
        self.results.append(Result(self.suite, work, series.median, series.unit, [series], at_most, at_least))


def _less_startup(side: Side, samples: list[float], startups: list[float]) -> Series:
    if not startups:
        return Series(side.name, side.unit, samples)
    startup = statistics.median(startups)
    if statistics.median(samples) <= startup:
        raise Failure(f"{side.name}: the input is too short to tell from start-up")
    return Series(side.name, side.unit, [sample - startup for sample in samples], startup)
