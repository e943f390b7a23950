"""The benchmark harness does its sums right."""

import importlib

import pytest
from support.programs import ROOT


@pytest.fixture
def harness(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    return importlib.import_module("bench.harness")


def test_sides_take_turns_and_lose_their_startup(harness, tmp_path):
    order = []

    def side(name, samples, startup):
        return harness.Side(name, lambda: order.append(name) or samples.pop(0), startup=lambda: startup)

    bench = harness.Bench("test", tmp_path, rounds=3)
    ours, peer = bench.measure(side("a", [99, 5, 4, 9], 1), side("b", [99, 4, 4, 4], 2))
    assert "".join(order) == "ab" + "ab" + "ba" + "ab"
    assert (ours.samples, ours.median, ours.spread, peer.median) == ([4, 3, 8], 4, 1.25, 2)
    bench.ratio("loose", ours, peer, at_most=2)
    bench.ratio("tight", ours, peer, at_most=1.9)
    bench.ratio("low", ours, peer, at_least=2.1)
    bench.figure("alone", ours)
    assert [result.met for result in bench.results] == [True, False, False, None]


def test_a_failing_command_gives_no_figure(harness, tmp_path):
    with pytest.raises(harness.Failure, match="exited with 1"):
        harness.Bench("test", tmp_path).measure(harness.command("false", ["false"]))
