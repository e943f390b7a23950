"""Inputs that take long to make, kept under build/ for every suite and every later run."""

import hashlib
import json
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.harness import BUILD, SHARED, Skip, output
from bench.laps import FILE_HEADER

GENERATOR = SHARED / "acceptance" / "accept"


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


def dense(ticks: int) -> Scenario:
    """The acceptance scenario `dense`. It is made again when its generator changes."""
    if not GENERATOR.exists():
        raise Skip(f"{GENERATOR} is absent")
    sources = b"".join(path.read_bytes() for path in sorted(GENERATOR.parent.glob("*.py")))
    folder = BUILD / "bench-inputs" / f"dense-{ticks}-{hashlib.sha256(sources).hexdigest()[:8]}"
    if not folder.is_dir():
        print(f"making {folder}, once", file=sys.stderr, flush=True)
        unfinished = folder.with_suffix(".unfinished")
        shutil.rmtree(unfinished, ignore_errors=True)
        output([sys.executable, GENERATOR, "make", "dense", unfinished, "--ticks", ticks])
        (unfinished / "expected.jsonl").unlink()
        unfinished.rename(folder)
    return Scenario(folder / "capture.pcap", folder / "config.yaml", json.loads((folder / "expected.json").read_text()))


def public_capture(name: str) -> Path:
    path = SHARED / "data" / "captures" / name
    if not path.exists():
        raise Skip(f"{path} is absent")
    return path
