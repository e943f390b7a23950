"""Types, fields and times as the steps of a path use them."""

import json
import struct
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from protocols.decoding import GROUP, SCHEMA, SENDER, START, write
from support import frames, messages
from support.messages import NS, fix, fix_order, fix_report
from support.programs import hopstitch

US = 1000


def config_of(folder, stream, *paths):
    config = {"streams": [{"name": "s", **stream}], "paths": [
        {"name": f"p{n}", "timeout": "1s",
         "steps": [{"name": f"step{i}", "stream": "s", **step} for i, step in enumerate(steps)]}
        for n, steps in enumerate(paths)]}
    return write(folder / "config.yaml", json.dumps(config, indent=1))


def analyze(folder, records, stream, *paths):
    capture = frames.write_packets(folder / "test.pcap", records)
    return json.loads(hopstitch("analyze", capture, "-c", config_of(folder, stream, *paths), "--json").stdout)


def hop_of(path):
    (hop,) = path["hops"]
    return hop["count"], hop["min_ns"], hop["max_ns"]


def test_a_fill_that_races_a_cancel_is_no_second_ack(tmp_path):
    tcp = frames.Connection()
    records = [(START + at * US, packet) for at, packet in [
        (0, tcp.send(fix_order(1, "A"))), (50, tcp.reply(fix_report(1, "A"))),
        (100, tcp.send(fix_order(2, "B", (41, "A"), kind="F"))), (130, tcp.reply(fix_report(2, "B", exec_type="6"))),
        (140, tcp.reply(fix_report(3, "A", exec_type="F"))),
        (160, tcp.reply(fix_order(4, "B", sender="VENUE", target="FIRM", kind="9")))]]
    new, cancel = analyze(
        tmp_path, records, {"protocol": "fix"},
        [{"type": "D", "id": "ClOrdID"}, {"type": "8", "where": {"150": "0"}, "id": "11"}],
        [{"type": "F", "id": "ClOrdID"}, {"type": ["8", "9"], "id": "ClOrdID"}])["paths"]
    assert (hop_of(new), new["duplicates"]) == ((1, 50 * US, 50 * US), 0)
    assert hop_of(cancel) == (1, 30 * US, 30 * US)


def test_a_resend_is_a_copy_only_if_its_original_was_seen(tmp_path):
    first, second, third = (frames.Connection(client=("10.0.0.1", port)) for port in (40000, 40001, 40002))

    def logon(seq):
        return fix((35, "A"), (49, "FIRM"), (56, "VENUE"), (34, seq))

    packets = [first.send(logon(1) + fix_order(2, "seen")),
               second.send(logon(4) + fix_order(2, "seen", (43, "Y")) + fix_order(3, "missed", (43, "Y"))),
               second.send(fix_order(3, "missed", (43, "Y"))),
               third.send(logon(1) + fix_order(2, "next day", (43, "Y")))]
    summary = analyze(tmp_path, [(START + n * US, packet) for n, packet in enumerate(packets)], {"protocol": "fix"},
                      [{"type": "D", "id": "ClOrdID"}, {"type": "8", "id": "ClOrdID"}])
    assert summary["paths"][0]["journeys"]["lost"] == 3


def local_ns(zone, *clock):
    return int(datetime(*clock, tzinfo=ZoneInfo(zone)).timestamp()) * NS


def sent_to_seen(folder, stream, field, seen_ns, payload, **step):
    path = [{"id": "seq", "time": field, **step}, {"id": "seq", **step}]
    return hop_of(analyze(folder, [(seen_ns, frames.udp(SENDER, GROUP, payload))], stream, path)["paths"][0])[1]


@pytest.mark.parametrize("zone, clock, after_ns, since_midnight_ns, latency_ns", [
    ("Asia/Tokyo", (2026, 5, 29, 0, 0, 0), 40 * US, 86_399_999_990_000, 50 * US),
    ("Asia/Tokyo", (2026, 5, 29, 0, 0, 0), -3 * US, 2 * US, -5 * US),
    (None, (2026, 1, 15, 9, 30, 0), 7, 34_200 * NS, 7),
    (None, (2026, 7, 15, 9, 30, 0), 7, 34_200 * NS, 7),
])
def test_a_time_of_day_is_put_on_the_nearest_day(tmp_path, zone, clock, after_ns, since_midnight_ns, latency_ns):
    stream = {"protocol": "itch50", **({"timezone": zone} if zone else {})}
    payload = messages.moldudp64(1, [messages.itch_add(1, since_midnight_ns=since_midnight_ns)])
    seen_ns = local_ns(zone or "America/New_York", *clock) + after_ns
    assert sent_to_seen(tmp_path, stream, "time", seen_ns, payload) == latency_ns


LEAP_DAY = local_ns("UTC", 2028, 2, 29, 23, 59, 59)


@pytest.mark.parametrize("stream, field, payload", [
    ({"protocol": "iex"}, "send_time", messages.iextp(1, [messages.iex_trade(1)], LEAP_DAY + 120 * US)),
    ({"protocol": "xdp"}, "send_time", messages.xdp(1, [(102, bytes(20))], LEAP_DAY + 120 * US)),
    ({"protocol": "mdp3"}, "send_time", messages.mdp3(1, [messages.sbe(46, b"")], LEAP_DAY + 120 * US)),
    ({"protocol": "mdp3", "schema": str(SCHEMA)}, "SendTime",
     messages.mdp3(1, [messages.sbe(1, struct.pack("<Q", LEAP_DAY // US + 120))])),
    ({"protocol": "pitch", "timezone": "UTC"}, "time",
     messages.pitch(1, [messages.pitch_time(86_399), messages.pitch_delete(1, 120 * US)])),
    ({"protocol": "fix"}, "send_time", fix_order(1, "A", (52, "20280229-23:59:59.00012"))),
], ids=["iex", "xdp", "mdp3", "schema", "pitch", "fix"])
def test_a_senders_own_time_can_start_a_path(tmp_path, stream, field, payload):
    assert sent_to_seen(tmp_path, stream, field, LEAP_DAY + 135 * US, payload) == 15 * US


def test_a_step_reads_every_entry_of_an_sbe_group(tmp_path):
    def book(seq, *order_ids):
        levels = b"".join(struct.pack("<qQ", 1, order_id) for order_id in order_ids)
        message = messages.sbe(1, bytes(8), struct.pack("<HB", 16, len(order_ids)) + levels)
        return START + seq * US, frames.udp(SENDER, GROUP, messages.mdp3(seq, [message]))

    path = [{"type": "Book", "where": {"seq": "1"}, "id": "OrderID"},
            {"type": "1", "where": {"Levels": "2"}, "id": "OrderID"}]
    summary = analyze(tmp_path, [book(1, 7), book(2, 8, 7), book(3, 7, 9)],
                      {"protocol": "mdp3", "schema": str(SCHEMA)}, path)
    assert hop_of(summary["paths"][0]) == (1, US, US)


def test_a_password_is_masked_even_as_an_id(tmp_path):
    capture = frames.write_packets(tmp_path / "test.pcap", [(START, frames.Connection().send(messages.soup_login()))])
    config = config_of(tmp_path, {"protocol": "ouch42"},
                       [{"type": "soup.L", "id": "password"}, {"type": "A", "id": "token"}])
    hopstitch("analyze", capture, "-c", config, "--journeys", tmp_path / "journeys.jsonl")
    assert json.loads((tmp_path / "journeys.jsonl").read_text())["id"] == "********"


@pytest.mark.parametrize("protocol, step, words", [
    ("itch50", {"type": "Z", "id": "seq"}, "no message type 'Z'; allowed: S, R, H"),
    ("itch50", {"type": "D", "id": "orderref"}, "no field 'orderref'; allowed: seq, session, locate"),
    ("fix", {"type": "NewOrderSingle", "id": "11"}, "give the value of tag 35"),
    ("fix", {"type": "D", "id": "ClOrderID"}, "FIX has no field 'ClOrderID'"),
    ("mdp3", {"type": "46", "id": "OrderID"}, "once the stream names its 'schema'"),
])
def test_a_wrong_name_is_answered_with_the_right_ones(tmp_path, protocol, step, words):
    config = config_of(tmp_path, {"protocol": protocol}, [step, step])
    assert words in hopstitch("check", "-c", config, status=2).stderr
