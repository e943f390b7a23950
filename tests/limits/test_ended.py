"""Connections and senders that have ended give their room to new ones. Those that may come back keep theirs."""

import struct

import pytest
from support.analysis import MS, S, STREAMS, T0, analyze, tap_packet, ticks
from support.frames import ACK, FIN, RST, Connection
from support.messages import fix_order, tap

SENDER_FLAGS_AT, ENDED = 25, 2


def from_host(packet, number, at=12):
    """Far quicker than building each packet. No checksum is read."""
    return packet[:at] + struct.pack(">I", 11 << 24 | number) + packet[at + 4:]


@pytest.mark.parametrize("flags", [RST, FIN | ACK])
def test_closed_connections_do_not_push_out_an_idle_one(tmp_path, flags):
    idle, brief = Connection(), Connection()
    message, count = fix_order(2, "b"), 34000
    first, last = brief.send(flags=ACK if flags == RST else flags), brief.reply(flags=flags)
    records = [(T0, idle.send(fix_order(1, "a") + message[:30]))]
    for n in range(count):
        records += [(T0 + n * 20 * MS, packet) for packet in (from_host(first, n), from_host(last, n, at=16))]
    got = analyze(tmp_path, STREAMS, [*records, (T0 + 700 * S, idle.send(message[30:]))]).stream("orders")
    assert (got["messages"], got["tcp_evicted_connections"], got["tcp_skipped_bytes"]) == (2, 0, 0)
    assert got["tcp_connections"] == 1 + count * (1 if flags == RST else 2)


def half_closed(line):
    return {0: [line.send(flags=FIN | ACK)], 900: [line.reply(fix_order(1, "a")), line.send()]}


def alive_after_a_reset(line):
    return {0: [line.reply(flags=RST)], 1: [line.send()], 900: [line.send(fix_order(1, "a")), line.reply()]}


def sent_again_and_again(line):
    last = line.send(fix_order(1, "a"), flags=FIN | ACK, ip_id=0)
    return {0: [last, line.reply(flags=FIN | ACK)]} | {second: [last] for second in range(230, 1000, 230)}


def opened_again(line):
    closing = [line.send(flags=FIN | ACK), line.reply(flags=FIN | ACK)]
    again = Connection(client_seq=70000, server_seq=90000)
    return {0: closing, 5: again.handshake(), 900: [again.send(fix_order(1, "a")), again.reply()]}


@pytest.mark.parametrize("story, directions", [(half_closed, 2), (alive_after_a_reset, 2), (sent_again_and_again, 2),
                                               (opened_again, 4)])
def test_a_connection_that_may_go_on_is_remembered(tmp_path, story, directions):
    line, other = Connection(), Connection().send()
    records, seconds = [(T0, packet) for packet in line.handshake()], story(line)
    for second in range(1000):
        records += [(T0 + second * S + MS, packet) for packet in (from_host(other, second), *seconds.get(second, []))]
    got = analyze(tmp_path, STREAMS, records).stream("orders")
    assert (got["messages"], got["tcp_connections"]) == (1, 1000 + directions)


def test_ended_senders_do_not_push_out_an_idle_one_or_an_idle_feed(tmp_path):
    def ended(n):
        datagram = bytearray(tap(0, [("a", T0 + n * 10 * MS, n)], run=n + 2))
        datagram[SENDER_FLAGS_AT] = ENDED
        return T0 + n * 10 * MS, tap_packet(bytes(datagram))

    before = [(T0, ticks(1)), (T0, tap_packet(tap(0, [("a", T0, 1)])))]
    after = [(T0 + 200 * S, ticks(4)), (T0 + 200 * S, tap_packet(tap(2, [("a", T0 + 200 * S, 1)])))]
    got = analyze(tmp_path, STREAMS, [*before, *map(ended, range(17000)), *after])
    assert [(got.stream(name)["evicted_sequences"], got.stream(name)["missing"]) for name in ("feed", "app")] == [
        (0, 2), (0, 1)]
    assert got.stream("app")["messages"] == 17002
