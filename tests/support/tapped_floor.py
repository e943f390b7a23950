"""Four tapped hosts that share one step of a path, of which the last may have a wrong clock or be slow to send."""

import json
import struct
from collections import Counter, defaultdict

from support.analysis import MS, S, T0, US, Analysis, check_ledger, tap_packet, ticks
from support.frames import write_packets
from support.messages import tap, tap_record, tap_text
from support.programs import hopstitch

HOSTS = ["good0", "good1", "good2", "odd"]
GAP, COUNT = 10 * MS, 1200
STEPS = {"tick": "{name: tick, stream: feed, id: seq}",
         "echo": "{name: echo, stream: echoes, where: {symbol: ZVZZT}, id: seq}",
         "gate": "{name: gate, stream: app, type: gate, id: id}",
         "work": "{name: work, stream: app, type: work, id: id}",
         "link": "{name: link, stream: app, type: link, id: id, becomes: link}",
         "done": "{name: done, stream: app, type: done, id: id}"}
SHAPES = {"last": ["tick", "work"], "middle": ["tick", "work", "echo"], "first": ["work", "echo"],
          "linked": ["tick", "link", "done"], "last, no wire": ["gate", "work"], "first, no wire": ["work", "gate"],
          "one host": ["work", "done"]}


def config(shape, timeout="1s", more=""):
    feeds = (("tick", "feed", 26400), ("echo", "echoes", 26401))
    wire = "".join(f"\n  - {{name: {name}, protocol: itch50, filter: udp dst port {port}}}"
                   for step, name, port in feeds if step in SHAPES[shape])
    return f"""
streams:{wire}
  - {{name: app, protocol: tap, filter: udp dst port 7700}}
paths: [{{name: p, timeout: {timeout}, steps: [{", ".join(STEPS[step] for step in SHAPES[shape])}]}}]
alerts: [{{name: clock, metric: clock_fault}}, {{name: drops, metric: drops}}]
{more}"""


def heartbeat(seq, host, run, sent=None, ended=False):
    body = struct.pack("<II", run, 100) + tap_text(host) + tap_text("strategy") + tap_text("1")
    sender = bytearray(tap_record(1, body + (b"" if sent is None else struct.pack("<Q", sent))))
    sender[1] = 2 * ended
    return struct.pack("<4sHHQQ", b"HTAP", 1, 24, run, seq) + sender


def host_of(number):
    return HOSTS[int(number) % len(HOSTS)]


def is_unanswered(number):
    """A good host's journey that really lacks its last step."""
    return int(number) % 100 == 48


def start_of(number):
    return T0 + int(number) * GAP


def traffic(shape, skew=lambda time: 0, arrival=lambda time: time, heartbeats=False, ends=None):
    """`skew` and `arrival` give the odd host's error, and when what it sends at a time comes, if ever."""
    records, sent = [], defaultdict(list)
    for n in range(1, COUNT + 1):
        steps = SHAPES[shape]
        for index, step in enumerate(steps[:-1] if is_unanswered(n) else steps):
            time = start_of(n) + index * 20 * US
            ids = {"link": (n, f"a long order ID {n}"), "done": (f"a long order ID {n}" if "link" in steps else n,)}
            if step in ("tick", "echo"):
                records.append((time, ticks(n, port=26400 + (step == "echo"))))
            else:
                sent["gateway" if step == "gate" else host_of(n)].append((time, (step, *ids.get(step, (n,)))))
    # The echoes' numbers must have no gaps, so an unanswered journey's is one that the step does not match.
    records += [(start_of(n) + 50 * US, ticks(n, port=26401, symbol="SKIP"))
                for n in range(1, COUNT + 1) if is_unanswered(n) and SHAPES[shape][-1] == "echo"]
    for run, (host, made) in enumerate(sorted(sent.items()), 1):
        made += [(T0 + second * S + run * MS, None) for second in range(COUNT * GAP // S + 5) if heartbeats]
        if host == "odd" and ends:
            made = [mark for mark in made if mark[0] < ends] + [(ends, None)]
        for seq, (time, mark) in enumerate(sorted(made, key=lambda mark: mark[0])):
            own = time + (skew(time) if host == "odd" else 0)
            datagram = tap(seq, [(mark[0], own, *mark[1:])], host=host, run=run) if mark else heartbeat(
                seq, host, run, own, time == ends)
            if at := (arrival(time) if host == "odd" else time):
                records.append((at + 100 * US, tap_packet(datagram)))
    return sorted(records, key=lambda record: record[0])


def every_trouble(shape):
    """The odd host pauses briefly and then for long, and its clock steps back and then far ahead."""
    def between(time, begin, end):
        return T0 + begin * MS <= time < T0 + end * MS

    def arrival(time):
        return next((T0 + end * MS for begin, end in ((500, 1200), (2000, 6000)) if between(time, begin, end)), time)

    return traffic(shape, lambda time: 3600 * S * between(time, 9000, 10_000) - 2 * S * between(time, 7000, 9000),
                   arrival, heartbeats=True)


def write(folder, text, records):
    (folder / "config.yaml").write_text(text)
    return folder / "config.yaml", write_packets(folder / "capture.pcap", records)


def alerts_of(got):
    alerts = got.summary["alerts"]
    return alerts["firing"] + alerts["history"]


def analyze(folder, text, records, fired):
    """`fired` are the alerts that it must give, as (rule, subject)."""
    settings, capture = write(folder, text, records)
    lines = folder / "journeys.jsonl"
    done = hopstitch("analyze", capture, "-c", settings, "--json", "--journeys", lines, status=int(bool(fired)))
    got = Analysis(json.loads(done.stdout), [*map(json.loads, lines.read_text().splitlines())], done.stderr)
    check_ledger(got)
    assert {(alert["name"], alert["subject"]) for alert in alerts_of(got)} == fired, (alerts_of(got), got.warnings)
    assert got.summary["packets"]["clock_steps"] == got.path["evicted"] == 0
    return got


def outcomes(got, wanted):
    return Counter(row.get("reason", row["status"]) for row in got.journeys if wanted(int(row["id"])))


def check_good_hosts(got, unanswered="no_reply"):
    count = COUNT // len(HOSTS) * (len(HOSTS) - 1)
    assert outcomes(got, lambda n: host_of(n) != "odd" and not is_unanswered(n)) == {"complete": count - COUNT // 100}
    early = outcomes(got, lambda n: is_unanswered(n) and n < COUNT - 300)
    assert set(early) <= {"no_reply", unanswered} and early.total() == COUNT // 100 - 3
