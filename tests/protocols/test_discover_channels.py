"""`discover` pairs lines by what they carry, and keeps channels apart."""

import random

import pytest
import yaml
from support import frames
from support.analysis import MS, T0, US, analyze_files, marks
from support.messages import itch_add, mdp3, moldudp64, sbe
from support.programs import hopstitch


def address(channel, line):
    return f"233.{line}.{channel // 200}.{channel % 200}", 14000 + line


def packet(channel, line, payload):
    return frames.udp(("10.0.0.9", 5000), address(channel, line), payload)


def spelled(channel, lines):
    return ["%s:%d" % address(channel, line) for line in lines]


def propose(folder, packets, gap=US):
    capture = frames.write_packets(folder / "test.pcap", [(T0 + n * gap, sent) for n, sent in enumerate(packets)])
    return capture, hopstitch("discover", capture).stdout


def channels_in(config):
    streams = yaml.load(config, yaml.CSafeLoader)["streams"]
    return sorted([channel[line] for line in "abcd" if line in channel]
                  for stream in streams for channel in stream.get("channels", []))


@pytest.mark.parametrize("seed", range(4))
def test_channels_that_open_alike_stay_apart_and_lossy_lines_are_paired(tmp_path, seed):
    """All have one session name and the same first messages. A line may start late, and packs in its own way."""
    rng, packets, expected = random.Random(seed), [], []
    for channel in range(rng.choice([2, 12])):
        lines = range(rng.randint(1, 4))
        expected.append(spelled(channel, lines))
        sent = [itch_add(n if n < 300 else channel << 20 | n) for n in range(rng.randint(600, 900))]
        for line in lines:
            size = rng.randint(2, 9)
            packets += [packet(channel, line, moldudp64(at + 1, sent[at:at + size]))
                        for at in range(rng.choice([0, 0, 400]), len(sent), size) if rng.random() > 0.05]
    assert channels_in(propose(tmp_path, packets)[1]) == sorted(expected)


def test_channels_that_have_sent_only_the_same_message_are_not_paired(tmp_path):
    packets = [packet(channel, 0, moldudp64(1, [itch_add(1)])) for channel in range(6)]
    assert channels_in(propose(tmp_path, packets)[1]) == [spelled(channel, [0]) for channel in range(6)]


@pytest.mark.parametrize("lines, opening", [([0], 2), ([0, 1], 2), ([0, 1], 50)])
def test_a_channel_that_is_idle_after_its_opening_is_no_line_of_another(tmp_path, lines, opening):
    packets = [packet(channel, line, moldudp64(n, [itch_add(n)]))
               for channel in (0, 1) for n in range(1, 1 + (opening << channel)) for line in lines]
    assert channels_in(propose(tmp_path, packets)[1]) == [spelled(channel, lines) for channel in (0, 1)]


def test_a_line_that_goes_down_is_still_paired(tmp_path):
    packets = [packet(0, line, moldudp64(n, [itch_add(n)])) for n in range(1, 1000) for line in range(1 + (n < 200))]
    assert channels_in(propose(tmp_path, packets)[1]) == [spelled(0, [0, 1])]


def test_a_feed_that_starts_again_and_again_is_paired(tmp_path):
    packets = [packet(0, line, mdp3(1 + n % 3, [sbe(52, b"%8d" % n)], T0 + n)) for n in range(1500) for line in (0, 1)]
    assert channels_in(propose(tmp_path, packets)[1]) == [spelled(0, [0, 1])]


def test_more_channels_than_a_stream_has_are_all_covered(tmp_path):
    count = 4200
    packets = [packet(channel, line, moldudp64(seq, [itch_add(channel << 8 | seq)]))
               for seq in (1, 2) for channel in range(count) for line in (0, 1)]
    capture, config = propose(tmp_path, packets)
    assert channels_in(config) == sorted(spelled(channel, [0, 1]) for channel in range(count))
    streams = analyze_files(tmp_path, config, [capture]).summary["streams"]
    assert [sum(stream[name] for stream in streams) for name in ("messages", "copies", "gaps")] == [2 * count] * 2 + [0]


def test_a_feed_to_port_0_gets_a_filter(tmp_path):
    packets = [frames.udp(("10.0.0.9", 5000), ("233.0.0.1", port), moldudp64(1, [itch_add(1)])) for port in (0, 1)]
    capture, config = propose(tmp_path, packets)
    assert [stream["messages"] for stream in analyze_files(tmp_path, config, [capture]).summary["streams"]] == [1, 1]


def test_lines_may_be_stamped_in_different_ways(tmp_path):
    records = [(T0 + n * US, stamp(frames.ethernet(packet(0, line, moldudp64(n, [itch_add(n)]))), T0 + n * US))
               for n in range(1, 20) for line, stamp in enumerate([frames.metamako, frames.arista])]
    (tmp_path / "test.pcap").write_bytes(frames.pcap(records))
    config = hopstitch("discover", tmp_path / "test.pcap").stdout
    assert [line["timestamps"] for line in yaml.safe_load(config)["streams"][0]["lines"]] == ["metamako", "arista"]
    feed = analyze_files(tmp_path, config, [tmp_path / "test.pcap"]).stream("feed")
    assert (feed["messages"], feed["copies"]) == (19, 19)


def test_marks_that_count_along_with_one_channel_are_joined_to_it(tmp_path):
    packets = []
    for n in range(1, 41):
        packets += [packet(channel, 0, moldudp64(n, [itch_add(channel + 1 << 20 | n)])) for channel in range(3)]
        packets.append(marks(n, ("read", T0 + (len(packets) - 2) * MS + 700, n)))
    capture, config = propose(tmp_path, packets, MS)
    assert "selective" not in config
    assert sorted(hops for _, hops in analyze_files(tmp_path, config, [capture]).hops) == [[700]] * 40
