"""Finds and runs the built programs."""

import os
import shutil
import socket
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("HOPSTITCH_BUILD", ROOT / "build"))
SHARED = ROOT.parent / "shared"
MEMORY_MIB = 2048  # each thread's stack counts in full


def capped(program="hopstitch", memory_mib=MEMORY_MIB):
    """
    The words that start a built program with a cap on its private memory, touched or not. A build that is named in
    HOPSTITCH_BUILD may have sanitizers, which fit under no cap.
    """
    cap = [shutil.which("prlimit"), f"--data={memory_mib << 20}"]
    return [*cap * ("HOPSTITCH_BUILD" not in os.environ), BUILD / program]


def hopstitch(*words, status=0, timeout=120, memory_mib=MEMORY_MIB, **options):
    """Runs a command to its end and checks its exit status."""
    command = [str(word) for word in (*capped(memory_mib=memory_mib), *words)]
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
