"""Each time in which the appliance was blind is one row of `gaps`."""

import socket
import subprocess
import time

import pytest
from support.appliance import IDLE_CONFIG, Appliance
from support.messages import tap
from support.planting import HOUR, NS, Plant
from support.postgres import new_database


def send_one(appliance, number, points=("begin", "end")):
    """Gives bounds on when the appliance received it, once the database knows that it has."""
    before_ns = time.time_ns()
    appliance.send(tap(number, [(point, before_ns, f"id{number}") for point in points]))
    stored = "SELECT 1 FROM hopstitch_private.runs WHERE last_packet_ns >= %s"
    appliance.wait_for(lambda: appliance.database.rows(stored, before_ns), "the packet")
    return before_ns, time.time_ns()


def kill(appliance):
    appliance.process.kill()
    appliance.process.wait()


@pytest.mark.parametrize("end, cause", [(Appliance.stop, "restart"), (kill, "crash")])
def test_one_row_from_the_last_packet_to_the_next(end, cause):
    with Appliance(IDLE_CONFIG) as appliance:
        database = appliance.database
        last = send_one(appliance, 0)
        end(appliance)
        with socket.socket(type=socket.SOCK_DGRAM) as in_the_way:
            in_the_way.bind(("127.0.0.1", appliance.tap_port))
            for _ in range(2):
                assert subprocess.run(appliance.command, capture_output=True, timeout=60).returncode != 0
        assert database.value("SELECT count(*) FROM runs") == 1
        appliance.start().stop()
        assert database.rows("SELECT cause, end_ns FROM gaps") == [(cause, None)]
        first = send_one(appliance.start(), 1)
        send_one(appliance, 2)
        appliance.stop()
        [(found, begin_ns, end_ns)] = database.rows("SELECT cause, begin_ns, end_ns FROM gaps")
        assert found == cause and begin_ns <= last[1] and first[0] <= end_ns <= first[1]
        assert begin_ns >= last[0] - (3 * NS if cause == "crash" else 0)
        assert database.value("SELECT count(*) FROM runs") == 3


def test_a_crash_begins_with_the_oldest_journey_that_it_lost():
    with Appliance(IDLE_CONFIG.replace("20ms", "1h").replace("lateness: 1s", "")) as appliance:
        opened = send_one(appliance, 0, ["begin"])
        time.sleep(2)
        send_one(appliance, 1)
        kill(appliance)
        appliance.start()
        [(begin_ns,)] = appliance.database.rows("SELECT begin_ns FROM gaps WHERE cause = 'crash'")
        assert opened[0] - 3 * NS < begin_ns <= opened[0]


def test_so_does_one_of_a_run_that_took_that_journey_over_and_stored_nothing():
    with Appliance(IDLE_CONFIG.replace("20ms", "1h").replace("lateness: 1s", "")) as appliance:
        opened = send_one(appliance, 0, ["begin"])
        time.sleep(1)
        send_one(appliance, 1)
        appliance.stop()
        kill(appliance.start())
        appliance.start()
        [(begin_ns,)] = appliance.database.rows("SELECT begin_ns FROM gaps WHERE cause = 'crash'")
        assert opened[0] - 3 * NS < begin_ns <= opened[0]


@pytest.mark.parametrize("end", [Plant.close, Plant.kill])
def test_a_blind_time_that_is_told_of_is_open_while_it_lasts(tmp_path, end):
    database, begin_ns = new_database(), HOUR * NS
    rows = "SELECT subject, begin_ns, end_ns, journeys FROM gaps WHERE cause = 'source_down' ORDER BY 1"
    with Plant(tmp_path, dsn=database.dsn) as plant:
        plant.ask("blind", 1, begin_ns, 0, 0)
        plant.ask("blind", 2, begin_ns, 0, 0)
        plant.ask("flush")
        assert database.rows(rows) == [("port1", begin_ns, None, None), ("port2", begin_ns, None, None)]
        plant.ask("blind", 1, begin_ns, begin_ns + 5, 7)
        plant.ask("idle", HOUR + 9)
        plant.ask("flush")
        end(plant)
    Plant(tmp_path, dsn=database.dsn).close()
    ended, left_open = database.rows(rows)
    assert ended == ("port1", begin_ns, begin_ns + 5, 7) and left_open[2] >= begin_ns + 9 * NS
    assert database.value("SELECT sum(value) FROM ledger WHERE stage = 'store' AND counter = 'dropped'") == 0
