"""`match: last_before`: each order is tied to the last tick of its symbol, and to no other."""

import json
import random

import pytest
import yaml
from support.analysis import MS, S, T0, US, analyze, marks, ticks
from support.cutting import Part, check_cuts, correlate, random_parts
from support.frames import Connection, write_packets
from support.messages import fix_order, fix_report
from support.programs import hopstitch

CONFIG = """
streams:
  - {name: feed, protocol: itch50, filter: udp dst portrange 26400-26499}
  - {name: orders, protocol: fix, filter: tcp port 9876}
paths:
  - name: tick_to_trade
    timeout: TIMEOUT
    steps:
      - {name: tick, stream: feed, id: symbol}
      - {name: order, stream: orders, type: D, id: Symbol, match: last_before}
"""
WITH_ACK = CONFIG.replace("last_before}", """last_before, becomes: ClOrdID}
      - {name: ack, stream: orders, type: "8", id: ClOrdID}""")
TAPPED = """
streams: [{name: app, protocol: tap}]
paths:
  - name: work
    timeout: 2m
    OPTIONS
    steps: [{name: tick, stream: app, type: tick, id: id},
            {name: order, stream: app, type: order, id: id, match: last_before}]
"""


class Desk:
    """Packets, in the order in which they are made."""

    def __init__(self):
        self.records, self.link, self.seq, self.orders = [], Connection(), 0, 0

    def tick(self, time, symbol="WREN", **options):
        self.seq += 1
        self.records.append((T0 + time, ticks(self.seq, symbol=symbol, **options)))

    def order(self, time, symbol="WREN", acked=False):
        self.orders += 1
        self.records.append((T0 + time, self.link.send(fix_order(self.orders, f"O{self.orders}", (55, symbol)))))
        if acked:
            self.records.append((T0 + time + 1, self.link.reply(fix_report(self.orders, f"O{self.orders}"))))


def config(timeout="20ms", text=CONFIG):
    return text.replace("TIMEOUT", timeout)


def measured(journeys):
    rows = [json.loads(row) if isinstance(row, str) else row for row in journeys]
    return sorted(int(row["times"]["order"]) - int(row["times"]["tick"]) for row in rows if "order" in row["times"])


def busy_desk(seed, count=3000):
    """One symbol has half of the ticks."""
    rng, desk, time = random.Random(seed), Desk(), 0
    for _ in range(count):
        time += rng.choice([2, 2, 30 * US, 6 * MS])
        symbol = rng.choice(["HOT", f"S{rng.randrange(60)}"])
        if rng.random() < 0.3:
            desk.order(time, symbol, acked=True)
        else:
            desk.tick(time, symbol)
    return desk


def test_an_order_follows_only_a_tick_at_or_before_it_within_the_timeout(tmp_path):
    desk = Desk()
    desk.order(0)
    desk.tick(5 * US)
    desk.tick(MS)
    desk.order(MS)
    desk.tick(MS + 3 * US, "OTHER")
    desk.order(MS + 7 * US)
    desk.order(21 * MS)
    desk.order(21 * MS + 1)
    desk.tick(21 * MS + 2)
    got = analyze(tmp_path, config(), desk.records)
    assert measured(got.journeys) == [0, 7 * US, 20 * MS]
    assert [row.get("inferred") for row in got.journeys] == [None, *[["order"]] * 3, None, None]
    assert got.path["journeys"] == {"complete": 3, "partial": 0, "filtered": 3, "lost": 0}
    assert got.path["steps"][1] == {"name": "order", "events": 5, "matched": 3, "unmatched": 2, "unmatched_share": 0.4}
    assert got.path["hops"][0]["inferred"] and got.path["total"]["inferred"]
    text = hopstitch("analyze", tmp_path / "capture.pcap", "-c", tmp_path / "config.yaml").stdout
    assert "tick -> order (inferred)" in text and "total (inferred)" in text and "2 of 5 (40%) matched nothing" in text


def test_only_the_inferred_hop_and_the_total_are_labelled_and_so_are_their_alerts(tmp_path):
    (tmp_path / "config.yaml").write_text(config(text=WITH_ACK) + """
alerts:
  - {name: guess, path: tick_to_trade, to: order, metric: max, above: 1us, min_samples: 1}
  - {name: exact, path: tick_to_trade, to: ack, metric: max, above: 0ns, min_samples: 1}
""")
    capture = write_packets(tmp_path / "capture.pcap", busy_desk(1).records)
    summary = json.loads(hopstitch("analyze", capture, "-c", tmp_path / "config.yaml", "--json", status=1).stdout)
    path, alerts = summary["paths"][0], summary["alerts"]["firing"] + summary["alerts"]["history"]
    assert [hop["inferred"] for hop in (*path["hops"], path["total"])] == [True, False, True]
    assert {(alert["name"], alert["inferred"], "inferred" in alert["summary"]) for alert in alerts} == {
        ("guess", True, True), ("exact", False, False)}


def test_orders_that_mostly_follow_nothing_bring_no_warning(tmp_path):
    desk = Desk()
    for n in range(300):
        desk.tick(n * 10 * MS, f"S{n}")
        desk.order(n * 10 * MS + US, f"S{n if n % 10 == 0 else max(n - 100, 0)}", acked=True)
    got = analyze(tmp_path, config(text=WITH_ACK), desk.records)
    assert got.path["steps"][1]["unmatched_share"] > 0.85
    assert got.warnings == ""


@pytest.mark.parametrize("timeout", ["1s", "5s"])
def test_a_tick_that_came_too_late_for_us_leaves_its_order_unmeasured(tmp_path, timeout):
    desk = Desk()
    desk.tick(0)
    desk.order(5 * US)
    desk.order(30 * MS + 5 * US)
    desk.tick(40 * MS)
    desk.order(40 * MS + 6 * US)
    for n in range(1, 60):
        desk.tick(n * 100 * MS, "OTHER")
        if n == 9:
            desk.records.append((T0 + 30 * MS, ticks(1, symbol="WREN", port=26401, session="OTHERFEED1")))
    got = analyze(tmp_path, config(timeout), desk.records)
    assert got.path["late"] == 1
    assert measured(got.journeys) == [5 * US, 6 * US]
    assert (got.path["total"]["max_ns"], got.path["reasons"]["own_drop"]) == (6 * US, 1)


def test_an_order_that_comes_late_finds_the_tick_before_it(tmp_path):
    desk = Desk()
    for n in range(60):
        desk.tick(n * 10 * MS)
    desk.order(200 * MS + 9 * US)
    desk.tick(600 * MS)
    assert measured(analyze(tmp_path, config("1s"), desk.records).journeys) == [9 * US]


def test_no_hop_is_measured_across_a_restart(tmp_path):
    desk = Desk()
    for n in range(40):
        desk.tick(n * 100 * MS, "WREN" if n in (0, 15, 35) else "OTHER")
        desk.order(n * 100 * MS + 4 * US, "WREN" if n in (0, 15, 25, 35) else "NONE")
    (tmp_path / "config.yaml").write_text(config("5s"))
    parts = [Part(tmp_path / "config.yaml", 20), Part(tmp_path / "config.yaml", skipped=20)]
    got = correlate(write_packets(tmp_path / "capture.pcap", desk.records), "restart", parts)
    assert measured(got.journeys) == [4 * US, 4 * US]
    assert got.reasons() == {"own_drop"}


def test_a_lost_tap_datagram_may_have_held_the_last_tick(tmp_path):
    made = [("tick", T0, 1), ("tick", T0 + 10 * MS, 1), ("order", T0 + 10 * MS + 5, 1), ("tick", T0 + 50 * MS, 1),
            ("order", T0 + 50 * MS + 7, 1)]
    got = analyze(tmp_path, TAPPED.replace("OPTIONS", ""),
                  [(mark[1], marks(seq, mark)) for seq, mark in enumerate(made) if seq != 1])
    assert (measured(got.journeys), got.path["reasons"]["tap_datagram_lost"]) == ([7], 1)


def test_an_order_whose_tick_was_forgotten_takes_no_older_one(tmp_path):
    made = [("tick", T0, 0), ("tick", T0 + MS, 0), ("order", T0 + MS + 5, 0)]
    for n in range(1, 100):
        made += [("tick", T0 + n * 100 * MS, n), ("order", T0 + n * 100 * MS + 5, n)]
    made += [("order", T0 + 11 * S, 0)]
    got = analyze(tmp_path, TAPPED.replace("OPTIONS", "max_open: 16"),
                  [(mark[1], marks(seq, mark)) for seq, mark in enumerate(made)])
    assert got.path["forgotten"] and got.path["orphans"] == 1
    assert measured(got.journeys) == [5] * 100


@pytest.mark.parametrize("timeout", ["20ms", "2s"])
@pytest.mark.parametrize("first", ["id: symbol", "id: order_ref, becomes: symbol"])
def test_any_shards_and_any_cuts_give_the_same(tmp_path, timeout, first):
    desk = busy_desk(2)
    (tmp_path / "config.yaml").write_text(config(timeout, WITH_ACK).replace("id: symbol", first))
    capture = write_packets(tmp_path / "capture.pcap", desk.records)
    whole = correlate(capture, "reload", [Part(tmp_path / "config.yaml")])
    assert len(measured(whole.journeys)) > 400
    spread = correlate(capture, "reload", [Part(tmp_path / "config.yaml", agents=3, shards=7)])
    assert (spread.journeys, spread.summaries) == (whole.journeys, whole.summaries)
    for how in "reload", "next":
        parts = random_parts(random.Random(2), [tmp_path / "config.yaml"], len(desk.records), 8)
        check_cuts(capture, how, parts, whole)


@pytest.mark.parametrize("old, new, message", [
    ("id: symbol", "id: symbol, match: last_before", "is for later steps"),
    ("last_before", "last_before, selective: false", "cannot be false"),
    ("last_before", "last_before, fanout: false", "cannot be false"),
    ("last_before", "latest", "last_before")])
def test_bad_settings_are_refused_with_their_line(tmp_path, old, new, message):
    (tmp_path / "config.yaml").write_text(config().replace(old, new))
    error = hopstitch("check", "-c", tmp_path / "config.yaml", status=2).stderr
    assert message in error and f"config.yaml:{9 if 'symbol' in old else 10}:" in error


@pytest.mark.parametrize("slowest, timeout", [(9 * US, "10ms"), (8 * MS, "100ms")])
def test_discover_proposes_it_where_symbols_meet(tmp_path, slowest, timeout):
    desk = Desk()
    for n in range(100):
        desk.tick(n * 10 * MS, f"S{n % 7}")
        desk.order(n * 10 * MS + (slowest if n == 50 else 5 * US), f"S{n % 7}")
    proposed = hopstitch("discover", write_packets(tmp_path / "capture.pcap", desk.records)).stdout
    [path] = yaml.safe_load(proposed)["paths"]
    assert (path["name"], path["timeout"], path["keep"]) == ("tick_to_trade", timeout, "notable")
    assert "The link is inferred" in proposed
    got = analyze(tmp_path, proposed, desk.records)
    assert (measured(got.journeys), got.warnings) == ([5 * US] * 99 + [slowest], "")


def test_discover_proposes_none_where_they_do_not(tmp_path):
    desk = Desk()
    for n in range(100):
        desk.tick(n * MS, "WREN")
        desk.order(n * MS + US, "WREN.L")
    assert "last_before" not in hopstitch("discover", write_packets(tmp_path / "capture.pcap", desk.records)).stdout


def test_discover_gives_a_path_to_uncomment_where_security_ids_need_a_schema(tmp_path, captures):
    desk, feed = Desk(), captures / "cme_mdp3/cme_mdp3_v9_multichannel_AB.pcap"
    for n in range(30):
        desk.order(n * MS)
    proposed = hopstitch("discover", feed, write_packets(tmp_path / "orders.pcap", desk.records)).stdout
    streams, _, hint = proposed.partition("#  - name: fix.tick_to_trade")
    schema = f"schema: {feed.with_name('FixBinary_v9.xml')}"
    (tmp_path / "config.yaml").write_text(streams.replace("# schema: FILE.xml", schema) +
                                          "paths:\n  - name: p" + hint.replace("\n#", "\n"))
    [path] = json.loads(hopstitch("analyze", feed, "-c", tmp_path / "config.yaml", "--json").stdout)["paths"]
    assert path["total"]["inferred"] and path["steps"][0]["events"] > 0
