"""Hundreds of FIX sessions, grouped by session and symbol, are exact in SQL and in the API."""

import json
import random
from collections import defaultdict, namedtuple

import pytest
from support.appliance import Appliance
from support.frames import Connection, write_packets
from support.messages import NS, fix_order, fix_report
from support.programs import hopstitch

START = 1_790_000_000 * NS
PERIOD = {"from_": START - NS, "to": START + 100 * NS}
SESSIONS, ORDERS_OF_EACH, SYMBOLS, SLOW = 400, 25, 300, "LONGFIRM399"
CONFIG = """
streams: [{name: orders, protocol: fix, filter: tcp port 9876}]
paths:
  - name: ack
    timeout: 20ms
    by: [SenderCompID, Symbol]
    steps:
      - {name: order, stream: orders, type: D, id: [connection, ClOrdID]}
      - {name: ack, stream: orders, type: "8", id: [connection, ClOrdID]}
"""

Order = namedtuple("Order", "SenderCompID Symbol number time_ns latency_ns")


def plant_orders():
    """Every session counts from 1. The slow one comes last in each round, after all the other values."""
    dice = random.Random(400)
    return [Order(f"LONGFIRM{session}", f"S{dice.randrange(SYMBOLS)}", number,
                  START + number * 3 * NS + session * 10_000,
                  dice.randrange(20_000, 30_000) + 500_000 * (f"LONGFIRM{session}" == SLOW))
            for number in range(1, ORDERS_OF_EACH + 1) for session in range(SESSIONS)]


ORDERS = plant_orders()


@pytest.fixture(scope="module")
def floor(tmp_path_factory):
    connections = {f"LONGFIRM{n}": Connection(client=("10.0.0.1", 40000 + n)) for n in range(SESSIONS)}
    packets = []
    for firm, symbol, number, time_ns, latency_ns in ORDERS:
        packets.append((time_ns, connections[firm].send(fix_order(number, number, (55, symbol), sender=firm))))
        packets.append((time_ns + latency_ns, connections[firm].reply(fix_report(number, number, target=firm))))
    capture = write_packets(tmp_path_factory.mktemp("sessions") / "sessions.pcap", sorted(packets))
    with Appliance(CONFIG, replay=[capture]) as appliance:
        yield appliance


def planted(by, **where):
    latencies = defaultdict(list)
    for order in ORDERS:
        if where.items() <= order._asdict().items():
            latencies[getattr(order, by)].append(order.latency_ns)
    return {value: (len(found), min(found), max(found)) for value, found in latencies.items()}


QUESTIONS = [("SenderCompID", {}), ("Symbol", {}), ("Symbol", {"SenderCompID": SLOW}),
             ("SenderCompID", {"Symbol": "S7"}), ("Symbol", {"SenderCompID": SLOW, "Symbol": ORDERS[-1].Symbol})]


@pytest.mark.parametrize("by, where", QUESTIONS)
def test_every_value_has_its_own_figures(floor, by, where):
    sql = "SELECT value, count, min_ns, max_ns FROM percentiles('ack', 'total', by => %s, dimensions => %s)"
    rows = floor.database.rows(sql, by, json.dumps(where))
    assert {value: tuple(figures) for value, *figures in rows} == planted(by, **where) != {}
    groups = floor.get("paths/ack/groups", **PERIOD, by=by, where=[f"{name}={where[name]}" for name in where])["groups"]
    assert {group["value"]: tuple(group["latency"][key] for key in ("count", "min_ns", "max_ns"))
            for group in groups} == planted(by, **where)


def test_every_stored_journey_has_its_true_values(floor):
    rows = floor.database.rows("SELECT dimensions ->> 'SenderCompID', dimensions ->> 'Symbol', time_ns FROM journeys")
    assert sorted(rows) == sorted((order.SenderCompID, order.Symbol, order.time_ns) for order in ORDERS)


def test_why_slow_names_the_session(floor):
    analyzed = json.loads(hopstitch("analyze", *floor.replay, "-c", floor.config, "--json").stdout)["paths"][0]["tail"]
    for answer in floor.get("paths/ack/tail", **PERIOD), floor.database.value("SELECT why_slow('ack')"), analyzed:
        named = answer["tails"][0]["dimensions"]
        assert [(one["value"], one["slow"], one["rest"]) for one in named] == [(SLOW, ORDERS_OF_EACH, 0)]
