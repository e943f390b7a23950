"""The path screen's data over HTTP, for a hundred times as many hops."""

import contextlib
import json
import socket
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from typing import Any

from bench import stored
from bench.harness import HOPSTITCH, Bench, Failure, Side, running

# What the screen asks when it opens.
CHARTS = ["hops", "series", "heatmap", "curve", "journeys", "dimensions"]
WHY_SLOW = ["tail"]

SETTINGS = """\
sources: [{name: idle, udp: "127.0.0.1:%d"}]
store: {retention: {journeys: 36500d, seconds: 36500d, minutes: 36500d, hours: 36500d}}
web: {query_timeout: 600s}
"""


class Screen:
    """The whole of one database's period, on the path screen."""

    def __init__(self, url: str, data: stored.Filled) -> None:
        self.url, self.data = url, data
        self.opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def ask(self, question: str) -> Any:
        period = f"from={self.data.first_second * 10**9}&to={(self.data.last_second + 1) * 10**9}"
        try:
            with self.opener.open(f"{self.url}api/v1/paths/trade/{question}?{period}") as reply:
                return json.load(reply)
        except urllib.error.HTTPError as refusal:
            raise Failure(f"{question}: {refusal.read().decode()}") from None

    def check(self) -> None:
        shown = sum(hop["latency"]["count"] for hop in self.ask("hops")["hops"])
        if shown != self.data.hops:
            raise Failure(f"the screen shows {shown} of {self.data.hops} hops")

    def side(self, questions: list[str]) -> Side:
        def sample() -> float:
            began = time.perf_counter()
            for question in questions:
                self.ask(question)
            return time.perf_counter() - began

        return Side(f"{self.data.hops:,} hops", sample)


@contextlib.contextmanager
def serving(bench: Bench, hops: int) -> Iterator[Screen]:
    data, folder = stored.filled(hops), bench.scratch / f"web-{hops}"
    folder.mkdir()
    config = folder / "config.yaml"
    config.write_text(data.config + SETTINGS % unused_udp_port())
    with running([HOPSTITCH, "run", "-c", config, "--listen", "127.0.0.1:0", "--dsn", data.dsn,
                  "--data-dir", folder / "data"]) as appliance:
        screen = Screen(appliance.read(r"http://[^/\s]+/"), data)
        screen.check()
        yield screen


def unused_udp_port() -> int:
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def run(bench: Bench) -> None:
    many = 2_000_000 if bench.quick else 50_000_000
    with serving(bench, 500_000) as small, serving(bench, many) as large:
        for work, questions, at_most in [
            ("the path screen", CHARTS + WHY_SLOW, 3),
            ("its charts and tables alone", CHARTS, None),
            ("its why-slow summary alone", WHY_SLOW, None),
        ]:
            more, fewer = bench.measure(large.side(questions), small.side(questions))
            bench.ratio(f"{work}, for {many:,} hops against 500,000", more, fewer, at_most=at_most)
