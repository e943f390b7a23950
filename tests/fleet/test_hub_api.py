"""`hopstitch hub`: the API over every shard."""

import time

import pytest
from support import by_value, desk, messages
from support.appliance import IDLE_CONFIG, Appliance, Hub
from support.fleet import TRADES, shard
from support.postgres import new_database

PERIOD = {"from_": desk.START - 10**9, "to": desk.START + 200 * 10**9}
KEYS = ["count", "min_ns", "p50_ns", "p90_ns", "p99_ns", "p999_ns", "max_ns"]


@pytest.fixture(scope="module")
def hub(fleet):
    with Hub(desk.CONFIG, database=fleet.hub) as running:
        yield running


def figures(latency):
    return tuple(latency[key] for key in KEYS)


def test_the_screens_show_what_one_database_would(fleet, hub):
    def percentiles(arguments=""):
        return fleet.whole.rows(f"SELECT {', '.join(KEYS)} FROM percentiles('trade'{arguments})")

    hops = hub.get("paths/trade/hops", **PERIOD)
    assert [figures(hop["latency"]) for hop in [*hops["hops"], hops["total"]]] == percentiles()
    series = hub.get("paths/trade/series", **PERIOD, points=50)
    assert [figures(point["latency"]) for point in series["points"]] == percentiles(", 'total', bucket => '5 s'")
    groups = hub.get("paths/trade/groups", **PERIOD, by="Symbol")["groups"]
    assert sorted(figures(group["latency"]) for group in groups) == sorted(percentiles(", 'total', by => 'Symbol'"))
    assert hub.get("paths/trade/tail", **PERIOD) == fleet.whole.value("SELECT why_slow('trade')")

    slowest = max((trade for trades in TRADES.values() for trade in trades), key=lambda t: t.latency("total") or 0)
    [listed] = hub.get("paths/trade/journeys", **PERIOD, limit=1)["journeys"]
    assert hub.get(f"journeys/{listed['key']}")["journey"]["total_ns"] == slowest.latency("total")
    assert hub.get("journeys", id=slowest.order_id)["journeys"] == [listed]
    assert len(hub.get("incidents", **PERIOD)["incidents"]) == fleet.whole.value("SELECT count(*) FROM incidents") > 0
    channels = hub.get("channels", **PERIOD)["channels"]
    assert sorted((channel["appliance"], channel["name"], channel["counters"]["messages"]) for channel in channels) == (
        sorted(fleet.whole.rows("SELECT appliance, channel, messages FROM channel_health()"))) != []
    assert all(len(channel["lines"]) == 2 for channel in channels if channel["stream"] == "feed")
    assert len(hub.get("alerts/history")["firings"]) == fleet.whole.value("SELECT count(*) FROM alerts") > 1
    assert hub.get("clocks", **PERIOD)["points"]
    for route in "feeds", "system", "ledger", "summary", "/metrics":
        assert "this is a hub" in hub.request(route).json["error"]


def test_a_shard_that_is_down_is_named_in_place_of_figures(fleet, hub):
    before = hub.get("live")
    assert before["paths"][0]["total"]["latency"]["count"] > 0
    fleet.west_server.stop()
    try:
        of_path = [f"paths/trade/{question}" for question in ("hops", "series", "tail", "journeys")]
        for route in *of_path, "incidents", "channels":
            reply = hub.request(route, **PERIOD)
            assert reply.status == 503 and "chicago" in reply.json["error"], route
        live = hub.wait_for(lambda: not (live := hub.get("live"))["shards"][0]["up"] and live, "the survey")
        assert "shard chicago is down" in live["database"]["error"] and live["paths"] == []
        assert hub.get("/healthz") == {"status": "degraded", "problems": ["database"]}
    finally:
        fleet.west_server.start()
    hub.wait_for(lambda: hub.get("live") == before, "the shard to be back")


def test_live_appliances_are_followed_and_a_stopped_one_is_named():
    database = new_database()
    with Appliance("name: a" + IDLE_CONFIG) as a, Appliance("name: b" + IDLE_CONFIG) as b:
        shard(database, "add", "one", a.database.dsn)
        shard(database, "add", "two", b.database.dsn)
        with Hub(IDLE_CONFIG, database=database) as hub:
            now = time.time_ns()
            for appliance, count, latency in (a, 3, 100), (b, 5, 200):
                marks = [mark for n in range(count) for mark in (("begin", now, n), ("end", now + latency, n))]
                appliance.send(messages.tap(0, marks))
            seen = hub.wait_for(lambda: (t := hub.get("live")["paths"][0]["total"]["latency"])["count"] and t, "marks")
            assert (seen["count"], seen["min_ns"], seen["max_ns"]) == (8, 100, 200), "never one appliance's alone"
            assert [entry["silent"] for entry in hub.get("live")["shards"]] == [[], []]
            b.stop()
            hub.wait_for(lambda: [entry["silent"] for entry in hub.get("live")["shards"]] == [[], ["b"]], "the survey")


def test_a_storm_is_listed_in_part_and_counted_whole():
    config = f"name: a\nlateness: 1s\nsources: [{{name: taps, udp: '127.0.0.1:TAP_PORT'}}]{by_value.path()}"
    config += "alerts: [{name: slow, path: work, by: link, metric: max, above: 1us, window: 1h}]"
    database, desks = new_database(), by_value.Desks()
    with Appliance(config) as appliance:
        shard(database, "add", "one", appliance.database.dsn)
        with Hub(config, database=database) as hub:
            def send_and_check():
                journeys = [by_value.Journey(time.time_ns(), 2000 + n, f"S{n}") for n in range(60)]
                appliance.send(*(payload for _, payload in desks.datagrams(journeys)))
                return (alerts := hub.get("alerts"))["unlisted"]["unsilenced"] == 10 and alerts["firing"]

            listed = hub.wait_for(send_and_check, "the alerts")
            assert {alert["dimension_value"] for alert in listed} == {f"S{n}" for n in range(10, 60)}
