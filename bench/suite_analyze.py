"""`analyze` on one desk's traffic: beside a bare libpcap loop and tshark, on more cores, and with more to hold."""

import json
from dataclasses import replace
from pathlib import Path

from bench import inputs, laps
from bench.analysis import AnalysisSuite, Job, counts_in
from bench.harness import Bench, Failure, Series, Words, command, cores, output

TSHARK_ROUNDS = 2  # a round takes it most of a minute
TSHARK_OPTIONS = [
    *"-n -d udp.port==26400,moldudp64 -d tcp.port==9876,fix -T fields -e frame.time_epoch".split(),
    *"-e moldudp64.msgseq -e fix.SenderCompID -e fix.TargetCompID -e fix.ClOrdID".split(),
]
DENSE_PROTOCOLS: dict[int, laps.Protocol] = {26400: laps.moldudp64, 7700: laps.tap}

FIX_CONFIG = """\
streams:
  - {name: orders, protocol: fix, filter: tcp port 9876}
paths:
  - name: order_round_trip
    timeout: 20ms
    steps:
      - {name: order, stream: orders, type: D, id: [SenderCompID, ClOrdID]}
      - {name: ack, stream: orders, type: "8", where: {ExecType: "0"}, id: [TargetCompID, ClOrdID]}
"""


class Suite(AnalysisSuite):
    def __init__(self, bench: Bench) -> None:
        self.ticks = 100_000 if bench.quick else 2_000_000
        scenario = inputs.dense(self.ticks)
        self.dense = Job(scenario.capture, scenario.config)
        self.expected = counts_in(scenario.expected)
        self.messages = sum(stream["messages"] for stream in scenario.expected["streams"])
        super().__init__(bench, scenario.without_packets(bench.scratch))

    def write(self, name: str, text: str) -> Path:
        path = self.bench.scratch / name
        path.write_text(text)
        return path

    def beside_tshark(self, work: str, job: Job, at_least: float) -> None:
        words: Words = ["tshark", "-r", job.capture, *TSHARK_OPTIONS]
        if "ORD-" not in output([*words, "-c", 1000]):
            raise Failure("tshark printed no order IDs")
        tshark = command("tshark", words, ["tshark", "-r", self.empty, *TSHARK_OPTIONS])
        theirs, ours = self.bench.measure(tshark, self.analyze(job), rounds=TSHARK_ROUNDS, warm_up=False)
        self.bench.ratio(f"{work}: tshark's time over ours", theirs, ours, at_least=at_least)

    def one_core(self) -> None:
        self.dense.check(self.expected)
        self.beside_loop("dense", self.dense, at_most=1.3)
        self.bench.figure("dense: own memory", self.own_memory(self.dense, "analyze"), at_most=200)

    def two_cores(self) -> None:
        cores(2)
        self.dense.check(self.expected, core_count=2)
        one, two = self.bench.measure(self.analyze(self.dense, "one core"), self.analyze(self.dense, "two cores", 2))
        self.bench.ratio("dense: time on one core over two", one, two, at_least=1.4)

    def longer_input(self) -> None:
        path = self.bench.scratch / "dense-tenfold.pcap"
        longer = replace(self.dense, capture=laps.repeat(self.dense.capture, path, 10, DENSE_PROTOCOLS))
        longer.check(self.expected, times=10)
        more, usual = self.bench.measure(self.analyze(longer, "tenfold"), self.analyze(self.dense, "usual"))
        per_message = more.per(10 * self.messages), usual.per(self.messages)
        self.bench.ratio("ten times the input: time per message over the usual", *per_message, at_most=1.1)
        self.bench.figure("ten times the input: own memory", self.own_memory(longer, "analyze"), at_most=200)
        path.unlink()

    def more_open_journeys(self) -> None:
        """A journey stays open for its path's timeout, so ten times the timeout holds ten times as many."""
        text = self.dense.config.read_text().replace("timeout: 20ms", "timeout: 200ms")
        patient = replace(self.dense, config=self.write("patient.yaml", text))
        patient.check(self.expected)
        more, usual = self.bench.measure(self.analyze(patient, "tenfold"), self.analyze(self.dense, "usual"))
        per_message = more.per(self.messages), usual.per(self.messages)
        self.bench.ratio("ten times the open journeys: time per message over the usual", *per_message, at_most=1.5)

        journeys = sum(count for name, count in self.expected.items() if not name.endswith(("messages", "missing")))
        more_open = journeys / duration_s(self.dense.capture) * (0.200 - 0.020)
        usual_mb = self.own_memory(self.dense, "usual").median
        each = [(mb - usual_mb) * 1e6 / more_open for mb in self.own_memory(patient, "tenfold").samples]
        self.bench.figure("memory for each further open journey", Series("analyze", "B", each), at_most=160)

    def feed(self, work: str, name: str, stream: str, protocols: dict[int, laps.Protocol], lap_count: int) -> None:
        once = Job(self.bench.scratch / "lap.pcap", self.write("feed.yaml", f"streams: [{{name: feed, {stream}}}]"))
        output(["editcap", "-F", "nsecpcap", inputs.public_capture(name), once.capture])
        lap_count = lap_count // 5 if self.bench.quick else lap_count
        job = replace(once, capture=laps.repeat(once.capture, self.bench.scratch / "laps.pcap", lap_count, protocols))
        expected = once.counts()
        if not expected["feed messages"]:
            raise Failure(f"{name}: no message was decoded")
        job.check(expected, times=lap_count)
        self.beside_loop(work, job, at_most=2)
        job.capture.unlink()

    def iex(self) -> None:
        stream = "protocol: iex, filter: udp"
        self.feed("IEX DEEP", "iex/iex_deep_2026_first40k.pcap", stream, {10378: laps.iex}, 50)
        self.feed("IEX TOPS", "iex/iex_tops16_2017.pcap", stream, {16642: laps.iex}, 100)

    def cme(self) -> None:
        schema = json.dumps(str(inputs.public_capture("cme_mdp3/FixBinary_v9.xml")))
        lines = "[{name: a, filter: udp dst port 14340}, {name: b, filter: udp dst port 15340}]"
        stream = f"protocol: mdp3, schema: {schema}, lines: {lines}"
        self.feed("CME MDP 3.0", "cme_mdp3/cme_mdp3_v6_AB.pcapng", stream, {14340: laps.mdp3, 15340: laps.mdp3}, 150)

    def fix_alone(self) -> None:
        orders = laps.keep_tcp(self.dense.capture, self.bench.scratch / "lap.pcap")
        job = Job(laps.repeat(orders, self.bench.scratch / "fix.pcap", 2, {}), self.write("fix.yaml", FIX_CONFIG))
        job.check({name: count for name, count in self.expected.items() if name.startswith("order")}, times=2)
        self.beside_tshark("FIX alone", job, at_least=100)
        job.capture.unlink()

    def tshark(self) -> None:
        self.beside_tshark("dense", self.dense, at_least=120)


def duration_s(capture: Path) -> float:
    return float(output(["capinfos", "-T", "-r", "-u", capture]).split()[-1])


def run(bench: Bench) -> None:
    suite = Suite(bench)
    suite.run(suite.one_core, suite.two_cores, suite.longer_input, suite.more_open_journeys, suite.iex, suite.cme,
              suite.fix_alone, suite.tshark)
