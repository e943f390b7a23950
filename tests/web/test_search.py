"""Searching by fields and by the parts of an ID, in the database and in memory."""

import time

import pytest
from support import reloading, two_firms
from support.appliance import IDLE_CONFIG, Appliance
from support.frames import write_packets
from support.messages import tap

ORDERS = two_firms.orders()[:100]


@pytest.fixture(scope="module")
def capture(tmp_path_factory):
    return write_packets(tmp_path_factory.mktemp("search") / "in.pcap", two_firms.records(ORDERS))


def found(appliance, **question):
    return [(one["path"], one["id"], one["status"]) for one in appliance.get("journeys", **question)["journeys"]]


def test_by_fields_and_in_a_period(capture):
    with Appliance(two_firms.CONFIG, replay=[capture]) as appliance:
        wanted = [order for order in reversed(ORDERS[20:70])
                  if order.symbol == "VOD" and order.fields["Account"] == "A1"]
        answer = appliance.get("journeys", where=["Symbol=VOD", "Account=A1"],
                               from_=ORDERS[20].time, to=ORDERS[70].time)
        assert wanted and [one["fields"] for one in answer["journeys"]] == [order.fields for order in wanted]
        assert (answer["more"], answer["gaps"], answer["source"]) == (False, [], "database")
        assert appliance.get("journeys/" + answer["journeys"][0]["key"])["journey"] == answer["journeys"][0]
        assert len(found(appliance, id="ORD-17")) == 4
        cut = appliance.get("journeys", id="FIRM2", limit=3)
        assert cut["more"] and [one["id"] for one in cut["journeys"]] == [f"FIRM2|ORD-{n}" for n in (49, 48, 47)]
        for where, status in ("Acount=1", 422), ("Price=1", 422), ("Account", 400), (["Symbol=A", "Symbol=B"], 400):
            assert appliance.request("journeys", where=where).status == status
        stored = appliance.get("journeys", id="FIRM1|ORD-17")["journeys"]
        with appliance.database_away():
            appliance.wait_for(lambda: not appliance.get("live")["database"]["up"], "the database to be missed")
            assert appliance.get("journeys", where="Text=" + ORDERS[34].fields["Text"])["journeys"] == stored


def test_a_lost_journey_that_only_memory_has_is_listed_with_the_stored(capture):
    with Appliance(two_firms.CONFIG.replace("    by:", "    keep: none\n    by:"), replay=[capture]) as appliance:
        assert {("sending", "ORD-17", "complete"), ("round_trip", "FIRM1|ORD-17", "lost")} <= set(
            found(appliance, id="ORD-17"))
        assert not found(appliance, id="RD-17")
        assert [(gap["cause"], gap["path"]) for gap in appliance.get("journeys", id="1")["gaps"]] == [
            ("keep", "round_trip")]


def test_a_reload_that_changes_fields_loses_no_journey():
    def config(fields):
        return IDLE_CONFIG.replace("20ms", "60s") + f"    keep: none\n    fields: [{fields}]\n"

    def fields_of(id):
        [journey] = appliance.wait_for(lambda: appliance.get("journeys", id=id)["journeys"], id)
        return journey["status"], journey["fields"]

    with Appliance(config("thread, begin.host")) as appliance:
        now_ns = time.time_ns()
        appliance.send(tap(0, [("begin", now_ns, "done"), ("end", now_ns + 5, "done"), ("begin", now_ns + 9, "open")]))
        assert fields_of("done") == ("complete", {"thread": "main", "begin.host": "trader"})
        reloading.reload(appliance, config("begin.host, end.process, begin.process"))
        appliance.send(tap(1, [("end", time.time_ns(), "open")]))
        kept = {"begin.host": "trader", "end.process": None, "begin.process": None}
        assert fields_of("done") == ("complete", kept)
        assert fields_of("open") == ("complete", kept | {"end.process": "strategy"})
