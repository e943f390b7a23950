"""Any number of agents and shards give the same results, on one thread or on many."""

import json
import random
import subprocess

import pytest
from support import tapped_floor
from support.acceptance import make_floor
from support.analysis import MS, S, T0, US, marks, ticks
from support.frames import write_packets
from support.programs import BUILD

SPREAD = BUILD / "tests" / "correlate" / "spread"
CHAIN = """
streams:
  - {name: feed, protocol: itch50, filter: udp dst portrange 26400-26499}
  - {name: app, protocol: tap, filter: udp dst port 7700}
paths:
  - name: chain
    timeout: 5ms
    by: [symbol, channel]
    steps:
      - {name: tick, stream: feed, id: order_ref}
      - {name: parent, stream: app, type: parent, id: id, becomes: link, selective: true, fanout: true}
      - {name: child, stream: app, type: child, id: id, becomes: link, fanout: true}
      - {name: sent, stream: app, type: sent, id: id}
"""


def make_slow_chain(folder):
    """The same path with a long timeout. Its journeys complete at once, late or never, and some marks come too soon."""
    rng, records, made = random.Random(15), [], []
    for number in range(1, 4000):
        time = T0 + number * 3 * MS
        records.append((time, ticks(number)))
        for child in (10 * number + n for n in range(rng.randrange(3))):
            made.append(("parent", time + rng.choice([9, 9, 9, rng.randrange(-500, 900) * MS]), number, child))
            for leaf in (f"a long order ID {child}-{n}" for n in range(rng.randrange(3))):
                made += [("child", time + rng.choice([20, 20, rng.randrange(S)]), child, leaf),
                         *[("sent", time + rng.choice([30, rng.randrange(4 * S)]), leaf)] * rng.randrange(3)]
    records += [(mark[1], marks(seq, mark)) for seq, mark in enumerate(sorted(made, key=lambda mark: mark[1]))]
    (folder / "config.yaml").write_text(CHAIN.replace("5ms", "3s"))
    return folder / "config.yaml", write_packets(folder / "capture.pcap", sorted(records, key=lambda record: record[0]))


def make_chain(folder):
    """Journeys that fan out twice and so cross shards, with IDs that collide, and marks that are lost or repeated."""
    rng, records = random.Random(14), []
    for number in range(1, 4000):
        time, seq = T0 + number * 300 * US, 1 + number // 20
        records.append((time, ticks(seq, port=26400 + number % 20, symbol=f"S{rng.randrange(500)}")))
        made = []
        for child in (rng.randrange(3000) for _ in range(rng.randrange(3))):
            made.append(("parent", time + rng.randrange(-2, 50) * US, seq, child))
            for leaf in (f"a long order ID {rng.randrange(3000)}" for _ in range(rng.randrange(3))):
                made += [("child", time + rng.randrange(60) * US, child, leaf),
                         *[("sent", time + rng.randrange(7 * MS), leaf)] * rng.randrange(3)]
        if rng.random() > 0.01:
            records.append((time + 8 * MS, marks(number // 3, *made, run=number % 3)))
    (folder / "config.yaml").write_text(CHAIN)
    return folder / "config.yaml", write_packets(folder / "capture.pcap", sorted(records))


def make_odd_host(folder):
    return tapped_floor.write(folder, tapped_floor.config("linked"), tapped_floor.every_trouble("linked"))


@pytest.fixture(scope="module", params=["floor", "floor out of order", "floor on plain lines", "chain", "slow chain",
                                        "odd host"])
def scenario(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("spread")
    options = {"floor": [], "floor out of order": ["--out-of-order"], "floor on plain lines": ["--plain-lines"]}
    chains = {"chain": make_chain, "slow chain": make_slow_chain, "odd host": make_odd_host}
    files = chains[request.param](folder) if request.param in chains else make_floor(
        folder, "--ticks", 20_000, "--seed", 14, *options[request.param])
    summary, journeys = results(files, [SPREAD], 1, 1, "stepped")
    assert summary["paths"][0]["journeys"]["complete"] > 300
    return files, (summary, journeys)


def results(files, program, *spreading):
    journeys = files[0].with_name("journeys.jsonl")
    words = [*program, *files, *map(str, spreading), journeys]
    done = subprocess.run(words, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    lines = journeys.read_text().splitlines()
    return json.loads(done.stdout), sorted(lines, key=lambda line: line[:line.index(",")])


@pytest.mark.parametrize("agents, shards", [(1, 2), (2, 1), (3, 5), (8, 8), (64, 32)])
def test_one_thread_gives_the_same_results_however_the_work_is_spread(scenario, agents, shards):
    files, wanted = scenario
    assert results(files, [SPREAD], agents, shards, "stepped") == wanted


@pytest.fixture(scope="module")
def sanitized():
    subprocess.run(["make", "-s", "-C", BUILD, "tests/correlate/spread-tsan"], check=True)
    # ThreadSanitizer cannot map its shadow memory under wide address randomisation, where that can be turned off.
    can_fix_addresses = subprocess.run(["setarch", "-R", "true"], capture_output=True).returncode == 0
    return [*["setarch", "-R"] * can_fix_addresses, f"{SPREAD}-tsan"]


@pytest.mark.parametrize("agents, shards", [(1, 1), (3, 2), (8, 8)])
def test_threads_give_the_same_results_and_no_race(scenario, sanitized, agents, shards):
    files, wanted = scenario
    assert results(files, sanitized, agents, shards, "threads") == wanted
