"""The shipped layouts, the user's own, and `raw`."""

import struct

import pytest
from protocols.decoding import GROUP, SENDER, column, datagrams, decode, save, segments, write
from support import frames, messages
from support.programs import hopstitch

IN_HOUSE = """\
version: 1
byte_order: little
framing:
  header: 6
  seq: {at: 0, as: u32}
  count: {at: 4, as: u8}
  message_length: {at: 0, as: u8, plus: 1}
  prefix: 1
  type: {at: 0, as: char}
packet:
  desk: {at: 5, as: u8}
messages:
  - type: Q
    length: 21
    fields:
      price: {at: 1, as: i32, decimals: 2}
      id: {at: 5, as: u24, byte_order: big}
      account: {at: 8, as: digits5}
      weight: {at: 13, as: f32}
      user_password: {at: 17, as: text4}
"""


def test_an_unknown_type_is_skipped_by_its_length_and_keeps_its_number(tmp_path):
    packet = messages.moldudp64(7, [messages.itch_add(1), b"?surprise", messages.itch_delete(1)])
    lines = decode(datagrams(tmp_path, packet, messages.moldudp64(10)), "--protocol", "ITCH50")
    assert [(line["type"], line["fields"]["seq"]) for line in lines] == [("A", "7"), ("?", "8"), ("D", "9")]
    assert lines[0]["fields"].items() >= {"symbol": "ZVZZT", "price": "100.2500", "session": "SESSION001"}.items()


def test_messages_before_a_fault_still_count(tmp_path):
    cut = messages.moldudp64(1, [messages.itch_add(1), messages.itch_add(2)])[:-5]
    capture = datagrams(tmp_path, cut, b"short", messages.moldudp64(3, [messages.itch_add(3)]))
    assert column(decode(capture, "--protocol", "itch50"), "order_ref") == ["1", "3"]


def test_ouch_tells_sides_and_counts_from_the_login(tmp_path):
    tcp = frames.Connection()
    replace = messages.soup("U", b"U" + b"T1".ljust(14) + b"T2".ljust(14) + bytes(18))
    capture = save(tmp_path, tcp.handshake() + [
        tcp.send(messages.soup_login()), tcp.reply(messages.soup_accepted(41)), tcp.send(messages.ouch42_enter("T1")),
        tcp.reply(messages.ouch42_accepted("T1") + messages.soup("H") + messages.ouch42_accepted("T9")),
        tcp.send(replace)])
    lines = decode(capture, "--protocol", "ouch42")
    assert [line["type"] for line in lines] == ["soup.L", "soup.A", "O", "A", "soup.H", "A", "U"]
    assert column(lines, "seq") == [None, None, None, "41", None, "42", None]
    assert column(lines, "token") == [None, None, "T1", "T1", None, "T9", "T2"]
    assert (lines[0]["fields"]["password"], lines[-1]["fields"]["from"]) == ("********", "client")


@pytest.mark.parametrize("protocol, field, build", [
    ("ouch42", "token", lambda n: messages.ouch42_accepted(str(n))),
    ("ouch50", "user_ref", messages.ouch50_enter),
    ("boe", "cl_ord_id", lambda n: messages.boe(0x39, str(n).encode().ljust(21, b"\0"))),
    ("pitch", "order_id", lambda n: messages.pitch(0, [messages.pitch_delete(n)])),
])
def test_joining_at_any_byte_finds_the_next_message(tmp_path, protocol, field, build):
    cuts = range(1, len(build(1)))
    packets = [frames.Connection(client=("10.0.0.1", 40000 + cut)).send(build(1)[cut:] + build(2) + build(3))
               for cut in cuts]
    assert column(decode(save(tmp_path, packets), "--protocol", protocol), field) == ["2", "3"] * len(cuts)


def test_pitch_times_follow_the_last_second_and_are_unknown_after_a_gap(tmp_path):
    capture = datagrams(tmp_path, messages.pitch(1, [messages.pitch_time(100), messages.pitch_delete(1, 5)]),
                        messages.pitch(1, [messages.pitch_time(900)], unit=2),
                        messages.pitch(3, [messages.pitch_delete(2, 6)]),
                        messages.pitch(9, [messages.pitch_delete(3, 7)]))
    lines = [line for line in decode(capture, "--protocol", "pitch") if line["type"] == "0x29"]
    assert column(lines, "time") == ["100000000005", "100000000006", None]


def test_every_pitch_unit_of_a_whole_market_keeps_its_second(tmp_path):
    units = range(1, 201)
    capture = datagrams(tmp_path, *(messages.pitch(1, [messages.pitch_time(unit)], unit=unit) for unit in units),
                        *(messages.pitch(2, [messages.pitch_delete(1, 5)], unit=unit) for unit in units))
    assert column(decode(capture, "--protocol", "pitch")[200:], "time") == [str(unit * 10**9 + 5) for unit in units]


def test_an_unsequenced_pitch_packet_is_no_gap(tmp_path):
    capture = datagrams(tmp_path, messages.pitch(1, [messages.pitch_time(100)]), messages.pitch(0, [b"\x02\x2e"]),
                        messages.pitch(2, [messages.pitch_delete(1, 5)]))
    assert column(decode(capture, "--protocol", "pitch"), "time")[-1] == "100000000005"


def test_a_pitch_second_does_not_outlast_lost_tcp_bytes(tmp_path):
    tcp = frames.Connection()
    first, _, last = (tcp.send(messages.pitch(0, [messages.pitch_time(100), messages.pitch_delete(1, 5)])),
                      tcp.send(messages.pitch(0, [messages.pitch_time(101)])),
                      tcp.send(messages.pitch(0, [messages.pitch_delete(2, 6)])))
    lines = decode(save(tmp_path, [first, last]), "--protocol", "pitch")
    assert column(lines, "time") == [None, "100000000005", None]


def test_a_message_like_one_from_the_other_side_keeps_its_own(tmp_path):
    layout = write(tmp_path / "variant.yaml", "version: 1\nmessages: [{type: Z, from: server, like: cancel}]\n")
    capture = segments(tmp_path, messages.soup("S", b"Z" + b"T1".ljust(14) + bytes(4)))
    (line,) = decode(capture, "--protocol", "ouch42", "--layout", layout)
    assert (line["fields"]["from"], line["fields"]["token"]) == ("server", "T1")


@pytest.mark.parametrize("protocol, packet, fields", [
    ("xdp", messages.xdp(1, [(106, struct.pack("<IIIIQIIc6x", 2, 3, 4, 5, 6, 7, 8, b"S"))]),
     {"time": "2000000003", "symbol_seq": "5", "order_id": "6", "price": "7", "quantity": "8", "side": "S"}),
    ("xdp", messages.xdp(1, [(113, struct.pack("<5I", 1, 2, 3, 4, 5))]), {"cross_id": "4", "quantity": "5"}),
    ("xdp", messages.xdp(1, [(114, struct.pack("<3Ic", 1, 2, 3, b"A"))]), {"symbol_seq": "3", "interest": "A"}),
    ("pitch", messages.pitch(1, [struct.pack("<BBI8scQIIQQ", 47, 0x95, 1, b"ZVZZT", b"C", 2, 3, 4, 5, 6)]),
     {"symbol": "ZVZZT", "sell_quantity": "4", "indicative_price": "0.0005", "auction_only_price": "0.0006"}),
    ("pitch", messages.pitch(1, [struct.pack("<BBI8scQI", 27, 0x96, 1, b"ZVZZT", b"C", 2, 3)]),
     {"auction_type": "C", "price": "0.0002", "quantity": "3"}),
    ("boe", messages.boe(0x2C, struct.pack("<Q20sQIqI8x", 1, b"A", 2, 3, 4, 5)),
     {"cl_ord_id": "A", "execution_id": "2", "quantity": "3", "price": "0.0004", "remaining": "5"}),
])
def test_types_that_no_public_capture_checks(tmp_path, protocol, packet, fields):
    (line,) = decode(datagrams(tmp_path, packet), "--protocol", protocol)
    assert line["fields"].items() >= fields.items()


def test_an_in_house_protocol_needs_only_a_file(tmp_path):
    quote = b"\x15Q" + struct.pack("<i", -1205) + b"\x01\x00\x02" + b"  042" + struct.pack("<f", 0.5) + b"open"
    layout = write(tmp_path / "own.yaml", "\ufeff" + IN_HOUSE.replace("\n", "\r\n"))
    lines = decode(datagrams(tmp_path, struct.pack("<IBB", 9, 2, 3) + quote * 2), "--layout", layout)
    assert column(lines, "seq") == ["9", "10"]
    assert lines[0]["fields"] == {"seq": "9", "desk": "3", "price": "-12.05", "id": "65538", "account": "42",
                                  "weight": "0.5", "user_password": "********"}


def test_messages_with_no_length_field_are_cut_by_their_type(tmp_path):
    layout = write(tmp_path / "own.yaml", """\
version: 1
byte_order: big
framing: {type: {at: 0, as: u8}}
messages:
  - {type: 1, length: 3, fields: {id: {at: 1, as: u16}}}
  - {type: 2, length: 1}
""")
    lines = decode(segments(tmp_path, b"\x01\x00\x07\x02\x01", b"\x00\x08"), "--layout", layout)
    assert column(lines, "id") == ["7", None, "8"]


def test_a_venues_variant_replaces_only_what_differs(tmp_path):
    layout = write(tmp_path / "variant.yaml", """\
version: 1
messages:
  - {type: O, from: client, length: 9, fields: {token: {at: 1, as: u64}}}
""")
    capture = segments(tmp_path, messages.soup("U", b"O" + struct.pack(">Q", 77)), messages.ouch42_accepted("T"))
    assert column(decode(capture, "--protocol", "ouch42", "--layout", layout), "token") == ["77", "T"]


def test_itch_can_be_carried_by_soupbintcp(tmp_path):
    layout = write(tmp_path / "glimpse.yaml", "version: 1\nextends: [itch50, soupbintcp]\n")
    capture = segments(tmp_path, messages.soup_accepted(5), messages.soup("S", messages.itch_add(3)))
    assert decode(capture, "--layout", layout)[1]["fields"].items() >= {"seq": "5", "order_ref": "3"}.items()


@pytest.mark.parametrize("good, bad, words", [
    ("version: 1", "version: 2", ":1: version: this release reads version 1"),
    ("header: 6", "header: 4", ":6: count: lies past the header's 4 bytes"),
    ("as: i32", "as: i33", ":16: as: must be u8 to u64"),
    ("at: 17", "at: 18", ":20: user_password: ends at byte 22, past the length of 21"),
    ("decimals", "decimal", ":16: decimal: unknown key; allowed here: at, as, decimals"),
    ("type: Q", "type: QQ", ":13: type: must be one character"),
    ("  - type: Q", "  - {type: Q}\n  - type: Q", ":14: type: already described on line 13"),
    ("length: 21", "like: other", ":14: like: no earlier message is named 'other'"),
    ("byte_order: little", "extends: ouch9", ":2: extends: no shipped layout is named 'ouch9'"),
    ("as: f32", "as: f32, since: 1970", ":19: weight: only a whole number"),
])
def test_a_bad_layout_names_its_line(tmp_path, good, bad, words):
    layout = write(tmp_path / "own.yaml", IN_HOUSE.replace(good, bad))
    assert f"{layout}{words}" in hopstitch("decode", datagrams(tmp_path), "--layout", layout, status=2).stderr


@pytest.mark.parametrize("options, words", [
    (["--protocol", "itch"], "unknown protocol 'itch'; allowed: fix, boe, iex"),
    (["--protocol", "fix", "--schema", "x.xml"], "fix takes no schema"),
    (["--protocol", "mdp3", "--schema", "absent.xml"], "cannot open absent.xml"),
    ([], "give -c, --protocol or --layout"),
])
def test_mistakes_on_the_command_line_are_named(tmp_path, options, words):
    assert words in hopstitch("decode", datagrams(tmp_path), *options, status=2).stderr


def test_a_raw_id_survives_a_router_and_tells_packets_apart(tmp_path):
    client, server = ("10.0.0.1", 40000), ("10.0.0.2", 443)
    capture = save(tmp_path, [
        frames.udp(SENDER, GROUP, b"one", ip_id=1), frames.udp(SENDER, GROUP, b"one", ip_id=1, ttl=63),
        frames.udp(SENDER, GROUP, b"one", ip_id=2), frames.udp(SENDER, GROUP, b"two", ip_id=1),
        frames.tcp(client, server, 1, ack=5), frames.tcp(client, server, 1, ack=5, window=9),
        frames.tcp(client, server, 1, ack=6), frames.ip("2001:db8::1", "2001:db8::2", 58, b"ping")])
    lines = decode(capture, "--protocol", "raw")
    ids, payload_ids = column(lines, "id"), column(lines, "payload_id")
    assert [ids.index(each) for each in ids] == [0, 0, 2, 3, 4, 4, 6, 7]
    assert payload_ids[0] == payload_ids[2] != payload_ids[3]
    assert (lines[-1]["type"], lines[-1]["fields"]["destination"]) == ("icmp", "2001:db8::2")


@pytest.mark.parametrize("protocol", ["itch50", "mdp3"])
def test_a_thousand_streams_of_one_layout_take_little_memory(tmp_path, protocol):
    config = write(tmp_path / "c.yaml", "streams:\n" + "".join(
        f"  - {{name: s{n}, protocol: {protocol}, filter: udp dst port {26400 + n}}}\n" for n in range(1024)))
    payload = messages.moldudp64(1, [messages.itch_add(1)]) if protocol == "itch50" else messages.mdp3(
        1, [messages.sbe(60000, bytes(8))])
    assert len(hopstitch("decode", datagrams(tmp_path, payload), "-c", config, memory_mib=256).stdout.splitlines()) == 1


def test_decode_shows_the_address_fields_that_a_layout_has_left_free(tmp_path):
    layout = write(tmp_path / "own.yaml", "version: 1\npacket: {channel: {at: 0, as: text4}}\n")
    capture = datagrams(tmp_path, messages.moldudp64(1, [messages.itch_add(1)]))
    [plain], [own] = (decode(capture, "--protocol", "itch50", "--addresses", *more)
                      for more in ([], ["--layout", layout]))
    assert list(plain["fields"].items())[-6:] == [
        ("channel", "233.252.0.1:26400"), ("src_ip", "10.0.0.9"), ("src_port", "5000"), ("dst_ip", "233.252.0.1"),
        ("dst_port", "26400"), ("connection", "233.252.0.1:26400-10.0.0.9:5000")]
    assert own["fields"] == plain["fields"] | {"channel": "SESS"}


def test_decode_names_a_messages_channel_and_line(tmp_path):
    config = write(tmp_path / "c.yaml", 'streams: [{name: feed, protocol: itch50, channels: '
                                        '[{name: "310", a: "233.252.0.2:1", b: "233.252.0.1:26400"}]}]')
    capture = datagrams(tmp_path, messages.moldudp64(1, [messages.itch_add(1)]))
    assert [(line["channel"], line["line"]) for line in decode(capture, "-c", config)] == [("310", "b")]
    assert " feed/310/b A " in hopstitch("decode", capture, "-c", config).stdout
