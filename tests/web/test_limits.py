"""Bad and oversized requests get a 4xx that names the cause, and slow clients and queries hold up nobody else."""

import contextlib
import random
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.appliance import IDLE_CONFIG, Appliance, read_event
from support.desk import START

JSON = {"Content-Type": "application/json"}


# Limit: parameters | period
@pytest.mark.parametrize("route, status, words", [
    ("nothing", 404, "openapi.json"),
    ("/../etc/passwd", 404, "no such route"),
    ("paths/other/series", 404, "no path 'other'"),
    ("paths/trade/series?hop=2", 400, "tick->decision"),
    ("paths/trade/series?hop=-1", 400, "below 2"),
    ("paths/trade/series?from=yesterday", 400, "-15m"),
    ("paths/trade/series?to=1.5e18", 400, "nanoseconds"),
    (f"paths/trade/series?from={START}&to={START}", 400, "after from"),
    ("paths/trade/series?from=0", 400, "3660 days"),
    ("paths/trade/series?from=-100000d", 400, "3660 days"),
    ("paths/trade/series?from=-4611686018427387903&to=4611686018427387904", 400, "3660 days"),
    ("paths/trade/series?hop=0&hop=1", 400, "twice"),
    ("paths/trade/series?where=Side=1", 400, "Symbol"),
    ("paths/trade/series?where=Symbol", 400, "DIMENSION=VALUE"),
    ("paths/trade/series?where=Symbol=A&where=Symbol=B", 400, "twice"),
    ("paths/trade/series?" + "where=Symbol=A&" * 30, 400, "at most 24"),
    ("paths/trade/groups", 400, "by is required"),
    ("paths/trade/journeys?status=%0d%0a%ff%00", 400, r"'\x0d\x0a\xff\x00'"),
    ("journeys", 400, "id is required"),
    ("incidents?stream=other", 400, "no stream 'other'"),
], ids=lambda value: str(value)[-40:])
def test_a_bad_question_is_refused_with_its_cause(desk, route, status, words):
    reply = desk.request(route)
    assert reply.status == status and words in reply.json["error"]


# Limit: body
@pytest.mark.parametrize("body, headers, status", [
    ("{", JSON, 400), ("[]", JSON, 400), ('{"name": "a\\u0000b", "duration": "1h"}', JSON, 400),
    ("[" * 5000, JSON, 400), ('{"name": "slow", "duration": 2}', JSON, 400),
    (None, JSON | {"Content-Length": "16385"}, 413),
    (None, JSON | {"Transfer-Encoding": "chunked"}, 411)], ids=lambda value: str(value)[:20])
def test_a_bad_body_is_refused(desk, body, headers, status):
    assert desk.request("silences", "POST", body, headers).status == status


def test_a_wrong_method_is_told_the_right_ones(desk):
    reply = desk.request("silences", "PUT")
    assert (reply.status, reply.headers["Allow"]) == (405, "GET, POST")
    assert desk.request("summary", "HEAD").status == desk.request("events", "HEAD").status == 200


# Limit: request line
@pytest.mark.parametrize("head, status", [(b"GET /", b"414"), (b"GET / HTTP/1.1\r\nX: ", b"431")])
def test_an_oversized_head_is_refused(desk, head, status):
    with socket.create_connection(desk.address, 60) as client:
        client.sendall(head.ljust(40_000, b"a"))
        assert client.recv(12)[-3:] == status


def test_no_mix_of_parameters_gives_a_server_error(either):
    chance = random.Random(15)
    instants = [0, 1, -1, START, START + 1, 2**62, 2**62 - 1, 2**63 - 1, -2**63, "-1ns", "-3660d", ""]
    numbers = [0, 1, 2, -1, 200, 2**62, -2**62, "007", "-0"]
    texts = ["", "'", "\\", "\x00", b"\xff", "%s", "{", "x" * 3000]
    choices = {"from": instants, "to": instants, "hop": [0, 1, "total"], "points": [2, 3, 2000], "min_ns": numbers,
               "max_ns": numbers, "where": [b"Symbol=" + (t if isinstance(t, bytes) else t.encode()) for t in texts]}
    routes = {"series": "hop where points", "heatmap": "hop where points", "curve": "hop where", "hops": "where",
              "dimensions": "", "journeys": "hop where min_ns max_ns", "tail": "where"}
    routes = {f"paths/trade/{name}": names for name, names in routes.items()} | {
        "incidents": "", "clocks": "points", "alerts/history": ""}
    for _ in range(300):
        route = chance.choice(list(routes))
        names = f"from to {routes[route]}".split()
        asked = {name: chance.choice(choices[name]) for name in names if chance.random() < 0.6}
        reply = either.request(route, **asked)
        assert reply.status in (200, 400, 503 if either.source == "memory" else 200), (route, asked, reply.text)
    for text in texts[1:]:
        assert either.get("journeys", id=text)["journeys"] == []


@pytest.fixture(scope="module")
def cramped():
    with Appliance(IDLE_CONFIG + "web: {max_connections: 16}") as appliance:
        yield appliance


# Limit: connections
def test_clients_that_dawdle_make_room_for_others_but_a_stream_keeps_its_place(cramped):
    with contextlib.ExitStack() as stack:
        stream = stack.enter_context(cramped.open("events"))
        dawdlers = [stack.enter_context(socket.create_connection(cramped.address, 60)) for _ in range(40)]
        for dawdler in dawdlers[::2]:
            with contextlib.suppress(ConnectionError):
                dawdler.sendall(b"GET /healthz HTTP/1.1\r\nHost: loc")
        assert cramped.get("/healthz")["status"] == "ok"
        assert dawdlers[1].recv(1) == b""
        assert read_event(stream) and read_event(stream)


# Limit: event streams
def test_event_streams_may_take_only_half_of_the_connections(cramped):
    with contextlib.ExitStack() as stack:
        statuses = [stack.enter_context(cramped.open("events")).status for _ in range(10)]
        assert 6 <= statuses.count(200) <= 8 and statuses[-1] == 429
        assert cramped.request("live").status == 200
    cramped.wait_for(lambda: cramped.request("events", "HEAD").status == 200, "the streams to be given up")


@pytest.fixture
def impatient():
    with Appliance(IDLE_CONFIG + "web: {query_timeout: 1s}") as appliance:
        yield appliance


# Limit: time in the database | queries at once
def test_queries_that_hang_are_given_up_and_hold_up_nothing_else(impatient):
    blocked = "SELECT count(*) FROM pg_locks WHERE NOT granted AND relation = 'hopstitch.incidents'::regclass"
    with contextlib.closing(impatient.database.connect()) as holder, ThreadPoolExecutor(12) as pool:
        holder.cursor().execute("BEGIN; LOCK hopstitch.incidents")
        asked = [pool.submit(impatient.request, "incidents") for _ in range(12)]
        assert impatient.get("live")["database"]["up"] and impatient.request("/metrics").status == 200
        replies = [future.result() for future in asked]
        assert {reply.status for reply in replies} == {422, 429}
        for cause in "web.query_timeout", "busy with other queries":
            assert any(cause in reply.json["error"] for reply in replies)
        impatient.wait_for(lambda: not impatient.database.value(blocked), "the queries to be cancelled")
    impatient.wait_for(lambda: impatient.request("incidents").status == 200, "queries to work again")
