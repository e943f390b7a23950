"""`analyze` on a whole trading floor: in any order, on more cores, spread over many stages, and in other shapes."""

import json
import re
from dataclasses import replace

from bench import inputs, laps
from bench.analysis import AnalysisSuite, Job, counts_in
from bench.harness import BUILD, Bench, Failure, Series, Words, cores, output

SPREAD = BUILD / "tests" / "correlate" / "spread"
TENFOLD = {"channels": 960, "symbols": 80_000, "sessions": 4000}


def channel(lap: laps.Lap, start: int, _end: int) -> None:
    """A channel's two addresses differ only in the top bit of their last byte."""
    last_byte, count = lap.data[start - laps.UDP_HEADER - 1], int.from_bytes(lap.data[start + 18:start + 20], "big")
    lap.use(last_byte % 128, ">Q", start + 10, count)


class Suite(AnalysisSuite):
    def __init__(self, bench: Bench) -> None:
        self.ticks = 100_000 if bench.quick else 1_000_000
        super().__init__(bench, inputs.floor(self.ticks).without_packets(bench.scratch))
        self.expected = counts_in(inputs.floor(self.ticks).expected)
        self.floor, self.messages = self.shaped()

    def shaped(self, *options: str) -> tuple[Job, int]:
        """A floor that has given the right counts, and how many messages it has."""
        scenario = inputs.floor(self.ticks, *options)
        job = Job(scenario.capture, scenario.config)
        job.check(counts_in(scenario.expected))
        return job, sum(stream["messages"] for stream in scenario.expected["streams"])

    def beside_usual(self, work: str, options: list[str], at_most: float | None) -> None:
        job, messages = self.shaped(*options)
        other, usual = self.bench.measure(self.analyze(job, work), self.analyze(self.floor, "floor"))
        per_message = other.per(messages), usual.per(self.messages)
        self.bench.ratio(f"{work}: time per message over floor's", *per_message, at_most=at_most)

    def profile(self, words: Words) -> tuple[str, dict[str, int]]:
        """What a command prints, and the instructions of each function with all that it calls."""
        path = self.bench.scratch / "callgrind.out"
        printed = output(["valgrind", "--tool=callgrind", f"--callgrind-out-file={path}", *words])
        table = output(["callgrind_annotate", "--inclusive=yes", "--threshold=100", "--auto=no", path])
        rows = re.findall(r"^ *([\d,]+) \(.*?\) +(?:\S*:)?(PROGRAM|\w+)", table, re.MULTILINE)
        return printed, {name: int(count.replace(",", "")) for count, name in reversed(rows)}

    def one_core(self) -> None:
        self.beside_loop("floor", self.floor, at_most=1.8)
        whole, start = (self.profile(self.floor.words(capture))[1]["PROGRAM"] for capture in (None, self.empty))
        each = Series("analyze", "instructions", [(whole - start) / self.messages])
        self.bench.figure("floor: instructions for each message", each, at_most=500)

    def other_shapes(self) -> None:
        self.beside_usual("out of order", ["--out-of-order"], at_most=1.6)
        self.beside_usual("plain lines", ["--plain-lines"], at_most=None)
        for what, count in TENFOLD.items():
            self.beside_usual(f"ten times the {what}", [f"--{what}={count}"], at_most=1.3)

    def with_orders(self) -> None:
        config = self.bench.scratch / "with-orders.yaml"
        text, by = self.floor.config.read_text(), "    by: [SenderCompID, Symbol]\n"
        text = text.replace(by, by + "    fields: [Side, OrderQty, Price, OrderID]\n")
        config.write_text(text.replace("protocol: fix,", "protocol: fix, orders: true,"))
        job, work = replace(self.floor, config=config), "orders and four fields"
        job.check(self.expected)
        (printed, instructions), usual = self.profile(job.words()), self.profile(self.floor.words())[1]
        stream = next(stream for stream in json.loads(printed)["streams"] if stream["name"] == "orders")
        if 2 * stream["orders"]["open"] != stream["messages"]:
            raise Failure("the orders that were followed are not those that were sent")
        self.bench.ratio(f"{work}: instructions over floor's", Series(work, "instructions", [instructions["PROGRAM"]]),
                         Series("floor", "instructions", [usual["PROGRAM"]]), at_most=1.25)
        slower, plain = self.bench.measure(self.analyze(job, work), self.analyze(self.floor, "floor"))
        self.bench.ratio(f"{work}: time over floor's", slower, plain, at_most=1.25)

    def two_cores(self) -> None:
        cores(2)
        self.floor.check(self.expected, core_count=2)
        one, two = self.bench.measure(self.analyze(self.floor, "one core"), self.analyze(self.floor, "two cores", 2))
        self.bench.ratio("floor: time on one core over two", one, two, at_least=1.5)

    def many_stages(self) -> None:
        """Its first path alone. The file is read outside every stage."""
        config = self.bench.scratch / "one-path.yaml"
        config.write_text(self.floor.config.read_text().partition("  - name: order_round_trip")[0])
        words: Words = [SPREAD, config, self.floor.capture]
        printed, instructions = self.profile([*words, 8, 8, "stepped"])
        if json.loads(printed) != json.loads(output([*words, 1, 1, "stepped"])):
            raise Failure("8 agents and 8 shards gave other results than one of each")
        stages = {name[6:]: count for name, count in instructions.items() if name.startswith("stage_")}
        total, receiver = sum(stages.values()), stages.pop("receiver")
        busiest = max(stages, key=stages.__getitem__)
        self.bench.figure("8 agents and 8 shards: the busiest one's share of the instructions, or the results'",
                          Series(busiest, "%", [100 * stages[busiest] / total]), at_most=20)
        self.bench.figure("the share of the file's one receiver", Series("receiver", "%", [100 * receiver / total]))

    def memory(self) -> None:
        self.bench.figure("floor: own memory", self.own_memory(self.floor, "analyze"), at_most=200)
        path = self.bench.scratch / "floor-tenfold.pcap"
        protocols: dict[int, laps.Protocol] = {26400: channel, 26401: channel, 7700: laps.tap}
        longer = replace(self.floor, capture=laps.repeat(self.floor.capture, path, 10, protocols))
        longer.check(self.expected, times=10)
        self.bench.figure("ten times the input: own memory", self.own_memory(longer, "analyze"), at_most=200)
        path.unlink()


def run(bench: Bench) -> None:
    suite = Suite(bench)
    suite.run(suite.one_core, suite.other_shapes, suite.with_orders, suite.two_cores, suite.many_stages, suite.memory)
