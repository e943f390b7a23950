"""The soak run's own judgement."""

import os

from soak import usage


def test_a_slow_leak_shows_but_warming_up_and_spikes_do_not():
    def run(extra):
        """An hour, at twelve turns a minute."""
        base = {"memory_kib": 200_000, "descriptors": 22, "threads": 11, "mappings": 1200}
        return [{name: value + extra(turn).get(name, 0) for name, value in base.items()} for turn in range(720)]

    assert usage.growing(run(lambda turn: {"memory_kib": 500 * min(turn, 100), "threads": 9 * (turn > 700)})) == []
    assert usage.growing(run(lambda turn: {"memory_kib": 60 * turn // 12})) == ["memory_kib"]
    assert usage.growing(run(lambda turn: {"descriptors": turn // 12})) == ["descriptors"]


def test_what_a_process_takes_is_measured():
    before = usage.measure(os.getpid())
    with open(os.devnull):
        taken = b"x" * (64 << 20)
        after = usage.measure(os.getpid())
    assert after["descriptors"] > before["descriptors"]
    assert after["memory_kib"] - before["memory_kib"] > len(taken) // 2048
