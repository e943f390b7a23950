"""What a process holds, and whether that stays flat."""

import os
import re
from pathlib import Path

# How far the level of the last third of a run may lie above that of the second. The first is for warming up.
# Reloads move threads between the heap's arenas, so the level of memory wanders by some hundred KiB.
ALLOWED_GROWTH = {"memory_kib": 1024, "descriptors": 2, "threads": 2, "mappings": 16}


def measure(pid):
    folder = Path(f"/proc/{pid}")
    status = {name: int(number) for name, number in re.findall(r"(\w+):\s+(\d+)", (folder / "status").read_text())}
    return {"memory_kib": status["RssAnon"] + status["VmSwap"],
            "descriptors": len(os.listdir(folder / "fd")),
            "threads": status["Threads"],
            "mappings": (folder / "maps").read_text().count("\n")}


def thirds(samples, name):
    """The level of each is its lower quartile, since a request that is being answered only ever adds."""
    third = len(samples) // 3
    parts = samples[:third], samples[third:-third], samples[-third:]
    return [sorted(sample[name] for sample in part)[len(part) // 4] for part in parts]


def growing(samples):
    """The names of the measures that are not flat."""
    levels = {name: thirds(samples, name) for name in ALLOWED_GROWTH}
    return [name for name, (_, middle, last) in levels.items() if last - middle > ALLOWED_GROWTH[name]]
