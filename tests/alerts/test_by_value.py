"""Rules with `by` and `where` over a capture, against a model that keeps every journey."""

import json
import math
import random
from collections import defaultdict
from fractions import Fraction

import pytest
from support import frames
from support.by_value import MS, NS, START, US, Journey, Raw, each_symbol, packets, path
from support.programs import hopstitch

WINDOW, QUIET, BASELINE = 2, 6, 8
# Each metric is exact below 256 ns.
RULES = {
    "median": dict(metric="p50", above=150, clear=120, by="link"),
    "tail": dict(metric="p90", above=180, by="link", min_samples=3, lasting=4),
    "one_desk": dict(metric="p75", above=150, by="link", desk="b"),
    "few": dict(metric="p50", above=130, symbols=["S1", "S2", "never"], desk="a"),
    "highest": dict(metric="max", above=230, by="link"),
    "unusual": dict(metric="p50", above=Fraction(3, 2), by="link", baseline=True),
    "gone": dict(metric="lost", above=Fraction(1, 4), by="link", min_samples=2),
    "desk_gone": dict(metric="lost", above=Fraction(1, 10), by="process"),
}


def written(name, metric, above, clear=None, by=None, min_samples=1, lasting=0, desk=None, symbols=None, baseline=None):
    where = {key: value for key, value in dict(process=desk, link=symbols).items() if value}
    limit = f"{float(above)}x" if baseline else f"{above * 100}%" if metric == "lost" else f"{above}ns"
    keys = {"name": name, "path": "work", "metric": metric, "above": limit, "clear": clear and f"{clear}ns", "by": by,
            "where": where, "min_samples": min_samples, "for": f"{lasting}s", "window": f"{WINDOW}s",
            "no_data": f"{QUIET}s", "baseline": baseline and f"{BASELINE}s"}
    return {key: value for key, value in keys.items() if value}


def figure_of(metric, journeys):
    if metric == "lost":
        return Fraction(sum(not journey.latency for journey in journeys), len(journeys))
    share = 1 if metric == "max" else Fraction(int(metric[1:]), 100)
    return sorted(journey.latency for journey in journeys)[math.ceil(share * len(journeys)) - 1]


def alerts_of_subject(windows, until, metric, above, clear=None, by=None, min_samples=1, lasting=0, baseline=None, **_):
    """[end of the window in which it fired, its end, cause, peak], from the journeys of each window."""
    alerts, firing, run, trail, judged, heard = [], None, [], [], 0, 0
    for end in range(WINDOW, until + 1, WINDOW):
        journeys, value = windows.get(end, []), None
        heard = end if journeys else heard
        if len(journeys) >= min_samples:
            value = figure = figure_of(metric, journeys)
            if baseline:
                value = Fraction(figure, sorted(trail)[(len(trail) - 1) // 2]) if len(trail) >= 2 else None
                trail = [*trail, figure][-BASELINE // WINDOW:]
        if value is None:
            if end - judged >= QUIET:
                run = []
                if firing and by:
                    firing[1:3], firing = (end, "quiet"), None
            trail = [] if end - heard >= BASELINE else trail
            continue
        judged = end
        if firing:
            firing[3] = max(firing[3], value)
            if value <= (clear or above):
                firing[1:3], firing = (end, "recovered"), None
        else:
            run = [*run, value] if value > above else []
            if run and len(run) * WINDOW >= lasting:
                alerts.append(firing := [end, None, None, max(run)])
                run = []
    return alerts


def modelled(journeys, name, delay, until):
    rule, subjects = RULES[name], defaultdict(lambda: defaultdict(list))
    for journey in journeys:
        if (rule.get("desk", journey.desk) == journey.desk and journey.symbol in rule.get("symbols", [journey.symbol])
                and (journey.latency or rule["metric"] == "lost")):
            value = {"link": journey.symbol, "process": journey.desk}.get(rule.get("by"))
            second = (journey.start - START) // NS + delay * (rule["metric"] == "lost")
            subjects["work" if value is None else f"work/{value}"][(second // WINDOW + 1) * WINDOW].append(journey)
    return sorted((subject, *alert[:3], math.ceil(alert[3] * 10**6)) for subject, windows in subjects.items()
                  for alert in alerts_of_subject(windows, until, **rule))


def random_journeys(seed):
    """Symbols come, change their mood and go. One more goes on, until all their windows are whole."""
    chance, journeys = random.Random(seed), [Journey(START + MS, 50, "S0")]
    for symbol in [*(f"S{n}" for n in range(14)), "a symbol with a long name", None]:
        for second in range(60):
            if second == 0 or chance.random() < 0.15:
                rate, level, loss = map(chance.choice, ([0, 0, 1, 4], [40, 90, 180], [0, 0, 0.5]))
            journeys += [Journey(START + second * NS + chance.randrange(2 * MS, NS - MS),
                                 None if chance.random() < loss else level + chance.randrange(60), symbol,
                                 chance.choice("ab")) for _ in range(chance.randint(0, rate))]
    journeys += [Journey(START + n * NS // 4, 50, "steady") for n in range(1, 400)]
    return sorted(journeys, key=lambda journey: journey.start)


@pytest.fixture
def analyze(tmp_path):
    def run(rules, journeys, *options, status=1, **of_path):
        (tmp_path / "c.yaml").write_text(f"{path(**of_path)}alerts: {rules}\n")
        capture = frames.write_packets(tmp_path / "c.pcap", packets(journeys))
        return hopstitch("analyze", capture, "-c", tmp_path / "c.yaml", *options, status=status)

    return run


def alerts_in(done):
    alerts = json.loads(done.stdout)["alerts"]
    assert alerts["counters"]["forgotten"] == 0
    return alerts["firing"] + alerts["history"]


def second_of(instant):
    return instant and (int(instant) - START) // NS


@pytest.mark.parametrize("seed, timeout, cores", [(1, 0, 1), (2, 0, 2), (3, 5, 1), (4, 3, 2), (5, 20, 1)])
def test_alerts_are_those_of_a_model_that_keeps_every_journey(analyze, seed, timeout, cores):
    journeys = random_journeys(seed)
    rules = json.dumps([written(name, **rule) for name, rule in RULES.items()])
    done = analyze(rules, journeys, "--json", "--cores", cores, timeout=f"{timeout}s" if timeout else "10ms")
    alerts = [alert for alert in alerts_in(done) if alert["kind"] == "rule"]
    for name in RULES:
        # A maximum fires before the end of its window.
        found = sorted((alert["subject"], math.ceil(second_of(alert["fired_ns"]) / WINDOW) * WINDOW,
                        second_of(alert["resolved_ns"]), alert["cause"], round(alert["peak_value"] * 10**6))
                       for alert in alerts if alert["name"] == name)
        expected = modelled(journeys, name, timeout, 100)
        assert expected and found == expected, name
    assert {"quiet", "recovered"} <= {alert["cause"] for alert in alerts}
    for alert in alerts:
        worst = [journeys[int(journey["id"])] for journey in alert["worst"]]
        values = {{"link": journey.symbol, "process": journey.desk}.get(alert["dimension"]) for journey in worst}
        assert values == {alert["dimension_value"]}
        assert alert["name"] != "highest" or worst[0].latency == alert["peak_value"]


def test_when_all_values_go_quiet_there_is_one_no_data_alert(analyze):
    journeys = [*each_symbol(1, lambda n: (900 if n % 2 else 50) * US, 400), Journey(START + 200 * NS, US, "S0")]
    alerts = alerts_in(analyze("[{name: r, path: work, by: link, metric: p99, above: 500us}]", journeys, "--json"))
    assert sorted((a["kind"], a["subject"], second_of(a["resolved_ns"]), a["cause"]) for a in alerts) == [
        ("no_data", "work", 201, "recovered"), *sorted(("rule", f"work/S{n}", 70, "quiet") for n in range(1, 400, 2))]


def test_a_journey_that_finishes_late_counts_for_its_own_value(analyze):
    journeys = [Journey(START + n * 100 * MS, 15 * NS if n == 7 else US, f"S{n % 5}") for n in range(300)]
    rule = "[{name: r, path: work, by: link, metric: max, above: 1s}]"
    [alert] = alerts_in(analyze(rule, journeys, "--json", timeout="1m"))
    assert (alert["subject"], [(j["id"], j["latency_ns"]) for j in alert["worst"]]) == ("work/S2", [("7", 15 * NS)])


def test_values_stay_text_and_stay_apart(analyze):
    symbols = ["\x1b[2J<b>", "a/b", "é" * 127, "é" * 126 + "x", Raw("\xfe"), Raw("\xff" * 254 + "a"), Raw("\xff" * 255)]
    journeys = [Journey(START + (n + 1) * 3 * MS, MS, symbol) for n, symbol in enumerate(symbols * 2)]
    rule = "[{name: r, path: work, by: link, metric: p50, above: 1us, min_samples: 2}]"
    alerts = alerts_in(analyze(rule, journeys, "--json"))
    values = {alert["dimension_value"] for alert in alerts}
    assert len(values) == len({alert["id"] for alert in alerts}) == len(symbols)
    assert values > {*symbols[:4], "\\xfe"} or values > {*symbols[:4], "\\xFE"}
    assert "\x1b" not in analyze(rule, journeys).stdout


# Limit: values of a rule with
def test_values_past_the_room_are_counted_and_get_in_when_others_have_gone(analyze):
    """One that was refused is not judged by its losses alone, which come after room has been made."""
    refused = [Journey(START + NS + 900 * MS + n, None if n == 0 else US, "late") for n in range(10)]
    ticking = [Journey(START + n * NS // 10, US, "S0") for n in range(20, 120)]
    journeys = [*each_symbol(1, lambda n: US, 32768), *refused, *ticking, Journey(START + 9 * NS, 900 * US, "late")]
    keys = "path: work, by: link, window: 1s, no_data: 2s"
    rules = f"[{{name: r, {keys}, metric: max, above: 500us}}, {{name: gone, {keys}, metric: lost, above: 50%}}]"
    done = analyze(rules, journeys, "--json", timeout="2s")
    assert [(a["name"], a["subject"]) for a in alerts_in(done)] == [("r", "work/late")]
    assert [rule["unwatched"] for rule in json.loads(done.stdout)["alerts"]["rules"]] == [9, 10]


@pytest.mark.parametrize("keys, cause", [
    ("by: Symbol", "by: 'Symbol' is no dimension of the path work; add it to that path's 'by', or use one of: link,"),
    ("where: {host: x}", "host: 'host' is no dimension of the path work"),
    ("where: {link: []}", "link: must be a value or a list of values"),
    ("where: {link: [[a]]}", "must be a value or a list of values"),
    ("where: {link: a, link: b}", "link"),
    ("by: [link, process]", "by: must be"),
])
def test_a_bad_by_or_where_names_its_line_and_cause(analyze, keys, cause):
    error = analyze(f"[{{name: r, path: work, metric: max, above: 1us, {keys}}}]", [], status=2).stderr
    assert "c.yaml:9: " in error and cause in error


# Limit: values in a rule's | entries of metrics
def test_long_lists_are_refused(analyze):
    def rule(count):
        return f"[{{name: r, path: work, metric: max, above: 1us, where: {{link: {[f'S{n}' for n in range(count)]}}}}}]"

    [alert] = alerts_in(analyze(rule(1024), [Journey(START, MS, "S1023"), Journey(START, 2 * MS, "S1024")], "--json"))
    assert "on work (where link is one of 1024 values) is 1ms" in alert["summary"]
    assert "at most 1024 values" in analyze(rule(1025), [], status=2).stderr
    assert "up to 64 dimensions" in analyze(f"[]\nmetrics: [{'{path: work, by: link}, ' * 65}]", [], status=2).stderr
