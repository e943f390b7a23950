"""Writes Intel PT traces as perf.data files that perf itself accepts."""

import struct

from support.pt_packets import MTC_PERIOD, RATIO

PT_TYPE, EVENT_ID, USER = 8, 1, 2
SAMPLE_TYPE = 0x10087  # IP, TID, TIME, CPU, IDENTIFIER
MMAP2, COMM, FORK, AUX, ITRACE_START, SWITCH = 10, 3, 7, 11, 12, 14
ATTR, BUILD_ID, AUXTRACE_INFO, AUXTRACE, FEATURE = 64, 67, 70, 71, 80
CLOCK_BITS = {"cyc": 0x402, "mtc": 0x600 | MTC_PERIOD << 14, "none": 0}


def padded(data, size=8):
    return bytes(data) + bytes(-len(data) % size)


def record(kind, body, misc=0):
    return struct.pack("<IHH", kind, misc, 8 + len(padded(body))) + padded(body)


class PerfData:
    """`ids` says where the build IDs go: in a "list" at the end, in the "mappings", or nowhere."""

    def __init__(self, clock="cyc", per_cpu=False, ids="list", snapshot=False, switches=None, kind=1, time_zero=0,
                 config=0x2001):
        self.config = config | CLOCK_BITS[clock]
        self.per_cpu, self.ids = per_cpu, ids
        self.builds, self.features, self.index = {}, {}, []
        switches = 2 * per_cpu if switches is None else switches
        info = [PT_TYPE, 10, 1 << 10, time_zero % 2**64, 1, 0x400, 0x800, switches, snapshot, per_cpu]
        info += [0x200, 0x3C000, RATIO, 1, 0x2, RATIO, 0]
        self.data = bytearray(record(AUXTRACE_INFO, struct.pack("<Q17Q", kind, *info)))

    def add(self, kind, body, pid, tid, time=0, cpu=0, misc=USER):
        trailer = struct.pack("<IIQQQ", pid, tid, time, cpu, EVENT_ID)
        self.data += record(kind, padded(body) + trailer, misc)

    def process(self, run, pid, time=1, cpu=0):
        """It has just begun to execute the program."""
        name = run.program.name.encode()[:15]
        self.add(COMM, struct.pack("<II", pid, pid) + name + b"\0", pid, pid, time, cpu, misc=1 << 13)
        for mapping in run.mappings:
            self.map(mapping, pid, time + 1)

    def map(self, mapping, pid, time):
        inline = self.ids == "mappings"
        identity = struct.pack("<I20s", len(mapping.build_id), mapping.build_id) if inline else bytes(24)
        body = struct.pack("<IIQQQ", pid, pid, mapping.start, mapping.end - mapping.start, mapping.offset)
        body += identity + struct.pack("<II", 5, 2) + mapping.path.encode() + b"\0"
        self.add(MMAP2, body, pid, pid, time, misc=USER | inline << 14)
        if self.ids == "list" and mapping.build_id:
            self.builds[mapping.path] = mapping.build_id

    def fork(self, parent, pid, tid, time):
        self.add(FORK, struct.pack("<IIIIQ", pid, parent, tid, parent, time), pid, tid, time, misc=0)

    def switch(self, pid, tid, time, cpu, out):
        self.add(SWITCH, b"", pid, tid, time, cpu, misc=out << 13)

    def buffer_filled(self, position, pid, cpu=0):
        self.add(AUX, struct.pack("<QQQ", 0, position, 1), pid, pid, cpu=cpu)

    def trace(self, data, tid=-1, cpu=-1, index=0, position=0, piece_bytes=1 << 30, reference=1):
        for at in range(0, len(data), piece_bytes):
            piece = padded(data[at: at + piece_bytes])
            self.index.append(len(self.data))
            header = struct.pack("<QQQIiiI", len(piece), position + at, reference, index, tid, cpu, 0)
            self.data += record(AUXTRACE, header) + piece

    def attr(self):
        flags = 1 << 5 | 1 << 6 | 1 << 18 | self.per_cpu << 26  # user code only, trailers, context switches
        return padded(struct.pack("<IIQQQQQ", PT_TYPE, 128, self.config, 1, SAMPLE_TYPE, 0, flags), 128)

    def build_records(self, kind):
        bodies = (struct.pack("<i20sI", -1, build, len(build)) + path.encode() for path, build in self.builds.items())
        return b"".join(record(kind, body + b"\0", USER | 1 << 15) for body in bodies)

    def pipe_form(self):
        features = b"".join(record(FEATURE, struct.pack("<Q", bit) + data) for bit, data in self.features.items())
        attr = record(ATTR, self.attr() + struct.pack("<Q", EVENT_ID))
        return b"PERFILE2" + struct.pack("<Q", 16) + attr + features + self.build_records(BUILD_ID) + self.data

    def file_form(self):
        attr = self.attr() + struct.pack("<QQ", 104, 8)
        start = 112 + len(attr)
        index = struct.pack("<Q", len(self.index)) + b"".join(struct.pack("<QQ", start + at, 48) for at in self.index)
        features = dict(sorted({2: self.build_records(0), 18: index, **self.features}.items()))
        header = b"PERFILE2" + struct.pack("<8Q", 104, len(attr), 112, len(attr), start, len(self.data), 0, 0)
        header += sum(1 << bit for bit in features).to_bytes(32, "little")
        at, sections = start + len(self.data) + 16 * len(features), b""
        for data in features.values():
            sections += struct.pack("<QQ", at, len(data))
            at += len(data)
        return header + struct.pack("<Q", EVENT_ID) + attr + self.data + sections + b"".join(features.values())

    def save(self, path, pipe=False):
        path.write_bytes(self.pipe_form() if pipe else self.file_form())
        return path


def one_thread(run, data, pid=100, piece_bytes=1 << 30, **options):
    recording = PerfData(**options)
    recording.process(run, pid)
    recording.trace(data, tid=pid, piece_bytes=piece_bytes)
    return recording
