"""SBE from a schema."""

import struct

import pytest
from protocols.decoding import SCHEMA, column, datagrams, decode, segments, write
from support.messages import mdp3, sbe, sofh
from support.programs import hopstitch


def level(price, order_id, count=0, order="<"):
    """27 bytes of fields in a block of 32."""
    return struct.pack(order + "qQI7s", price, order_id, count, b"ESZ6") + b"\xee" * 5


def book(*levels, parties=b"\x01\x00\x00", version=2, root_padding=b"", order="<", **header):
    rest = struct.pack(order + "HB", 32, len(levels)) + b"".join(levels) + parties + b"\x02hi"
    return sbe(1, struct.pack(order + "Q", 1234) + root_padding, rest, version=version, order=order, **header)


def decode_mdp3(folder, *messages):
    return decode(datagrams(folder, mdp3(5, messages, send_time_ns=99)), "--protocol", "mdp3", "--schema", SCHEMA)


def test_blocks_are_stepped_by_their_length_on_the_wire(tmp_path):
    (line,) = decode_mdp3(tmp_path, book(level(-12500, 7, 3), level(-2**63, 8), root_padding=b"newer"))
    assert line["type"] == "1"
    assert line["fields"] == {
        "seq": "5", "send_time": "99", "SendTime": "1234", "Venue": "XTST", "Levels": "2", "Price": "-1.2500",
        "OrderID": "7", "Count": "3", "Symbol": "ESZ6", "OrderID[2]": "8", "Symbol[2]": "ESZ6", "Parties": "0",
        "Note": "hi"}


def test_groups_nest_and_hold_data(tmp_path):
    parties = b"\x01\x00\x02" + b"\xff" + b"\x01\x00\x02\x0a\x0b" + b"\x01P" + b"\x02" + b"\x01\x00\x00" + b"\x01Q"
    fields = decode_mdp3(tmp_path, book(parties=parties))[0]["fields"]
    assert fields.items() >= {"Role": "-1", "Desk": "10", "Desk[2]": "11", "Party": "P", "Role[2]": "2",
                              "Desks[2]": "0", "Party[2]": "Q", "Note": "hi"}.items()


def test_what_is_newer_than_the_sender_takes_no_bytes(tmp_path):
    fields = decode_mdp3(tmp_path, book(parties=b"", version=0))[0]["fields"]
    assert fields["Note"] == "hi" and "Parties" not in fields


def test_composites_decimals_and_secrets(tmp_path):
    root = b"sesame\0\0" + struct.pack("<cxHHBibd", b"1", 10, 20, 1, 12345, -2, 0.25)
    new, old = decode_mdp3(tmp_path, sbe(2, root, b"\x06sesame", version=2), sbe(2, root, b"\0", version=1))
    assert new["fields"].items() >= {
        "Password": "********", "Terms.side": "1", "Terms.sizes.1": "10", "Terms.sizes.2": "20", "Terms.flags": "1",
        "Limit": "123.45", "Ratio": "0.25", "Credentials": "********"}.items()
    assert "Ratio" not in old["fields"]


def test_binary_ids_keep_the_bytes_after_a_zero(tmp_path):
    text = SCHEMA.read_text().replace('"Symbol" primitiveType="char"', '"Symbol" primitiveType="uint8"')
    levels = [struct.pack("<qQI7s5x", 1, 1, 1, id) for id in (b"A\0B", b"A\0C", b"ESZ6 ")]
    (line,) = decode(datagrams(tmp_path, mdp3(5, [book(*levels)])), "--protocol", "mdp3", "--schema",
                     write(tmp_path / "schema.xml", text))
    assert [line["fields"][name] for name in ("Symbol", "Symbol[2]", "Symbol[3]")] == [
        r"A\x00B" + r"\x00" * 4, r"A\x00C" + r"\x00" * 4, "ESZ6"]


def test_other_schemas_and_templates_are_passed_over(tmp_path):
    lines = decode_mdp3(tmp_path, book(schema=2), sbe(99, b"new"), book())
    assert column(lines, "Note") == [None, None, "hi"] and column(lines, "seq") == ["5"] * 3


@pytest.mark.parametrize("order, name", [("<", "littleEndian"), (">", "bigEndian")])
def test_the_standard_framing_header_in_either_byte_order(tmp_path, order, name):
    schema = write(tmp_path / "schema.xml", SCHEMA.read_text().replace("littleEndian", name))
    frame = sofh(book(level(1, 42, order=order), order=order), order)
    lines = decode(segments(tmp_path, frame[:3], frame[3:] + frame), "--protocol", "sbe", "--schema", schema)
    assert column(lines, "OrderID") == ["42", "42"]


@pytest.mark.parametrize("good, bad, words", [
    ('type="Count"', 'type="Tally"', "type 'Tally' is not defined"),
    ('offset="8"', 'offset="3"', "offset 3 overlaps the field before, which ends at 7"),
    ('length="7"', 'length="seven"', "length must be a number"),
    ('primitiveType="int32"', 'primitiveType="int"', "primitiveType must be char"),
    ('name="Logon" id="2"', 'name="Logon" id="1"', "a message needs an id of its own"),
    ("</types>", "</type>", "not valid XML: mismatched tag"),
    ('<group name="Levels"', '<group dimensionType="none" name="Levels"', "no composite is named 'none'"),
])
def test_a_bad_schema_names_its_line(tmp_path, good, bad, words):
    text = SCHEMA.read_text()
    schema = write(tmp_path / "schema.xml", text.replace(good, bad))
    line = text[:text.index(good)].count("\n") + 1
    done = hopstitch("decode", datagrams(tmp_path), "--protocol", "mdp3", "--schema", schema, status=2)
    assert f"{schema}:{line}: {words}" in done.stderr


def test_a_composite_that_holds_itself_is_refused(tmp_path):
    schema = write(tmp_path / "schema.xml", SCHEMA.read_text().replace('type="Side"', 'type="Terms"'))
    done = hopstitch("decode", datagrams(tmp_path), "--protocol", "mdp3", "--schema", schema, status=2)
    assert "types refer to each other" in done.stderr
