"""An export is what the wire would have held, checksums and all, had every password been stars."""

import itertools
import struct
import subprocess
from pathlib import Path

import pytest
from evidence.test_export import export, find, packets_of
from support import frames, messages
from support.appliance import Appliance

START, US = 1_780_000_000 * 10**9, 1000
SECRET = b"opensesame"
LAYOUT = """
version: 1
byte_order: little
framing: {header: 4, message_length: {at: 0, as: u8}, type: {at: 1, as: char}}
packet: {key: {at: 0, as: secret4}}
common: {pin: {at: 2, as: secret2}}
messages: [{type: L, length: 14, fields: {passphrase: {at: 4, as: text10}}}]
"""
CONFIG = f"""
streams:
  - {{name: fix, protocol: fix, filter: tcp port 9876}}
  - {{name: ouch, protocol: ouch42, filter: tcp port 9877}}
  - {{name: boe, protocol: boe, filter: tcp port 9878}}
  - {{name: ilink, protocol: ilink3, filter: tcp port 9879}}
  - {{name: sbe, protocol: sbe, schema: {Path(__file__).parents[1]}/protocols/orders.xml, filter: tcp port 9880}}
  - {{name: pitch, protocol: pitch, filter: tcp port 9882}}
  - {{name: bare, protocol: sbe, filter: port 9883}}
  - {{name: own, layout: LAYOUT, filter: udp port 9881}}
paths:
  - name: order
    steps:
      - {{name: order, stream: fix, type: D, id: ClOrdID}}
      - {{name: ack, stream: fix, type: "8", id: ClOrdID}}
"""


def summed(packet):
    """Gives an IP packet its TCP or UDP checksum."""
    is_v6 = packet[0] >> 4 == 6
    header, protocol, addresses = (40, packet[6], packet[8:40]) if is_v6 else (20, packet[9], packet[12:20])
    at = header + (16 if protocol == 6 else 6)
    pseudo = addresses + struct.pack(">HH", protocol, len(packet) - header)
    return packet[:at] + frames.checksum(pseudo + packet[header:]) + packet[at + 2:]


def summed_gre(packet):
    start = b"\x80\0" + frames.ether_type(packet)
    return frames.ip(frames.SWITCH, frames.COLLECTOR, 47, start + frames.checksum(start + packet) + bytes(2) + packet)


def logons(secret):
    """By the server's port."""
    def framed(template, root, rest):
        body = messages.sbe(template, root, rest)
        return struct.pack(">IH", len(body) + 6, 0xEB50) + body

    negotiate = messages.sbe(500, (secret * 4)[:32] + b"ACCESSKEY".ljust(44),
                             struct.pack("<H", len(secret)) + secret, schema=8)
    return {
        9876: messages.fix((35, "A"), (49, "FIRM"), (56, "VENUE"), (34, 1), (95, 10), (96, secret), (554, secret),
                           (553, "trader")),
        9877: messages.soup_login(password=secret.decode()),
        9878: messages.boe(0x37, b"0001USER" + secret + b"\0"),
        9879: struct.pack("<HH", len(negotiate) + 4, 0xCAFE) + negotiate,
        9880: framed(2, secret[:7].ljust(48, b"\0"), bytes([len(secret)]) + secret),
        9882: messages.pitch(0, [b"\x16\x01" + b"0001USER  " + secret], unit=0),
        9883: framed(77, secret, secret),
    }


def stamped(packet):
    return frames.metamako(frames.ethernet(packet), START, fcs=True)


def carriers():
    """Each gives the frames that carry an IP packet."""
    ids = itertools.count(1)

    def cut(packet, size):
        return frames.fragments(packet, size, ip_id=next(ids))

    return [
        lambda packet: [frames.ethernet(packet)],
        lambda packet: [frames.ethernet(packet), frames.ethernet(packet, vlans=[7])],
        lambda packet: [stamped(packet)],
        lambda packet: [frames.ethernet(summed(frames.vxlan(frames.ethernet(packet))))],
        lambda packet: [stamped(frames.erspan2(frames.with_fcs(frames.ethernet(packet))))],
        lambda packet: [frames.ethernet(summed_gre(packet))],
        lambda packet: [stamped(piece) for piece in cut(packet, 24)[::-1]],
        lambda packet: [frames.ethernet(outer) for inner in cut(packet, 32)
                        for outer in cut(summed(frames.vxlan(frames.ethernet(inner))), 56)],
    ]


def sessions(secret):
    """Each logon in pieces of 7 bytes, last first, then again in other pieces. No stream takes the ports 1xxxx."""
    served = logons(secret)
    served |= {port + 10000: logon for port, logon in served.items() if port != 9880}
    for number, carry in enumerate(carriers()):
        for hosts in ("10.0.0.1", "10.0.0.2"), ("2001:db8::1", "2001:db8::2"):
            for port, logon in served.items():
                ends = (hosts[0], 41000 + number), (hosts[1], port)
                for size in 7, 20:
                    for at in range(0, len(logon), size)[::-1]:
                        yield from carry(summed(frames.tcp(*ends, 2**32 - 30 + at, logon[at:at + size])))
            datagram = secret[:4] + b"\x0eL" + secret[:2] + secret
            yield from carry(summed(frames.udp((hosts[0], 5000), (hosts[1], 9881), datagram)))


def leftovers(secret):
    """Pieces of logons whose other pieces the mirror lost."""
    for port in 9876, 9877, 19877:
        yield frames.ethernet(summed(frames.tcp(("10.0.0.3", 42000), ("10.0.0.2", port), 100, secret)))
    cut = messages.ouch42_enter("T1") + logons(secret)[9877][:15]
    yield frames.ethernet(summed(frames.tcp(("10.0.0.3", 42001), ("10.0.0.2", 9877), 100, cut)))
    yield frames.ethernet(frames.ip("10.0.0.3", "10.0.0.2", 6, secret, fragment=5))
    for port, logon in logons(SECRET).items():
        for number, piece in enumerate([logon[:-1], logon[3:]]):  # on no stream, nothing of these can be read
            piece = piece if secret == SECRET else b"*" * len(piece)
            ends = ("10.0.0.5", 43000 + number), ("10.0.0.2", port + 10000)
            yield frames.ethernet(summed(frames.tcp(*ends, 1, piece)))


def bystanders():
    yield frames.ethernet(frames.udp(("10.0.0.3", 42000), ("10.0.0.2", 514), b"a line of a log"))
    yield frames.ethernet(frames.udp(("10.0.0.3", 42000), ("10.0.0.2", 9883), messages.sofh(messages.sbe(7, b"feed"))))
    sequence = struct.pack("<HH", 20, 0xCAFE) + messages.sbe(506, b"sequence", schema=8)
    for port in 9879, 19879:
        yield frames.ethernet(frames.tcp(("10.0.0.4", 42000), ("10.0.0.2", port), 1, sequence))
    news = messages.fix((35, "B"), (34, 2), (95, 4), (96, "news"))
    yield frames.ethernet(frames.tcp(("10.0.0.4", 42000), ("10.0.0.2", 9876), 1, news))


def traffic(secret):
    """The order shares its segment with a logon."""
    fix = frames.Connection()
    order = frames.ethernet(summed(fix.send(logons(secret)[9876] + messages.fix_order(2, "O1"))))
    ack = frames.ethernet(fix.reply(messages.fix_report(1, "O1")))
    every = [order, *sessions(secret), *leftovers(secret), *bystanders(), ack]
    return [(START + number * US, frame) for number, frame in enumerate(every)]


@pytest.fixture(scope="module")
def appliance(tmp_path_factory):
    folder = tmp_path_factory.mktemp("passwords")
    (folder / "own.yaml").write_text(LAYOUT)
    (folder / "all.pcap").write_bytes(frames.pcap(traffic(SECRET)))
    with Appliance(CONFIG.replace("LAYOUT", str(folder / "own.yaml")), replay=[folder / "all.pcap"]) as running:
        yield running


def test_a_margin_has_stars_for_every_secret_and_is_otherwise_the_same(appliance):
    exported = packets_of(export(appliance, find(appliance, "O1"), margin_ns=US))
    for number, (found, wanted) in enumerate(zip(exported, traffic(b"*" * len(SECRET)), strict=True)):
        assert found[1].hex(" ") == wanted[1].hex(" ") and found[0] == wanted[0], number


def test_a_journeys_own_packets_are_masked_and_say_so(appliance):
    path = export(appliance, find(appliance, "O1"))
    wanted = traffic(b"*" * len(SECRET))
    assert packets_of(path) == [wanted[0], wanted[-1]]
    fields = ["-T", "fields", "-e", "tcp.checksum.status", "-e", "fix.checksum_good", "-e", "frame.comment"]
    shown = subprocess.check_output(["tshark", "-n", "-o", "tcp.check_checksum:TRUE", "-r", path, *fields], text=True)
    order, ack = (line.split("\t") for line in shown.splitlines())
    assert order[0] == "1" and order[1] in ("1,1", "True,True")
    assert order[2].endswith("; masked: a secret") and "masked" not in ack[2]
