"""The store inside the real `hopstitch run`."""

import contextlib
import itertools
import time

from support.appliance import IDLE_CONFIG, Appliance
from support.messages import tap

numbers = itertools.count()


def send_journeys(appliance, ids):
    """Journey n takes 1000 + n ns."""
    now_ns = time.time_ns()
    marks = [mark for n in ids for mark in [("begin", now_ns + n, f"id{n}"), ("end", now_ns + 2 * n + 1000, f"id{n}")]]
    appliance.send(tap(next(numbers), marks))


def is_spooled(appliance, text):
    return any(text in file.read_bytes() for file in appliance.data_dir.glob("spool/*.batch"))


def test_journeys_outlive_an_absent_database_a_kill_and_a_sigterm():
    with Appliance(IDLE_CONFIG) as appliance:
        with appliance.database_away():
            send_journeys(appliance, range(10))
            appliance.wait_for(lambda: all(is_spooled(appliance, b"id%d" % n) for n in range(10)), "the spool")
            appliance.process.kill()
            appliance.process.wait()
        appliance.start()
        send_journeys(appliance, range(10, 20))
        appliance.wait_for(lambda: appliance.get("summary")["sources"][0]["packets"], "the datagram")
        appliance.stop()
        database = appliance.database
        assert database.rows("SELECT message_id, latency_ns FROM hop_latencies ORDER BY 2") == [
            (f"id{n}", 1000 + n) for n in range(20)]
        assert database.rows("SELECT crashed, journeys FROM runs ORDER BY started") == [(True, 10), (False, 10)]
        assert database.rows("SELECT cause FROM gaps") == [("crash",)]
        assert database.value("SELECT count(*) FROM alerts WHERE resolved_ns IS NULL") == 0


def test_the_dashboard_works_from_memory_until_the_database_first_answers():
    appliance = Appliance(IDLE_CONFIG)
    with contextlib.closing(appliance):
        with appliance.database_away():
            send_journeys(appliance.start(), range(10))
            appliance.wait_for(lambda: appliance.get("live")["paths"][0]["journeys"]["complete"] == 10, "the journeys")
            assert appliance.get("paths/work/journeys")["source"] == "memory"
            assert [alert["name"] for alert in appliance.get("alerts")["firing"]] == ["database_down"]
            assert appliance.request("/healthz").json["status"] == "degraded"
        appliance.wait_for(lambda: appliance.request("/healthz").json["status"] == "ok", "the database")
        appliance.stop()
        assert appliance.database.value("SELECT count(*) FROM journeys") == 10
