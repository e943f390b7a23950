"""Every query, on seeded random traces, against a replay by brute force."""

import bisect
import fnmatch
import itertools
import random

import pytest
from support.analysis import T0
from support.state import build, client_of, script, write_trace

PROVIDER = """
def on_init(state):
    state[PREFIX + "start"] = 7
def on_event(event, state):
    if event.type == "set":
        state[event["name"]] = event["value"]
    elif event.type == "none":
        state[event["name"]] = None
    else:
        state.pop(event["name"], None)
"""


def random_events(chance, count, prefix):
    """One attribute changes so often that its tree has three levels. Many times tie."""
    time, events = T0, []
    for number in range(count):
        time += chance.choice([0, 0, 1, 2, 50, 3000])
        name = prefix + chance.choice(["busy"] * 12 + ["a/x", "a/y", "b/é", f"rare/{chance.randrange(300)}"])
        value = chance.choice([chance.randrange(3), chance.randrange(-2**63, 2**63), chance.random(),
                               "v" * (number % 300)])
        kind = chance.choice(["set"] * 10 + ["none", "remove"])
        events.append((time, kind, {"name": name, "value": value, "number": number}))
    return events


class Replay:
    def __init__(self):
        self.events, self.changes = [], {}

    def add(self, prefix, streams):
        """Ties go to the earlier history, then to the earlier stream."""
        events = sorted(((time, kind, fields | {"cpu_id": cpu}) for cpu, stream in enumerate(streams)
                         for time, kind, fields in stream), key=lambda event: event[0])
        self.events = sorted(self.events + events, key=lambda event: event[0])
        writes = {prefix + "start": {events[0][0]: 7}}
        for time, kind, fields in events:
            writes.setdefault(fields["name"], {})[time] = fields["value"] if kind == "set" else None
        for name, by_time in writes.items():
            runs = itertools.groupby([(-1, None), *by_time.items()], key=lambda write: write[1])
            if len(changes := [next(run) for _, run in runs]) > 1:
                self.changes[name] = changes

    def matching(self, pattern):
        return fnmatch.filter(self.changes, pattern) if "*" in pattern else [pattern]

    def value(self, name, time):
        changes = self.changes.get(name, [(-1, None)])
        return changes[bisect.bisect(changes, time, key=lambda change: change[0]) - 1][1]

    def intervals(self, name, begin, end, resolution):
        starts = [(begin, self.value(name, begin))] + [c for c in self.changes.get(name, []) if begin < c[0] <= end]
        thinned = []
        for _, step in itertools.groupby(starts, key=lambda start: (start[0] - begin) // resolution):
            *short, last = step
            if short:
                numbers = [float(value) for _, value in short if isinstance(value, (int, float))]
                extremes = {"min": min(numbers), "max": max(numbers)} if numbers else {}
                merged = {"count": len(short)} | extremes if len(short) > 1 else {}
                thinned.append({"begin": str(short[0][0]), "value": short[0][1]} | merged)
            thinned.append({"begin": str(last[0]), "value": last[1]})
        return [one | {"end": after["begin"]} for one, after in zip(thinned, thinned[1:] + [{"begin": str(end)}])]


def shown(event):
    time, kind, fields = event
    return {"time": str(time), "type": kind, "fields": {name: str(value) for name, value in fields.items()}}


@pytest.fixture(scope="module", params=[(1, [24000]), (2, [3000, 1, 900])], ids=["one history", "three"])
def world(request, tmp_path_factory):
    seed, sizes = request.param
    chance, folder, replay, histories = random.Random(seed), tmp_path_factory.mktemp("state"), Replay(), []
    for index, size in enumerate(sizes):
        prefix, events = f"h{index}/", random_events(chance, size, f"h{index}/")
        streams = [events[0::2], events[1::2]] if size > 1 else [events]
        replay.add(prefix, streams)
        provider = script(folder, f"PREFIX = {prefix!r}" + PROVIDER)
        histories.append(build(folder / f"{index}.history", provider, write_trace(folder / prefix, *streams)))
    with client_of(*histories) as client:
        assert client.call("traces.info")["count"] == len(sizes)
        yield client, replay, chance


def some_times(replay, chance, count):
    edges = [0, replay.events[0][0] - 1, replay.events[0][0], replay.events[-1][0], 2**63 - 1]
    return edges + [chance.choice(replay.events)[0] + chance.randint(-1, 1) for _ in range(count)]


def test_bounds(world):
    client, replay, _ = world
    info = client.call("traces.info")
    assert (info["events"], int(info["begin"]), int(info["end"])) == (
        len(replay.events), replay.events[0][0], replay.events[-1][0])


def test_the_next_event(world):
    client, replay, chance = world
    for time in some_times(replay, chance, 150):
        index = bisect.bisect(replay.events, time, key=lambda event: event[0])
        assert client.call("events.next", time=time) == next(map(shown, replay.events[index:index + 1]), None)


def test_pages_of_events(world):
    client, replay, chance = world
    assert list(client.events(limit=9000)) == list(map(shown, replay.events))
    for begin in some_times(replay, chance, 15)[:4] + some_times(replay, chance, 15)[5:]:
        end = begin + chance.choice([0, 1, 5000])
        assert list(client.events(begin=begin, end=str(end), limit=chance.choice([1, 2, 7]))) == [
            shown(event) for event in replay.events if begin <= event[0] <= end]


def test_values(world):
    client, replay, chance = world
    for time in some_times(replay, chance, 200):
        patterns = chance.sample(["h0/busy", "*/a/*", "h0/rare/1*", "*start", "nothing", "h2/b/é", "*/busy"], 3)
        assert client.call("state.get", time=time, attributes=patterns) == {
            name: replay.value(name, time) for pattern in patterns for name in replay.matching(pattern)}


def test_intervals(world):
    client, replay, chance = world
    for resolution in [1, 2, 60, 10**4, 10**5, 10**6, 10**7, 10**9] * 3:
        begin, end = sorted(chance.sample(some_times(replay, chance, 3)[1:4] + some_times(replay, chance, 3)[5:], 2))
        end = min(end, begin + resolution * 10**4)
        pattern = chance.choice(["*/busy", "*/busy", "h0/a/*", "h0/rare/2*"])
        assert client.call("state.intervals", begin=begin, end=end, attributes=pattern, resolution=resolution) == {
            name: replay.intervals(name, begin, end, resolution) for name in replay.matching(pattern)}


def test_names(world):
    client, replay, _ = world
    for prefix in "", "h0/rare/1", "h2/", "h0/busy", "z":
        names = sorted(name for name in replay.changes if name.startswith(prefix))
        assert client.call("state.attributes", prefix=prefix) == names
        paged = []
        while page := client.call("state.attributes", prefix=prefix, limit=37, after=paged[-1] if paged else None):
            paged += page
        assert paged == names
