"""Correlates a capture in parts, each on an engine that goes on from the snapshot of the one before."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

from support.programs import BUILD

CUTS = BUILD / "tests" / "correlate" / "cuts"
# What does not add up over the parts. Events that wait at a cut are in both parts' ledgers, and the digest has `first`.
NOT_COUNTS = {"open", "waiting", "events", "first", "win_rate", "senders", "clocks"}


@dataclass
class Part:
    config: Path
    packets: int = 0
    agents: int = 1
    shards: int = 1
    skipped: int = 0


@dataclass
class Outcome:
    journeys: list
    incidents: list
    digest: str
    summaries: list

    def stream(self, name):
        return next(stream for stream in self.summaries[-1]["streams"] if stream["name"] == name)

    def reasons(self):
        return {json.loads(line).get("reason") for line in self.journeys} - {None}

    def kinds(self):
        return {incident[0] for incident in self.incidents}


def correlate(capture, how, parts):
    lines = parts[0].config.with_name("journeys.jsonl")
    words = [f"{part.skipped},{part.packets},{part.agents},{part.shards},{part.config}" for part in parts]
    done = subprocess.run([CUTS, capture, lines, how, *words], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    rows = [json.loads(line) for line in done.stdout.splitlines()]
    return Outcome(sorted(lines.read_text().splitlines()), sorted(row["incident"] for row in rows if "incident" in row),
                   rows[-1]["digest"], [row["summary"] for row in rows if "summary" in row])


def random_parts(rng, configs, packets, count):
    """Some are cut at the very start or end, or are empty."""
    ends = sorted(rng.choice([rng.randrange(packets + 1)] * 9 + [0, 1, packets]) for _ in range(count))
    return [Part(rng.choice(configs), end - begin, rng.choice([0, 1, 2, 3, 5]), rng.choice([1, 2, 3]))
            for begin, end in zip([0, *ends], [*ends, packets])]


def by_name(value):
    """A summary in which the order of the streams and paths makes no difference."""
    if isinstance(value, list):
        return {item.get("name", at) if isinstance(item, dict) else at: by_name(item) for at, item in enumerate(value)}
    return {key: by_name(item) for key, item in value.items()} if isinstance(value, dict) else value


def flattened(value, path=()):
    if not isinstance(value, dict):
        return {path: value}
    return {whole: leaf for key, item in value.items() for whole, leaf in flattened(item, (*path, key)).items()}


def summed(summaries):
    sums = {}
    for summary in summaries:
        for path, value in flattened(by_name(summary)).items():
            is_count = type(value) is int and not NOT_COUNTS.intersection(path) and not any(
                str(key).endswith("_ns") or "peaks" in str(key) for key in path)
            if is_count and value:
                sums[path] = sums.get(path, 0) + value
    return sums


def check_same(got, wanted):
    assert got == wanted, [[one for one in these if one not in those][:3] for these, those in (
        (got, wanted), (wanted, got))]


def check_cuts(capture, how, parts, whole):
    """The parts must give what the whole did."""
    got, totals = correlate(capture, how, parts), flattened(by_name(whole.summaries[-1]))
    check_same(got.incidents, whole.incidents)
    check_same(got.journeys, whole.journeys)
    if how == "reload":
        check_same(flattened(by_name(got.summaries[-1])).items(), totals.items())
    else:
        # A destination may be listed until it proves to be part of another channel.
        sums = {path: count for path, count in summed(got.summaries).items() if path in totals}
        check_same(sums.items(), summed(whole.summaries).items())
    assert got.digest == whole.digest
