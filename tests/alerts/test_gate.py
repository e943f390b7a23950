"""Rules over a capture, through `analyze`."""

import json
import re

import pytest
from support import frames, messages
from support.alerting import PATH, journey
from support.programs import ROOT, hopstitch

NS = 10**9
START = 1_767_571_200 * NS  # a Monday, 00:00 UTC


def datagram(time_ns, payload):
    return time_ns, frames.udp(("192.0.2.1", 5000), ("192.0.2.2", 7700), payload)


def journeys(*seconds_and_latencies):
    starts = [(START + round(second * NS) + 123, latency_us) for second, latency_us in seconds_and_latencies]
    return [datagram(start + 10**6, journey(n, start, latency_us)) for n, (start, latency_us) in enumerate(starts)]


@pytest.fixture
def analyze(tmp_path):
    def run(rule, packets, status, *options, config=PATH):
        (tmp_path / "c.yaml").write_text(f"{config}alerts:\n  - {{name: rule, {rule}}}\n")
        capture = frames.write_packets(tmp_path / "c.pcap", packets)
        return hopstitch("analyze", capture, "-c", tmp_path / "c.yaml", *options, status=status)

    return run


def alerts_in(done):
    """Oldest first."""
    alerts = json.loads(done.stdout)["alerts"]
    return sorted(alerts["firing"] + alerts["history"], key=lambda alert: int(alert["fired_ns"]))


def seconds(alert):
    return [alert[key] and (int(alert[key]) - START) / NS for key in ("fired_ns", "resolved_ns")]


@pytest.mark.parametrize("cores", [1, 2])
def test_an_alert_neither_flaps_nor_resolves_by_going_quiet(analyze, cores):
    packets = journeys((1, 120), (11, 99), (21, 101), (631, 70), (641, 70))
    done = analyze("path: work, metric: p99, above: 100us, clear: 80us", packets, 1, "--json", "--cores", cores)
    slow, quiet = alerts_in(done)
    assert (slow["kind"], seconds(slow), slow["fired_value"], slow["last_value"]) == ("rule", [10, 640], 120000, 70000)
    assert (quiet["kind"], seconds(quiet)) == ("no_data", [90, 640])
    assert [(j["id"], j["latency_ns"], j["start_ns"]) for j in slow["worst"]] == [
        ("J0", 120000, str(START + NS + 123)),
        ("J2", 101000, str(START + 21 * NS + 123)),
    ]


def test_no_data_alone_passes_the_gate(analyze):
    done = analyze("path: work, metric: max, above: 100us", journeys((1, 100), (600, 100)), 0, "--json")
    assert [alert["kind"] for alert in alerts_in(done)] == ["no_data"]


def test_a_capture_shorter_than_the_window_is_judged_and_its_worst_journey_printed(analyze):
    done = analyze("path: work, metric: p99, above: 100us", journeys((1, 5), (1.001, 250)), 1)
    assert "p99 from begin to end on work is 250us, above 100us" in done.stdout
    assert re.search(r"2026-01-05T00:00:01\.001000123Z +250us +J1\n", done.stdout)


def test_a_rule_that_was_never_judged_says_so(analyze):
    done = analyze("path: work, metric: p99, above: 100us, min_samples: 5", journeys((1, 250)), 0)
    assert "had nothing to judge" in done.stdout


@pytest.mark.parametrize("zone, status", [("Asia/Tokyo", 1), ("Europe/London", 0)])
def test_active_hours_are_those_of_the_capture(analyze, zone, status):
    rule = f"path: work, metric: max, above: 100us, active: {{days: mon, hours: 09:00-15:00, zone: {zone}}}"
    analyze(rule, journeys((1, 250)), status)


def test_lost_journeys(analyze):
    packets = journeys((1, 5), (2, None), (3, 5), (4, 5))
    [alert] = alerts_in(analyze("path: work, metric: lost, above: 20%", packets, 1, "--json"))
    assert (alert["fired_value"], [j["id"] for j in alert["worst"]]) == (0.25, ["J1"])


@pytest.mark.parametrize("metric, subject", [("stale", "app"), ("silent_sender", "trader/strategy")])
def test_a_silence_within_a_capture(analyze, metric, subject):
    analyze(f"metric: {metric}", journeys((1, 5), (5, 5), (9, 5), (13, 5)), 0)
    [alert] = alerts_in(analyze(f"metric: {metric}", journeys((1, 5), (2, 5), (30, 5), (31, 5), (32, 5)), 1, "--json"))
    assert (alert["subject"], alert["cause"]) == (subject, "recovered")


@pytest.mark.parametrize("metric", ["stale", "silent_sender"])
def test_heartbeats_are_not_silence(analyze, metric):
    heartbeats = [datagram(START + (n + 1) * NS, messages.tap(n, [])) for n in range(1, 20)]
    ends = [datagram(START + (n + 1) * NS, journey(n, START + (n + 1) * NS, 5)) for n in (0, 20, 21)]
    analyze(f"metric: {metric}", sorted(heartbeats + ends), 0)


def test_a_clock_that_contradicts_the_wire(analyze):
    config = """
streams:
  - {name: feed, protocol: itch50, filter: udp port 26400}
  - {name: app, protocol: tap, filter: udp port 7700}
paths:
  - name: decode
    timeout: 10ms
    steps:
      - {name: in, stream: feed, type: A, id: seq}
      - {name: seen, stream: app, type: seen, id: id}
"""

    def packets(delay_ns):
        for n in range(1, 300):
            time_ns, tick = START + n * 10**7, messages.moldudp64(n, [messages.itch_add(n)])
            yield time_ns, frames.udp(("192.0.2.1", 5000), ("233.252.0.1", 26400), tick)
            yield datagram(time_ns + 10**5, messages.tap(n - 1, [("seen", time_ns + delay_ns, n)]))

    analyze("metric: clock_fault", packets(4000), 0, config=config)
    [alert] = alerts_in(analyze("metric: clock_fault", packets(-4000), 1, "--json", config=config))
    assert alert["subject"] == "trader"


FEED = "streams: [{name: feed, protocol: itch50, filter: udp, microburst_mbps: 100}]\n"


def feed(numbers, spacing_ns):
    return [datagram(START + n * spacing_ns, messages.moldudp64(n, [messages.itch_add(n)])) for n in numbers]


def test_a_gap_at_the_very_end_of_a_capture(analyze):
    analyze("metric: missing", feed([1, 2, 3, 4], 10**6), 0, config=FEED)
    [alert] = alerts_in(analyze("metric: missing", feed([1, 2, 6], 10**6), 1, "--json", config=FEED))
    assert alert["summary"] == "3 missing sequence numbers on feed within 10s"


def test_a_microburst(analyze):
    analyze("metric: microbursts", feed(range(1, 100), 50_000), 0, config=FEED)
    analyze("metric: microbursts", feed(range(1, 100), 500), 1, config=FEED)


def test_a_bad_rule_names_its_file_line_and_key(analyze):
    done = analyze("path: work, metric: p99, above: 10", [], 2)
    assert "c.yaml:8: above: must be a duration with a unit" in done.stderr


def test_the_manuals_config_is_accepted(tmp_path):
    (tmp_path / "c.yaml").write_text(re.search(r"```yaml\n(.*?)```", (ROOT / "docs/alerts.md").read_text(), re.S)[1])
    hopstitch("check", "-c", tmp_path / "c.yaml")


LONG = PATH.replace("timeout: 10ms", "timeout: 1h").replace(", stale_after: 5s", "")


@pytest.mark.parametrize("later", [0, 3, 2000])
@pytest.mark.parametrize("lost", [2, 3])
def test_a_lost_share_does_not_depend_on_the_traffic_an_hour_later(analyze, lost, later):
    early = [(n / 10, None if n % 33 == 32 and n < 33 * lost else 50) for n in range(100)]
    late = [(3600 + 10 * n / later, 50) for n in range(later)]
    packets = journeys(*early, *late, *((3700 + n, 50) for n in range(6)), (3707, None))
    done = analyze("path: work, metric: lost, above: 2%, no_data: 'off'", packets, lost - 2, "--json", config=LONG)
    assert [(seconds(alert)[0], alert["summary"]) for alert in alerts_in(done)] == [
        (3610, "3 of 100 journeys on work were lost: 3%, above 2%")] * (lost - 2)


@pytest.mark.parametrize("begin, end, fired", [(1, 9.9, 10), (9.5, 10.6, 20), (1, 1805, 1810)])
def test_a_slow_journey_counts_in_its_own_window_or_else_where_it_finished(analyze, begin, end, fired):
    marks = [(second, name, f"quick{second}") for at in (0, int(end) - 4) for second in range(at, at + 20)
             for name in ("begin", "end")]
    marks = sorted({*marks, (begin, "begin", "slow"), (end, "end", "slow")})
    packets = [datagram(at := START + round(second * NS), messages.tap(n, [(name, at, mark_id)]))
               for n, (second, name, mark_id) in enumerate(marks)]
    done = analyze("path: work, metric: p99, above: 1s, no_data: 'off'", packets, 1, "--json", config=LONG)
    [alert] = alerts_in(done)
    assert (seconds(alert)[0], alert["worst"][0]["id"]) == (fired, "slow")
