"""Plain `lines` whose filters cover many destinations: which of them are one channel shows in what they carry."""

import json
import random
import struct
from dataclasses import replace

import pytest
from support.analysis import MS, S, T0, US, analyze, analyze_files
from support.feed_model import (EVERY_TICK, Datagram, address, channels_of, check_health, check_ticks, disordered,
                                earliest, order_ref, plain_config, random_feed, spelled)
from support.frames import udp
from support.limits import patched, write_raw
from support.messages import moldudp64, pitch, pitch_delete


def run(folder, sent, lines=2, ref=order_ref):
    return analyze(folder, plain_config(lines), [datagram.record(ref) for datagram in sent])


def name_of(channel):
    return spelled(channel, 0)


def steady(channel, line, numbers, pace=10 * MS, delay=0):
    return [Datagram(T0 + seq * pace + line * US + channel * 10 + delay, channel, line, seq) for seq in numbers]


@pytest.mark.parametrize("disorder", [False, True], ids=["in order", "out of order"])
@pytest.mark.parametrize("seed", range(9))
def test_destinations_are_paired_as_if_the_config_had_named_them(tmp_path, seed, disorder):
    rng, lines = random.Random(seed), 2 + seed % 3
    sent = random_feed(rng, 12, lines, 200, loss=0.25, repack=seed >= 5)
    got = run(tmp_path, disordered(rng, sent) if disorder else sent, lines)
    check_ticks(got, sent)
    check_health(got, sent, lines, name_of)


def test_a_tick_has_its_channels_name_once_its_lines_are_paired(tmp_path):
    """The second line is always the earlier."""
    sent = sorted(datagram for channel in range(4) for line in (0, 1)
                  for datagram in steady(channel, line, range(1, 100), delay=-5 * US * line))
    names = {divmod(int(row["id"]), 10**6): row["dimensions"]["channel"] for row in run(tmp_path, sent).journeys}
    assert all(name in (name_of(channel), spelled(channel, 1)) for (channel, _), name in names.items())
    assert [key for key, name in names.items() if name != name_of(key[0]) and key[1] > 25] == []


def test_an_earlier_copy_that_comes_after_the_pairing_replaces_its_original(tmp_path):
    """Even though the channel's name, which is part of the ID, has changed between the two."""
    rng = random.Random(1)
    sent = random_feed(rng, 6, 2, 100)
    path = {"name": "p", "steps": [step | {"id": ["channel", "seq"]} for step in EVERY_TICK["steps"]]}
    got = analyze(tmp_path, plain_config(path=path), [datagram.record() for datagram in disordered(rng, sent)])
    assert got.path["events"] == got.stream("feed")["messages"] == len(earliest(sent))


def test_a_thousand_quiet_channels_are_paired(tmp_path):
    sent = [Datagram(T0 + seq * 700 * MS + channel * 100 * US + (line ^ channel & 1) * US, channel, line, seq)
            for seq in (1, 2, 3) for channel in range(1000) for line in (0, 1)]
    got = run(tmp_path, sorted(sent))
    check_ticks(got, sent)
    assert {name: [line["address"] for line in health["lines"]] for name, health in channels_of(got).items()} == {
        name_of(channel): [spelled(channel, 0), spelled(channel, 1)] for channel in range(1000)}


@pytest.mark.parametrize("alike_until", [20, 150, 301])
@pytest.mark.parametrize("pace", [20 * US, 10 * MS])
def test_channels_that_carry_the_same_bytes_are_never_merged(tmp_path, alike_until, pace):
    """As a venue's channels all open with the same announcements."""
    def ref(channel, seq):
        return seq if seq < alike_until else order_ref(channel + 1, seq)

    sent = sorted(datagram for channel in range(4) for line in (0, 1)
                  for datagram in steady(channel, line, range(1, 301), pace))
    got = run(tmp_path, sent, ref=ref)
    check_ticks(got, sent, ref)
    assert [got.stream("feed")[name] for name in ("copies", "missing", "restarts", "resends")] == [1200, 0, 0, 0]
    if alike_until < 300:
        check_health(got, sent, 2, name_of)


def test_channels_that_only_one_line_carries_stay_apart(tmp_path):
    sent = sorted(datagram for channel, line in [(0, 0), (0, 1), (1, 0), (2, 1)]
                  for datagram in steady(channel, line, range(1, 301)))
    got = run(tmp_path, sent)
    check_ticks(got, sent)
    assert {name: [line["address"] for line in health["lines"]] for name, health in channels_of(got).items()} == {
        name_of(0): [name_of(0), spelled(0, 1)], name_of(1): [name_of(1), None], spelled(2, 1): [None, spelled(2, 1)]}


@pytest.mark.parametrize("channels", [1, 5])
@pytest.mark.parametrize("dead", [0, 1])
def test_a_line_that_dies_and_comes_back_loses_nothing_of_the_feed(tmp_path, channels, dead):
    sent = sorted(datagram for channel in range(channels) for line in (0, 1)
                  for datagram in steady(channel, line, range(1, 901))
                  if line != dead or not 200 < datagram.seq <= 700)
    got = run(tmp_path, sent)
    check_ticks(got, sent)
    check_health(got, sent, 2, name_of)


@pytest.mark.parametrize("channels", [1, 5])
@pytest.mark.parametrize("late", [0, 1])
def test_a_line_that_comes_up_late_joins_its_channels(tmp_path, channels, late):
    sent = sorted(datagram for channel in range(channels) for line in (0, 1)
                  for datagram in steady(channel, line, range(300 if line == late else 1, 901))
                  if (line, datagram.seq) not in [(0, 305), (1, 307), (0, 600), (1, 600)])
    got = run(tmp_path, sent)
    check_ticks(got, sent)
    assert [[health[name] for name in ("messages", "missing", "restarts", "resends")]
            for health in channels_of(got).values()] == [[899, 1, 0, 0]] * channels
    assert got.stream("feed")["missing"] == channels
    assert sum(line["first"] for line in got.stream("feed")["lines"]) == 899 * channels


def test_one_destination_on_each_line_is_one_channel_whatever_they_carry(tmp_path):
    """The second line takes over with no number in common, so no bytes can show it."""
    sent = steady(0, 0, range(1, 200)) + steady(0, 1, range(200, 500))
    got = run(tmp_path, sent)
    check_ticks(got, sent)
    assert [(name, health["messages"], health["missing"]) for name, health in channels_of(got).items()] == [
        (name_of(0), 499, 0)]


def test_retransmissions_on_a_line_of_their_own_fill_the_gaps(tmp_path):
    lost = [100, 300, 301]
    sent = [datagram for line in (0, 1) for datagram in steady(0, line, range(1, 601)) if datagram.seq not in lost]
    sent = sorted(sent + steady(0, 2, lost, delay=300 * MS))
    got = run(tmp_path, sent, lines=3)
    assert [got.stream("feed")[name] for name in ("messages", "missing", "filled_gaps")] == [600, 0, 2]
    check_ticks(got, sent)


def test_two_channels_that_are_at_first_each_alone_on_a_line_are_not_merged_for_good(tmp_path):
    """Their other lines come up after a second. By the third, each has to be with its own."""
    sent = sorted(datagram for channel in (0, 1) for line in (0, 1)
                  for datagram in steady(channel, line, range(1 if line == channel else 100, 601)))
    ticks = [divmod(int(row["id"]), 10**6) for row in run(tmp_path, sent).journeys]
    assert sorted(tick for tick in ticks if tick[1] > 300) == [(channel, seq) for channel in (0, 1)
                                                               for seq in range(301, 601)]


def test_a_copy_of_a_message_of_an_unknown_type_is_not_counted_again(tmp_path):
    records = [(T0 + seq * 10 * MS + line, udp(("10.0.0.9", 1), address(0, line), moldudp64(seq, [b"?"])))
               for seq in range(1, 101) for line in (0, 1)]
    feed = analyze(tmp_path, plain_config(), records).stream("feed")
    assert (feed["messages"], feed["unknown_types"]) == (100, 100)


def test_lines_whose_bytes_differ_are_copies_by_number_when_each_has_one_destination(tmp_path):
    """Two channels would not be at one high number by chance."""
    sent = sorted(replace(datagram, seq=datagram.seq + 70_000) for line in (0, 1)
                  for datagram in steady(0, line, range(1, 300)))
    records = [(time, packet[:-1] + bytes([datagram.line]))
               for datagram in sent for time, packet in [datagram.record()]]
    got = analyze(tmp_path, plain_config(), records)
    check_ticks(got, sent)
    check_health(got, sent, 2, name_of)


def test_lines_may_each_put_their_own_time_into_the_header(tmp_path):
    stream = json.loads(plain_config())["streams"][0] | {"protocol": "mdp3"}
    records = [(T0 + seq * MS + channel * 10 + line * US,
                udp(("10.0.0.9", 1), address(channel, line),
                    struct.pack("<IQ5HI", seq, line, 14, 4, 12, 1, 9, channel)))
               for seq in range(1, 301) for line in (0, 1) for channel in range(3)]
    got = analyze(tmp_path, json.dumps({"streams": [stream]}), records)
    assert [(health["messages"], health["copies"]) for health in channels_of(got).values()] == [(300, 300)] * 3


@pytest.mark.parametrize("moved, lag", [(0, 0), (1, 0), (0, 35 * MS), (1, 35 * MS), (1, -35 * MS)])
def test_a_line_that_fails_over_to_another_address_stays_on_its_channel(tmp_path, moved, lag):
    sent = sorted(datagram for channel in range(3) for line in (0, 1)
                  for datagram in steady(channel, line, range(1, 601), delay=line * lag))
    records = [(time, patched(packet, 22, ">H", 9999) if datagram.line == moved and datagram.seq > 300 else packet)
               for datagram in sent for time, packet in [datagram.record()]]
    got = analyze(tmp_path, plain_config(), records)
    check_ticks(got, sent)
    assert [(health["messages"], health["missing"], health["lines"][moved]["address"][-5:],
             [line["missing"] for line in health["lines"]])
            for health in channels_of(got).values()] == [(600, 0, ":9999", [0, 0])] * 3


@pytest.mark.parametrize("moves_at", [(302, 300), (300, 302), (300, 300)])
@pytest.mark.parametrize("lag", [5 * MS, -5 * MS])
def test_both_lines_may_move_at_nearly_one_time(tmp_path, moves_at, lag):
    sent = sorted(datagram for channel in (0, 2) for line in (0, 1)
                  for datagram in steady(channel, line, range(1, 901), pace=MS, delay=line * lag))
    records = [(time, patched(packet, 22, ">H", 9999) if not one.channel and one.seq >= moves_at[one.line] else packet)
               for one in sent for time, packet in [one.record()]]
    check_ticks(analyze(tmp_path, plain_config(), records), sent)


@pytest.mark.parametrize("lag", [5 * MS, -5 * MS])
def test_lines_that_were_paired_on_heartbeats_stay_exact_when_a_second_channel_begins(tmp_path, lag):
    sent = [Datagram(T0 + n * 100 * MS + line, 0, line, 1, 0) for n in range(10) for line in (0, 1)]
    sent += [datagram for channel in (0, 1) for line in (0, 1)
             for datagram in steady(channel, line, range(1, 1001), pace=MS, delay=S + channel * 500 * MS + line * lag)]
    check_ticks(run(tmp_path, sorted(sent)), sent)


def test_a_channel_that_begins_at_anothers_number_is_not_taken_for_its_line(tmp_path):
    sent = sorted(datagram for channel in range(3) for line in (0, 1)
                  for datagram in steady(channel, line, range(1 + 299 * (channel == 2), 601),
                                         delay=-25 * (channel == 2)))
    got = run(tmp_path, sent)
    check_ticks(got, sent)
    check_health(got, sent, 2, name_of)


def test_lines_of_many_destinations_that_are_further_apart_than_lateness_are_named(tmp_path):
    sent = sorted(datagram for channel in range(3) for line in (0, 1)
                  for datagram in steady(channel, line, range(1, 601), delay=line * 150 * MS))
    assert "'lateness'" in run(tmp_path, sent).warnings


def test_the_same_address_on_two_lines_is_one_channel(tmp_path):
    config = plain_config().replace("dst net 233.0.0.0/16", "src host 10.0.0.9").replace(
        "dst net 233.1.0.0/16", "src host 10.0.1.9")
    sent = random_feed(random.Random(1), 5, 2, 100)
    records = [(time, patched(packet, 14, "B", datagram.line))
               for datagram in sent for time, packet in [replace(datagram, line=0).record(lambda _, seq: seq)]]
    got = analyze(tmp_path, config, records)
    check_ticks(got, sent, lambda _, seq: seq)
    assert [[line["address"] for line in health["lines"]] for health in channels_of(got).values()] == [
        [name_of(channel)] * 2 for channel in range(5)]


def pitch_config(lines):
    stream = json.loads(plain_config())["streams"][0] if lines == 2 else {"name": "feed"}
    steps = [{"name": "tick", "stream": "feed", "id": "order_id"},
             {"name": "never", "stream": "feed", "type": "0x21", "id": "order_id", "selective": True}]
    return json.dumps({"streams": [stream | {"protocol": "pitch"}], "paths": [{"name": "p", "steps": steps}]})


def unnumbered(line, ip_id=7):
    """Its order's ID is at byte 42."""
    return udp(("10.0.0.9", 1), address(0, line), pitch(0, [pitch_delete(0)]), ip_id=ip_id)


@pytest.mark.parametrize("lines", [1, 2])
def test_unnumbered_copies_are_remembered_for_all_of_lateness(tmp_path, lines):
    """100,000 datagrams come between each and its copy, which is the mirror's or the other line's."""
    count, packet = 100_000, unnumbered(0)
    records = [(T0 + start + n * 900, patched(one, 42, "<Q", n))
               for start, one in ((0, packet), (95 * MS, unnumbered(lines - 1))) for n in range(count)]
    capture = write_raw(tmp_path, [*records, (T0 + S, packet)])
    got = analyze_files(tmp_path, pitch_config(lines), [capture], list_journeys=False)
    assert (got.stream("feed")["messages"], got.stream("feed")["copies"]) == (count + 1, count)
    assert got.path["events"] == got.path["journeys"]["filtered"] == count + 1


@pytest.mark.parametrize("second_lines", [[0], [0, 1]])
def test_an_unnumbered_message_that_is_sent_again_is_new_on_the_line_that_had_lost(tmp_path, second_lines):
    records = [(T0, unnumbered(1)), (T0 + US, unnumbered(0))]
    records += [(T0 + 5 * MS + line * US, unnumbered(line, ip_id=8)) for line in second_lines]
    got = analyze(tmp_path, pitch_config(2), records)
    assert [int(row["times"]["tick"]) - T0 for row in got.journeys] == [0, 5 * MS]
