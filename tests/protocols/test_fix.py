"""FIX through `decode`."""

from protocols.decoding import column, datagrams, decode, save, segments
from support import frames
from support.messages import fix, fix_order
from support.programs import hopstitch

FIRST = b"8=FIX.4.2|9=15|35=D|34=2|11=A|10=158|".replace(b"|", b"\x01")
SECOND = b"8=FIX.4.2|9=15|35=D|34=3|11=B|10=160|".replace(b"|", b"\x01")


def decode_fix(capture):
    return decode(capture, "--protocol", "fix")


def test_two_messages_in_one_segment_share_its_time(tmp_path):
    lines = decode_fix(segments(tmp_path, FIRST + SECOND))
    assert column(lines, "ClOrdID") == ["A", "B"] and column(lines, "seq") == ["2", "3"]
    assert lines[0]["time"] == lines[1]["time"]


def test_a_message_inside_a_data_field_is_data_wherever_it_is_cut(tmp_path):
    message = b"8=FIX.4.2|9=41|35=n|34=4|212=19|213=<R>11=X|10=000|</R>|10=231|".replace(b"|", b"\x01")
    cuts = range(1, len(message))
    lines = decode_fix(segments(tmp_path, *(part for cut in cuts for part in (message[:cut], message[cut:]))))
    assert [line["type"] for line in lines] == ["n"] * len(cuts)
    assert set(column(lines, "ClOrdID")) == {None}
    assert set(column(lines, "XmlData")) == {"<R>11=X\x0110=000\x01</R>"}


def test_joining_mid_stream_finds_the_next_message(tmp_path):
    lines = decode_fix(segments(tmp_path, b"=Z\x0110=001\x01" + FIRST, handshake=False))
    assert column(lines, "ClOrdID") == ["A"]


def test_damaged_messages_do_not_stop_the_rest(tmp_path):
    wrong_sum, wrong_length = FIRST.replace(b"158", b"159"), FIRST.replace(b"9=15", b"9=14")
    assert column(decode_fix(segments(tmp_path, wrong_sum, wrong_length, SECOND)), "ClOrdID") == ["B"]


def test_fixt_long_types_and_repeated_tags(tmp_path):
    message = fix((35, "AE"), (34, "007"), (453, 2), (448, "P"), (448, "Q"), (9001, "own"), begin="FIXT.1.1")
    (line,) = decode_fix(segments(tmp_path, message))
    assert line["type"] == "AE"
    assert line["fields"].items() >= {"seq": "7", "PartyID": "P", "PartyID[2]": "Q", "9001": "own"}.items()


def test_a_datagram_may_hold_several_messages(tmp_path):
    assert column(decode_fix(datagrams(tmp_path, FIRST + SECOND)), "ClOrdID") == ["A", "B"]


def test_passwords_are_masked_in_text_and_json(tmp_path):
    logon = fix((35, "A"), (553, "me"), (554, "sesame"), (925, "sesame"), (95, 6), (96, "sesame"))
    capture = segments(tmp_path, logon, fix((35, "B"), (95, 4), (96, "news")))
    assert "sesame" not in hopstitch("decode", capture, "--protocol", "fix").stdout
    lines = decode_fix(capture)
    assert column(lines, "Password") == ["********", None] and column(lines, "RawData") == ["********", "news"]


def test_hostile_text_stays_text(tmp_path):
    capture = segments(tmp_path, fix_order(1, b'"\\\x1b[2J\n\xff\xc3\xa9'))
    assert column(decode_fix(capture), "ClOrdID") == ['"\\\x1b[2J\n\\xffé']
    shown = hopstitch("decode", capture, "--protocol", "FIX").stdout
    assert "\x1b" not in shown and shown.count("\n") == 1


def test_a_filter_picks_one_connection(tmp_path):
    one, other = frames.Connection(), frames.Connection(server=("10.0.0.2", 9999))
    capture = save(tmp_path, [one.send(FIRST), other.send(SECOND)])
    assert column(decode(capture, "--protocol", "fix", "--filter", "tcp port 9999"), "ClOrdID") == ["B"]
