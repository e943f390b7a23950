"""What a mark costs and how fast hoptapd forwards, beside a bare counter read and LTTng-UST."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager

from bench.harness import BUILD, Bench, Failure, Side, Skip, Words, cores, output, pinned, running

NAMES = {
    "counter": "bare counter read",
    "mark": "mark with a numeric ID",
    "link": "mark with a link",
    "fields": "mark with a text ID and two fields",
    "lttng": "LTTng-UST tracepoint",
}
ATTEMPTS = 5


@contextmanager
def forwarder(rings: str, port: int | str) -> Iterator[None]:
    words: Words = [BUILD / "hoptapd", "--dir", rings, "--to", f"127.0.0.1:{port}", "--ready-fd", 1]
    with running(pinned(words, cores(2)[:1])) as hoptapd:
        hoptapd.read()
        yield


@contextmanager
def lttng_session(home: str) -> Iterator[None]:
    """A snapshot session is LTTng at its cheapest: nothing is written to disk and nothing is discarded."""
    lttng = ["env", f"LTTNG_HOME={home}", "lttng", "--no-sessiond"]
    name = f"hopstitch-bench-{os.getpid()}"
    with running(["env", f"LTTNG_HOME={home}", "lttng-sessiond", "--no-kernel"]):
        deadline = time.monotonic() + 30
        while subprocess.run([*lttng, "list"], capture_output=True).returncode:
            if time.monotonic() > deadline:
                raise Failure("lttng-sessiond did not start")
            time.sleep(0.1)
        output([*lttng, "create", name, "--snapshot", f"--output={home}"])
        try:
            output([*lttng, "enable-event", "--session", name, "--userspace", "hoptap_bench:mark"])
            output([*lttng, "start", name])
            yield
        finally:
            output([*lttng, "destroy", name])


def cost(scratch: str, probe: str, method: str, samples: int) -> Side:
    words: Words = ["env", f"HOPTAP_DIR={scratch}/rings", f"LTTNG_HOME={scratch}", BUILD / "bench/tap_cost"]

    def sample() -> float:
        for _ in range(ATTEMPTS):  # a dropped mark is cheaper, so a run with any does not count
            nanoseconds, dropped = output(pinned([*words, probe, method, samples], cores(1))).split()
            if dropped == "0":
                return float(nanoseconds)
        raise Failure(f"{NAMES[probe]}: marks were dropped in each of {ATTEMPTS} runs")

    return Side(NAMES[probe], sample, "ns")


def forwarding(scratch: str, count: int) -> Side:
    rings = f"{scratch}/backlog"
    words: Words = ["env", f"HOPTAP_DIR={rings}", f"HOPTAP_SLOTS={count}", BUILD / "bench/tap_rate", count]

    def sample() -> float:
        with running(pinned(words, cores(1))) as program, forwarder(rings, program.read()):
            return float(program.read()) / 1e6

    return Side("hoptapd over loopback", sample, "million events/s")


def measure(bench: Bench, scratch: str) -> None:
    scale = 10 if bench.quick else 1
    counter, mark, link, fields, lttng = bench.measure(*(cost(scratch, name, "burst", 200 // scale) for name in NAMES))
    bench.ratio("a mark beside a bare counter read", mark, counter, at_most=1.25)
    bench.ratio("an LTTng-UST tracepoint beside a mark", lttng, mark, at_least=8)
    bench.figure("a mark with a link", link)
    bench.figure("a mark with a text ID and two fields", fields)

    for work, method, samples in ("p99.9", "tail", 200_000), ("median from a cold cache", "cold", 50):
        sides = (cost(scratch, name, method, samples // scale) for name in ("counter", "mark", "lttng"))
        counter, mark, lttng = bench.measure(*sides, warm_up=False)
        bench.ratio(f"{work}, timer included: a mark beside a bare counter read", mark, counter)
        bench.ratio(f"{work}, timer included: an LTTng-UST tracepoint beside a mark", lttng, mark)

    one_tracepoint = cost(scratch, "lttng", "burst", 200 // scale).sample
    writing = Side("one thread writing LTTng-UST events", lambda: 1e3 / one_tracepoint(), "million events/s")
    count = 2**22 // scale
    forwarded, written = bench.measure(forwarding(scratch, count), writing)
    bench.ratio("hoptapd on one core beside one thread's LTTng-UST rate", forwarded, written, at_least=3)


def run(bench: Bench) -> None:
    if not shutil.which("lttng-sessiond"):
        raise Skip("needs lttng-tools")
    with tempfile.TemporaryDirectory(prefix="hopstitch-bench-", dir="/dev/shm") as scratch:
        with socket.socket(type=socket.SOCK_DGRAM) as sink:
            sink.bind(("127.0.0.1", 0))
            with lttng_session(scratch), forwarder(f"{scratch}/rings", sink.getsockname()[1]):
                measure(bench, scratch)
