"""Runs the example dashboard's queries as the read-only role, expanding macros and variables as Grafana does."""

import contextlib
import json

import pytest
from support.desk import SECOND, START, TRADES
from support.programs import ROOT

DASHBOARD = json.loads((ROOT / "examples" / "grafana" / "dashboard.json").read_text())
PANELS = {panel["title"]: panel["targets"][0] for panel in DASHBOARD["panels"]}
FROM, TO = "'2020-04-07T13:30:00Z'", "'2020-04-07T13:45:00Z'"
MACROS = {"$__timeFilter(time)": f"time BETWEEN {FROM} AND {TO}", "$__timeFrom()": FROM, "$__timeTo()": TO,
          "$__interval_ms": "5000"}


@pytest.fixture(scope="module")
def run(desk):
    words = dict(MACROS)
    with contextlib.closing(desk.database.connect()) as connection, connection.cursor() as cursor:
        def rows(sql):
            for word, meaning in words.items():
                sql = sql.replace(word, meaning)
            cursor.execute(sql)
            return [dict(zip((column.name for column in cursor.description), row)) for row in cursor]

        cursor.execute("SET ROLE hopstitch_reader; SET search_path = public")
        for variable in DASHBOARD["templating"]["list"][1:]:
            [first] = rows(variable["query"])[0].values()
            words["${%s:sqlstring}" % variable["name"]] = f"'{first}'"
        yield rows


@pytest.mark.parametrize("title", PANELS)
def test_a_panel_has_data(run, title):
    rows = run(PANELS[title]["rawSql"])
    assert rows
    if PANELS[title]["format"] == "time_series":
        times = [row["time"].timestamp() for row in rows]
        assert times == sorted(times) and times[0] == START // SECOND // 5 * 5


def test_the_panels_show_the_planted_figures(run):
    worst = max(trade.latency("total") or 0 for trade in TRADES)
    assert max(row["max"] for row in run(PANELS["Latency of $hop"]["rawSql"])) == worst
    assert run(PANELS["Slowest journeys"]["rawSql"])[0]["total"] == worst
    assert sum(row["count"] for row in run(PANELS["Journeys"]["rawSql"])) == len(TRADES)
    assert sum(row["missing"] for row in run(PANELS["Missing sequence numbers"]["rawSql"])) == 1
