"""Orders and what latency costs, in the API and in SQL, on an appliance and on a hub."""

import csv
import io

import psycopg2
import pytest
from support import costly
from support.analysis import US
from support.appliance import Appliance, Hub
from support.costly import ODD_ID, ORDERS
from support.fleet import shard
from support.postgres import new_database
from web.test_openapi import ORDER_READS, check, parameters_of


@pytest.fixture(scope="module")
def trading(tmp_path_factory):
    capture = costly.write_capture(tmp_path_factory.mktemp("orders") / "in.pcap")
    with Appliance(costly.CONFIG, replay=[capture]) as appliance:
        yield appliance


@pytest.fixture(scope="module")
def hub(trading):
    database = new_database()
    shard(database, "add", "london", trading.database.dsn)
    with Hub(costly.CONFIG, database=database) as running:
        running.wait_for(lambda: running.request("orders").status == 200 and running.get("orders")["total"], "orders")
        yield running


@pytest.fixture(params=["trading", "hub"])
def server(request):
    return request.getfixturevalue(request.param)


def ids(server, **question):
    return [order["id"] for order in server.get("orders", limit=1000, **question)["orders"]]


def assert_bands(bands, orders):
    expected = costly.expected_bands(orders)
    assert [{key: band[key] for key in expected[0]} for band in bands if band["orders"]] == [
        pytest.approx(band) for band in expected]


def test_the_list_is_paged_filtered_and_sorted(server):
    pages = [server.get("orders", offset=offset) for offset in (0, 50, 100, 150)]
    assert [(page["total"], len(page["orders"]), page["more"]) for page in pages] == [
        (132, 50, True), (132, 50, True), (132, 32, False), (132, 0, False)]
    listed = [order for page in pages for order in page["orders"]]
    assert [int(order["time"]) for order in listed] == [order.sent_ns for order in reversed(ORDERS)]
    assert {order["id"]: (order["outcome"], order["filled"], order["unseen"]) for order in listed} == {
        order.id: (order.outcome, str(order.filled), "messages" if order.fate == "holed" else None) for order in ORDERS}
    assert set(ids(server, outcome="rejected", symbol="BP", stream="venue", session=listed[0]["session"])) == {
        order.id for order in ORDERS if (order.fate, order.symbol) == ("rejected", "BP")}
    assert ids(server, session="other") == ids(server, stream="quotes") == []
    assert ids(server, from_=ORDERS[3].sent_ns, to=ORDERS[5].sent_ns) == ["O4", "O3"]
    assert ids(server, search="ONERROR") == [ODD_ID]
    assert [int(order["quantity"]) for order in server.get("orders", sort="quantity", limit=1000)["orders"]] == sorted(
        (order.quantity for order in ORDERS), reverse=True)
    assert len(list(csv.DictReader(io.StringIO(server.request("orders", format="csv").text)))) == len(ORDERS)


def test_an_order_is_found_by_any_id_and_has_its_history(server):
    assert [ids(server, id=id) for id in (ODD_ID, ODD_ID + "R", "V" + ODD_ID, "O")] == [[ODD_ID]] * 3 + [[]]
    [order] = server.get("orders", id=ODD_ID)["orders"]
    detail, whole = server.get("orders/" + order["key"]), str(ORDERS[0].quantity)
    assert detail["order"] == order and set(detail["ids"]) == {ODD_ID, ODD_ID + "R", "V" + ODD_ID}
    assert [(row["role"], int(row["time"]) - ORDERS[0].sent_ns, row["filled"]) for row in detail["messages"]] == [
        ("new", 0, "0"), ("accepted", 40 * US, "0"), ("fill", 80 * US, "30"), ("replace", 120 * US, "30"),
        ("replaced", 160 * US, "30"), ("fill", 200 * US, whole)]
    for key in "1~desk", "x~desk", "1", "1~%ff", order["key"] + "2":
        assert server.request("orders/" + key).status == 404


def test_orders_of_one_segment_keep_their_own_journeys(server):
    for planted in ORDERS[:4]:
        [order] = server.get("orders", id=planted.id)["orders"]
        journeys = server.get(f"orders/{order['key']}/journeys")["journeys"]
        expected = {"by_id": planted.id, "by_symbol": planted.symbol, "to_ack": planted.id}
        expected |= {} if planted.shares_segment else {"by_quote": "Q" + planted.id}
        assert sorted((one["path"], one["id"]) for one in journeys) == sorted(expected.items())
        for journey in journeys:
            assert server.get(f"journeys/{journey['key']}/orders")["orders"] == [order]


def test_the_cost_of_latency_is_as_planted(server):
    def bands(path, **question):
        return server.get(f"paths/{path}/cost", **question)["bands"]

    for path in "by_id", "by_symbol":
        assert_bands(bands(path), ORDERS)
        assert {(band["unmatched"], band["inferred"]) for band in bands(path, hop=0)} == {(0, path == "by_symbol")}
    assert_bands(bands("by_id", where="Symbol=BP"), [order for order in ORDERS if order.symbol == "BP"])
    # Its IDs cannot tell apart the orders of one segment, so those are counted and not guessed.
    assert_bands(bands("by_quote"), [order for order in ORDERS if not order.shares_segment])
    assert sum(band["unmatched"] for band in bands("by_quote")) == 24
    assert {band["orders"] for band in bands("to_ack")} == {0}
    refusal = server.request("paths/unkept/cost")
    assert refusal.status == 422 and "`keep`" in refusal.json["error"]


def test_sql_takes_edges_and_a_period(server):
    since_s = ORDERS[60].sent_ns // 10**9
    later = [order for order in ORDERS if order.sent_ns - order.latency_ns >= since_s * 10**9]
    quick = sum(order.latency_ns < 69_999 for order in later)
    assert 0 < len(later) < len(ORDERS)
    assert server.database.rows("""SELECT from_ns, to_ns, orders FROM hopstitch.latency_cost(
        'by_id', since => to_timestamp(%s), edges_ns => '{69999}')""", since_s) == [
        (None, 69_999, quick), (69_999, None, len(later) - quick)]
    with pytest.raises(psycopg2.Error, match="there is no path"):
        server.database.rows("SELECT * FROM hopstitch.latency_cost('by_di')")


@pytest.mark.parametrize("route", ORDER_READS)
def test_an_answer_is_as_described(trading, route):
    description = trading.get("openapi.json")
    address = route.format(path="by_id", key=trading.get("journeys", id="O3", path="by_id")["journeys"][0]["key"],
                           order=trading.get("orders", id="O3")["orders"][0]["key"])
    described = parameters_of(description, route)
    takes = trading.request(address, misspelt=1).json["error"].partition("takes: ")[2]
    assert set(takes.split()) == (set(described) or {"none"})
    choices = [{name: value} for name, one in described.items() for value in one["schema"].get("enum", [])]
    for question in [{}, *choices]:
        reply = trading.request(address, **question)
        assert reply.status == 200, reply.text
        check(description, "get", route, reply)


def test_a_period_that_retention_has_thinned_is_refused(trading):
    """Last, since it takes journeys away."""
    second = ORDERS[60].sent_ns // 10**9
    trading.database.rows("""DELETE FROM hopstitch_private.chunks WHERE time < to_timestamp(%s);
        UPDATE hopstitch_private.appliances SET journeys_from = to_timestamp(%s) RETURNING 1""", second, second)
    refusal = trading.request("paths/by_id/cost")
    assert refusal.status == 422 and "retention" in refusal.json["error"]
    assert trading.get("paths/by_id/cost", from_=second * 10**9)["bands"]
    trading.database.rows("DELETE FROM hopstitch_private.paths RETURNING 1")  # orders need no path
    assert [gap["cause"] for gap in trading.get("orders")["gaps"]] == ["retention"]
    with trading.database_away():
        trading.wait_for(lambda: trading.request("orders").status == 503, "the database to be missed")
