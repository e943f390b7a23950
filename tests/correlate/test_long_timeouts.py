"""Paths whose timeout is far longer than their journeys take."""

import json
import random
import subprocess
from collections import Counter

import pytest
from support.analysis import MS, S, T0, US, analyze, marks, tap_packet
from support.messages import tap, tap_mark
from support.programs import BUILD

CHAIN = """
streams: [{name: app, protocol: tap}]
paths:
  - name: work
    timeout: 1h
    max_open: MAX_OPEN
    by: [end.process]
    steps:
      - {name: begin, stream: app, type: begin, id: id}
      - {name: child, stream: app, type: child, id: id, becomes: link, fanout: true}
      - {name: end, stream: app, type: end, id: id}
"""
PAIR = """
streams: [{name: app, protocol: tap}]
paths:
  - name: work
    timeout: 10s
    steps: [{name: begin, stream: app, type: begin, id: id}, {name: end, stream: app, type: end, id: id}]
"""


def in_datagrams(made, size=1, **options):
    made = sorted(made, key=lambda mark: mark[1])
    return [(made[at:at + size][-1][1], marks(at // size, *made[at:at + size], **options))
            for at in range(0, len(made), size)]


def busy_until(seconds):
    """Journeys that keep event time going."""
    return [(point, T0 + n * 50 * MS + late, f"busy {n}") for n in range(20 * seconds)
            for point, late in (("begin", 1), ("end", 2))]


def test_a_complete_journey_waits_neither_for_an_open_one_nor_for_an_orphan(tmp_path):
    made = [("begin", T0, "open"), ("end", T0, "orphan"), ("begin", T0, "slow"), ("end", T0 + 3 * S, "slow")]
    got = analyze(tmp_path, PAIR, in_datagrams(made + busy_until(15)))
    given_before = {row["id"]: index for index, row in enumerate(got.journeys)}
    # The busy journeys before one tell when it was given.
    assert 3 * 20 - 5 <= given_before["slow"] <= 4 * 20 + 5
    assert 10 * 20 <= given_before["open"] <= 14 * 20
    assert (got.path["orphans"], got.path["reasons"]["no_reply"]) == (1, 1)


def test_a_repeated_event_is_a_duplicate_long_after_its_journey_was_given(tmp_path):
    got = analyze(tmp_path, PAIR, in_datagrams([("end", T0 + 8 * S, "busy 0"), *busy_until(9)]))
    assert (got.path["duplicates"], got.path["orphans"], got.path["total"]["max_ns"]) == (1, 0, 1)


def test_only_a_journey_whose_whole_timeout_was_captured_has_no_reply(tmp_path):
    made = [("begin", T0 + second * S, second) for second in (0, 1, 2, 3)]
    got = analyze(tmp_path, PAIR, in_datagrams(made + busy_until(12)))
    assert {row["id"]: row["reason"] for row in got.journeys if "reason" in row} == {
        "0": "no_reply", "1": "no_reply", "2": "capture_ended", "3": "capture_ended"}


def test_our_own_loss_at_any_time_before_the_timeout_clears_others_of_blame(tmp_path):
    records = in_datagrams([("begin", T0, "before"), ("begin", T0 + 9 * S, "after"), *busy_until(22)])
    unreadable = tap_packet(tap(0, [], run=9) + tap_mark(7, T0 + 8 * S, 1))
    got = analyze(tmp_path, PAIR, sorted([*records, (T0 + 8500 * MS, unreadable)], key=lambda record: record[0]))
    assert {row["id"]: row["reason"] for row in got.journeys if "reason" in row} == {
        "before": "own_drop", "after": "no_reply"}


# Limit: complete journeys remembered
@pytest.mark.parametrize("shards", [1, 3])
@pytest.mark.parametrize("seed", range(3))
def test_complete_journeys_never_push_open_ones_out(tmp_path, seed, shards):
    rng, made, wanted = random.Random(seed), [], Counter()
    for number in range(6000):
        time, name = T0 + number * 5 * MS, rng.choice([number, f"a long parent ID {number}"])
        made.append(("begin", time, name))
        for child in (f"a long child ID {number}-{n}" for n in range(rng.choice([1, 1, 2]))):
            took = rng.randrange(25 * S) if rng.random() < 0.01 else rng.choice([30 * US, 300 * MS])
            made += [("child", time + 10 * US, name, child), ("end", time + took, child)]
            wanted[str(name), child, took] += 1
    analyze(tmp_path, CHAIN.replace("MAX_OPEN", "600"), in_datagrams(made, 8, process="a long process name"))
    done = subprocess.run([BUILD / "tests/correlate/spread", tmp_path / "config.yaml", tmp_path / "capture.pcap", "1",
                           str(shards), "stepped", tmp_path / "journeys.jsonl"], capture_output=True, check=True)
    path = json.loads(done.stdout)["paths"][0]
    rows = [json.loads(line) for line in (tmp_path / "journeys.jsonl").read_text().splitlines()]
    assert Counter((row["id"], row["becomes"]["child"], int(row["times"]["end"]) - int(row["times"]["begin"]))
                   for row in rows) == wanted
    assert all(row["dimensions"] == {"end.process": "a long process name"} for row in rows)
    assert (path["closed_early"], path["orphans"], path["hops"][0]["count"]) == (0, 0, len(wanted))
    assert path["forgotten"] > len(wanted) - 1500
