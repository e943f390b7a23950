"""Runs each fuzz target in turn. Its log, what libFuzzer learns, and any input that fails are kept in the build."""

import argparse
import contextlib
import os
import re
import resource
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from fuzz import file_seeds, wire_seeds
from support.postgres import quick_folder
from support.programs import ROOT

TARGETS = re.findall(r"^ +X\((\w+)\)", (ROOT / "tests/fuzz/fuzz.h").read_text(), re.MULTILINE)
# About a third of a second each.
SEEDED_RUNS = {"config": 80, "ctf": 20, "discover": 30, "engine": 40, "evidence": 20, "history": 120, "http": 150,
               "layers": 250, "layout": 100, "perf_data": 150, "perf_script": 100, "ring": 250, "schema": 200,
               "snapshot": 40, "tap_calls": 100}
# libpcap looks up any host that a filter names, so a made-up config must have no network.
NO_NETWORK = ["unshare", "-Urn"]
# Freed memory need not be watched for longer than an input lasts, and fresh pages are slow.
SANITIZER_OPTIONS = {"ASAN_OPTIONS": "quarantine_size_mb=32", "UBSAN_OPTIONS": "print_stacktrace=1"}


def write_seeds(target):
    Path("seeds").mkdir()
    make = getattr(file_seeds, target, None) or getattr(wire_seeds, target)
    for number, seed in enumerate(make()):
        Path(f"seeds/{number:03}").write_bytes(seed)


def seeded_words(target):
    """Inputs that once failed are seeds too."""
    files = *Path("seeds").iterdir(), *(ROOT / "tests/fuzz/found").glob(f"{target}-*")
    return [str(SEEDED_RUNS.get(target, 400)), *sorted(map(str, files))]


def libfuzzer_words(target, build):
    corpus = build / "corpus" / target
    corpus.mkdir(parents=True, exist_ok=True)
    return ["-max_len=8192", "-timeout=30", "-malloc_limit_mb=1100", "-print_final_stats=1",
            f"-artifact_prefix={build}/{target}-", corpus, "seeds"]


def children_seconds():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def stop_after(process, seconds):
    """Counts CPU time, so that a busy machine makes the run longer and not shallower."""
    while process.poll() is None:
        user, system = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        if int(user) + int(system) >= seconds * os.sysconf("SC_CLK_TCK"):
            process.send_signal(signal.SIGUSR1)  # libFuzzer ends after the input in hand
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(0.5)


def run(target, command, log, seconds=None):
    before = children_seconds()
    environment = os.environ | SANITIZER_OPTIONS | {"FUZZ_TARGET": target}
    with log.open("w") as file:
        with subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL, stderr=file) as process:
            if seconds:
                stop_after(process, seconds)
    said = log.read_text(errors="replace")
    if process.returncode:
        print(*(line for line in said.splitlines()[-200:] if not re.match(r"#\d|Base64", line)), sep="\n")
    runs = re.search(r"number_of_executed_units: (\d+)", said)
    edges = re.findall(r"cov: (\d+)", said)
    print(f"fuzz {target:12} {'FAILED' if process.returncode else 'passed'} {children_seconds() - before:7.1f} CPU s",
          *([f"{runs[1]:>9} runs {edges[-1]:>5} edges"] if runs and edges else []), flush=True)
    return process.returncode == 0


def main():
    parser = argparse.ArgumentParser(prog="./dev fuzz", description=__doc__, epilog="targets: " + " ".join(TARGETS))
    parser.add_argument("--seeded", action="store_true", help="a short, repeatable run without libFuzzer")
    parser.add_argument("words", nargs="*", metavar="[SECONDS] [TARGET...]", help="of CPU time; by default 300 for all")
    arguments = parser.parse_args()
    words = arguments.words
    seconds = int(words.pop(0)) if words and words[0].isdigit() else 300
    if not seconds or set(words) - set(TARGETS):
        parser.error("give 1 or more seconds, and targets from: " + " ".join(TARGETS))
    build = ROOT / ("build-asan" if arguments.seeded else "build-fuzz")
    prefix = [] if subprocess.run([*NO_NETWORK, "true"], capture_output=True).returncode else NO_NETWORK
    passed = True
    with tempfile.TemporaryDirectory(prefix="hopstitch-fuzz-", dir=quick_folder()) as folder:
        program = shutil.copy(build / "tests/fuzz/fuzz", folder)
        for target in words or TARGETS:
            if target == "config" and not prefix:
                print("fuzz config       skipped: user namespaces are forbidden here")
                continue
            Path(folder, target).mkdir()
            with contextlib.chdir(Path(folder, target)):
                write_seeds(target)
                log = build / f"fuzz-{target}.log"
                if arguments.seeded:
                    passed &= run(target, [*prefix, program, *seeded_words(target)], log)
                else:
                    passed &= run(target, [*prefix, program, *libfuzzer_words(target, build)], log, seconds)
    raise SystemExit(not passed)


main()
