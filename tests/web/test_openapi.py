"""Holds the description against the server: the same routes, the same parameters, and no field more or less."""

import csv
import io
import re

import jsonschema
import pytest
import yaml
from support.desk import FANNED_OUT
from support.programs import ROOT

WRITTEN = yaml.safe_load((ROOT / "web" / "openapi.yaml").read_text())
OPERATIONS = [(method, route) for route, methods in WRITTEN["paths"].items() for method in methods]
ORDER_READS = [route for _, route in OPERATIONS if re.search("/orders|/cost", route)]  # see test_orders.py
READS = [route for method, route in OPERATIONS if method == "get" and route not in ORDER_READS]


def closed(schema):
    """Forbids what an object's `properties` leave out, unless it says otherwise."""
    if isinstance(schema, list):
        return [closed(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    limit = {"additionalProperties": False} if "properties" in schema else {}
    return limit | {key: closed(value) for key, value in schema.items()}


@pytest.fixture(scope="module")
def description(desk):
    return desk.get("openapi.json")


def check(description, method, route, reply):
    responses = description["paths"][route][method]["responses"]
    content = responses.get(str(reply.status), responses["default"])["content"]
    media = content[reply.headers.get_content_type()]
    if "schema" in media:
        schema = closed(media["schema"] | {"components": description["components"]})
        jsonschema.Draft202012Validator(schema).validate(reply.json)


def parameters_of(description, route):
    shared = description["components"]["parameters"]
    listed = description["paths"][route]["get"].get("parameters", [])
    resolved = [shared[item["$ref"].rpartition("/")[2]] if "$ref" in item else item for item in listed]
    return {item["name"]: item for item in resolved if item["in"] == "query"}


def ask(appliance, description, route, **more):
    key = appliance.get("journeys", id=FANNED_OUT)["journeys"][0]["key"]
    required = {name: {"by": "Symbol", "id": FANNED_OUT}[name]
                for name, parameter in parameters_of(description, route).items() if parameter.get("required")}
    if route == "/api/v1/journeys":  # it needs `id` or `where`
        required["id"] = FANNED_OUT
    return appliance.request(route.format(path="trade", key=key), **required | more)


def test_the_server_has_no_route_that_is_not_described():
    table = (ROOT / "web" / "http" / "routes.c").read_text()
    served = re.findall(r'\{"([A-Z]+)",\s+(V1 )?"([^"]+)"', table)
    assert sorted((method.lower(), "/api/v1/" * bool(v1) + route) for method, v1, route in served) == sorted(
        (method, re.sub(r"\{\w+\}", "*", route)) for method, route in OPERATIONS)


@pytest.mark.parametrize("route", [route for route in READS if route != "/api/v1/events"])
def test_an_answer_is_as_described(either, description, route):
    reply = ask(either, description, route)
    needs_database = route.endswith(("/tail", "/dimensions", "/groups", "/report", "/report.html"))
    assert reply.status == (503 if needs_database and either.source == "memory" else 200), reply.text
    check(description, "get", route, reply)


# Limit: points, rows, limit
@pytest.mark.parametrize("route", READS)
def test_a_route_takes_the_parameters_described_within_their_limits(desk, description, route):
    described = parameters_of(description, route)
    reply = ask(desk, description, route, misspelt=1)
    assert reply.status == 400
    check(description, "get", route, reply)
    assert set(reply.json["error"].partition("takes: ")[2].split()) == (set(described) or {"none"})
    for name, parameter in described.items():
        schema = parameter["schema"]
        if "maximum" in schema:
            values = schema["minimum"] - 1, schema["minimum"], schema["maximum"], schema["maximum"] + 1
            assert [ask(desk, description, route, **{name: value}).status for value in values] == [400, 200, 200, 400]
        for value in schema.get("enum", []):
            reply = ask(desk, description, route, **{name: value})
            assert reply.status == 200
            check(description, "get", route, reply)


@pytest.mark.parametrize("route", [route for route in READS if "text/csv" in str(WRITTEN["paths"][route])])
def test_a_table_exports_with_the_same_number_of_cells_in_each_row(desk, description, route):
    rows = list(csv.reader(io.StringIO(ask(desk, description, route, format="csv").text, newline="")))
    assert route == "/api/v1/silences" or (len(rows) > 1 and len({len(row) for row in rows}) == 1)


def test_changes_are_answered_as_described(desk, description):
    added = desk.request("silences", "POST", {"name": "slow", "duration": "2h"})
    assert added.status == 201
    check(description, "post", "/api/v1/silences", added)
    check(description, "get", "/api/v1/silences", desk.request("silences"))
    removed = desk.request(f"silences/{added.json['id']}", "DELETE")
    assert removed.json == {"silences": []}
    check(description, "delete", "/api/v1/silences/{id}", removed)
    check(description, "delete", "/api/v1/session", desk.request("session", "DELETE"))
    check(description, "post", "/api/v1/session", desk.request("session", "POST", {"name": "x"}))


def test_the_check_notices_a_field_too_many_or_too_few(desk, description):
    for body in b'{"status": "ok"}', b'{"status": "ok", "problems": [], "more": 1}':
        reply = desk.request("/healthz")
        reply.body = body
        with pytest.raises(jsonschema.ValidationError):
            check(description, "get", "/healthz", reply)
