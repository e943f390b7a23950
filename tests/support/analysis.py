"""Runs `hopstitch analyze` on packets that a test has made."""

import json
from dataclasses import dataclass

from support.frames import udp, write_packets
from support.messages import itch_add, moldudp64, tap
from support.programs import hopstitch

US, MS, S = 10**3, 10**6, 10**9
T0 = 1_790_000_000 * S
STREAMS = """
streams:
  - {name: feed, protocol: itch50, filter: udp dst port 26400}
  - {name: orders, protocol: fix, filter: tcp port 9876}
  - {name: app, protocol: tap, filter: udp dst port 7700}
"""


@dataclass
class Analysis:
    summary: dict
    journeys: list | None
    warnings: str

    def stream(self, name):
        return next(stream for stream in self.summary["streams"] if stream["name"] == name)

    @property
    def path(self):
        return self.summary["paths"][0]

    @property
    def hops(self):
        """For each journey, its ID and the times of its steps after the first."""
        return [(journey["id"], [int(time) - int(next(iter(journey["times"].values())))
                                 for time in list(journey["times"].values())[1:]]) for journey in self.journeys]


def analyze_files(folder, config, captures, *options, list_journeys=True, **limits):
    (folder / "config.yaml").write_text(config)
    lines = folder / "journeys.jsonl"
    listing = ["--journeys", lines] if list_journeys else []
    done = hopstitch("analyze", *captures, "-c", folder / "config.yaml", "--json", *listing, *options, **limits)
    journeys = [json.loads(line) for line in lines.read_bytes().splitlines()] if list_journeys else None
    analysis = Analysis(json.loads(done.stdout), journeys, done.stderr)
    check_ledger(analysis)
    return analysis


def analyze(folder, config, records, *options):
    """`records` are (time, IP packet), in the order of the file. Every run's ledger must balance."""
    return analyze_files(folder, config, [write_packets(folder / "capture.pcap", records)], *options)


def check_ledger(analysis):
    summary = analysis.summary
    packets = dict(summary["packets"], clock_steps=0, shed_packets=0)
    assert packets.pop("received") == sum(packets.values()) == sum(source["packets"] for source in summary["sources"])
    for stream in summary["streams"]:
        assert stream["decoded"] == stream["messages"] + stream["copies"] + stream["shed"]
    for path in summary["paths"]:
        assert path["waiting"] == path["open"] == 0
        assert path["events"] == sum(path[fate] for fate in ("joined", "duplicates", "orphans", "late", "evicted"))
        if analysis.journeys is not None:
            assert sum(path["journeys"].values()) == sum(row["path"] == path["name"] for row in analysis.journeys)
        assert sum(path["reasons"].values()) == path["journeys"]["lost"] + path["journeys"]["partial"]


def ticks(seq, count=1, port=26400, symbol="ZVZZT", **options):
    """A feed packet. With a count of 0, a heartbeat."""
    messages = [itch_add(seq + i, symbol) for i in range(count)]
    return udp(("10.0.0.9", 5000), ("233.252.0.1", port), moldudp64(seq, messages, **options))


def tap_packet(datagram):
    return udp(("10.0.0.1", 4000), ("10.0.0.99", 7700), datagram)


def marks(seq, *made, **options):
    """A tap packet. Each mark is (point, time, id) or (point, time, id, link)."""
    return tap_packet(tap(seq, made, **options))
