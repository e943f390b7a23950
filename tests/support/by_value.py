"""Journeys of tap marks whose `link` is their symbol, and whose process is their desk."""

import itertools
from collections import namedtuple

from support import frames, messages

US, MS, NS = 10**3, 10**6, 10**9
START = 1_767_571_200 * NS

# With no latency, it is lost.
Journey = namedtuple("Journey", "start latency symbol desk", defaults=["a"])


class Raw(str):
    """Each character is one byte on the wire."""

    def encode(self):
        return super().encode("latin-1")


def path(timeout="10ms", by="link, process"):
    return f"""
streams: [{{name: app, protocol: tap, filter: udp}}]
paths:
  - name: work
    timeout: {timeout}
    keep: none
    by: [{by}]
    steps: [{{name: begin, stream: app, type: begin, id: id}}, {{name: end, stream: app, type: end, id: id}}]
"""


class Desks:
    """Numbers the journeys, and each desk's datagrams."""

    def __init__(self):
        self.ids, self.numbers = itertools.count(), {desk: itertools.count() for desk in "ab"}

    def datagrams(self, journeys):
        """(time, payload) pairs, in order."""
        marks = []
        for journey, number in zip(journeys, self.ids):
            marks.append((journey.start, journey.desk, ("begin", journey.start, number, journey.symbol)))
            if journey.latency:
                end = journey.start + journey.latency
                marks.append((end, journey.desk, ("end", end, number)))
        sent = []
        for (_, desk), group in itertools.groupby(sorted(marks), lambda mark: (mark[0] // (2 * MS), mark[1])):
            while part := list(itertools.islice(group, 100)):
                number = next(self.numbers[desk])
                payload = messages.tap(number, [mark for *_, mark in part], process=desk, run=ord(desk))
                sent.append((part[-1][0] + 10 * US, payload))
        return sent


def packets(journeys):
    return [(time, frames.udp(("192.0.2.1", 5000), ("192.0.2.2", 7700), payload))
            for time, payload in Desks().datagrams(journeys)]


def each_symbol(second, latency_of, count):
    return [Journey(START + second * NS + n * 10 * US, latency_of(n), f"S{n}") for n in range(count)]
