"""The path screen's figures against the planted truth, from the database and from memory."""

import math
from fractions import Fraction

import pytest
from support.analysis import marks
from support.appliance import IDLE_CONFIG, Appliance
from support.desk import CONFIG, FANNED_OUT, LOST, SECOND, STALL, START, SYMBOLS, TICKS, TRADES
from support.frames import write_packets
from support.programs import hopstitch


def latencies(hop, begin=0, end=2**62, symbol=...):
    chosen = (trade for trade in TRADES if begin <= trade.tick_ns < end and symbol in (..., trade.symbol))
    return sorted(trade.latency(hop) for trade in chosen if trade.latency(hop) is not None)


def nearest_rank(values, percent):
    return pytest.approx(values[max(math.ceil(Fraction(str(percent)) * len(values) / 100), 1) - 1], rel=0.005)


def summary_of(values):
    percents = {"p50_ns": 50, "p90_ns": 90, "p99_ns": 99, "p999_ns": 99.9}
    exact = {"count": len(values), "min_ns": values[0], "max_ns": values[-1]}
    return exact | {key: nearest_rank(values, percent) for key, percent in percents.items()}


def test_hops_have_exact_counts_and_extremes_and_shares_that_add_up(either):
    answer = either.get("paths/trade/hops")
    assert answer["period"]["source"] == either.source
    for hop, shown in zip((0, 1, "total"), [*answer["hops"], answer["total"]], strict=True):
        assert shown["latency"] == summary_of(latencies(hop))
        assert shown["mean_ns"] == round(sum(latencies(hop)) / len(latencies(hop)))
    assert answer["hops"][0]["latency"]["min_ns"] == -40
    assert sum(hop["share"] for hop in answer["hops"]) == pytest.approx(1)
    assert [(hop["from"], hop["to"]) for hop in answer["hops"]] == [("tick", "decision"), ("decision", "order")]


@pytest.mark.parametrize("points, step_s", [(2000, 1), (20, 10), (4, 60), (2, 300)])
def test_each_point_of_a_series_covers_its_own_step(either, points, step_s):
    answer = either.get("paths/trade/series", hop=1, points=points, from_=START, to=START + 150 * SECOND)
    step = answer["period"]["step_ns"]
    assert step == step_s * SECOND
    assert int(answer["period"]["from"]) == START // step * step
    times = sorted({trade.tick_ns // step * step for trade in TRADES})
    assert answer["points"] == [{"time": str(t), "latency": summary_of(latencies(1, t, t + step))} for t in times]


@pytest.mark.parametrize("hop, rows", [(0, 48), (1, 200), ("total", 2)])
def test_every_cell_of_a_heatmap_is_exact(either, hop, rows):
    answer = either.get("paths/trade/heatmap", hop=hop, rows=rows, points=100)
    edges, step = answer["edges_ns"], answer["period"]["step_ns"]
    assert rows / 2 < len(edges) - 1 <= rows
    for column in answer["columns"]:
        values = latencies(hop, int(column["time"]), int(column["time"]) + step)
        assert column["counts"] == [sum(low <= value < high for value in values) for low, high in zip(edges, edges[1:])]
    assert sum(sum(column["counts"]) for column in answer["columns"]) == len(latencies(hop))


def test_the_curve_runs_from_the_minimum_to_the_maximum(either):
    answer, values = either.get("paths/trade/curve", hop="decision->order"), latencies(1)
    percentiles = [point["percentile"] for point in answer["points"]]
    assert percentiles == sorted(set(percentiles)) and {0, 50, 99, 99.9, 99.99, 100} <= set(percentiles)
    assert [point["latency_ns"] for point in answer["points"]] == [nearest_rank(values, p) for p in percentiles]
    assert answer["count"] == len(values)


def test_dimensions_filter_and_group(desk):
    assert desk.get("paths/trade/dimensions")["dimensions"] == [
        {"name": "Symbol", "values": sorted(SYMBOLS), "total": len(SYMBOLS), "offset": 0, "more": False}]
    groups = desk.get("paths/trade/groups", by="Symbol", hop=0)["groups"]
    assert {g["value"]: g["latency"] for g in groups} == {
        symbol: summary_of(latencies(0, symbol=symbol)) for symbol in [*SYMBOLS, None]}
    assert desk.get("paths/trade/groups", by="Symbol")["groups"][0]["value"] == "SLOW"
    for symbol in SYMBOLS:
        total = desk.get("paths/trade/hops", where=f"Symbol={symbol}")["total"]
        assert total["latency"] == summary_of(latencies("total", symbol=symbol))
    assert desk.get("paths/trade/hops", where="Symbol=none such")["total"]["latency"]["p50_ns"] is None


def test_an_empty_period_gives_empty_charts(either):
    period = {"to": START - 3600 * SECOND}
    assert either.get("paths/trade/series", **period)["points"] == []
    assert either.get("paths/trade/heatmap", **period)["edges_ns"] == []
    assert either.get("paths/trade/curve", **period)["points"] == []
    assert either.get("paths/trade/journeys", **period)["journeys"] == []


def test_the_slowest_journeys_come_first(either):
    answer = either.get("paths/trade/journeys", limit=5)
    assert (answer["source"], answer["more"]) == (either.source, True)
    assert [journey["total_ns"] for journey in answer["journeys"]] == latencies("total")[:-6:-1]


def test_a_region_is_cut_at_the_nanosecond(either):
    stalled = [trade for trade in TRADES if trade.seq in STALL and trade.symbol == "SLOW"]
    first, last = stalled[2], stalled[9]
    region = {"hop": 1, "min_ns": 100_000, "order": "newest", "from_": first.tick_ns}
    for to, expected in (last.tick_ns, stalled[2:9]), (last.tick_ns + 1, stalled[2:10]):
        answer = either.get("paths/trade/journeys", **region, to=to)
        assert [journey["id"] for journey in answer["journeys"]] == [str(trade.seq) for trade in reversed(expected)]
        assert not answer["more"]


def test_a_lost_journey_has_its_reason_and_only_the_steps_that_were_seen(either):
    [journey] = either.get("paths/trade/journeys", status="lost")["journeys"]
    assert (journey["id"], journey["reason"], journey["total_ns"]) == (str(LOST), "no_reply", None)
    assert [step["time"] is not None for step in journey["steps"]] == [True, True, False]


def test_memory_and_the_database_show_a_journey_alike(desk, desk_without_database):
    for question in {"limit": 5}, {"status": "lost"}, {"where": "Symbol=SLOW", "limit": 5}, {"hop": 0, "limit": 1}:
        stored = desk.get("paths/trade/journeys", **question)["journeys"]
        assert stored == desk_without_database.get("paths/trade/journeys", **question)["journeys"] != []
    key = stored[0]["key"]
    assert stored[0]["id"] == str(FANNED_OUT)
    assert desk_without_database.get(f"journeys/{key}")["journey"] == desk.get(f"journeys/{key}")["journey"]


def test_a_comparison_has_each_hops_error_bar(either):
    hops = either.get("paths/trade/hops")
    compared = either.get("paths/trade/compare")["paths"][0]["hops"]
    assert [(hop["error_ns"], hop["coarse"]) for hop in compared] == [
        (hop["error_ns"], hop["coarse"]) for hop in (*hops["hops"], hops["total"])] == [
        (None, False), (None, False), (0, False)]


def test_the_stall_is_named_by_hop_and_symbol(desk):
    tail = desk.get("paths/trade/tail")["tails"][0]
    assert max(tail["hops"], key=lambda hop: hop["share"])["to"] == "order"
    assert [(value["name"], value["value"]) for value in tail["dimensions"]] == [("Symbol", "SLOW")]
    assert desk.get("paths/trade/tail", where="Symbol=AAPL")["journeys"] == len(latencies("total", symbol="AAPL"))


def test_what_only_the_database_knows_is_refused_with_the_cause(desk_without_database):
    for route, question in ("tail", {}), ("groups", {"by": "Symbol"}), ("hops", {"where": "Symbol=AAPL"}):
        reply = desk_without_database.request(f"paths/trade/{route}", **question)
        assert reply.status == 503 and "needs the database" in reply.json["error"]


def test_the_overview_of_a_replay_covers_all_of_it(either):
    live = either.get("live")
    [path] = live["paths"]
    assert path["total"]["latency"] == summary_of(latencies("total"))
    filtered = TICKS - 1 - len({trade.seq for trade in TRADES})
    assert path["journeys"] == {"complete": len(TRADES) - 1, "partial": 0, "filtered": filtered, "lost": 1}
    assert int(live["span"]["from"]) == START // SECOND * SECOND
    assert int(live["end"]) > TRADES[-1].tick_ns


def let_an_hour_pass(database):
    database.rows("""UPDATE hopstitch_private.partitions SET written = written - interval '1 h';
                     UPDATE hopstitch_private.unrolled SET added = added - interval '1 h'""")


def test_a_period_whose_seconds_have_passed_their_retention_is_answered_in_minutes(desk_capture):
    config = CONFIG + "sources: [{name: taps, udp: '127.0.0.1:TAP_PORT'}]"
    appliance = Appliance(config, retention="{journeys: 1s, seconds: 1s}")
    hopstitch("import", desk_capture, "-c", appliance.config, "--dsn", appliance.database.dsn)
    let_an_hour_pass(appliance.database)
    period, minute = {"from_": START + 20 * SECOND, "to": START + 30 * SECOND}, 60 * SECOND
    begin = (START + 20 * SECOND) // minute * minute
    with appliance:
        appliance.wait_for(lambda: appliance.get("paths/trade/series", **period)["period"]["step_ns"] == minute,
                           "the seconds to be dropped")
        whole_minute = summary_of(latencies("total", begin, begin + minute))
        points = appliance.get("paths/trade/series", **period)["points"]
        assert points == [{"time": str(begin), "latency": whole_minute}]
        hops = appliance.get("paths/trade/hops", **period)
        assert (hops["period"]["from"], hops["total"]["latency"]) == (str(begin), whole_minute)


def test_values_whose_seconds_went_with_their_journeys_widen_the_period_or_say_why_not(tmp_path):
    minute = 60 * SECOND
    begin = START // minute * minute
    times = [begin + second * SECOND + n * 1000 for second in (10, 30, 70, 130, 150) for n in range(40)]
    packets = [(time + 500, marks(n, ("begin", time, n), ("end", time + 100, n), host=f"h{n % 40}"))
               for n, time in enumerate(times)]
    config = IDLE_CONFIG.replace("    steps:", "    by: [host]\n    steps:")
    appliance = Appliance(config, retention="{journeys: 1s}")
    capture = write_packets(tmp_path / "hosts.pcap", packets)
    hopstitch("import", capture, "-c", appliance.config, "--dsn", appliance.database.dsn)
    period = {"from_": begin + 20 * SECOND, "to": begin + 140 * SECOND, "where": "host=h7"}

    def covered():
        answer = appliance.get("paths/work/hops", **period)
        return int(answer["period"]["from"]), int(answer["period"]["to"]), answer["total"]["latency"]["count"]

    with appliance:
        assert covered() == (period["from_"], period["to"], 3)
        appliance.stop()
        let_an_hour_pass(appliance.database)
        appliance.start()
        appliance.wait_for(lambda: not appliance.database.value("SELECT count(*) FROM journeys"), "them to be dropped")
        assert covered() == (begin, begin + 3 * minute, 5)
        reply = appliance.request("paths/work/series", **period)
        assert reply.status == 422 and "no longer stored" in reply.json["error"]
