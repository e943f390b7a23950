"""Traces of calls for tests: made up to the nanosecond, or recorded from real programs."""

import json
import struct
import subprocess
from collections import Counter, defaultdict

from support.frames import udp, write_packets
from support.messages import tap_mark, tap_record, tap_text
from support.programs import BUILD, ROOT, hopstitch

T0 = 1_790_000_000 * 10**9
RECEIVE_PATH = ROOT / "examples" / "receive_path" / "receive_path.c"


class Thread:
    """Writes one thread's datagrams. Every enter and leave costs it `probe_ns`, and it says `said_probe_ns`."""

    def __init__(self, run=1, tid=7, build="1", probe_ns=0, now=T0):
        self.run, self.tid, self.build, self.probe_ns, self.now = run, tid, build, probe_ns, now
        self.said_probe_ns, self.name = probe_ns, "main"
        self.packets, self.records, self.points, self.sequence, self.dropped = [], [], {}, 0, 0

    def point(self, name):
        if name not in self.points:
            self.points[name] = len(self.points)
            self.records.append(tap_record(2, struct.pack("<I", self.points[name]) + tap_text(name) + b"\0"))
        return self.points[name]

    def event(self, kind, name):
        record = tap_record(kind, struct.pack("<IQ", self.point(name), self.now))
        self.records.append(record)
        self.now += self.probe_ns
        if len(self.records) > 60:
            self.flush()

    def enter(self, name):
        self.event(5, name)

    def leave(self, name):
        self.event(6, name)

    def mark(self, name, mark_id):
        record = tap_mark(self.point(name), self.now, mark_id)
        self.records.append(record)

    def call(self, name, self_ns, *inner):
        """Each of `inner` is the arguments of a call that it makes."""
        self.enter(name)
        self.now += int(self_ns)
        for arguments in inner:
            self.call(*arguments)
        self.leave(name)

    def flush(self):
        if not self.records:
            return
        probe = struct.pack("<I", self.said_probe_ns * 1000) if self.said_probe_ns else b""
        sender = struct.pack("<II", self.run, 100) + tap_text("host") + tap_text("process") + tap_text(self.build)
        thread = struct.pack("<IQ", self.tid, self.dropped) + tap_text(self.name) + probe
        head = struct.pack("<4sHHQQ", b"HTAP", 1, 24, self.run, self.sequence)
        datagram = head + tap_record(1, sender) + tap_record(3, thread) + b"".join(self.records)
        self.packets.append((self.now, udp(("10.0.0.1", 4000), ("10.0.0.99", 7700), datagram)))
        self.records, self.points, self.sequence = [], {}, self.sequence + 1

    def write(self, path, *others):
        for thread in (self, *others):
            thread.flush()
        return write_packets(path, sorted((packet for one in (self, *others) for packet in one.packets),
                                          key=lambda packet: packet[0]))


def two_builds(path):
    """Four seconds of build 1.0, then four of build 1.1, whose hop from begin to end has a lock of 300 ns in it."""
    threads = [Thread(run=1, build="1.0"), Thread(run=2, build="1.1", now=T0 + 4 * 10**9)]
    for thread in threads:
        start, lock = thread.now, [("lock<b>", 300)] * (thread.build == "1.1")
        for number in range(400):
            thread.now = start + number * 10**7
            thread.enter("on_packet")
            thread.now += 50
            thread.mark("begin", thread.run * 1000 + number)
            thread.call("parse", 400 + number % 3, ("checksum", 200))
            thread.call("book", 600, *lock)
            thread.mark("end", thread.run * 1000 + number)
            thread.call("encode", 250)
            thread.mark("sent", thread.run * 1000 + number)
            thread.leave("on_packet")
            thread.flush()
    return threads[0].write(path, threads[1])


TWO_BUILDS_CONFIG = """
streams: [{name: app, protocol: tap, offset: 2s}]
paths:
  - name: work
    timeout: 5ms
    by: [build]
    steps:
      - {name: begin, stream: app, type: begin, id: id}
      - {name: end, stream: app, type: end, id: id}
      - {name: sent, stream: app, type: sent, id: id}
"""


def profile(*words):
    return json.loads(hopstitch("profile", *words, "--json").stdout)


def diff(*words, status):
    return json.loads(hopstitch("diff", *words, "--json", status=status).stdout)


def by_path(rows):
    """A list of rows with depths, by their names from the top joined with `>`."""
    found, names = {}, []
    for row in rows:
        names[row["depth"]:] = [row["name"]]
        found[">".join(names)] = row
    return found


def nested_as_a_viewer_would(trace):
    """The calls of each path, in a Chrome trace of starts and ends. At equal times, the file's order decides."""
    stacks, counts = defaultdict(list), Counter()
    for event in sorted((one for one in trace["traceEvents"] if one["ph"] != "M"), key=lambda one: one["ts"]):
        stack = stacks[event["pid"], event["tid"]]
        if event["ph"] == "B":
            stack.append(event["name"])
            counts[">".join(stack)] += 1
        else:
            assert (event["ph"], event["name"]) == ("E", stack.pop())
    assert not any(stacks.values())
    return counts


def compile_traced(source, program, *flags, compiler="gcc", instrument=True, link=True):
    libraries = BUILD / ".libs"
    words = [compiler, "-O2", "-Wall", "-Wextra", "-Werror", "-pthread", f"-I{ROOT / 'tap'}", source, *flags]
    words += ["-finstrument-functions"] * instrument + [f"-L{libraries}", "-lhoptap", f"-Wl,-rpath,{libraries}"] * link
    subprocess.run([*words, "-o", program], check=True)
    return program
