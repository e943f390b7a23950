"""What `hopstitch run`, the hub and hoptapd tell systemd."""

import os
import select
import signal
import socket
import subprocess

import pytest
from support import fleet
from support.appliance import IDLE_CONFIG, Appliance, Hub
from support.postgres import new_database
from support.programs import BUILD


@pytest.fixture(params=["file", "abstract"])
def systemd(request, tmp_path_factory):
    path = str(tmp_path_factory.mktemp("n") / "notify")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind(path if request.param == "file" else "\0" + path)
        listener.settimeout(60)
        yield listener, {"NOTIFY_SOCKET": path if request.param == "file" else "@" + path, "WATCHDOG_USEC": "40000"}


def remaining(listener):
    while select.select([listener], [], [], 0)[0]:
        yield listener.recv(100)


def next_news(listener):
    while (said := listener.recv(100)) == b"WATCHDOG=1":
        continue
    return said


def hoptapd(folder, environment):
    return subprocess.Popen([BUILD / "hoptapd", "--write", folder / "marks.pcap", "--dir", folder / "rings"],
                            env=os.environ | environment)


def test_hoptapd_is_ready_and_then_shows_life(systemd, tmp_path):
    listener, environment = systemd
    with hoptapd(tmp_path, environment) as process:
        try:
            assert [listener.recv(100) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]
        finally:
            process.terminate()
    assert process.returncode == 0


def test_a_watchdog_meant_for_another_process_is_left_alone(systemd, tmp_path):
    listener, environment = systemd
    with hoptapd(tmp_path, environment | {"WATCHDOG_PID": "1"}) as process:
        try:
            assert listener.recv(100) == b"READY=1"
        finally:
            process.terminate()
    assert not list(remaining(listener))


def test_a_failed_start_is_never_ready(systemd, tmp_path):
    listener, environment = systemd
    assert hoptapd(tmp_path / "absent", environment).wait() == 2
    assert not list(remaining(listener))


@pytest.mark.parametrize("systemd", ["file"], indirect=True)
def test_the_appliance_is_ready_then_shows_life_then_says_that_it_stops(systemd, monkeypatch):
    listener, environment = systemd
    appliance = Appliance(IDLE_CONFIG)  # first, or the tests' PostgreSQL would answer too
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    with appliance:
        assert [listener.recv(100) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]
        appliance.process.terminate()
        assert next_news(listener) == b"STOPPING=1"
        assert appliance.process.wait() == 0


@pytest.mark.parametrize("systemd", ["file"], indirect=True)
def test_the_hub_shows_life_with_its_shard_up_or_down_and_a_hang_up_stops_it_in_good_order(systemd, monkeypatch):
    listener, environment = systemd
    with Appliance(IDLE_CONFIG) as shard:
        hub = Hub(IDLE_CONFIG, database=new_database())
        fleet.shard(hub.database, "add", "only", shard.database.dsn)
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    with hub:
        assert next_news(listener) == b"READY=1"
        assert listener.recv(100) == b"WATCHDOG=1"
        with shard.database_away():
            hub.wait_for(lambda: listener.recv(100) == b"WATCHDOG=1" and "is down" in hub.log, "the warning")
            assert set(remaining(listener)) <= {b"WATCHDOG=1"}
            assert listener.recv(100) == b"WATCHDOG=1"
        hub.process.send_signal(signal.SIGHUP)
        assert next_news(listener) == b"STOPPING=1"
        assert hub.process.wait() == 0
