"""Steps that tell sessions and venues apart: address fields, lists of streams, and many streams and paths."""

import json
import random

import pytest
from support.analysis import MS, T0, US, analyze, ticks
from support.frames import Connection, udp
from support.messages import fix_order, fix_report, itch_add, moldudp64, ouch42_enter, ouch50_accepted, ouch50_enter
from support.programs import hopstitch


def config(streams, *steps, **keys):
    return json.dumps({"streams": streams, "paths": [{"name": "p", "steps": steps, **keys}]})


def round_trip(stream, order, ack, ident):
    return ({"name": "order", "stream": stream, "type": order, "id": ident},
            {"name": "ack", "stream": stream, "type": ack, "id": ident})


def sessions_that_count_alike(rng, lines, order, ack, count=30):
    """Each session numbers its orders from 1. Gives the records, and the latency of each session's each order."""
    records, latencies = [], {}
    for index, line in enumerate(lines):
        for n in range(1, count + 1):
            time, latency = T0 + n * MS + rng.randrange(300 * US), rng.randrange(20 * US, 600 * US)
            records += [(time, line.send(order(n))), (time + latency, line.reply(ack(n)))]
            latencies[index, n] = latency
    return sorted(records), latencies


def spelled(line):
    return "%s:%d-%s:%d" % (*line.client, *line.server)


OUCH = [{"name": "orders", "protocol": "ouch50"}]


@pytest.mark.parametrize("cores", [1, 2])
def test_the_connection_tells_apart_sessions_that_count_alike(tmp_path, cores):
    lines = [Connection((f"10.0.0.{1 + n % 3}", 40000 + n // 3), ("10.0.1.2", 9876)) for n in range(20)]
    records, latencies = sessions_that_count_alike(random.Random(1), lines, ouch50_enter, ouch50_accepted)
    got = analyze(tmp_path, config(OUCH, *round_trip("orders", "O", "A", ["connection", "user_ref"])), records,
                  "--cores", cores)
    assert dict(got.hops) == {f"{spelled(lines[index])}|{n}": [latency] for (index, n), latency in latencies.items()}
    assert got.warnings == ""


def test_negative_hops_on_one_clock_name_colliding_ids(tmp_path):
    """One session's order was sent before the capture began, so its ack finds the other's."""
    one, other = Connection(), Connection(("10.0.0.1", 40001))
    records = [(T0, other.reply(ouch50_accepted(1))), (T0 + 10 * US, one.send(ouch50_enter(1))),
               (T0 + 60 * US, one.reply(ouch50_accepted(1)))]
    mixed, apart = (analyze(tmp_path, config(OUCH, *round_trip("orders", "O", "A", ident)), records)
                    for ident in ("user_ref", ["connection", "user_ref"]))
    assert (mixed.path["total"]["min_ns"], apart.path["total"]["min_ns"]) == (-10 * US, 50 * US)
    assert all(words in mixed.warnings for words in ("from order to ack", "IDs collide", "'connection'"))
    assert apart.warnings == ""


def test_negative_hops_between_two_clocks_are_not_blamed_on_ids(tmp_path):
    streams = [{"name": name, "protocol": "itch50", "filter": f"dst port {port}", "clock": name}
               for name, port in (("near", 1), ("far", 2))]
    steps = [{"name": name, "stream": name, "id": "seq"} for name in ("near", "far")]
    got = analyze(tmp_path, config(streams, *steps), [(T0, ticks(1, port=2)), (T0 + 40, ticks(1, port=1))])
    assert (got.path["total"]["min_ns"], got.warnings) == (-40, "")


@pytest.mark.parametrize("client, server, connection", [
    (("10.0.0.1", 40000), ("10.0.0.2", 9876), "10.0.0.1:40000-10.0.0.2:9876"),
    (("10.0.0.1", 900), ("10.0.0.2", 9876), "10.0.0.2:9876-10.0.0.1:900"),
    (("10.0.0.2", 9876), ("10.0.0.1", 9876), "10.0.0.1:9876-10.0.0.2:9876"),
    (("2001:db8::1", 40000), ("2001:db8::2", 9876), "[2001:db8::1]:40000-[2001:db8::2]:9876"),
])
def test_a_message_on_tcp_has_its_addresses(tmp_path, client, server, connection):
    line = Connection(client, server)
    records = [(T0, line.send(fix_order(1, "A"))), (T0 + 5, line.reply(fix_report(1, "A")))]
    wanted = {"src_ip": client[0], "src_port": str(client[1]), "dst_ip": server[0], "dst_port": str(server[1]),
              "ack.src_ip": server[0], "ack.connection": connection, "connection": connection, "stream": "orders"}
    for names in list(wanted)[:4], list(wanted)[4:]:
        got = analyze(tmp_path, config([{"name": "orders", "protocol": "fix"}],
                                       *round_trip("orders", "D", "8", "ClOrdID"), by=names), records)
        assert [row["dimensions"] for row in got.journeys] == [{name: wanted[name] for name in names}]


def test_steps_choose_datagrams_by_their_addresses(tmp_path):
    steps = [{"name": "in", "stream": "feed", "where": {"dst_port": [1, 3], "src_ip": "10.0.0.9"}, "id": "seq"},
             {"name": "out", "stream": "feed", "where": {"channel": "233.252.0.1:2"}, "id": "seq"}]
    records = [(T0, udp(("10.0.0.8", 5000), ("233.252.0.2", 1), moldudp64(7, [itch_add(7)]))),
               (T0 + 10, ticks(7, port=1)), (T0 + 20, ticks(7, port=4)), (T0 + 40, ticks(7, port=2))]
    got = analyze(tmp_path, config([{"name": "feed", "protocol": "itch50"}], *steps, by="channel"), records)
    assert (got.hops, got.path["events"]) == ([("7", [30])], 2)
    assert got.journeys[0]["dimensions"] == {"channel": "233.252.0.1:1"}


def venues(count):
    return [{"name": f"v{n}", "protocol": "fix", "filter": f"tcp port {9000 + n}"} for n in range(count)]


def trade_on_venues(count, orders):
    lines = [Connection(server=("10.0.0.2", 9000 + n)) for n in range(count)]
    return sessions_that_count_alike(random.Random(2), lines, lambda n: fix_order(n, n), lambda n: fix_report(n, n),
                                     orders)


@pytest.mark.parametrize("cores", [1, 2])
def test_a_step_takes_the_streams_that_it_lists_and_no_others(tmp_path, cores):
    records, latencies = trade_on_venues(4, 30)
    steps = round_trip(["v3", "v0", "v1"], "D", "8", ["stream", "ClOrdID"])
    got = analyze(tmp_path, config(venues(4), *steps, by="stream"), records, "--cores", cores)
    assert dict(got.hops) == {f"v{venue}|{n}": [latency] for (venue, n), latency in latencies.items() if venue != 2}
    assert all(row["id"].startswith(row["dimensions"]["stream"] + "|") for row in got.journeys)


def test_a_loss_on_any_stream_of_a_list_explains_a_journey(tmp_path):
    lines = [Connection(server=("10.0.0.2", 9000 + n)) for n in range(2)]
    records = []
    for n, line in enumerate([lines[0], lines[1], lines[1], lines[1], lines[0]], 1):
        order, ack = line.send(fix_order(n, n)), line.reply(fix_report(n, n) if n < 5 else b"")
        records += [(T0 + n * 10 * MS, order)] + [(T0 + n * 10 * MS + 50 * US, ack)] * (n != 3)
    got = analyze(tmp_path, config(venues(2), *round_trip(["v0", "v1"], "D", "8", "ClOrdID")), records)
    assert [row.get("reason") for row in got.journeys] == [None, None, "mirror_loss", None, "capture_ended"]


def test_the_streams_of_a_list_may_have_different_protocols(tmp_path):
    """A dimension is absent where the protocol lacks it."""
    streams = [{"name": "old", "protocol": "ouch42", "filter": "port 9000"},
               {"name": "new", "protocol": "ouch50", "filter": "port 9001"}, {"name": "feed", "protocol": "itch50",
                                                                              "filter": "udp"}]
    old, new = (Connection(server=("10.0.0.2", port)) for port in (9000, 9001))
    records = [(T0, ticks(1, port=1)), (T0 + 5, old.send(ouch42_enter("T1"))),
               (T0 + 100, ticks(2, port=1)), (T0 + 107, new.send(ouch50_enter(1)))]
    steps = [{"name": "tick", "stream": "feed", "id": "symbol"},
             {"name": "order", "stream": ["old", "new"], "type": "O", "id": "symbol"}]
    got = analyze(tmp_path, config(streams, *steps, by=["order.stream", "token"]), records)
    assert got.hops == [("ZVZZT", [5]), ("ZVZZT", [7])]
    assert [(row["dimensions"]["order.stream"], row["dimensions"].get("token")) for row in got.journeys] == [
        ("old", "T1"), ("new", None)]


@pytest.mark.parametrize("stream, words", [
    ([], ["stream:", "1 to 1024"]),
    (["v0", "v0"], ["'v0' is listed twice"]),
    (["v0", "v9"], ["nothing is named 'v9'"]),
    (["v0", "feed"], ["no field 'ClOrdID'", "stream feed"]),
])
def test_a_bad_list_of_streams_is_one_line_that_names_the_cause(tmp_path, stream, words):
    steps = [{"name": name, "stream": stream, "id": "ClOrdID"} for name in ("order", "ack")]
    (tmp_path / "c.yaml").write_text(config([*venues(2), {"name": "feed", "protocol": "itch50"}], *steps))
    line, = hopstitch("check", "-c", "c.yaml", status=2, cwd=tmp_path).stderr.splitlines()
    assert [word for word in words if word not in line] == [], line


@pytest.mark.parametrize("cores", [1, 2])
def test_the_most_streams_and_paths_that_a_config_may_have(tmp_path, cores):
    """A path for each venue, but for the last path, which takes them all."""
    records, latencies = trade_on_venues(1024, 2)
    paths = [{"name": f"p{n}", "steps": round_trip(f"v{n}", "D", "8", "ClOrdID")} for n in range(1023)]
    paths += [{"name": "all", "steps": round_trip([f"v{n}" for n in range(1024)], "D", "8", ["stream", "ClOrdID"])}]
    got = analyze(tmp_path, json.dumps({"streams": venues(1024), "paths": paths}), records, "--cores", cores)
    wanted = {(f"p{venue}", str(n)): [latency] for (venue, n), latency in latencies.items() if venue < 1023}
    wanted |= {("all", f"v{venue}|{n}"): [latency] for (venue, n), latency in latencies.items()}
    assert {(row["path"], ident): hops for row, (ident, hops) in zip(got.journeys, got.hops)} == wanted
    assert {stream["messages"] for stream in got.summary["streams"]} == {4}
