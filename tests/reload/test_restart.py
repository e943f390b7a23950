"""Open journeys across a stop and a start."""

import time

import pytest
from support.appliance import Appliance
from support.messages import tap
from support.reloading import rewrite, totals

CONFIG = """
sources: [{name: taps, udp: "127.0.0.1:TAP_PORT"}]
streams: [{name: app, protocol: tap}]
lateness: LATENESS
paths:
  - name: work
    timeout: TIMEOUT
    steps:
      - {name: begin, stream: app, type: begin, id: id}
      - {name: child, stream: app, type: child, id: id, becomes: link}
      - {name: end, stream: app, type: end, id: id}
"""
PATIENT = CONFIG.replace("TIMEOUT", "1h").replace("LATENESS", "1s")


class Program:
    def __init__(self, appliance):
        self.appliance, self.seq = appliance, 0

    def mark(self, point, *ids):
        self.appliance.send(tap(self.seq, [(point, time.time_ns(), *ids)]))
        self.seq += 1

    def begin(self, numbers):
        for number in numbers:
            self.mark("begin", number)
            self.mark("child", number, f"a long child ID {number}")

    def end(self, numbers):
        for number in numbers:
            self.mark("end", f"a long child ID {number}")


def outcomes(appliance):
    rows = appliance.database.rows("SELECT status, reason, count(*) FROM journeys GROUP BY 1, 2")
    return {(status, reason): count for status, reason, count in rows}


def gaps(appliance):
    return appliance.database.rows("SELECT cause, journeys FROM gaps ORDER BY cause")


def test_open_journeys_complete_after_restarts_and_none_is_stored_twice():
    with Appliance(PATIENT) as appliance:
        program = Program(appliance)
        program.begin(range(30))
        program.end(range(10))
        appliance.stop()
        assert outcomes(appliance) == {("complete", None): 10}
        appliance.start().stop()
        rewrite(appliance, "correlators: [0, 0, 0]" + PATIENT.replace("1h", "2h"))
        appliance.start()
        program.end(range(5, 29))
        appliance.wait_for(lambda: outcomes(appliance) == {("complete", None): 29}, "the journeys")
        appliance.wait_for(lambda: totals(appliance, "paths", "work")["open"] == 1, "the one that stays open")
        assert totals(appliance, "paths", "work")["duplicates"] == 5
        appliance.stop()
        assert gaps(appliance) == [("restart", None)]
        assert appliance.database.value("SELECT count FROM percentiles('work', 'total')") == 29


def test_what_may_have_been_answered_while_we_were_away_is_our_own_loss():
    with Appliance(CONFIG.replace("TIMEOUT", "3s").replace("LATENESS", "1s")) as appliance:
        program = Program(appliance)
        program.begin(range(20))
        appliance.stop()
        appliance.start()
        program.begin([20])
        program.end([20])
        appliance.wait_for(lambda: sum(outcomes(appliance).values()) == 21, "the timeout")
        assert outcomes(appliance) == {("complete", None): 1, ("lost", "own_drop"): 20}


def test_a_lateness_longer_than_the_restart_loses_nothing():
    with Appliance(CONFIG.replace("TIMEOUT", "1h").replace("LATENESS", "10m")) as appliance:
        program = Program(appliance)
        program.begin(range(20))
        appliance.stop()
        appliance.start()
        program.end(range(10))
        appliance.wait_for(lambda: totals(appliance, "streams", "app")["messages"] == 10, "the first answers")
        time.sleep(0.5)
        program.end(range(10, 20))
        appliance.stop()
        assert outcomes(appliance) == {("complete", None): 20}


def test_an_answer_that_may_be_on_its_way_at_a_stop_is_not_missing():
    with Appliance(CONFIG.replace("TIMEOUT", "10ms").replace("LATENESS", "10m")) as appliance:
        program = Program(appliance)
        program.begin(range(20))
        time.sleep(0.05)
        program.begin([20])
        program.end([20])
        appliance.stop()
        assert {reason for _, reason in outcomes(appliance)} - {None} == {"own_drop"}


@pytest.mark.parametrize("trouble, lost, words", [
    ("path", 20, "their paths have changed"), ("damage", None, "it is damaged"),
    ("version", None, "from a newer release")])
def test_journeys_that_cannot_be_carried_are_a_gap(trouble, lost, words):
    with Appliance(PATIENT) as appliance:
        program = Program(appliance)
        program.begin(range(20))
        appliance.stop()
        file = appliance.data_dir / "snapshot"
        saved = file.read_bytes()
        if trouble == "path":
            rewrite(appliance, PATIENT.replace("name: end", "name: done"))
        else:
            file.write_bytes(saved[:-9] if trouble == "damage" else saved[:7] + b"\x63" + saved[8:])
        appliance.start()
        assert words in appliance.log and not file.exists()
        program.begin([20])
        program.end([20])
        appliance.stop()
        assert gaps(appliance) == [("open_journeys", lost), ("restart", None)]
        assert outcomes(appliance) == {("complete", None): 1}
