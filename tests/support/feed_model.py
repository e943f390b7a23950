"""Feeds of several channels on several lines, and the health and events that they should give, by brute force."""

import json
from dataclasses import dataclass

from support.analysis import MS, T0, US
from support.frames import udp
from support.messages import itch_add, moldudp64

LINES = "abcd"
# Every tick is a journey of its own, which says on which channel and when it was seen.
EVERY_TICK = {"name": "p", "by": ["channel"], "steps": [
    {"name": "tick", "stream": "feed", "id": "order_ref"},
    {"name": "never", "stream": "feed", "type": "D", "id": "order_ref", "selective": True}]}


def address(channel, line):
    """Each line has a network of its own, and lists its channels in another order."""
    number = channel ^ line
    return f"233.{line}.{number >> 8}.{number & 255}", 14000 + 1000 * line + channel % 7


def spelled(channel, line):
    return "%s:%d" % address(channel, line)


def order_ref(channel, seq):
    return channel * 10**6 + seq


@dataclass(frozen=True, order=True)
class Datagram:
    time: int
    channel: int
    line: int
    seq: int
    count: int = 1

    @property
    def numbers(self):
        return range(self.seq, self.seq + self.count)

    def record(self, ref=order_ref):
        """All channels have one session name and count from 1, as a venue's do."""
        payload = moldudp64(self.seq, [itch_add(ref(self.channel, seq)) for seq in self.numbers])
        return self.time, udp((f"10.0.{self.line}.9", 5000), address(self.channel, self.line), payload)


def named_config(channels, lines=2, path=EVERY_TICK, **keys):
    listed = [{"name": f"c{channel}", **{LINES[line]: spelled(channel, line) for line in range(lines)}}
              for channel in range(channels)]
    return json.dumps({"streams": [{"name": "feed", "protocol": "itch50", "channels": listed, **keys}],
                       "paths": [path]})


def plain_config(lines=2, path=EVERY_TICK, **keys):
    listed = [{"name": LINES[line], "filter": f"dst net 233.{line}.0.0/16"} for line in range(lines)]
    return json.dumps({"streams": [{"name": "feed", "protocol": "itch50", "lines": listed, **keys}], "paths": [path]})


def random_feed(rng, channels, lines, last, loss=0.1, repack=False):
    """In order of time, with no two times equal. Every line has the first and the last few numbers."""
    sent, used = [], set()
    for channel in range(channels):
        start, pace = T0 + rng.randrange(300 * MS), rng.choice([20 * US, MS, 12 * MS])
        for line in range(lines):
            seq, delay = 1, rng.choice([0, 0, 3 * US, 4 * MS])
            while seq <= last:
                count = min(rng.randint(1, 4) if repack else 1 + seq % 3, last + 1 - seq)
                time = start + (seq + count) * pace + delay + rng.randrange(5 * US)
                while time in used:
                    time += 1
                used.add(time)
                if not 8 < seq < last - 8 or rng.random() >= loss:
                    sent.append(Datagram(time, channel, line, seq, count))
                seq += count
    return sorted(sent)


def disordered(rng, sent, reach=90 * MS):
    """As several receive queues would give them: none is more than `reach` behind."""
    return sorted(sent, key=lambda datagram: datagram.time + rng.choice([0, rng.randrange(reach)]))


def count_gaps(numbers):
    return {"gaps": sum(seq + 1 not in numbers for seq in numbers) - 1,
            "missing": max(numbers) - min(numbers) + 1 - len(numbers)}


def earliest(sent):
    """The first datagram to bring each channel's each number."""
    return {(datagram.channel, seq): datagram for datagram in sorted(sent, reverse=True) for seq in datagram.numbers}


def channel_health(sent, channel, lines):
    own = [datagram for datagram in sent if datagram.channel == channel]
    winners = earliest(own)
    health = {"packets": len(own), "messages": len(winners), "restarts": 0, "resends": 0, "lines": [],
              "copies": sum(datagram.count for datagram in own) - len(winners),
              **count_gaps({seq for _, seq in winners})}
    for line in range(lines):
        brought = [datagram for datagram in own if datagram.line == line]
        health["lines"].append({"address": spelled(channel, line), "packets": len(brought),
                                "first": sum(datagram.line == line for datagram in winners.values()),
                                **count_gaps({seq for datagram in brought for seq in datagram.numbers})})
    return health


def leads(sent, channel, line):
    """For lines that pack alike."""
    first, own = ({datagram.seq: datagram.time for datagram in sent
                   if (datagram.channel, datagram.line) == (channel, one)} for one in (0, line))
    return [first[seq] - time for seq, time in own.items() if seq in first]


def shaped_like(got, wanted):
    """`got`, with only the keys that `wanted` has."""
    if isinstance(wanted, dict):
        return {key: shaped_like(got.get(key), value) for key, value in wanted.items()} if got else got
    if isinstance(wanted, list) and len(got) == len(wanted):
        return [shaped_like(*pair) for pair in zip(got, wanted)]
    return got


def channels_of(analysis, stream="feed"):
    return {channel["name"]: channel for channel in analysis.stream(stream)["channels"]}


def check_health(analysis, sent, lines, name_of):
    wanted = {name_of(channel): channel_health(sent, channel, lines) for channel in {d.channel for d in sent}}
    got, feed = channels_of(analysis), analysis.stream("feed")
    assert sorted(got) == sorted(wanted)
    assert shaped_like(got, wanted) == wanted
    for counter in "packets", "messages", "copies", "gaps", "missing", "restarts", "resends":
        assert feed[counter] == sum(health[counter] for health in wanted.values()), counter
    for line in range(lines):
        for counter in "first", "gaps", "missing":
            assert feed["lines"][line][counter] == sum(health["lines"][line][counter] for health in wanted.values())


def check_ticks(analysis, sent, ref=order_ref):
    assert sorted((int(row["id"]), int(row["times"]["tick"])) for row in analysis.journeys) == sorted(
        (ref(*key), datagram.time) for key, datagram in earliest(sent).items())
