"""Lengthens a capture by repeating it, with times and sequence numbers that go on from lap to lap.

It reads little-endian pcap files of untagged IPv4 over Ethernet, and leaves UDP and TCP checksums as they were.
"""

import struct
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy

FILE_HEADER, RECORD_HEADER, ETHERNET_HEADER, UDP_HEADER = 24, 16, 14, 8
TCP, SYN, TAP_MARK = 6, 0x02, 4


@dataclass
class Sequence:
    """Where the numbers of one sequence stand, by struct layout. Each lap adds `step`, the range that they cover."""

    places: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))
    first: int | None = None
    step: int = 0


class Lap:
    def __init__(self, data: bytes) -> None:
        self.data = data
        self.sequences: dict[object, Sequence] = defaultdict(Sequence)

    def refer(self, name: object, layout: str, offset: int) -> None:
        self.sequences[name].places[layout].append(offset)

    def use(self, name: object, layout: str, offset: int, count: int) -> None:
        """`count` numbers of the sequence are used up, from the one at `offset`."""
        self.refer(name, layout, offset)
        sequence, modulus = self.sequences[name], 256 ** struct.calcsize(layout)
        value = struct.unpack_from(layout, self.data, offset)[0]
        sequence.first = value if sequence.first is None else sequence.first
        ahead = (value - sequence.first) % modulus
        if ahead < modulus // 2:  # not a straggler from before the first
            sequence.step = max(sequence.step, ahead + count)


Protocol = Callable[[Lap, int, int], None]


def moldudp64(lap: Lap, start: int, _end: int) -> None:
    lap.use("mold", ">Q", start + 10, struct.unpack_from(">H", lap.data, start + 18)[0])


def iex(lap: Lap, start: int, _end: int) -> None:
    length, count = struct.unpack_from("<HH", lap.data, start + 12)
    session = lap.data[start + 2:start + 12]
    lap.use((session, "bytes"), "<Q", start + 16, length)
    lap.use((session, "messages"), "<Q", start + 24, count)


def mdp3(lap: Lap, start: int, _end: int) -> None:
    """One channel, on any number of lines."""
    lap.use("channel", "<I", start, 1)


def tap(lap: Lap, start: int, end: int) -> None:
    """A mark's numeric ID is taken for a sequence number of the MoldUDP64 feed."""
    lap.use(lap.data[start + 8:start + 16], "<Q", start + 16, 1)
    at = start + 24
    while at < end:
        kind, flags, length = struct.unpack_from("<BBH", lap.data, at)
        if kind == TAP_MARK:
            lap.refer("nanoseconds", "<Q", at + 8)
        if kind == TAP_MARK and not flags & 1:
            lap.refer("mold", "<Q", at + 16)
        at += length


def _record_end(data: bytes, record: int) -> int:
    return record + RECORD_HEADER + int.from_bytes(data[record + 8:record + 12], "little")


def _packets(data: bytes) -> Iterator[tuple[int, int, int, int]]:
    """For each: where its record and its transport header begin, where its IP packet ends, and its IP protocol."""
    record = FILE_HEADER
    while record < len(data):
        ip = record + RECORD_HEADER + ETHERNET_HEADER
        yield record, ip + 4 * (data[ip] & 15), ip + struct.unpack_from(">H", data, ip + 2)[0], data[ip + 9]
        record = _record_end(data, record)


def _survey(data: bytes, protocols: dict[int, Protocol]) -> tuple[Lap, int]:
    """Also gives where later laps begin: after the handshakes, which must come first."""
    lap, begin = Lap(data), FILE_HEADER
    for record, header, end, transport in _packets(data):
        source, target = struct.unpack_from(">HH", data, header)
        if transport == TCP and data[header + 13] & SYN:
            begin = _record_end(data, record)
            continue
        lap.use("seconds", "<I", record, 1)
        if transport == TCP:
            lap.use((source, target), ">I", header + 4, end - header - 4 * (data[header + 12] >> 4))
            lap.refer((target, source), ">I", header + 8)
        else:
            protocols[target](lap, header + UDP_HEADER, end)
    lap.sequences["nanoseconds"].step = lap.sequences["seconds"].step * 10**9
    return lap, begin


def repeat(source: Path, target: Path, laps: int, protocols: dict[int, Protocol]) -> Path:
    """`protocols` is by UDP destination port."""
    lap, begin = _survey(source.read_bytes(), protocols)
    data = bytearray(lap.data)
    changes: list[tuple[Any, Any, Any]] = []
    for sequence in lap.sequences.values():
        for layout, offsets in sequence.places.items():
            kind = numpy.dtype(f"{layout[0]}u{struct.calcsize(layout)}")
            # A number at every byte, so that offsets are indices.
            numbers: Any = numpy.ndarray((len(data) - kind.itemsize + 1,), kind, data, strides=(1,))
            changes.append((numbers, numpy.array(offsets), kind.type(sequence.step)))
    with target.open("wb") as file:
        file.write(data)
        for _ in range(laps - 1):
            for numbers, indices, step in changes:
                numbers[indices] += step
            file.write(memoryview(data)[begin:])
    return target


def keep_tcp(source: Path, target: Path) -> Path:
    data = source.read_bytes()
    records = [data[at:_record_end(data, at)] for at, _, _, transport in _packets(data) if transport == TCP]
    target.write_bytes(data[:FILE_HEADER] + b"".join(records))
    return target
