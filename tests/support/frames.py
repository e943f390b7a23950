"""Builds IP packets, frames and capture files. An endpoint is ("10.0.0.1", 9876), of either IP version."""

import ipaddress
import struct
import zlib

NS = 10**9
FIN, SYN, RST, PSH, ACK = 1, 2, 4, 8, 16
ETHERNET, RAW = 1, 101
MACS = bytes.fromhex("0200000000b00200000000a0")
SWITCH, COLLECTOR = "192.0.2.1", "192.0.2.2"


def packed(address):
    return ipaddress.ip_address(address).packed


def checksum(data):
    total = sum(word for (word,) in struct.iter_unpack(">H", data + bytes(len(data) % 2)))
    while total > 0xFFFF:
        total = (total & 0xFFFF) + (total >> 16)
    return struct.pack(">H", total ^ 0xFFFF)


def ip(source, destination, protocol, payload, ip_id=0, ttl=64, fragment=0):
    addresses = packed(source) + packed(destination)
    if len(addresses) == 32:
        return struct.pack(">IHBB", 6 << 28, len(payload), protocol, ttl) + addresses + payload
    start = struct.pack(">HHHHBB", 0x4500, 20 + len(payload), ip_id % 65536, fragment, ttl, protocol)
    return start + checksum(start + addresses) + addresses + payload


def udp(source, destination, payload, **ip_options):
    header = struct.pack(">4H", source[1], destination[1], 8 + len(payload), 0)
    return ip(source[0], destination[0], 17, header + payload, **ip_options)


def tcp(source, destination, seq, payload=b"", ack=0, flags=ACK, window=65535, **ip_options):
    header = struct.pack(">HHII4H", source[1], destination[1], seq % 2**32, ack % 2**32, 0x5000 | flags, window, 0, 0)
    return ip(source[0], destination[0], 6, header + payload, **ip_options)


class Connection:
    """Keeps the sequence numbers of a TCP connection. Each call gives the next IP packet."""

    def __init__(self, client=("10.0.0.1", 40000), server=("10.0.0.2", 9876), client_seq=1000, server_seq=5000):
        self.client, self.server = client, server
        self.next = {client: client_seq, server: server_seq}
        self.sent = 0

    def segment(self, source, destination, payload, flags=ACK, **options):
        seq = self.next[source]
        self.next[source] += len(payload) + bool(flags & (SYN | FIN))
        self.sent += 1
        ack = self.next[destination] if flags & ACK else 0
        return tcp(source, destination, seq, payload, flags=flags, **{"ack": ack, "ip_id": self.sent, **options})

    def send(self, payload=b"", **options):
        return self.segment(self.client, self.server, payload, **options)

    def reply(self, payload=b"", **options):
        return self.segment(self.server, self.client, payload, **options)

    def handshake(self):
        return [self.send(flags=SYN), self.reply(flags=SYN | ACK), self.send()]


def fragments(packet, size, ip_id=1):
    """Cuts an IP packet into fragments of `size` bytes of data, a multiple of 8."""
    is_v6 = packet[0] >> 4 == 6
    addresses, data = (packet[8:40], packet[40:]) if is_v6 else (packet[12:20], packet[20:])
    hosts = addresses[:len(addresses) // 2], addresses[len(addresses) // 2:]
    pieces = []
    for at in range(0, len(data), size):
        piece, more = data[at:at + size], at + size < len(data)
        if is_v6:
            pieces.append(ip(*hosts, 44, struct.pack(">BxHI", packet[6], at | more, ip_id) + piece))
        else:
            pieces.append(ip(*hosts, packet[9], piece, ip_id=ip_id, fragment=more << 13 | at // 8))
    return pieces


def ether_type(packet):
    return b"\x86\xdd" if packet[0] >> 4 == 6 else b"\x08\x00"


def ethernet(packet, vlans=()):
    tags = b"".join(struct.pack(">HH", 0x8100, vlan) for vlan in vlans)
    return (MACS + tags + ether_type(packet) + packet).ljust(60, b"\0")


def gre(protocol, payload, sequence=None):
    header = struct.pack(">HH", 0, protocol) if sequence is None else struct.pack(">HHI", 0x1000, protocol, sequence)
    return ip(SWITCH, COLLECTOR, 47, header + payload)


def erspan2(frame, vlan=0, session=1):
    return gre(0x88BE, struct.pack(">HHI", 1 << 12 | vlan, session, 0) + frame, sequence=0)


def erspan3(frame, ticks, granularity=1, seconds=None, session=1):
    """With `seconds`, a sub-header carries them and the ticks are nanoseconds."""
    header = struct.pack(">HHIHH", 2 << 12, session, ticks % 2**32, 0, granularity << 1 | (seconds is not None))
    return gre(0x22EB, header + (b"" if seconds is None else struct.pack(">II", 5 << 26, seconds)) + frame)


def vxlan(frame):
    return udp((SWITCH, 49152), (COLLECTOR, 4789), struct.pack(">II", 8 << 24, 7 << 8) + frame)


def with_fcs(frame):
    return frame + struct.pack("<I", zlib.crc32(frame))


def metamako(frame, time_ns, device=1, port=1, fcs=False):
    stamped = with_fcs(frame) + struct.pack(">IIBHB", *divmod(time_ns, NS), 1, device, port)
    return with_fcs(stamped) if fcs else stamped


def exablaze(frame, time_ns, device=1, port=1, fcs=False):
    seconds, nanoseconds = divmod(time_ns, NS)
    fraction = -(-(nanoseconds << 40) // NS)
    stamped = with_fcs(frame) + struct.pack(">BBI", device, port, seconds) + (fraction << 8).to_bytes(6, "big")
    return with_fcs(stamped) if fcs else stamped


def arista(frame, time_ns, bits=64):
    seconds, nanoseconds = divmod(time_ns, NS)
    time = struct.pack(">BI", 0x10, seconds) if bits == 64 else struct.pack(">BH", 0x20, seconds % 65536)
    return frame[:12] + struct.pack(">HHB", 0xD28B, 1, 1) + time + struct.pack(">I", nanoseconds) + frame[12:]


def pcap(records, link_type=ETHERNET, order="<", ns_per_tick=1, snap=262144):
    """A pcap file of (time_ns, frame) pairs. `ns_per_tick` is 1 or 1000."""
    magic = 0xA1B23C4D if ns_per_tick == 1 else 0xA1B2C3D4
    parts = [struct.pack(order + "IHH8xII", magic, 2, 4, snap, link_type)]
    for time_ns, frame in records:
        kept = frame[:snap]
        parts += [struct.pack(order + "4I", time_ns // NS, time_ns % NS // ns_per_tick, len(kept), len(frame)), kept]
    return b"".join(parts)


def pcapng_block(kind, body, order="<"):
    body += bytes(-len(body) % 4)
    return struct.pack(f"{order}II{len(body)}sI", kind, len(body) + 12, body, len(body) + 12)


def pcapng(records, link_types=(ETHERNET,), order="<", resolution=9, offset_s=0, description=b""):
    """One pcapng section of (ticks, frame) or (ticks, frame, interface). By default a tick is a nanosecond."""
    options = struct.pack(order + "HH", 3, len(description)) + description + bytes(-len(description) % 4)
    options = (options if description else b"") + struct.pack(order + "HHB3xHHq4x", 9, 1, resolution, 14, 8, offset_s)
    parts = [pcapng_block(0x0A0D0D0A, struct.pack(order + "IHHq", 0x1A2B3C4D, 1, 0, -1), order)]
    parts += [pcapng_block(1, struct.pack(order + "H6x", link) + options, order) for link in link_types]
    for ticks, frame, *interface in records:
        header = struct.pack(order + "5I", sum(interface), ticks >> 32, ticks % 2**32, len(frame), len(frame))
        parts.append(pcapng_block(6, header + frame, order))
    return b"".join(parts)


def write_packets(path, records):
    """Saves (time_ns, IP packet) pairs as a nanosecond pcap of Ethernet frames, and returns the path."""
    path.write_bytes(pcap((time_ns, ethernet(packet)) for time_ns, packet in records))
    return path
