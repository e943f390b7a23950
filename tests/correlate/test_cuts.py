"""An engine that goes on from another's snapshot gives what one engine would have, wherever the input is cut."""

import copy
import json
import random

import pytest
from support import feed_model
from support.acceptance import make_floor
from support.analysis import MS, S, T0, US, ticks
from support.cutting import Part, check_cuts, correlate, random_parts
from support.frames import Connection, write_packets
from support.messages import fix, fix_order, fix_report
from support.rough_traffic import Traffic, every, rough_config


def save(folder, config, name="config"):
    (folder / f"{name}.yaml").write_text(config if isinstance(config, str) else json.dumps(config))
    return folder / f"{name}.yaml"


def check_random_cuts(configs, capture, seed, count):
    whole = correlate(capture, "reload", [Part(configs[0])])
    rng = random.Random(seed)
    for how in "reload", "next":
        check_cuts(capture, how, random_parts(rng, configs, whole.summaries[0]["packets"]["received"], count), whole)
    return whole


def shuffled(config, rng):
    config = copy.deepcopy(config)
    for items in config["streams"], config["paths"], *(stream.get("channels", []) for stream in config["streams"]):
        rng.shuffle(items)
    return config


@pytest.mark.parametrize("seed", range(3))
def test_rough_traffic_under_configs_in_any_order(tmp_path, seed):
    rng = random.Random(seed)
    configs = [save(tmp_path, shuffled(rough_config(), rng), f"config{n}") for n in range(4)]
    whole = check_random_cuts(configs, write_packets(tmp_path / "capture.pcap", Traffic(seed).records), seed, 25)
    assert whole.kinds() >= {"feed_gap", "stale", "microburst", "retransmission", "zero_window", "reset", "mirror_loss",
                             "tap_ring_full", "tap_datagram_lost"}
    assert all(stream["messages"] > 100 for stream in whole.summaries[0]["streams"])


def test_a_clock_that_is_set_back(tmp_path):
    records = Traffic(3).records[:2500]
    ahead = [(time + 3600 * S, packet) for time, packet in records]
    capture = write_packets(tmp_path / "capture.pcap", ahead + records)
    # A switch's stamps are doubted after the step, and how such own drops are grouped depends on where rounds end.
    config = save(tmp_path, json.dumps(rough_config()).replace('"erspan"', '"source"'))
    whole = check_random_cuts([config], capture, 3, 25)
    assert whole.summaries[0]["packets"]["clock_steps"] == 1


@pytest.mark.parametrize("option", ["--out-of-order", "--plain-lines"])
def test_a_floor(tmp_path, option):
    config, capture = make_floor(tmp_path, "--ticks", 6000, "--seed", 15, option)
    assert len(check_random_cuts([config], capture, 15, 6).journeys) > 6000


@pytest.mark.parametrize("config", [feed_model.named_config(12, 3), feed_model.plain_config(3)], ids=["named", "plain"])
def test_three_lines_that_pack_differently(tmp_path, config):
    rng = random.Random(15)
    sent = feed_model.disordered(rng, feed_model.random_feed(rng, 12, 3, 150, repack=True))
    capture = write_packets(tmp_path / "capture.pcap", [datagram.record() for datagram in sent])
    assert "feed_gap" in check_random_cuts([save(tmp_path, config)], capture, 15, 15).kinds()


@pytest.mark.parametrize("name, field, keys", [
    ("cme_mdp3/cme_mdp3_v9_multichannel_AB.pcap", "seq", {"protocol": "mdp3", "schema": "cme_mdp3/FixBinary_v9.xml"}),
    ("cme_ilink3/cme_ilink3_v5_session.pcap", "UUID",
     {"protocol": "ilink3", "schema": "cme_ilink3/ilinkbinary_v5.xml"}),
    ("nasdaq_itch50/nasdaq_itch50_rewrapped.pcap", "seq", {"protocol": "itch50"}),
    ("ouch/nasdaq_ouch50_metamako.pcap", "src_port", {"protocol": "ouch50", "timestamps": "metamako"}),
    ("iex/iex_deepplus_all_types.pcap", "seq", {"protocol": "iex"}),
    ("cboe_pitch/bats_pitch_realtime.pcap", "time", {"protocol": "pitch"}),
    ("cboe_pitch/bats_pitch_spin.pcap", "src_port", {"protocol": "pitch"}),
    ("cboe_boe/bats_boe2_session.pcap", "seq", {"protocol": "boe"}),
    ("nyse_xdp/nyse_pillar_integrated_samples.pcap", "seq", {"protocol": "xdp"}),
    ("fix/ndpi_fix_vendor_dialect.pcap", "src_port", {"protocol": "fix"}),
    ("fix/trace-fix4.4.pcap", "seq", {"protocol": "fix"}),
    ("hw_timestamps/metamako_trailer.pcap", "id", {"protocol": "raw", "timestamps": "metamako"})])
def test_public_captures(tmp_path, captures, name, field, keys):
    stream = {"name": "s", **{key: str(captures / text) if key == "schema" else text for key, text in keys.items()}}
    config = save(tmp_path, {"streams": [stream], "paths": [every("s", field)]})
    assert check_random_cuts([config], captures / name, 15, 5).journeys


def test_a_config_that_grows_loses_nothing_of_what_it_had(tmp_path):
    grown = rough_config()
    grown["streams"].insert(0, {"name": "new", "protocol": "itch50", "filter": "udp port 9", "stale_after": "6s"})
    named, orders = (next(one for one in grown["streams"] if one["name"] == name) for name in ("named", "orders"))
    named["channels"].insert(0, {"name": "new", "c": "233.9.0.1:9999"})
    named["stale_after"] = "6s"
    orders["filter"] += " or tcp port 9999"
    grown["paths"].insert(0, every("orders", "ClOrdID"))
    records = Traffic(4).records
    capture, config = write_packets(tmp_path / "capture.pcap", records), save(tmp_path, rough_config())
    whole = correlate(capture, "reload", [Part(config)])
    parts = [Part(config, len(records) // 2), Part(save(tmp_path, grown, "grown"), agents=3)]
    got = correlate(capture, "reload", parts)

    def of_both(incidents):
        return [incident for incident in incidents if incident[:2] != ["stale", "named"]]

    def without_reasons(lines):
        """A changed filter may be a narrower one, so the incomplete journeys that were open read own_drop."""
        return [{**json.loads(line), "reason": None} for line in lines if "every_orders" not in line]

    assert without_reasons(got.journeys) == without_reasons(whole.journeys)
    assert all("own_drop" in line or "every_orders" in line for line in set(got.journeys) - set(whole.journeys))
    assert len(got.journeys) > len(whole.journeys)
    assert of_both(got.incidents) == of_both(whole.incidents)
    assert got.stream("orders") == whole.stream("orders")
    # They have been silent all along, but not for 6 s since they were added.
    assert not got.stream("new")["stale_periods"]
    assert not any(incident[2] == "new" for incident in got.incidents)


LAYOUT = """
version: 1
framing: moldudp64
messages: [{type: A, name: add, length: 36, fields: {ref: {at: %d, as: u32}}}]
"""


@pytest.mark.parametrize("second_layout, gaps", [(LAYOUT % 15, 1), (LAYOUT % 11, 0)], ids=["same", "changed"])
def test_a_stream_whose_layout_has_changed_starts_afresh(tmp_path, second_layout, gaps):
    configs = []
    for name, layout in ("first", LAYOUT % 15), ("second", second_layout):
        (tmp_path / name).mkdir()
        save(tmp_path / name, layout, "layout")
        configs.append(save(tmp_path / name, {"streams": [{"name": "s", "layout": "layout.yaml"}]}))
    capture = write_packets(tmp_path / "capture.pcap", [(T0 + seq * MS, ticks(seq)) for seq in (1, 2, 3, 7, 8, 9)])
    stream = correlate(capture, "reload", [Part(configs[0], 3), Part(configs[1])]).stream("s")
    assert (stream["gaps"], stream["messages"]) == (gaps, 3 + 3 * gaps)


@pytest.mark.parametrize("offset, reasons", [("0ns", set()), ("1ns", {"own_drop"})], ids=["goes on", "afresh"])
def test_a_message_that_a_fresh_start_cuts_is_our_own_loss(tmp_path, offset, reasons):
    line, report = Connection(), fix_report(1, "a")
    packets = [*line.handshake(), line.send(fix_order(1, "a")), line.reply(report[:30]), line.reply(report[30:])]
    records = [(T0 + n * US, one) for n, one in enumerate(packets)] + [(T0 + n * S, line.send()) for n in range(1, 6)]
    path = {"name": "p", "timeout": "10ms", "steps": [{"name": kind, "stream": "s", "type": kind[-1], "id": "ClOrdID"}
                                                      for kind in ("order_D", "report_8")]}
    configs = [save(tmp_path, {"streams": [{"name": "s", "protocol": "fix", "offset": one}], "paths": [path]}, name)
               for name, one in (("first", "0ns"), ("second", offset))]
    capture = write_packets(tmp_path / "capture.pcap", records)
    got = correlate(capture, "reload", [Part(configs[0], 5), Part(configs[1])])
    assert (len(got.journeys), got.reasons()) == (1, reasons)


@pytest.mark.parametrize("seed", range(3))
def test_what_a_restart_misses_is_blamed_on_nobody_else(tmp_path, seed):
    rng, records = random.Random(seed), Traffic(seed, faults=0).records
    capture, config = write_packets(tmp_path / "capture.pcap", records), save(tmp_path, rough_config())
    whole = correlate(capture, "restart", [Part(config)])
    # The threads had dropped marks before it began.
    assert whole.kinds() - {"microburst"} == {"tap_ring_full"} and not whole.reasons()
    parts = [Part(config, len(records) // 8 + rng.randrange(100), rng.randrange(4), rng.randint(1, 3), skipped)
             for skipped in (0, 1, len(records) // 5, rng.randrange(200), 0)]
    got = correlate(capture, "restart", parts)
    others = [incident for incident in got.incidents if incident[0] not in ("microburst", "own_drop")]
    assert others == [incident for incident in whole.incidents if incident[0] == "tap_ring_full"]
    assert got.reasons() == {"own_drop"}
    assert all(stream["messages"] for stream in got.summaries[-1]["streams"])


def two_sessions(folder, answer_ns, count, timeout, *, lateness="100ms", offset="0s"):
    """An order each millisecond, answered on another connection. Gives the capture and a config."""
    orders, answers = Connection(), Connection(server=("10.0.0.2", 9877))
    packets = [(T0 + n * MS, orders.send(fix_order(n + 1, n))) for n in range(count)]
    packets += [(T0 + n * MS + answer_ns, answers.reply(fix_report(n + 1, n))) for n in range(count)]
    return write_packets(folder / "capture.pcap", sorted(packets)), save(folder, {
        "lateness": lateness,
        "streams": [{"name": "out", "protocol": "fix", "filter": "tcp port 9876"},
                    {"name": "back", "protocol": "fix", "filter": "tcp port 9877", "offset": offset}],
        "paths": [{"name": "p", "timeout": timeout, "steps": [
            {"name": "order", "stream": "out", "type": "D", "id": "ClOrdID"},
            {"name": "ack", "stream": "back", "type": "8", "id": "ClOrdID"}]}]})


def test_an_answer_that_is_on_its_way_at_a_stop_is_not_blamed_on_the_other_side(tmp_path):
    capture, config = two_sessions(tmp_path, 30 * MS + 500 * US, 100, "10ms", offset="-30ms")
    assert correlate(capture, "restart", [Part(config, 25), Part(config)]).reasons() == {"own_drop"}


def test_a_restart_that_is_shorter_than_lateness_is_no_step_of_the_clock(tmp_path):
    capture, config = two_sessions(tmp_path, 500 * MS, 20, "1h", lateness="5s")
    got = correlate(capture, "restart", [Part(config, 20), Part(config)])
    assert [json.loads(line)["status"] for line in got.journeys] == ["complete"] * 20


@pytest.mark.parametrize("next_seq, copies", [(30, 1), (3, 0)], ids=["went on", "began again"])
def test_fix_resends_are_known_after_a_restart_unless_the_numbers_began_again(tmp_path, next_seq, copies):
    before, after = Connection(), Connection(("10.0.0.1", 40001))
    logon = fix((35, "A"), (49, "FIRM"), (56, "VENUE"), (34, 1))
    packets = [*before.handshake(), before.send(logon), *(before.send(fix_order(seq, seq)) for seq in range(2, 20))]
    later = [after.send(fix_order(next_seq, "new")), after.send(fix_order(2, "resent", (43, "Y")))]
    capture = write_packets(tmp_path / "capture.pcap", [(T0 + n * US, one) for n, one in enumerate(packets + later)])
    config = save(tmp_path, {"streams": [{"name": "s", "protocol": "fix"}]})
    stream = correlate(capture, "restart", [Part(config, len(packets), 2), Part(config, agents=3)]).stream("s")
    assert (stream["messages"], stream["copies"]) == (2 - copies, copies)


def test_fields_in_any_order(tmp_path):
    """With so many, events are longer than those of any path without fields."""
    def config(number, fields):
        changed = rough_config()
        for path in changed["paths"]:
            path["fields"] = [f"{path['steps'][0]['name']}.{name}" for name in fields]
        return save(tmp_path, changed, f"config{number}")

    def listed(outcome):
        return sorted(json.dumps(json.loads(line), sort_keys=True) for line in outcome.journeys)

    rng, names = random.Random(4), ["stream", "channel", "src_ip", "src_port", "dst_ip", "dst_port", "connection"]
    configs = [config(number, rng.sample(names, len(names))) for number in range(3)]
    capture = write_packets(tmp_path / "capture.pcap", Traffic(1).records)
    whole = correlate(capture, "reload", [Part(configs[0])])
    for journey in map(json.loads, whole.journeys):
        assert journey["path"] != "fix" or journey["fields"]["order.connection"] == journey["dimensions"]["connection"]
    for how in "reload", "next":
        parts = random_parts(rng, configs, whole.summaries[0]["packets"]["received"], 20)
        assert listed(correlate(capture, how, parts)) == listed(whole)
