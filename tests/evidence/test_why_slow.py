"""A planted stall is named by `analyze`, the API and SQL."""

import json
import random

import pytest
from support import frames, messages
from support.appliance import Appliance
from support.programs import hopstitch

START = 1_780_000_000 * 10**9
US, MS = 1000, 10**6
SYMBOLS = [f"SYM{n}" for n in range(19)] + ["<b>'SLOW"]
STALLED = SYMBOLS[-1]

CONFIG = """
streams:
  - {name: feed, protocol: itch50, filter: udp dst port 26400}
  - {name: app, protocol: tap, filter: udp dst port 7700}
  - {name: orders, protocol: fix, filter: tcp port 9876}
paths:
  - name: trade
    timeout: 20ms
    by: [symbol, host]
    steps:
      - {name: tick, stream: feed, type: A, id: seq}
      - {name: decoded, stream: app, type: decoded, id: id}
      - {name: decided, stream: app, type: decided, id: id}
      - {name: sent, stream: app, type: sent, id: id}
  - name: venue
    timeout: 20ms
    steps:
      - {name: order, stream: orders, type: D, id: ClOrdID}
      - {name: ack, stream: orders, type: "8", id: ClOrdID}
"""


def ticks(count, stall_share, spacing_ns, per_datagram):
    """A stall between `decoded` and `decided` hits some ticks of one symbol. A few `decoded` marks are missing."""
    dice = random.Random(3)
    for datagram, first in enumerate(range(1, count, per_datagram)):
        time_ns = START + datagram * spacing_ns
        symbols, marks = dice.choices(SYMBOLS, k=per_datagram), []
        for seq, symbol in enumerate(symbols, first):
            decoded = time_ns + 2 * US + dice.randrange(400)
            stalls = symbol == STALLED and dice.random() < stall_share
            decided = decoded + 3 * US + dice.randrange(900) + stalls * dice.randrange(200 * US, 300 * US)
            marks += [("decoded", decoded, seq)] * (seq % 50 != 0)
            marks += [("decided", decided, seq), ("sent", decided + US + dice.randrange(300), seq)]
        feed = messages.moldudp64(first, [messages.itch_add(1, symbol=symbol) for symbol in symbols])
        yield time_ns, frames.udp(("10.1.0.1", 5000), ("239.0.0.1", 26400), feed)
        yield time_ns + 400 * US, frames.udp(("10.0.0.1", 5001), ("10.0.0.9", 7700), messages.tap(datagram, marks))


def orders(count):
    """Every hundredth order is sent twice, and answered late."""
    dice, session = random.Random(4), frames.Connection()
    for n in range(1, count + 1):
        time_ns = START + n * 10 * MS
        order, seq = messages.fix_order(n, f"C{n}"), session.next[session.client]
        yield time_ns, session.send(order)
        if n % 100 == 0:
            time_ns += 5 * MS
            yield time_ns, frames.tcp(session.client, session.server, seq, order, session.next[session.server], ip_id=0)
        yield time_ns + 40 * US + dice.randrange(9 * US), session.reply(messages.fix_report(n, f"C{n}"))


def replaying(folder, *parts):
    capture = frames.write_packets(folder / "stall.pcap", sorted(record for part in parts for record in part))
    return Appliance(CONFIG, replay=[capture])


@pytest.fixture(scope="module")
def appliance(tmp_path_factory):
    with replaying(tmp_path_factory.mktemp("stall"), ticks(6000, 0.3, 5 * MS, 3), orders(1000)) as running:
        yield running


def answers(appliance, path):
    summary = json.loads(hopstitch("analyze", *appliance.replay, "-c", appliance.config, "--json").stdout)
    [analyzed] = [item["tail"] for item in summary["paths"] if item["name"] == path]
    served = appliance.get(f"paths/{path}/tail", from_=START, to=START + 60 * 10**9)
    return analyzed, served, appliance.database.value("SELECT why_slow(%s)", path)


def assert_names_the_stall(tail):
    worst = max(tail["hops"], key=lambda hop: hop["share"])
    assert (worst["from"], worst["to"]) == ("decoded", "decided") and worst["share"] > 0.8
    [named] = tail["dimensions"]
    assert (named["name"], named["value"]) == ("symbol", STALLED)
    assert named["hop"] == {"from": "decoded", "to": "decided"}
    assert not any(incident["over_represented"] for incident in tail["incidents"])


def test_a_stall_is_named_by_hop_and_symbol_alike_everywhere(appliance):
    analyzed, served, queried = answers(appliance, "trade")
    assert (analyzed["journeys"], analyzed["sampled"]) == (6000, False)
    assert [tail["journeys"] for tail in analyzed["tails"]] == [60, 6]
    for tail in analyzed["tails"]:
        assert_names_the_stall(tail)
    assert analyzed["tails"][0]["unattributed"]["excess_ns"] > 0
    assert served == queried == analyzed
    text = hopstitch("analyze", *appliance.replay, "-c", appliance.config).stdout
    assert f"symbol {STALLED}: 100.0% of these" in text and "mostly in decoded -> decided" in text


def test_a_retransmission_is_blamed_only_on_its_own_path(appliance):
    analyzed, served, queried = answers(appliance, "venue")
    [blamed] = [incident for incident in analyzed["tails"][0]["incidents"] if incident["over_represented"]]
    assert (blamed["kind"], blamed["slow"], blamed["rest"]) == ("retransmission", 10, 0)
    assert served == queried == analyzed
    assert all(i["slow"] + i["rest"] == 0 for i in answers(appliance, "trade")[2]["tails"][0]["incidents"])


def test_a_period_and_a_filter_narrow_the_answer(appliance):
    def why_slow(arguments):
        return appliance.database.value(f"SELECT why_slow('trade', {arguments})")

    assert why_slow(f"to_time({START + 10**9}), to_time({START + 3 * 10**9})")["journeys"] == 1200
    healthy = why_slow("""dimensions => '{"symbol": "SYM3"}'""")
    assert healthy["journeys"] == appliance.database.value(
        "SELECT count(*) FROM journeys WHERE dimensions ->> 'symbol' = 'SYM3'")
    assert healthy["tails"][0]["excess_ns"] < 2 * US
    assert healthy == appliance.get("paths/trade/tail", from_=START, to=START + 60 * 10**9, where="symbol=SYM3")
    nothing = {"journeys": 0, "median_ns": None, "sampled": False, "tails": []}
    for arguments in ("until => '2020-01-01'", "appliance => 'other'", """dimensions => '{"symbol": "NONE"}'"""):
        assert why_slow(arguments) == nothing
    with pytest.raises(Exception, match="there is no path 'trades'"):
        appliance.database.value("SELECT why_slow('trades')")


# Limit: journeys behind
def test_a_rare_stall_survives_sampling(tmp_path):
    with replaying(tmp_path, ticks(120_000, 0.002, MS, 20)) as running:
        stalls = running.database.value("SELECT count(*) FROM journeys WHERE total_ns > 100000")
        assert 6 < stalls < 20, "too few to stand out among the slowest 120 by their number"
        for answer in answers(running, "trade"):
            assert (answer["journeys"], answer["sampled"]) == (120_000, True)
            assert answer["median_ns"] == pytest.approx(6800, abs=20)
            assert_names_the_stall(answer["tails"][1])
            assert answer["tails"][1]["dimensions"][0]["excess_share"] > 0.95
