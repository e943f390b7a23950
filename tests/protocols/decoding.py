"""Runs `hopstitch decode` on captures that a test builds."""

import json
from pathlib import Path

from support import frames
from support.programs import hopstitch

START = 1_780_000_000 * 10**9
SENDER, GROUP = ("10.0.0.9", 5000), ("233.252.0.1", 26400)
SCHEMA = Path(__file__).with_name("orders.xml")


def decode(*words):
    return [json.loads(line) for line in hopstitch("decode", *words, "--json").stdout.splitlines()]


def save(folder, packets):
    """The IP packets follow each other by a microsecond."""
    return frames.write_packets(folder / "test.pcap", [(START + 1000 * n, packet) for n, packet in enumerate(packets)])


def datagrams(folder, *payloads):
    return save(folder, [frames.udp(SENDER, GROUP, payload) for payload in payloads])


def segments(folder, *payloads, handshake=True):
    connection = frames.Connection()
    return save(folder, (connection.handshake() if handshake else []) + [connection.send(part) for part in payloads])


def write(path, text):
    path.write_text(text)
    return path


def column(lines, field):
    return [line["fields"].get(field) for line in lines]
