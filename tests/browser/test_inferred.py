"""A link by `match: last_before` is labelled in SQL, the API, /metrics and the page."""

import pytest
from support.analysis import MS, T0, US, ticks
from support.appliance import Appliance
from support.frames import Connection, write_packets
from support.messages import fix_order, fix_report

CONFIG = """
streams:
  - {name: feed, protocol: itch50, filter: udp dst port 26400}
  - {name: orders, protocol: fix, filter: tcp port 9876}
paths:
  - name: trade
    timeout: 10ms
    steps:
      - {name: tick, stream: feed, id: symbol}
      - {name: order, stream: orders, type: D, id: Symbol, match: last_before, becomes: ClOrdID}
      - {name: ack, stream: orders, type: "8", id: ClOrdID}
alerts: [{name: slow, path: trade, metric: max, above: 1us}]
"""


@pytest.fixture(scope="module")
def appliance(tmp_path_factory):
    """Every fourth order is for a symbol that has no ticks."""
    link, records = Connection(), []
    for n in range(1, 201):
        time = T0 + n * 50 * MS
        records += [(time, ticks(n, symbol="WREN")),
                    (time + 9 * US + n, link.send(fix_order(n, f"ORD-{n}", (55, "WREN" if n % 4 else "LARK")))),
                    (time + 50 * US, link.reply(fix_report(n, f"ORD-{n}")))]
    with Appliance(CONFIG, replay=[write_packets(tmp_path_factory.mktemp("inferred") / "desk.pcap", records)]) as one:
        yield one


def test_sql(appliance):
    rows = appliance.database.rows
    assert rows("SELECT inferred_hops FROM paths") == [(["tick->order", "total"],)]
    assert rows("SELECT status, inferred, count(*) FROM journeys GROUP BY 1, 2 ORDER BY 1") == [
        ("complete", True, 150), ("filtered", False, 50)]
    assert rows("SELECT DISTINCT hop, inferred FROM hop_latencies ORDER BY 1") == [
        ("order->ack", False), ("tick->order", True)]
    assert rows("SELECT path, step, matched, unmatched, unmatched_share FROM matches") == [
        ("trade", "order", 150, 50, 0.25)]
    assert rows("SELECT inferred FROM alerts WHERE name = 'slow'") == [(True,)]


def test_the_api_and_the_metrics(appliance):
    [path] = appliance.get("live")["paths"]
    assert path["matches"] == [{"step": "order", "matched": 150, "unmatched": 50, "unmatched_share": 0.25}]
    assert [hop["inferred"] for hop in (*path["hops"], path["total"])] == [True, False, True]
    assert [appliance.get("paths/trade/series", hop=hop)["inferred"] for hop in (0, 1)] == [True, False]
    journey = appliance.get("paths/trade/journeys")["journeys"][0]
    assert journey["inferred"] and [step["inferred"] for step in journey["steps"]] == [False, True, False]
    lines = appliance.request("/metrics").text.splitlines()
    assert 'hopstitch_step_unmatched_total{path="trade",step="order"} 50' in lines
    assert [line[-1] for line in lines if line.startswith("hopstitch_hop_inferred{")] == ["1", "0", "1"]


def test_the_page(appliance, browser):
    panels = {"search?id=ORD-7": ["Waterfall"], "path": ["Heatmap", "Journeys", "Hops"], "alerts": ["History"],
              "overview": ["Steps of trade"]}
    with browser.page(appliance.url) as page:
        for route, titles in panels.items():
            page.goto(f"/#/{route}")
            for title in titles:
                page.getByLabel(title, exact=True).getByText("inferred", exact=True).first().waitFor()
        diagram = page.getByLabel("Steps of trade", exact=True)
        assert diagram.getByText("inferred", exact=True).count() == diagram.getByText("25%", exact=True).count() == 1
