"""Inputs that take long to make, kept under build/ for every suite and every later run."""

import hashlib
import json
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.harness import BUILD, SHARED, Skip, Words, output
from bench.laps import FILE_HEADER

ACCEPTANCE = SHARED / "acceptance"


@dataclass
class Scenario:
    capture: Path
    config: Path
    expected: dict[str, Any]  # the right summary

    def without_packets(self, folder: Path) -> Path:
        """A capture on which to time start-up."""
        with self.capture.open("rb") as file:
            (folder / "empty.pcap").write_bytes(file.read(FILE_HEADER))
        return folder / "empty.pcap"


def generated(name: str, generator: Path, before: Words, after: Words) -> Scenario:
    """The folder goes between the two lists of words. It is made again when its generator changes."""
    if not generator.exists():
        raise Skip(f"{generator} is absent")
    sources = b"".join(path.read_bytes() for path in sorted(generator.parent.glob("*.py")))
    folder = BUILD / "bench-inputs" / f"{name}-{hashlib.sha256(sources).hexdigest()[:8]}"
    if not folder.is_dir():
        print(f"making {folder}, once", file=sys.stderr, flush=True)
        unfinished = folder.with_suffix(".unfinished")
        shutil.rmtree(unfinished, ignore_errors=True)
        output([sys.executable, generator, *before, unfinished, *after])
        (unfinished / "expected.jsonl").unlink(missing_ok=True)
        unfinished.rename(folder)
    return Scenario(folder / "capture.pcap", folder / "config.yaml", json.loads((folder / "expected.json").read_text()))


def dense(ticks: int) -> Scenario:
    """The acceptance scenario `dense`: one feed, one session and one host."""
    return generated(f"dense-{ticks}", ACCEPTANCE / "accept", ["make", "dense"], ["--ticks", ticks])


def floor(ticks: int, *options: str) -> Scenario:
    """The acceptance scenario of a whole trading floor."""
    name = "".join([f"floor-{ticks}", *options])
    return generated(name, ACCEPTANCE / "accept-floor", ["make"], ["--ticks", ticks, *options])


def public_capture(name: str) -> Path:
    path = SHARED / "data" / "captures" / name
    if not path.exists():
        raise Skip(f"{path} is absent")
    return path
