"""Some seconds of traffic in which all that decoding remembers matters, with its config."""

import random
import struct

from support.analysis import MS, S, T0, US, tap_packet
from support.frames import ACK, FIN, RST, Connection, erspan3, ethernet, fragments, udp
from support.messages import (fix, fix_order, fix_report, itch_add, moldudp64, ouch42_accepted, ouch42_enter, pitch,
                              pitch_delete, pitch_time, soup_accepted, soup_login, tap)

SECONDS = 5
MIDNIGHT_S = (T0 // S - 4 * 3600) // 86400 * 86400 + 4 * 3600  # in New York


def every(stream, *ids, **keys):
    """A path that makes a journey of each message."""
    step = {"name": "seen", "stream": stream, "id": list(ids), **keys}
    return {"name": f"every_{stream}", "timeout": "1ms", "steps": [step, {**step, "name": "again", "selective": True}]}


def rough_config():
    channels = [{"name": f"c{n}", "a": f"233.0.0.{n}:26400", "b": f"233.1.0.{n}:26400"} for n in range(4)]
    lines = [{"name": name, "filter": f"dst net 233.{line}.0.0/16"} for line, name in enumerate("ab")]
    return {
        "hosts": [{"name": "h1", "correct": True}],
        "streams": [
            {"name": "named", "protocol": "itch50", "channels": channels, "stale_after": "400ms",
             "microburst_mbps": 15},
            {"name": "paired", "protocol": "itch50", "filter": "udp port 26401", "lines": lines},
            {"name": "units", "protocol": "pitch", "filter": "udp port 26402"},
            {"name": "plain", "protocol": "raw", "filter": "udp port 26403", "stale_after": "300ms"},
            {"name": "spanned", "protocol": "raw", "filter": "udp port 26404", "timestamps": "erspan"},
            {"name": "orders", "protocol": "fix", "filter": "tcp port 9876"},
            {"name": "ouch", "protocol": "ouch42", "filter": "tcp port 9877"},
            {"name": "app", "protocol": "tap", "filter": "udp port 7700"}],
        "paths": [
            every("named", "src_ip", "order_ref"), every("paired", "dst_ip", "order_ref"), every("plain", "id"),
            every("units", "order_id", type="0x29", time="time"), every("spanned", "id"),
            {"name": "fix", "timeout": "2s", "by": "connection", "steps": [
                {"name": "order", "stream": "orders", "type": "D", "id": "ClOrdID"},
                {"name": "read", "stream": "app", "type": "read", "id": "id"},
                {"name": "report", "stream": "orders", "type": "8", "id": "ClOrdID"}]},
            {"name": "ouch", "timeout": "200ms", "by": "accepted.seq", "steps": [
                {"name": "enter", "stream": "ouch", "type": "O", "id": "token"},
                {"name": "accepted", "stream": "ouch", "type": "A", "id": "token"}]}]}


def moments(rng, gap):
    time = T0 + rng.randrange(gap)
    while time < T0 + SECONDS * S:
        yield time
        time += rng.choice([rng.randrange(20 * US), rng.randrange(3 * gap)]) + 700 * MS * (rng.random() < gap / S / 2)


class Traffic:
    """With `faults` of 0, nothing is lost, repeated or silent, so that any such report is false."""

    def __init__(self, seed, faults=1):
        self.rng, self.faults, self.read, self.reads = random.Random(seed), faults, [], []
        for channel in range(4):
            self.feed(channel, 26400)
            self.feed(channel, 26401)
            self.pitch_unit(channel)
            self.fix_session(channel)
            self.ouch_session(channel)
        self.raw_packets()
        self.taps()

    @property
    def records(self):
        return [(time, packet) for _, _, time, packet in sorted(self.read)]

    def happens(self, chance):
        return self.rng.random() < chance * self.faults

    def moments(self, gap):
        return moments(self.rng, gap) if self.faults else range(T0 + self.rng.randrange(gap), T0 + SECONDS * S, gap)

    def mirror(self, time, packet):
        """May lose it, repeat it, cut it into fragments, or be slow to give it."""
        if self.happens(0.02):
            return
        for copy in range(1 + self.happens(0.05)):
            pieces = fragments(packet, 32, self.rng.randrange(1, 65536)) if self.happens(0.04) else [packet]
            for piece in pieces:
                delay = self.rng.randrange(60 * MS) * self.happens(0.3)
                self.read.append((time + delay, len(self.read), time + copy * 900, piece))

    def feed(self, channel, port):
        seq, ref, homes = 1, channel * 10**6, [channel, channel]
        for time in self.moments(25 * MS):
            count = self.rng.randrange(4)
            payload = moldudp64(seq, [itch_add(ref + n) for n in range(count)])
            for line, home in enumerate(homes):
                packet = udp((f"10.0.{line}.{channel}", 5000), (f"233.{line}.0.{home}", port), payload)
                if not self.happens(0.1):
                    self.mirror(time + self.rng.randrange(40 * US), packet)
                elif self.happens(0.3):
                    self.mirror(time + self.rng.randrange(3 * S), packet)
            seq, ref = 1 if self.happens(0.004) else seq + count, ref + count
            homes[1] += 4 * (port == 26401 and self.happens(0.004))

    def pitch_unit(self, unit):
        seq, second = 1, None
        for time in self.moments(30 * MS):
            messages = [pitch_time(time // S - MIDNIGHT_S)] * (time // S != second)
            messages.append(pitch_delete(unit * 10**6 + seq, time % S))
            self.mirror(time, udp(("10.0.0.9", 5000), (f"233.2.0.{unit}", 26402), pitch(seq, messages, unit)))
            seq, second = seq + len(messages), time // S

    def raw_packets(self):
        for n, time in enumerate(self.moments(15 * MS)):
            packet = udp(("10.0.0.9", 5000), (f"233.3.0.{n % 7}", 26403), b"%060d" % n, ip_id=n + 1)
            for _ in range(1 + self.happens(0.5)):
                self.mirror(time + self.rng.randrange(US), packet)
            inner = ethernet(udp(("10.0.0.9", 5000), ("233.4.0.1", 26404), b"%d" % n))
            self.mirror(time + self.rng.randrange(50 * US), erspan3(inner, time // 100))

    def write(self, time, send, data):
        """In up to three segments, any of which may be sent again."""
        ends = sorted(self.rng.randrange(1, len(data)) for _ in range(self.rng.randrange(3)))
        for begin, end in zip([0, *ends], [*ends, len(data)]):
            packet = send(data[begin:end])
            self.mirror(time, packet)
            if self.happens(0.04):
                self.mirror(time + self.rng.randrange(250 * MS), packet[:4] + b"\xff" + packet[5:])
            time += self.rng.randrange(2 * MS)
        return time

    def connect(self, time, host, port):
        connection = Connection((f"10.1.0.{host}", self.rng.randrange(40000, 60000)), ("10.2.0.1", port),
                                self.rng.randrange(2**31), self.rng.randrange(2**31))
        for n, packet in enumerate(connection.handshake()):
            self.mirror(time + n * US, packet)
        return connection

    def fix_session(self, host):
        names, connection, seq, free, last = {"sender": f"FIRM{host}"}, None, 1, 0, None
        for n, time in enumerate(self.moments(40 * MS)):
            time = max(time, free) + 10 * US
            if not connection:
                connection = self.connect(time - 5 * US, host, 9876)
                time = self.write(time, connection.send, fix((35, "A"), (49, f"FIRM{host}"), (56, "VENUE"), (34, seq)))
                seq += 1
                if last:
                    time = self.write(time, connection.send, fix_order(*last, (43, "Y"), **names))
            last = seq, f"O{host}-{n}"
            time = self.write(time, connection.send, fix_order(*last, **names))
            self.reads.append((time + 20 * US, host, last[1]))
            free = self.write(time + 50 * US, connection.reply, fix_report(*last, target=f"FIRM{host}"))
            seq += 1
            if self.happens(0.05):
                flags = self.rng.choice([RST, FIN | ACK])
                self.mirror(free, connection.send(flags=flags))
                self.mirror(free + US, connection.reply(flags=flags))
                connection = None

    def ouch_session(self, host):
        connection = self.connect(T0, host, 9877)
        free = self.write(self.write(T0 + MS, connection.send, soup_login()), connection.reply, soup_accepted(500))
        for n, time in enumerate(self.moments(50 * MS)):
            time = self.write(max(time, free), connection.send, ouch42_enter(f"T{host}-{n}"))
            free = self.write(time, lambda data: connection.reply(data, window=0 if self.happens(0.1) else 9999),
                              ouch42_accepted(f"T{host}-{n}"))

    def taps(self):
        """Host h1's clock is ahead. Every thread has dropped marks before the capture began."""
        seqs, dropped = [0] * 4, [7] * 4
        for time, run, order in sorted(self.reads):
            dropped[run] += self.happens(0.03)
            datagram = tap(seqs[run], [("read", time + 10 * MS * (run == 1), order)], host=f"h{run}", run=run + 1)
            thread = struct.pack("<IQ", run + 1, 0) + b"\4main"
            self.mirror(time + 15 * MS,
                        tap_packet(datagram.replace(thread, struct.pack("<IQ", run + 1, dropped[run]) + b"\4main")))
            seqs[run] += 1
