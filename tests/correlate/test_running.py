"""The live appliance's threads, signals and idle time."""

import contextlib
import os
import signal
import socket
import time
from pathlib import Path

from support.appliance import IDLE_CONFIG, Appliance
from support.messages import tap
from support.programs import hopstitch


def work(seq, count=1):
    now = time.time_ns()
    return tap(seq, [mark for n in range(seq * count, (seq + 1) * count)
                     for mark in (("begin", now, n), ("end", now + 1234, n))])


def path_of(appliance):
    return appliance.get("summary")["paths"][0]


def threads_of(process):
    for thread in Path(f"/proc/{process.pid}/task").iterdir():
        with contextlib.suppress(OSError):  # an HTTP connection's thread may have ended
            yield (thread / "comm").read_text().strip(), os.sched_getaffinity(int(thread.name))


def test_idle_time_closes_a_lone_journey():
    with Appliance(IDLE_CONFIG) as appliance:
        appliance.send(work(0))
        appliance.wait_for(lambda: path_of(appliance)["journeys"]["complete"] == 1, "the journey to close")
        assert path_of(appliance)["total"]["max_ns"] == 1234


def test_sigterm_stores_all_that_was_received_with_cores_assigned():
    core = max(os.sched_getaffinity(0))
    config = IDLE_CONFIG.replace("lateness: 1s", f"lateness: 1h\ncorrelators: [{core}, {core}]")
    with Appliance(config) as appliance:
        cores = dict(threads_of(appliance.process))
        appliance.send(*[work(seq, 20) for seq in range(50)])
        appliance.stop()
        assert appliance.database.rows("SELECT latency_ns, count(*) FROM hopstitch.hop_latencies GROUP BY 1") == [
            (1234, 1000)]
    if len(os.sched_getaffinity(0)) > 1:
        assert {name for name, allowed in cores.items() if core in allowed} == {"correlate"}


def test_datagrams_that_the_appliance_dropped_are_not_blamed_on_the_tap():
    with Appliance(IDLE_CONFIG.replace('TAP_PORT"', 'TAP_PORT", buffer: 64kB').replace("1s", "20s")) as appliance:
        appliance.send(work(0))
        appliance.wait_for(lambda: appliance.get("summary")["streams"][0]["messages"], "the first datagram")
        appliance.process.send_signal(signal.SIGSTOP)
        appliance.send(*[work(seq, 20) for seq in range(1, 2000)])
        appliance.process.send_signal(signal.SIGCONT)
        dropped = appliance.wait_for(lambda: appliance.get("summary")["sources"][0]["dropped"], "the drops to show")
        appliance.send(work(2000))
        appliance.stop()
        incidents = appliance.database.rows("SELECT kind, sum(count) FROM hopstitch.incidents GROUP BY 1")
    assert [row for row in incidents if row[0] != "microburst"] == [("own_drop", dropped)]


def test_a_busy_port_or_a_missing_core_is_one_line(tmp_path):
    config = tmp_path / "c.yaml"
    config.write_text(IDLE_CONFIG.replace("TAP_PORT", "7"))
    with socket.create_server(("127.0.0.1", 0)) as busy:
        address = f"127.0.0.1:{busy.getsockname()[1]}"
        words = ["run", "-c", config, "--listen", address, "--data-dir", tmp_path / "data"]
        line, = hopstitch(*words, status=2).stderr.splitlines()
        assert address in line
        config.write_text(config.read_text() + "correlators: [1000]")
        line, = hopstitch(*words, status=2).stderr.splitlines()
        assert "core 1000 does not exist" in line
