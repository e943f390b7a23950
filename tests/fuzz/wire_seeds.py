"""Sound inputs for the targets that read traffic. Each function is named after its target; fuzz.h has the shapes."""

import gzip
import itertools
import struct
import subprocess

from support import frames, messages
from support.analysis import MS, T0, marks, ticks
from support.frames import ethernet
from support.programs import ROOT

LAYOUTS = sorted((ROOT / "collector/protocols/layouts").glob("*.yaml"))
TYPED_POINT = messages.tap_record(2, struct.pack("<I", 7) + b"\1p\4" + b"\1\1a\2\1b\3\1c\4\6Symbol")
TYPED_MARK = messages.tap_record(4, struct.pack("<IQQqQd", 7, T0, 1, -1, 2, 0.5) + b"\4ZVZT")
ORDER = messages.sbe(1, bytes(range(40)), struct.pack("<HH", 8, 2) + bytes([1, 0] * 20))
GROUPS = [b"35=E|34=1|73=2|11=a|55=A|453=2|448=P|448=Q|11=b|44=1.5|",
          b"35=i|34=2|296=2|302=s|295=2|299=1|55=A|299=2|55=B|302=t|295=1|299=1|",
          b"35=U|34=3|9000=2|9001=x|55=A|9001=y|55=B|"]
TRAFFIC = {
    "boe": [messages.boe(0x38, bytes(range(48, 110)), seq=1)],
    "iex": [messages.iextp(1, [messages.iex_trade(1), messages.iex_trade(2)], T0)],
    "ilink3": [struct.pack("<HH", 140, 0xCAFE) + messages.sbe(514, bytes(128), schema=8)],
    "itch50": [messages.moldudp64(1, [messages.itch_add(1), messages.itch_delete(1)]), messages.moldudp64(3)],
    "mdp3": [messages.mdp3(1, [ORDER, ORDER], T0)],
    "ouch42": [messages.soup_accepted() + messages.ouch42_accepted("T1"), messages.ouch42_enter("T1")],
    "ouch50": [messages.soup_accepted() + messages.ouch50_accepted(1), messages.ouch50_enter(1)],
    "pitch": [messages.pitch(1, [messages.pitch_time(34200), messages.pitch_delete(5, 900)])],
    "sbe": [messages.sofh(ORDER) * 2],
    "soupbintcp": [messages.soup_login() + messages.soup("H")],
    "xdp": [messages.xdp(1, [(100, bytes(range(35))), (102, bytes(21))], T0)],
}


def pieces(parts):
    return b"".join(struct.pack("<H", len(part)) + part for part in parts)


def packets(parts, link=frames.ETHERNET, step=(10, 10)):
    return b"".join(bytes([link, *step]) + pieces([part]) for part in parts)


def trading(count=4):
    """IP packets: a feed on two lines, marks, and orders on two connections."""
    fix, ouch = frames.Connection(), frames.Connection(server=("10.0.0.2", 9877))
    yield from fix.handshake()
    for n in range(1, count + 1):
        order = messages.fix_order(n, f"o{n}", (55, "ZVZZT"))
        yield from (ticks(n), ticks(n, port=26401), marks(n, ("decide", T0 + n * 60_000, n, f"o{n}")))
        yield from (fix.send(order[:30]), fix.send(order[30:]), fix.reply(messages.fix_report(n, f"o{n}")))
        yield from (ouch.send(messages.ouch42_enter(f"T{n}")), ouch.reply(messages.ouch42_accepted(f"T{n}")))
    yield from (ticks(count + 1, 0), fix.send(flags=frames.FIN | frames.ACK), ouch.reply(flags=frames.RST))


def timed(ip_packets):
    return [(T0 + n * MS, ethernet(packet)) for n, packet in enumerate(ip_packets)]


def capture():
    records = timed([ticks(1), ticks(2)])
    statistics = frames.pcapng_block(5, struct.pack("<3IHHQ", 0, 0, 0, 5, 8, 3))
    simple = frames.pcapng_block(3, struct.pack("<I", 4) + b"abcd")
    yield from (frames.pcap(records), frames.pcap(records, order=">", ns_per_tick=1000, snap=50))
    yield frames.pcapng(records, (1, 101), description=b"mirror") + statistics + simple
    yield frames.pcapng(records, order=">", resolution=0x80 | 30, offset_s=-5) + frames.pcapng(records)
    yield from (gzip.compress(whole, 0, mtime=0) for whole in (frames.pcap(records), frames.pcapng(records)))
    yield subprocess.run(["zstd"], input=frames.pcap(records), capture_output=True, check=True).stdout


def layers():
    v4, v6 = ticks(1), frames.tcp(("2001:db8::1", 1), ("2001:db8::2", 2), 1, bytes(40))
    frame = ethernet(v4, vlans=(5, 6))
    tunnels = frames.erspan2(frame), frames.erspan3(frame, 5), frames.erspan3(frame, 5, seconds=T0 // 10**9)
    for packet in v4, v6, frames.vxlan(frame), frames.gre(0x0800, v4, 1), frames.gre(0x6558, frame), *tunnels:
        yield packets([ethernet(packet)] * 2)
    for stamp in frames.metamako, frames.exablaze, frames.arista:
        yield packets(stamp(frame, T0 + n) for n in range(3))
    yield from (packets(frames.fragments(packet, 24)[::-1], frames.RAW) for packet in (v4, v6))
    yield packets([frames.MACS + b"\x88\x47\0\0\1\x40" + v4]) + packets([b"\2\0\0\0" + v4], 0)
    yield packets([frames.MACS + b"\x08\6\0\1\x08\0\6\4\0\1" + bytes(20)])
    yield packets([bytes(14) + b"\x08\0" + v4], 113) + packets([b"\x08\0" + bytes(18) + v4], 254)


def framings():
    for index, path in enumerate(LAYOUTS):
        yield bytes([index]) + pieces(TRAFFIC[path.stem])
    yield bytes([len(LAYOUTS)]) + pieces([b"any bytes"])


def fix():
    head = b"35=D|49=A|56=B|34=%d|43=Y|52=20260528-20:26:40.123|"
    for rest in b"11=a|44=1.25|55=A|55=B|", b"95=3|96=||||554=secret|141=Y|123=Y|36=9|":
        yield b"\n".join(head % seq + rest for seq in (1, 5, 3, 1)).replace(b"|", b"\1")
    yield b"\n".join(GROUPS).replace(b"|", b"\1")
    yield pieces([messages.fix_order(1, "a", (52, "20260528-20:26:40.123456789"), (44, "1.25")) * 2])
    yield pieces(messages.fix_order(seq, "a", (43, "Y"), (55, "A"), (55, "B")) for seq in (1, 5, 3, 1))
    yield pieces([messages.fix((35, "A"), (34, 1), (141, "Y"), (95, 3), (96, b"\1\1\1"), (554, "secret"))])
    yield pieces([b"noise" + messages.fix((35, 4), (34, 2), (123, "Y"), (36, 9), begin="FIXT.1.1"), b"8=O\0019=1\1x"])


def tap():
    yield pieces(messages.tap(n, [("a", T0, 1), ("b", T0, "id", "link"), ("b", T0, 2, 3)]) for n in (0, 2))
    yield pieces([messages.tap(0, []) + TYPED_POINT + TYPED_MARK])


def layout():
    for path in LAYOUTS:
        yield path.read_bytes()[:1500].rpartition(b"\n  - ")[0] + b"\n\0" + pieces(TRAFFIC[path.stem])
    yield (ROOT / "examples/layouts/b3-entrypoint.yaml").read_bytes() + b"\0" + pieces([b"\x28\0\x50\xeb" + ORDER])
    yield b"""version: 1
byte_order: little
framing: {header: 12, seq: {at: 0, as: u32}, message_length: {at: 0, as: u16}, type: {at: 2, as: char}}
packet: {send_time: {at: 4, as: u64, since: 1970}}
messages: [{type: Q, length: 19, fields: {symbol: {at: 3, as: text8}, price: {at: 11, as: i64, decimals: 4}}}]
\0""" + pieces([struct.pack("<IQHc8sq", 1, T0, 19, b"Q", b"ZVZZT", 12345)])


def schema():
    yield (ROOT / "tests/protocols/orders.xml").read_bytes() + b"\0" + pieces(TRAFFIC["sbe"])


def config():
    """The demo's, and those that the manual shows."""
    yield (ROOT / "examples/demo/demo.yaml").read_bytes()
    for page in sorted((ROOT / "docs").glob("*.md")):
        for block in page.read_bytes().split(b"```yaml\n")[1:]:
            text = block.partition(b"```")[0]
            yield text if b"streams:" in text else b"streams: [{name: feed, protocol: tap}]\n" + text


def engine():
    orderly = [ethernet(packet) for packet in trading()]
    swapped = list(itertools.chain(*zip(orderly[1::2], orderly[::2])))
    holed = [frame for n, frame in enumerate(orderly) if n % 5]
    for parts, step in (orderly, (8, 10)), (swapped, (1, 18)), (holed, (1, 28)), (orderly[:19] * 2, (1, 20)):
        yield b"\3" + packets(parts, step=step)
    line, orders = frames.Connection(), messages.fix_order(1, "a") + messages.fix_order(2, "b")
    segments = [*line.handshake(), *(line.send(orders[at:at + 50]) for at in range(0, len(orders), 50))]
    earlier_copies = packets(segments[:2:-1], frames.RAW, step=(256 - 20, 10))
    yield b"\3" + packets(segments, frames.RAW) + earlier_copies
    yield b"\3" + packets(frames.metamako(ethernet(ticks(n, port=26402)), T0 + n * 9000) for n in range(1, 6))
    yield b"\3" + packets([ethernet(ticks(1, port=26403))] * 3)
    yield b"\3" + packets((ticks(n, 2, port=26404 + n % 2) for n in (1, 2, 6, 3, 9, 1)), frames.RAW)
    line, listed = frames.Connection(), messages.fix((35, "E"), (34, 1), (73, 2), (11, "a"), (55, "A"), (11, "b"))
    yield b"\3" + packets([line.send(listed), line.reply(messages.fix_report(1, "b"))], frames.RAW)
    yield b"\3" + clock_set_back()


def snapshot():
    for n, seed in enumerate(engine()):
        for damage in b"", bytes((41 * n + 67 * at) % 256 for at in range(6)):
            yield bytes([n % 3, n % 4, 4 + n % 7, len(damage) // 3]) + damage + seed[1:]


def clock_set_back():
    """Marks show it, while a message waits behind a TCP hole."""
    line = frames.Connection()
    holed = [line.send(messages.fix_order(n, n)) for n in range(1, 4)][::2]
    marked = [marks(n, ("decide", T0 + (n << 27), n, "o1")) for n in range(13)]
    parts = [([ticks(1)], (1, 42)), ([ticks(2), ticks(3), *holed], (1, 10)),
             (marked[:1], (255, 42)), (marked[1:], (1, 27))]
    return b"".join(packets(part, frames.RAW, step) for part, step in parts)


def discover():
    yield frames.pcap(timed(trading(6)))
    yield frames.pcap(timed(frames.udp(("2001:db8::1", 1), (f"ff0e::{n % 4}", 2), messages.moldudp64(
        1 + n // 4, [messages.itch_add(n // 2)])) for n in range(8)))
    for parts in TRAFFIC.values():
        yield frames.pcap(timed([frames.udp(("10.0.0.1", 1), ("233.252.0.1", 2), parts[0])] * 3))
