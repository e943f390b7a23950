"""`decode` against the answers that come with the public captures."""

import csv
import functools
import gzip
import json
import struct
from collections import Counter

import pytest
from protocols.decoding import decode, segments
from support.programs import ROOT, SHARED

# For each folder: how to decode it, and for each expected column, the fields that may hold it.
FOLDERS = {
    "fix": (["--protocol", "fix"], {
        "begin": "BeginString", "seq": "MsgSeqNum", "sender": "SenderCompID", "target": "TargetCompID",
        "sending_time": "SendingTime", "id": "ClOrdID", "order_id": "OrderID", "ref_seq": "RefSeqNum"}),
    "nasdaq_itch50": (["--protocol", "itch50"], {
        "seq": "seq", "locate": "locate", "ns_since_midnight": "time", "id": "order_ref", "new_id": "new_order_ref",
        "match": "match", "symbol": "symbol"}),
    "ouch": (["--protocol", "ouch50"], {
        "id": "user_ref", "clordid": "cl_ord_id", "ns_since_midnight": "time", "order_ref": "order_ref"}),
    "iex": (["--protocol", "iex"], {
        "seq": "seq", "sending_ns": "send_time", "exchange_ns": "time", "symbol": "symbol", "id": "order_id trade_id"}),
    "cboe_pitch": (["--protocol", "pitch"], {
        "seq": "seq", "seconds_since_midnight": "seconds", "ns_offset": "time_offset", "ns_since_midnight": "time",
        "id": "order_id"}),
    "cboe_boe": (["--protocol", "boe"], {
        "unit": "unit", "seq": "seq", "exchange_ns": "time", "id": "cl_ord_id", "order_id": "order_id",
        "orig_id": "old_cl_ord_id"}),
    "nyse_xdp": (["--protocol", "xdp"], {"seq": "seq", "sending_ns": "send_time", "id": "order_id"}),
    "cme_mdp3": (["--protocol", "mdp3", "--schema", SHARED / "data/captures/cme_mdp3/FixBinary_v9.xml"], {
        "seq": "seq", "sending_ns": "send_time", "exchange_ns": "TransactTime", "security_id": "SecurityID",
        "rpt_seq": "RptSeq", "entries": "NoMDEntries NoEvents NoRelatedSym"}),
    "cme_ilink3": (["--protocol", "ilink3", "--schema", SHARED / "data/captures/cme_ilink3/ilinkbinary_v5.xml"], {
        "seq": "SeqNum", "id": "ClOrdID QuoteID", "sending_ns": "SendingTimeEpoch"}),
    "sofh_b3": (["--layout", ROOT / "examples/layouts/b3-entrypoint.yaml"], {
        "schema_id": "schema_id", "schema_version": "schema_version", "id": "ClOrdID"}),
}


@functools.cache
def answers(captures):
    return json.loads((captures / "EXPECTED.json").read_text())["files"]


def our_type(folder, theirs):
    if folder == "ouch":
        return theirs[2:] if ":" in theirs else "soup." + theirs
    return "8=" + theirs[8:].split("/")[0] if theirs.startswith("dialect:") else theirs


def check_file(captures, name):
    folder, file_name = name.split("/")
    options, columns = FOLDERS[folder]
    lines = decode(captures / name, *options)
    expected, by_type = answers(captures)[name], Counter()
    for kind, count in expected["by_type"].items():
        by_type[our_type(folder, kind)] += count
    assert Counter(line["type"] for line in lines) == by_type, name
    with gzip.open(captures / "expected" / (file_name.split(".pcap")[0] + ".tsv.gz"), "rt") as table:
        rows = list(csv.DictReader(table, delimiter="\t", quoting=csv.QUOTE_NONE))
    assert len(lines) == len(rows) == expected["messages"], name
    lines.sort(key=lambda line: line["packet"])
    sources = [(title, fields.split()) for title, fields in columns.items() if title in rows[0]]
    for line, row in zip(lines, rows):
        assert (line["packet"], line["time"]) == (int(row["frame"]), row["capture_ns"]), (name, row)
        assert line["type"] == our_type(folder, row["type"]), (name, row)
        fields = line["fields"]
        for title, names in sources:
            if row[title] and (title, row[title]) != ("entries", "0"):
                assert row[title] in map(fields.get, names), (name, title, row, line)


@pytest.mark.parametrize("folder", FOLDERS)
def test_every_message_is_as_expected(captures, folder):
    names = [name for name in answers(captures) if name.startswith(folder + "/")]
    assert names
    for name in names:
        check_file(captures, name)


@pytest.mark.parametrize("name, protocol", [("cboe_boe/bats_boe2_session.pcap", "boe"),
                                            ("cboe_pitch/bats_pitch_grp.pcap", "pitch")])
def test_real_logins_are_masked(captures, name, protocol):
    login = decode(captures / name, "--protocol", protocol)[0]["fields"]
    assert login["password"] == "********" and login["user"].isalnum()


def test_the_ilink3_layout_agrees_with_the_venues_schema(captures, tmp_path):
    root = bytes(ord("A") + at % 53 for at in range(500))
    templates = (514, 515, 516, 522, 523, 524, 525, 531, 534, 535, 536)
    capture = segments(tmp_path, *(struct.pack("<6H", 512, 0xCAFE, 500, each, 8, 5) + root for each in templates))
    own = decode(capture, "--protocol", "ilink3")
    for line, full in zip(own, decode(capture, *FOLDERS["cme_ilink3"][0]), strict=True):
        assert "ClOrdID" in line["fields"] and line["fields"].items() <= full["fields"].items()
    assert len(own) == len(templates)
