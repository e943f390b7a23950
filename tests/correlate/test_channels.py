"""A stream's `channels`: each has its own sequence, lines and health."""

import json
import random
from dataclasses import replace

import pytest
from support.analysis import MS, S, T0, US, analyze, analyze_files
from support.feed_model import (EVERY_TICK, Datagram, address, channels_of, check_health, check_ticks, disordered,
                                earliest, leads, named_config, random_feed, spelled)
from support.frames import ethernet, pcap, udp, write_packets
from support.messages import itch_add, moldudp64
from support.programs import hopstitch


def run(folder, config, sent, *options):
    return analyze(folder, config, [datagram.record() for datagram in sent], *options)


def name_of(channel):
    return f"c{channel}"


@pytest.mark.parametrize("seed", range(12))
def test_each_channel_has_the_health_and_ticks_of_the_model_in_any_order_of_arrival(tmp_path, seed):
    rng, lines, repack = random.Random(seed), 1 + seed % 4, seed >= 8
    sent = random_feed(rng, 10, lines, 200, loss=0.25, repack=repack)
    for order, cores in (sent, 1), (disordered(rng, sent), 1 + seed % 2):
        got = run(tmp_path, named_config(10, lines), order, "--cores", cores)
        check_health(got, sent, lines, name_of)
        check_ticks(got, sent)
        assert all(row["dimensions"] == {"channel": name_of(int(row["id"]) // 10**6)} for row in got.journeys)
        assert got.warnings.count("warning") == got.warnings.count("step never matched none")
        for channel in range(0 if repack else 10):
            for line in range(1, lines):
                wanted, lead = leads(sent, channel, line), channels_of(got)[name_of(channel)]["lines"][line]["lead"]
                assert [lead["count"], lead["min_ns"], lead["max_ns"]] == [len(wanted), min(wanted), max(wanted)]
                assert abs(lead["mean_ns"] - sum(wanted) / len(wanted)) < 1


def without(value, keys):
    if isinstance(value, dict):
        return {key: without(item, keys) for key, item in value.items() if key not in keys}
    return [without(item, keys) for item in value] if isinstance(value, list) else value


@pytest.mark.parametrize("seed", range(6))
def test_the_order_of_arrival_changes_no_journey_and_no_health(tmp_path, seed):
    """But for the gaps that were filled, and the leads of lines that pack differently, which are counted as read."""
    rng, repack = random.Random(seed), seed % 2
    sent = random_feed(rng, 8, 2, 200, loss=0.25, repack=repack)
    in_order, shuffled = (run(tmp_path, named_config(8), order) for order in (sent, disordered(rng, sent)))
    assert shuffled.journeys == in_order.journeys and shuffled.path == in_order.path
    as_read = ["filled_gaps", "time_to_fill", *["lead"] * repack]
    assert without(shuffled.stream("feed"), as_read) == without(in_order.stream("feed"), as_read)


def test_a_lines_first_numbers_may_be_read_after_its_later_ones(tmp_path):
    sent = [Datagram(T0 + seq * US + line, 0, line, seq) for line, seqs in enumerate([(1, 2, 3, 4), (4, 1, 2)])
            for seq in seqs]
    check_health(run(tmp_path, named_config(1), sent), sent, 2, name_of)


@pytest.mark.parametrize("cores", [1, 2])
def test_the_most_channels_that_a_stream_may_have(tmp_path, cores):
    """All carry the same numbers. Each loses one on a line, and every third loses it on both."""
    sent = [Datagram(T0 + (4096 * seq + channel) * US + (line ^ channel & 1) * 300, channel, line, seq)
            for seq in (1, 2, 3) for channel in range(4096) for line in (0, 1)
            if seq != 2 or (line and channel % 3)]
    got = run(tmp_path, named_config(4096), sent, "--cores", cores)
    check_ticks(got, sent)
    assert {name: [health["messages"], health["missing"], *(line["missing"] for line in health["lines"])]
            for name, health in channels_of(got).items()} == {
        name_of(channel): [3, 0, 1, 0] if channel % 3 else [2, 1, 1, 1] for channel in range(4096)}


def steady(channel, numbers, lines=(0, 1), pace=100 * MS, start=T0):
    return [Datagram(start + n * pace + line * US + channel, channel, line, seq)
            for n, seq in enumerate(numbers) for line in lines]


def test_a_silent_channel_is_stale_while_its_stream_is_not(tmp_path):
    """c1 pauses and c2 stops, and c3 is never heard."""
    sent = steady(0, range(1, 121)) + steady(1, range(1, 11)) + steady(1, range(11, 41), start=T0 + 9 * S)
    got = run(tmp_path, named_config(4, stale_after="5s"), sorted(sent + steady(2, range(1, 11))))
    assert {name: (health["stale"], health["stale_periods"]) for name, health in channels_of(got).items()} == {
        "c0": (False, 0), "c1": (False, 1), "c2": (True, 1), "c3": (True, 1)}
    assert (got.stream("feed")["stale"], got.stream("feed")["stale_periods"]) == (False, 0)
    assert [channels_of(got)[name]["last"] for name in ("c2", "c3")] == [str(T0 + 900 * MS + US + 2), None]


def test_a_silence_of_the_whole_feed_is_one_of_each_channel(tmp_path):
    sent = [datagram for channel in range(6) for start in (0, 20)
            for datagram in steady(channel, range(1 + start, 21 + start), start=T0 + start * S)]
    got = run(tmp_path, named_config(6, stale_after="5s"), sorted(sent))
    assert [health["stale_periods"] for health in [got.stream("feed"), *channels_of(got).values()]] == [1] * 7


@pytest.mark.parametrize("lines, pace", [(1, 5 * S), (2, 30 * S)])
def test_each_of_many_pauses_counts(tmp_path, lines, pace):
    got = run(tmp_path, named_config(1, lines, stale_after="1s"), steady(0, range(1, 11), range(lines), pace))
    assert channels_of(got)["c0"]["stale_periods"] == 9


@pytest.mark.parametrize("seed", range(4))
def test_an_earlier_copy_finds_its_original_among_several_senders_in_any_order(tmp_path, seed):
    rng = random.Random(seed)
    sent = random_feed(rng, 5, 2, 150)
    records = [(time, udp((f"10.0.{one.line}.{rng.choice([8, 9, 9])}", 5000),
                          address(one.channel, one.line), packet[28:]))
               for one in disordered(rng, sent) for time, packet in [one.record()]]
    path = {"name": "p", "steps": [step | {"id": ["src_ip", "order_ref"]} for step in EVERY_TICK["steps"]]}
    assert analyze(tmp_path, named_config(5, path=path), records).path["events"] == len(earliest(sent))


def test_a_wild_time_holds_back_no_file_wherever_a_read_ends(tmp_path):
    """Reads end at multiples of 64 KB, near which every packet is made wild in turn."""
    lines = [[datagram.record() for datagram in steady(0, range(1, 2001), [line], MS)] for line in (0, 1)]
    other, last_whole = write_packets(tmp_path / "b.pcap", lines[1]), (65536 - 24) // (len(lines[0][0][1]) + 30) - 1
    for wild in range(last_whole - 2, last_whole + 3):
        records = [(time + 3600 * S * (n == wild), packet) for n, (time, packet) in enumerate(lines[0])]
        got = analyze_files(tmp_path, named_config(1), [write_packets(tmp_path / "a.pcap", records), other])
        assert (got.path["late"], got.summary["packets"]["clock_steps"]) == (0, 0)


def test_one_wild_time_is_no_silence(tmp_path):
    sent = sorted(datagram for channel in range(2) for datagram in steady(channel, range(1, 401), pace=MS))
    sent[1001] = replace(sent[1001], time=T0 - 3600 * S)
    got = run(tmp_path, named_config(2, stale_after="5s"), sent)
    assert [health["stale_periods"] for health in channels_of(got).values()] == [0, 0]


def test_a_restart_a_resend_and_a_dead_line_are_each_their_own_channels(tmp_path):
    sent = steady(0, [*range(1, 31), *range(1, 31)]) + steady(1, [*range(1, 31), 10, 11, *range(31, 59)])
    sent += steady(2, range(1, 61), lines=[0]) + steady(2, range(1, 11), lines=[1]) + steady(3, range(1, 61), pace=MS)
    got = run(tmp_path, named_config(4), sorted(sent + steady(3, [61], start=T0 + 7 * S)))
    assert {name: [health["messages"], health["restarts"], health["resends"], health["missing"],
                   *((line["gaps"], line["missing"]) for line in health["lines"])]
            for name, health in channels_of(got).items()} == {
        "c0": [60, 1, 0, 0, (0, 0), (0, 0)], "c1": [60, 0, 1, 0, (0, 0), (0, 0)],
        "c2": [60, 0, 0, 0, (0, 0), (1, 50)], "c3": [61, 0, 0, 0, (0, 0), (0, 0)]}


def test_a_channel_is_not_missing_on_a_line_that_it_does_not_have(tmp_path):
    config = json.loads(named_config(3))
    del config["streams"][0]["channels"][1]["a"], config["streams"][0]["channels"][2]["b"]
    sent = steady(0, range(1, 41)) + steady(1, range(1, 41), lines=[1]) + steady(2, range(1, 41), lines=[0])
    got = run(tmp_path, json.dumps(config), sorted(sent + steady(2, [1], lines=[1])))
    assert [[line["address"] for line in health["lines"]] for health in channels_of(got).values()] == [
        [spelled(0, 0), spelled(0, 1)], [None, spelled(1, 1)], [spelled(2, 0), None]]
    assert [(line["first"], line["missing"]) for line in got.stream("feed")["lines"]] == [(80, 0), (40, 0)]
    assert got.summary["packets"]["unmatched"] == 1


def test_lines_with_one_address_are_told_apart_by_their_own_keys(tmp_path):
    channels = [{"name": name_of(n), "a": spelled(n, 0), "b": spelled(n, 0)} for n in range(2)]
    stream = {"name": "feed", "protocol": "itch50", "channels": channels,
              "lines": [{"name": "b", "vlan": 20}, {"name": "a", "vlan": 10}]}
    frames = [(T0 + seq * MS + after, ethernet(Datagram(0, channel, 0, seq).record()[1], [vlan]))
              for seq in range(1, 6) for channel in (0, 1) for vlan, after in ((20, 0), (10, 70), (30, 90))
              if (seq, channel, vlan) != (3, 1, 20)]
    (tmp_path / "tagged.pcap").write_bytes(pcap(frames))
    got = analyze_files(tmp_path, json.dumps({"streams": [stream]}), [tmp_path / "tagged.pcap"])
    assert [[(line["first"], line["missing"], line["lead"]["max_ns"]) for line in health["lines"]]
            for health in channels_of(got).values()] == [[(0, 0, None), (5, 0, 70)], [(1, 0, None), (4, 1, 70)]]
    assert got.summary["packets"]["unmatched"] == 10


def test_channels_on_ipv6(tmp_path):
    channels = [{"name": "one", "a": "[ff3e::1]:100", "b": "[FF3E:0::1:1]:100"}, {"name": "two", "a": "[ff3e::2]:100"}]
    records = [(T0 + n, udp(("2001:db8::9", 1), (group, 100), moldudp64(1, [itch_add(n)])))
               for n, group in enumerate(["ff3e::1", "ff3e::1:1", "ff3e::2", "ff3e::3"])]
    got = analyze(tmp_path, json.dumps({"streams": [{"name": "feed", "protocol": "itch50", "channels": channels}],
                                        "paths": [EVERY_TICK]}), records)
    assert [(row["id"], row["dimensions"]["channel"]) for row in got.journeys] == [("0", "one"), ("2", "two")]
    assert [line["address"] for line in channels_of(got)["one"]["lines"]] == ["[ff3e::1]:100", "[ff3e::1:1]:100"]


def test_a_tick_has_the_addresses_of_the_line_that_was_earliest_whichever_was_read_first(tmp_path):
    rng = random.Random(1)
    sent = random_feed(rng, 4, 2, 100)
    config = named_config(4, path=EVERY_TICK | {"by": ["dst_ip", "dst_port", "src_ip"]})
    got = run(tmp_path, config, disordered(rng, sent))
    assert {int(row["id"]): list(row["dimensions"].values()) for row in got.journeys} == {
        channel * 10**6 + seq: [*map(str, address(channel, winner.line)), f"10.0.{winner.line}.9"]
        for (channel, seq), winner in earliest(sent).items()}


def test_an_earlier_copy_of_part_of_a_datagram_replaces_the_right_one_of_equal_ids(tmp_path):
    path = {"name": "p", "by": "seq", "steps": [step | {"id": "symbol"} for step in EVERY_TICK["steps"]]}
    got = run(tmp_path, named_config(1, path=path), [Datagram(T0 + 10, 0, 0, 1, 3), Datagram(T0 + 5, 0, 1, 3)])
    assert [(row["dimensions"]["seq"], int(row["times"]["tick"]) - T0) for row in got.journeys] == [
        ("3", 5), ("1", 10), ("2", 10)]


def test_an_earlier_copy_replaces_an_original_whose_line_has_since_changed_its_source(tmp_path):
    def sent(time, source, line, seq):
        return T0 + time, udp((source, 5000), address(0, line), moldudp64(seq, [itch_add(seq)]))

    path = {"name": "p", "steps": [step | {"id": ["src_ip", "seq"]} for step in EVERY_TICK["steps"]]}
    records = [sent(10, "10.0.0.1", 0, 1), sent(20, "10.0.0.2", 0, 2), sent(5, "10.0.1.1", 1, 1)]
    got = analyze(tmp_path, named_config(1, path=path), records)
    assert [row["id"] for row in got.journeys] == ["10.0.1.1|1", "10.0.0.2|2"]


ONE = '{name: x, a: "233.0.0.1:1"}'


@pytest.mark.parametrize("keys, words", [
    ("channels: []", ["channels:", "1 to 4096"]),
    ("channels: [{name: x}]", ["at least one of the lines a, b, c and d"]),
    ('channels: [{a: "233.0.0.1:1"}]', ["'name' is required"]),
    ('channels: [{name: x, e: "233.0.0.1:1"}]', ["e: unknown key", "a, b, c, d"]),
    ("channels: [{name: x, a: 233.0.0.1}]", ["a:", "address and a port", "got '233.0.0.1'"]),
    ('channels: [{name: x, b: "feed.example:1"}]', ["b:", "address and a port"]),
    ('channels: [{name: x, a: "233.0.0.1:65536"}]', ["a:", "233.0.0.1:65536"]),
    (f'channels: [{ONE}, {{name: x, a: "233.0.0.1:2"}}]', ["'x'", "already used"]),
    (f'channels: [{ONE}, {{name: y, a: "233.0.0.1:1"}}]', ["already the address of line a of channel x"]),
    (f'channels: [{ONE}, {{name: y, b: "233.0.0.1:1"}}]', ["b:", "the address of line a of channel x", "'lines'"]),
    (f"channels: [{ONE}], lines: [{{name: b, vlan: 2}}]", ["name:", "must be one that they use: a"]),
    (f"channels: [{ONE}], protocol: tap", ["channels:", "a tap has no channels"]),
    (f"channels: [{ONE}], protocol: ctf", ["no channels"]),
])
def test_a_bad_list_of_channels_is_one_line_that_names_the_cause(tmp_path, keys, words):
    protocol = "" if "protocol" in keys else ", protocol: itch50"
    (tmp_path / "c.yaml").write_text(f"streams:\n  - {{name: feed, {keys}{protocol}}}\n")
    line, = hopstitch("check", "-c", "c.yaml", status=2, cwd=tmp_path).stderr.splitlines()
    assert [word for word in ["c.yaml:2:", *words] if word not in line] == [], line


@pytest.mark.parametrize("seed", range(8))
def test_a_line_that_is_held_up_past_lateness_brings_only_copies(tmp_path, seed):
    rng, sent = random.Random(seed), []
    for channel in range(4):
        pace, slow = rng.choice([5 * MS, 60 * MS, 700 * MS]), rng.randrange(2)
        begin = T0 + rng.randrange(5, 20) * pace
        end = begin + rng.randrange(150 * MS, 1800 * MS)
        for seq in range(1, 400):
            time = T0 + seq * pace + channel * US
            sent += [Datagram(time, channel, 1 - slow, seq),
                     Datagram(end + seq * US if begin <= time < end else time + 3 * US, channel, slow, seq)]
    got = analyze(tmp_path, named_config(4), [datagram.record() for datagram in sorted(sent)])
    feed = got.stream("feed")
    assert (feed["messages"], feed["copies"], feed["restarts"], feed["resends"], feed["gaps"]) == (1596, 1596, 0, 0, 0)
    assert [line["missing"] for line in feed["lines"]] == [0, 0] and len(got.journeys) == 1596
