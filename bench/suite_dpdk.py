"""The DPDK path: on one core beside testpmd, and the whole appliance over memif beside a receiver that only counts.

Each packet carries its capture time in a trailer, as from a switch, and the journeys must come out right.
"""

import contextlib
import http.client
import json
import re
import shutil
import statistics
import struct
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from bench import inputs
from bench.analysis import counts_in
from bench.harness import BUILD, HOPSTITCH, Bench, Failure, Side, Skip, Words, cores, output, pinned, running

RECEIVER, SENDER = BUILD / "bench" / "dpdk_receiver", BUILD / "bench" / "dpdk_sender"
DENSE_TICKS, FLOOR_TICKS = 201_000, 134_000  # each make 190,000 packets
SLOWEST_RATE, FASTEST_RATE, SEARCH_STEPS = 0.25e6, 64e6, 7  # which finds a rate to within 4.5%
SETTLING_SECONDS = 5
RATE = "packets/s"


class Traffic:
    """A scenario with a Metamako trailer on every frame."""

    def __init__(self, scenario: inputs.Scenario, folder: Path) -> None:
        self.expected = counts_in(scenario.expected)
        in_braces = re.sub(r"protocol: \w+,", r"\g<0> timestamps: metamako,", scenario.config.read_text())
        self.config = re.sub(r"( +)protocol: \w+\n", r"\g<0>\1timestamps: metamako\n", in_braces)
        self.capture = folder / f"stamped-{scenario.capture.parent.name}.pcap"
        self.packets = 0
        with scenario.capture.open("rb") as plain, self.capture.open("wb") as stamped:
            stamped.write(plain.read(24))
            while header := plain.read(16):
                seconds, nanoseconds, length, _ = struct.unpack("<4I", header)
                frame = plain.read(length) + struct.pack(">4xIIBHB", seconds, nanoseconds, 1, 1, 1)
                stamped.write(struct.pack("<4I", seconds, nanoseconds, len(frame), len(frame)) + frame)
                self.packets += 1

    def agrees_with(self, summary: Any) -> bool:
        return self.expected.items() <= counts_in(summary).items()


def write_config(path: Path, port: str, rest: str = "", core: int | None = None) -> Path:
    source: dict[str, object] = {"name": "port", "dpdk": port, **({} if core is None else {"cores": core})}
    path.write_text(f"sources: [{json.dumps(source)}]\n{rest}")
    return path


def beside_testpmd(bench: Bench, name: str, scenario: inputs.Scenario, at_least: float) -> None:
    traffic = Traffic(scenario, bench.scratch)
    port = f"net_pcap0,rx_pcap={traffic.capture},infinite_rx=1"
    config = write_config(bench.scratch / "loop.yaml", port, traffic.config)
    [core] = cores(1)

    def hopstitch() -> float:
        *summaries, rate = output(pinned([RECEIVER, config, traffic.packets, 40], [core])).splitlines()
        if not all(traffic.agrees_with(json.loads(summary)) for summary in summaries):
            raise Failure("a lap did not give the right journeys")
        return float(rate)

    def testpmd() -> float:
        """Its main thread, which only prints, shares the core. The first two figures are of starting up."""
        words: Words = ["stdbuf", "-oL", "dpdk-testpmd", f"--lcores=0@{core},1@{core}", "--no-huge", "-m", 1024,
                        "--no-pci", "--no-shconf", "--no-telemetry", "--vdev", port, "--", "--forward-mode=rxonly",
                        "--no-flush-rx", "--no-mlockall", f"--total-num-mbufs={traffic.packets + 8192}",
                        "--stats-period=1"]
        with running(words) as peer:
            return [float(peer.read(r"Rx-pps:\s+(\d+)")) for _ in range(3)][-1]

    ours, theirs = bench.measure(Side("hopstitch", hopstitch, RATE), Side("testpmd", testpmd, RATE), warm_up=False)
    bench.ratio(f"{name}: receive, decode and correlate, over testpmd rxonly's rate", ours, theirs, at_least=at_least)


class Memif:
    """Each trial gives the rate at which the capture was really sent, or None if any of it was lost."""

    def __init__(self, bench: Bench, folder: Path) -> None:
        self.traffic = Traffic(inputs.dense(200_000 if bench.quick else 2_000_000), bench.scratch)
        self.folder = folder
        self.sending_core, self.receiving_core = cores(2)
        port = f"net_memif0,socket-abstract=no,socket={folder}/memif"
        histograms_only = self.traffic.config.replace("    steps:", "    keep: none\n    steps:")
        self.client = write_config(folder / "client.yaml", f"{port},role=client,rsize=14")
        self.server = write_config(folder / "server.yaml", f"{port},role=server",
                                   histograms_only + "evidence: {enabled: false}\n", self.receiving_core)

    def send(self, rate: float) -> float | None:
        words: Words = [SENDER, self.client, self.traffic.capture, int(rate)]
        lost, achieved = output(pinned(words, [self.sending_core])).split()
        return None if int(lost) else float(achieved)

    def counter(self, rate: float) -> float | None:
        with running(pinned([RECEIVER, self.server], [self.receiving_core])) as receiver:
            receiver.read("ready")
            achieved = self.send(rate)
            receiver.process.terminate()
            return achieved if int(receiver.read()) == self.traffic.packets else None

    def appliance(self, rate: float) -> float | None:
        words: Words = [HOPSTITCH, "run", "-c", self.server, "--listen", "127.0.0.1:0",
                        "--data-dir", self.folder / "data"]
        with running(words) as appliance:
            address = appliance.read(r"http://([^/]+)/")
            achieved = self.send(rate)
            deadline = time.monotonic() + SETTLING_SECONDS
            while achieved and time.monotonic() < deadline:
                if self.traffic.agrees_with(fetch_summary(address)):
                    return achieved
                time.sleep(0.1)
        return None


def fetch_summary(address: str) -> Any:
    with contextlib.closing(http.client.HTTPConnection(address, timeout=30)) as connection:
        connection.request("GET", "/api/v1/summary")
        return json.load(connection.getresponse())


def highest_lossless_rate(trial: Callable[[float], float | None], steps: int) -> float:
    low, high, best = SLOWEST_RATE, FASTEST_RATE, 0.0
    for _ in range(steps):
        rate = statistics.geometric_mean((low, high))
        # One pause of the machine loses packets at any rate, so a rate gets a second chance.
        if achieved := trial(rate) or trial(rate):
            low, best = rate, max(best, achieved)
        else:
            high = rate
    return best


def over_memif(bench: Bench) -> None:
    steps = 3 if bench.quick else SEARCH_STEPS
    with tempfile.TemporaryDirectory(prefix="hopstitch-") as folder:
        Path(folder).chmod(0o755)  # under root, PostgreSQL runs as another user
        memif = Memif(bench, Path(folder))
        ours, theirs = bench.measure(Side("hopstitch run", lambda: highest_lossless_rate(memif.appliance, steps), RATE),
                                     Side("counting only", lambda: highest_lossless_rate(memif.counter, steps), RATE),
                                     rounds=3, warm_up=False)
        sender_is_limit = memif.counter(FASTEST_RATE) is not None
    caveat = " (held back by the sender)" if sender_is_limit else ""
    bench.ratio(f"memif: highest rate with no loss over a counter's{caveat}", ours, theirs, at_least=0.5)


def run(bench: Bench) -> None:
    if not RECEIVER.exists() or not shutil.which("dpdk-testpmd"):
        raise Skip("needs a build with DPDK, and dpdk-testpmd")
    beside_testpmd(bench, "dense", inputs.dense(20_000 if bench.quick else DENSE_TICKS), at_least=0.45)
    beside_testpmd(bench, "floor", inputs.floor(20_000 if bench.quick else FLOOR_TICKS), at_least=0.35)
    over_memif(bench)
