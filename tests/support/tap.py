"""Runs hoptapd, and reads tap datagrams with a parser that shares nothing with the product's."""

import os
import signal
import struct
import subprocess
from dataclasses import dataclass, field

from support.programs import capped, wait_for

SYSTEM_COUNTER, ENDED = 1, 2
UNKNOWN_ERROR = 2**32 - 1


@dataclass
class Mark:
    point: str
    time: int
    id: object
    link: object
    fields: dict
    pid: int
    tid: int
    thread: str
    dropped_before: int


@dataclass
class Datagram:
    size: int
    run: int
    sequence: int
    pid: int = 0
    flags: int = 0
    clock_error: int = 0
    names: tuple = ()  # host, process, build
    sent: int | None = None
    marks: list = field(default_factory=list)
    dropped: dict = field(default_factory=dict)  # by tid


class _Body:
    def __init__(self, data):
        self.data, self.at = data, 0

    def number(self, code):
        (value,) = struct.unpack_from("<" + code, self.data, self.at)
        self.at += struct.calcsize(code)
        return value

    def text(self):
        return self.number(f"{self.number('B')}s").decode("latin-1")

    def value(self, kind):
        return self.text() if kind == 4 else self.number(" qQd"[kind])


def parse(data):
    """Fails unless the datagram stands alone and each record is exactly as long as its contents."""
    magic, version, at, run, sequence = struct.unpack_from("<4sHHQQ", data)
    assert (magic, version, at) == (b"HTAP", 1, 24)
    datagram, points, thread = Datagram(len(data), run, sequence), {}, None
    while at < len(data):
        kind, flags, length = struct.unpack_from("<BBH", data, at)
        assert (kind == 1) == (at == 24) and at + length <= len(data)
        body = _Body(data[at + 4:at + length])
        at += length
        if kind == 0:
            assert not any(body.number(f"{length - 4}s"))
        elif kind == 1:
            datagram.flags, datagram.pid, datagram.clock_error = flags, body.number("I"), body.number("I")
            datagram.names = body.text(), body.text(), body.text()
            datagram.sent = body.number("Q") if body.at < len(body.data) else None
        elif kind == 2:
            number = body.number("I")
            points[number] = body.text(), [(body.number("B"), body.text()) for _ in range(body.number("B"))]
        elif kind == 3:
            tid, dropped = body.number("I"), body.number("Q")
            thread = tid, body.text(), dropped
            datagram.dropped[tid] = dropped
            if not tid:
                assert body.number("I") == 0 and body.number("Q") <= body.number("Q")
        else:
            assert kind == 4
            (name, declared), time = points[body.number("I")], body.number("Q")
            mark_id = body.value(4 if flags & 1 else 2)
            link = body.value(4 if flags & 4 else 2) if flags & 2 else None
            fields = {label: body.value(code) for code, label in declared}
            datagram.marks.append(Mark(name, time, mark_id, link, fields, datagram.pid, *thread))
        assert body.at == len(body.data)
    return datagram


def payloads(capture):
    """The whole datagrams in a file that hoptapd has written, or is writing."""
    data, at = capture.read_bytes(), 24
    while at + 16 <= len(data) and (end := at + 16 + struct.unpack_from("I", data, at + 8)[0]) <= len(data):
        yield data[at + 16 + 42:end]
        at = end


def read(capture):
    return [parse(payload) for payload in payloads(capture)]


def marks_in(datagrams):
    return [mark for datagram in datagrams for mark in datagram.marks]


def dropped_in(datagrams):
    return sum({(one.run, tid): count for one in datagrams for tid, count in one.dropped.items()}.values())


class Forwarder:
    """A running hoptapd that writes to `capture`."""

    def __init__(self, rings, capture, *words, prefix=(), **options):
        self.capture, self.log = capture, ""
        command = [*prefix, *capped("hoptapd", 256), "--dir", rings, "--write", capture, "--ready-fd", 1, *words]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        self.process = subprocess.Popen([str(word) for word in command], **pipes, **options)
        assert self.process.stdout.read() == "\n", self.process.communicate()[1]

    def pause(self):
        self.process.send_signal(signal.SIGSTOP)
        os.waitpid(self.process.pid, os.WUNTRACED)

    def resume(self):
        self.process.send_signal(signal.SIGCONT)

    def wait_until(self, condition, what):
        wait_for(lambda: condition(read(self.capture)), what)

    def wait_for_marks(self, count):
        self.wait_until(lambda datagrams: len(marks_in(datagrams)) >= count, f"{count} marks")

    def stop(self):
        self.process.terminate()
        self.log = self.process.communicate(timeout=60)[1]
        assert self.process.returncode == 0, self.log

    def finish(self):
        self.stop()
        return read(self.capture)
