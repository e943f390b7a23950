"""Channels, incidents and dimensions on a planted floor."""

import csv
import io
import json
import subprocess
from collections import Counter

import pytest
from support.appliance import Appliance
from support.frames import udp, write_packets
from support.messages import itch_add, moldudp64
from support.programs import hopstitch
from web import floor
from web.floor import (BURST, CHANNELS, FLAKY, GAP, GAPPED, GONE_QUIET, LISTED, NEVER_HEARD, SECOND, SLOW, START,
                       TICKS)

PERIOD = {"from_": START - SECOND, "to": START + 10 * SECOND}


@pytest.fixture(scope="module")
def capture(tmp_path_factory):
    return floor.write_capture(tmp_path_factory.mktemp("floor") / "floor.pcap")


@pytest.fixture(scope="module")
def stored(capture):
    with Appliance(floor.CONFIG, replay=[capture]) as appliance:
        yield appliance


@pytest.fixture(scope="module", params=["database", "memory"])
def either(request, capture):
    if request.param == "database":
        yield request.getfixturevalue("stored"), request.param
        return
    with Appliance(floor.CONFIG, replay=[capture]) as appliance, appliance.database_away():
        appliance.wait_for(lambda: not appliance.get("live")["database"]["up"], "the loss to be noticed")
        yield appliance, request.param


def names(answer):
    return [channel["name"] for channel in answer["channels"]]


def test_channels_come_worst_first_with_totals_of_every_page(either):
    appliance, source = either
    answer = appliance.get("channels", **PERIOD)
    assert (answer["period"]["source"], answer["total"], answer["more"]) == (source, CHANNELS, True)
    assert set(names(answer)[:3]) == {GONE_QUIET, NEVER_HEARD, GAPPED} and names(answer)[3:6] == [FLAKY, "1", "2"]
    assert len(answer["channels"]) == 50 and answer["totals"]["troubled"] == 4
    counters = answer["totals"]["counters"]
    assert (counters["messages"], counters["gaps"], counters["missing"]) == (len(TICKS), 1, len(GAP))
    assert answer["totals"]["lines"]["missing"] == BURST // 2 + 2 * len(GAP)


def test_pages_cover_every_channel_once_in_any_order(either):
    appliance, _ = either
    counts = {str(n): sum(tick.channel == str(n) for tick in TICKS) for n in range(1, CHANNELS + 1)}
    for question, expected in (({"sort": "name"}, list(counts)),
                               ({"sort": "name", "order": "descending"}, list(counts)[::-1]),
                               ({"sort": "messages"}, sorted(counts, key=lambda name: -counts[name]))):
        pages = [appliance.get("channels", **PERIOD, **question, offset=offset) for offset in (0, 50, 100, 150)]
        assert sum(map(names, pages), []) == expected
        assert [page["more"] for page in pages] == [True, True, False, False]
    rows = list(csv.DictReader(io.StringIO(appliance.request("channels", **PERIOD, format="csv").text)))
    assert {row["name"]: int(row["counters.messages"]) for row in rows} == counts


def test_a_channel_is_found_by_name_or_address_and_has_its_lines(either):
    appliance, _ = either
    assert names(appliance.get("channels", **PERIOD, search="11", sort="name")) == ["11", *map(str, range(110, 120))]
    assert names(appliance.get("channels", **PERIOD, search="233.252.1.30:")) == [FLAKY]
    assert appliance.get("channels", **PERIOD, stream="backup")["total"] == 0
    [channel] = appliance.get("channels", **PERIOD, stream="feed", channel=FLAKY)["channels"]
    a, b = channel["lines"]
    assert [(line["name"], line["address"]) for line in (a, b)] == [
        (line, "%s:%d" % floor.address(FLAKY, line)) for line in "ab"]
    assert (a["win_rate"], a["counters"]["gaps"], b["counters"]["gaps"]) == (1, 0, BURST // 2)
    assert b["lead"] == {"count": b["packets"], **dict.fromkeys(("min_ns", "mean_ns", "max_ns"), -floor.B_BEHIND)}
    assert int(channel["last"]) // 1000 == max(tick.time_ns for tick in TICKS if tick.channel == FLAKY) // 1000


def test_a_period_counts_only_its_own_and_still_lists_the_silent(stored):
    answer = stored.get("channels", from_=START + 2 * SECOND, to=START + 3 * SECOND, limit=1000)
    found = {channel["name"]: channel["counters"] for channel in answer["channels"]}
    assert (len(found), found[GONE_QUIET]["packets"], found[NEVER_HEARD]["packets"]) == (CHANNELS, 0, 0)
    assert found["1"]["messages"] == SECOND // floor.SPACING


def test_incidents_are_filtered_by_line_and_channel_and_summaries_count_in_full(either):
    appliance, _ = either
    answer = appliance.get("incidents", **PERIOD, channel=FLAKY, line="b", limit=3)
    assert answer["total"] == BURST // 2
    assert [incident["incidents"] for incident in answer["incidents"]] == [BURST // 2 - LISTED, 1, 1]
    cut = appliance.get("incidents", **PERIOD, kind="feed_gap", limit=1)
    assert (cut["more"], cut["total"]) == (True, BURST // 2 + 3)
    [gap] = appliance.get("incidents", **PERIOD, kind="feed_gap", line="")["incidents"]
    assert (gap["channel"], gap["first"], gap["count"], gap["incidents"]) == (GAPPED, str(GAP[0]), len(GAP), 1)


def test_one_silent_channel_is_not_a_silent_stream(stored):
    feed = stored.get("feeds")["streams"][0]
    assert (feed["stale"], feed["channels"]) == (False, CHANNELS) and feed["stale_channels"] > 0
    assert stored.get("alerts")["counters"]["fired"] == 0


def test_analyze_prints_the_troubled_channels_and_gives_all_as_json(stored, capture):
    text = hopstitch("analyze", capture, "-c", stored.config).stdout
    table = text.partition(f"feed: {CHANNELS} channels, 4 with trouble\n")[2].partition("\n\n")[0].splitlines()
    assert [line.split()[0] for line in table[1:]] == names(stored.get("channels", **PERIOD, limit=4))
    assert f"symbol {SLOW}:" in text
    streams = json.loads(hopstitch("analyze", capture, "-c", stored.config, "--json").stdout)["streams"]
    assert streams == stored.get("summary")["streams"]
    assert sum(channel["messages"] for channel in streams[0]["channels"]) == len(TICKS)


def test_each_channel_has_metrics(stored):
    reply = stored.request("/metrics")
    assert subprocess.run(["promtool", "check", "metrics"], input=reply.body).returncode == 0
    assert f'hopstitch_channel_missing_total{{stream="feed",channel="{GAPPED}"}} {len(GAP)}\n' in reply.text
    assert f'_channel_line_gaps_total{{stream="feed",channel="{FLAKY}",line="b"}} {BURST // 2}\n' in reply.text
    assert f'hopstitch_feed_channels{{stream="feed"}} {CHANNELS}\n' in reply.text


def test_thousands_of_values_are_searched_sorted_and_paged(stored):
    symbols = sorted({tick.symbol for tick in TICKS})
    assert stored.get("paths/decode/dimensions", **PERIOD)["dimensions"][0]["values"] == symbols
    question = {"name": "symbol", "search": "s14", "offset": 5, "limit": 3}
    [page] = stored.get("paths/decode/dimensions", **PERIOD, **question)["dimensions"]
    matching = [symbol for symbol in symbols if "S14" in symbol]
    assert (page["values"], page["total"], page["more"]) == (matching[5:8], len(matching), True)
    slowest = stored.get("paths/decode/groups", **PERIOD, by="symbol", limit=1)
    assert (slowest["groups"][0]["value"], slowest["total"], slowest["more"]) == (SLOW, len(symbols), True)
    groups = stored.get("paths/decode/groups", **PERIOD, by="symbol", sort="min", order="ascending")["groups"]
    least = {tick.symbol: tick.latency_ns for tick in sorted(TICKS, key=lambda tick: -tick.latency_ns)}
    assert [(group["latency"]["min_ns"], group["value"]) for group in groups] == sorted(zip(least.values(), least))


def test_a_filter_on_two_dimensions_is_exact(stored):
    chosen = sorted(tick.latency_ns for tick in TICKS if (tick.symbol, tick.channel) == (SLOW, FLAKY))
    where = [f"symbol={SLOW}", f"channel={FLAKY}"]
    latency = stored.get("paths/decode/hops", **PERIOD, where=where)["total"]["latency"]
    assert (latency["count"], latency["min_ns"], latency["max_ns"]) == (len(chosen), chosen[0], chosen[-1])
    [group] = stored.get("paths/decode/groups", **PERIOD, by="channel", where=where[0], search=FLAKY)["groups"]
    assert group["latency"] == latency
    assert stored.get("paths/decode/tail", **PERIOD)["tails"][0]["dimensions"][0]["value"] == SLOW


def test_a_filter_that_the_data_cannot_answer_is_refused_with_the_reason(capture):
    with Appliance(floor.CONFIG.replace("    by:", "    keep: none\n    by:"), replay=[capture]) as appliance:
        reply = appliance.request("paths/decode/hops", **PERIOD, where=[f"symbol={SLOW}", f"channel={FLAKY}"])
        assert reply.status == 422 and "keep" in reply.json["error"]


def test_a_step_lists_its_streams_and_a_journey_has_their_incidents(stored):
    step = stored.get("config")["paths"][0]["steps"][0]
    assert (step["stream"], step["streams"], step["kind"]) == ("feed", ["feed", "backup"], "wire")
    ref = next(ref for ref, tick in enumerate(TICKS) if (tick.channel, tick.lines) == (FLAKY, "a"))
    [journey] = stored.get("journeys", id=ref)["journeys"]
    detail = stored.get(f"journeys/{journey['key']}")
    assert (FLAKY, "b") in {(incident["channel"], incident["line"]) for incident in detail["incidents"]}
    assert detail["incident_count"] == sum(incident["incidents"] for incident in detail["incidents"])


def test_the_last_of_1024_streams_and_paths_is_judged_and_shown(tmp_path):
    last = floor.LAST_FEED
    with Appliance(floor.WIDE_CONFIG, replay=[floor.write_wide_capture(tmp_path / "wide.pcap")]) as appliance:
        assert appliance.get("live")["paths"][1023]["total"]["latency"]["max_ns"] == 5000
        assert appliance.get("incidents", stream=f"s{last}")["total"] == 2
        assert appliance.get("incidents", stream=f"s{last % 32}")["total"] == 0
        fired = {(alert["name"], alert["subject"]) for alert in appliance.get("alerts/history")["firings"]}
        assert fired == {("gap", f"s{last}"), ("slow", "p1023")}
        assert len(appliance.get("feeds")["streams"]) == 1024
        database = appliance.database
        assert database.rows("SELECT path, latency_ns FROM hop_latencies") == [("p1023", 5000)]
        assert database.rows("SELECT max_ns FROM percentiles('p1023', 'total')") == [(5000,)]
        assert database.rows("SELECT stream, messages, missing FROM channel_health()") == [(f"s{last}", 3, 3)]
        assert database.value("SELECT count(DISTINCT path) FROM paths") == 1024


def test_destinations_past_the_limit_are_counted_wherever_channels_are_listed(tmp_path):
    destinations = 8300
    packets = [(START + n * 1000, udp(("10.0.0.9", 5000), ("233.252.0.1", 20000 + n), moldudp64(1, [itch_add(n)])))
               for n in range(destinations)]
    capture = write_packets(tmp_path / "many.pcap", packets)
    with Appliance("streams: [{name: feed, protocol: itch50, filter: udp}]", replay=[capture]) as appliance:
        answer = appliance.get("channels")
        more = destinations - answer["total"]
        assert answer["total"] >= 4096 and more > 0
        assert answer["left_out"] == {"unlisted_channels": more, "evicted_channels": 0}
        assert f'hopstitch_feed_unlisted_channels_total{{stream="feed"}} {more}\n' in appliance.request("/metrics").text
        ledger = dict(appliance.database.rows("SELECT stage || '.' || counter, value FROM ledger"))
        assert (ledger["messages.messages"], ledger["messages.unlisted_channels"]) == (destinations, more)
        assert [ledger[name] for name in (
            "packets.shed_packets", "messages.evicted_channels", "messages.forgotten_contents")] == [0, 0, 0]
        assert f"{more} destinations not listed" in hopstitch("analyze", capture, "-c", appliance.config).stdout


def test_sql_has_every_channel_with_its_lines_and_every_gap(stored):
    database = stored.database
    heard = Counter(tick.channel for tick in TICKS)
    assert dict(database.rows("SELECT channel, messages FROM channel_health('feed') WHERE packets > 0")) == heard
    lines = database.rows("SELECT channel, line, address, packets FROM channel_line_health('feed') WHERE packets > 0")
    assert set(lines) == {(channel, line, "%s:%d" % floor.address(channel, line), count) for (channel, line), count
                          in Counter((tick.channel, line) for tick in TICKS for line in tick.lines).items()}
    gaps = database.rows("""SELECT channel, line, sum(incidents), sum(count) FROM incidents WHERE kind = 'feed_gap'
                            GROUP BY 1, 2""")
    assert set(gaps) == {(FLAKY, "b", BURST // 2, BURST // 2), *((GAPPED, line, 1, len(GAP)) for line in (*"ab", None))}
    assert database.value("SELECT why_slow('decode') #>> '{tails,0,dimensions,0,value}'") == SLOW
