"""Link types, tunnels and switch timestamps, through the real commands."""

import struct

import pytest
from support import frames
from support.frames import NS, ethernet
from support.programs import hopstitch

START = 1_800_000_000 * NS
PACKETS = [frames.udp(("10.0.0.1", 5000), ("10.0.0.2", 6000), b"short"),
           frames.udp(("2001:db8::1", 5000), ("2001:db8::2", 6000), bytes(range(200))),
           frames.tcp(("10.0.0.1", 5000), ("10.0.0.2", 6000), 1, b"x")]
FRAME = ethernet(PACKETS[0])


@pytest.fixture
def capture(tmp_path):
    def write(records, **options):
        (tmp_path / "capture").write_bytes(frames.pcap(records, **options))
        return tmp_path / "capture"
    return write


def times(lines):
    return [line["time"] for line in lines]


@pytest.mark.parametrize("link_type, wrap", [
    (1, ethernet),
    (1, lambda ip: frames.with_fcs(ethernet(ip, (10, 20, 30)))),
    (1, lambda ip: frames.MACS + b"\x88\x47" + struct.pack(">II", 5 << 12, 6 << 12 | 1 << 8) + ip),
    (1, lambda ip: ethernet(frames.gre(0x88BE, ethernet(ip)))),
    (1, lambda ip: ethernet(frames.erspan2(frames.metamako(ethernet(ip), START)))),
    (1, lambda ip: ethernet(frames.erspan3(ethernet(ip), 5, seconds=9))),
    (1, lambda ip: ethernet(frames.vxlan(frames.arista(ethernet(ip), START)))),
    (1, lambda ip: ethernet(frames.gre(int.from_bytes(frames.ether_type(ip), "big"), ip))),
    (113, lambda ip: bytes(14) + frames.ether_type(ip) + ip),
    (276, lambda ip: frames.ether_type(ip) + bytes(18) + ip),
    (0, lambda ip: struct.pack("<I", 2 if ip[0] >> 4 == 4 else 30) + ip),
    (108, lambda ip: struct.pack(">I", 2 if ip[0] >> 4 == 4 else 24) + ip),
])
def test_what_lies_around_a_packet_does_not_change_it(decode, capture, link_type, wrap):
    bare = decode(capture([(START, packet) for packet in PACKETS], link_type=frames.RAW))
    assert [line["length"] for line in bare] == ["5", "200", "1"]
    wrapped = capture([(START, wrap(packet)) for packet in PACKETS], link_type=link_type)
    assert decode(wrapped, filter="dst port 6000") == bare


@pytest.mark.parametrize("packet", [*PACKETS[:2], frames.erspan2(ethernet(PACKETS[1]))])
def test_a_fragmented_packet_takes_the_time_of_its_last_piece(decode, capture, packet):
    pieces = frames.fragments(packet, 8, ip_id=0)[::-1]
    [whole] = decode(capture([(START + len(pieces) - 1, ethernet(packet))]))
    assert decode(capture(enumerate(map(ethernet, pieces), START)), filter="udp port 6000") == [whole]


def test_the_vlan_is_the_innermost_tag_or_else_that_of_erspan(decode, capture):
    path = capture(enumerate([ethernet(PACKETS[0], (10, 20)), ethernet(PACKETS[0], (20, 10)),
                              ethernet(frames.erspan2(FRAME, vlan=20), (10,)),
                              ethernet(frames.erspan2(ethernet(PACKETS[0], (10,)), vlan=20))], START))
    assert times(decode(path, vlan=20)) == [START, START + 2]


STAMPERS = [
    ("metamako", frames.metamako),
    ("metamako", lambda frame, time: frames.metamako(frame, time, fcs=True)),
    ("metamako", lambda frame, time: ethernet(frames.erspan2(frames.metamako(frame, time)))),
    ("exablaze", frames.exablaze),
    ("exablaze", lambda frame, time: frames.exablaze(frame, time, fcs=True)),
    ("arista", frames.arista),
    ("arista", lambda frame, time: frames.arista(frame, time, bits=48)),
    ("erspan", lambda frame, time: ethernet(frames.erspan3(frame, time % NS, granularity=2, seconds=time // NS))),
]


@pytest.mark.parametrize("kind, stamp", STAMPERS)
def test_a_burst_with_one_capture_time_keeps_its_switch_times(decode, capture, kind, stamp):
    wrap_of_48_bits = START // NS // 65536 * 65536 * NS
    stamps = [wrap_of_48_bits - 1601 + 100 * number for number in range(32)]
    path = capture([(wrap_of_48_bits + 10**6, stamp(FRAME, time)) for time in stamps])
    assert times(decode(path, timestamps=kind)) == stamps


def test_a_missing_or_wild_stamp_is_never_replaced_by_the_capture_time(decode, capture, raw_config):
    sent = [frames.metamako(FRAME, START), FRAME, frames.with_fcs(FRAME), frames.metamako(FRAME, 5 * NS),
            frames.metamako(FRAME, START + 10**8 * NS), frames.metamako(FRAME, START + 7)]
    path = capture([(START + 1000, frame) for frame in sent])
    assert times(decode(path, timestamps="metamako")) == [START, START + 7]
    warnings = hopstitch("analyze", path, "-c", raw_config({"timestamps": "metamako"})).stderr
    assert "4 " in warnings and "time" in warnings


def test_a_replayed_capture_keeps_its_old_stamps(decode, capture):
    stamps = [START - 400 * 86400 * NS + number for number in range(200)]
    for fcs in (False, True):
        path = capture([(START, frames.metamako(ethernet(frames.udp(("10.0.0.1", 1), ("10.0.0.2", 2), b"%d" % time)),
                                                time, fcs=fcs)) for time in stamps])
        assert times(decode(path, timestamps="metamako")) == stamps


def test_a_stream_can_take_one_port_of_one_switch(decode, capture):
    places = [(1, 1), (1, 2), (2, 2)]
    path = capture([(START, frames.metamako(FRAME, START + number, *place)) for number, place in enumerate(places)])
    assert times(decode(path, timestamps="metamako", switch_port=2)) == [START + 1, START + 2]
    assert times(decode(path, timestamps="metamako", switch_port=2, switch_device=1)) == [START + 1]
    assert decode(path, timestamps="metamako", trailer_fcs="kept") == []


def test_erspan_ticks_keep_counting_through_wraps(decode, capture):
    elapsed = [0, 700, 1000 * NS, 1000 * NS + 100]
    path = capture([(START + time + 9000 * number, ethernet(frames.erspan3(FRAME, time // 100 - 5)))
                    for number, time in enumerate(elapsed)])
    assert times(decode(path, timestamps="erspan")) == [START + time for time in elapsed]


@pytest.mark.parametrize("text, cause", [("udp prot 1", "syntax error"), ("vlan 10", "innermost IP packet")])
def test_a_bad_filter_names_its_line(capture, raw_config, text, cause):
    error = hopstitch("decode", capture([]), "-c", raw_config({"filter": text}), status=2).stderr
    assert "raw.yaml:1: filter: " in error and cause in error
