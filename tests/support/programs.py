"""Finds and runs the built programs."""

import os
import socket
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("HOPSTITCH_BUILD", ROOT / "build"))
SHARED = ROOT.parent / "shared"


def hopstitch(*words, status=0, timeout=120, memory_mib=None, **options):
    """Runs a command to its end and checks its exit status. `memory_mib` caps its address space."""
    cap = ["prlimit", f"--as={memory_mib << 20}"] if memory_mib else []
    command = [str(word) for word in (*cap, BUILD / "hopstitch", *words)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=timeout, **options)
    assert done.returncode == status, done.stderr
    return done


def free_port(kind=socket.SOCK_STREAM):
    with socket.socket(type=kind) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, what, seconds=60):
    """Polls until `condition` gives something true, and returns that."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return result
