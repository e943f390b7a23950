"""Two live appliances write to one database, each under its own name."""

import time

from support import messages
from support.appliance import IDLE_CONFIG, Appliance


def test_sql_adds_them_up_and_each_dashboard_shows_its_own():
    with Appliance("name: a" + IDLE_CONFIG) as a, Appliance("name: b" + IDLE_CONFIG, database=a.database) as b:
        now = time.time_ns()
        planted = {a: (3, 100), b: (5, 200)}
        for appliance, (count, latency) in planted.items():
            marks = [mark for n in range(count) for mark in (("begin", now, n), ("end", now + latency, n))]
            appliance.send(messages.tap(0, marks))
        together = "SELECT count, min_ns, max_ns FROM percentiles('work', 'total')"
        a.wait_for(lambda: a.database.rows(together) == [(8, 100, 200)], "both to be stored")
        assert a.database.rows("SELECT appliance, count(*) FROM journeys GROUP BY 1 ORDER BY 1") == [("a", 3), ("b", 5)]
        for appliance, (count, latency) in planted.items():
            period = {"from_": now - 3600 * 10**9, "to": now + 10**9}
            total = appliance.get("paths/work/hops", **period)["total"]["latency"]
            assert (total["count"], total["min_ns"], total["max_ns"]) == (count, latency, latency)
            assert [journey["total_ns"] for journey in appliance.get("journeys", id="1")["journeys"]] == [latency]
