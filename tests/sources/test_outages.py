"""An interface goes away under a running appliance, and comes back."""

import contextlib
import os
import signal
import socket
import time

import pytest
from support.appliance import IDLE_CONFIG, Appliance
from support.messages import tap
from support.network import private_network
from support.two_sides import OUTCOMES, SECOND_PAIR, TwoSides, two_sides_config

CORES = sorted(os.sched_getaffinity(0))
REMOVED = ["link del near2"], SECOND_PAIR
SET_DOWN = ["link set near2 down"], ["link set near2 up"]
UNPLUGGED = ["link set far2 down"], ["link set far2 up"]
GAPS = "SELECT subject, begin_ns, end_ns FROM gaps WHERE cause = 'source_down'"
ALERTS = "SELECT name, subject, severity::text, cause::text FROM alerts"


@contextlib.contextmanager
def running(config, *setup):
    with private_network() as network:
        network.ip(*SECOND_PAIR, *setup)
        with Appliance(config, network=network) as appliance:
            yield network, appliance


def wait_for_health(appliance, status, *problems):
    wanted = {"status": status, "problems": list(problems)}
    appliance.wait_for(lambda: appliance.get("/healthz") == wanted, f"/healthz to say {status}")


def wait_for_packets(appliance, count):
    appliance.wait_for(lambda: appliance.get("summary")["packets"]["received"] >= count, "every packet")
    assert appliance.get("summary")["packets"]["received"] == count


@pytest.mark.parametrize("back, outage", [
    ("interface: near2", REMOVED),
    ("interface: near2", SET_DOWN),
    (f'dpdk: "net_af_packet0,iface=near2", queues: 2, ring: 1024, cores: [{CORES[0]}, {CORES[-1]}]', REMOVED),
    ('dpdk: "net_pcap0,rx_iface=near2"', REMOVED),
], ids=["removed", "set down", "af_packet on two cores", "net_pcap"])
def test_what_is_missed_meanwhile_is_our_own_loss(back, outage):
    config = two_sides_config(f"[{{name: out, interface: near}}, {{name: back, {back}}}]", timeout="200ms")
    with running("lateness: 1s\n" + config) as (network, appliance):
        desk = TwoSides(network)
        desk.trade(50)
        wait_for_packets(appliance, desk.sent)
        network.ip(*outage[0])
        desk.wires[1], down_ns = None, time.time_ns()
        desk.trade(100)
        wait_for_health(appliance, "degraded", "source")
        assert [alert["name"] for alert in appliance.get("alerts")["firing"]] == ["source_down"]
        appliance.wait_for(lambda: appliance.database.rows(OUTCOMES)[1:], "lost journeys, while it is still down")
        desk.trade(50)
        up_ns = time.time_ns()
        network.ip(*outage[1])
        wait_for_health(appliance, "ok")
        desk.wires[1] = network.wire("far2")
        desk.trade(50)
        wait_for_packets(appliance, desk.sent)
        streams = appliance.get("summary")["streams"]
        appliance.stop()
        rows = appliance.database.rows
        assert rows(OUTCOMES) == [("complete", None, 100), ("lost", "own_drop", 150)]
        assert rows("SELECT kind FROM incidents WHERE kind <> 'own_drop' AND line IS NULL") == []
        assert [stream["missing"] for stream in streams] == [0, 0]
        assert rows(ALERTS) == [("source_down", "back", "critical", "recovered")]
        (subject, begin_ns, end_ns), = rows(GAPS)
        assert subject == "back" and begin_ns < down_ns and up_ns < end_ns


def test_an_order_that_is_not_answered_afterwards_is_no_reply_again():
    config = two_sides_config("[{name: out, interface: near}, {name: back, interface: near2}]", timeout="200ms")
    with running(config) as (network, appliance):
        desk = TwoSides(network)
        desk.trade(10)
        network.ip(*UNPLUGGED[0])
        wait_for_health(appliance, "degraded", "source")
        network.ip(*UNPLUGGED[1])
        wait_for_health(appliance, "ok")
        desk.wires[1] = network.wire("far2")

        def blamed():
            desk.trade(1, answered=False)
            return ("lost", "no_reply") in [row[:2] for row in appliance.database.rows(OUTCOMES)]

        appliance.wait_for(blamed, "a no_reply")


def test_an_outage_that_came_and_went_during_a_stall_is_seen():
    with running(two_sides_config("[{name: back, interface: near2}]")) as (network, appliance):
        appliance.process.send_signal(signal.SIGSTOP)
        network.ip(*SET_DOWN[0], *SET_DOWN[1])
        appliance.process.send_signal(signal.SIGCONT)
        appliance.wait_for(lambda: [end for *_, end in appliance.database.rows(GAPS) if end], "a gap that has ended")


@pytest.mark.parametrize("keys", ['udp: "233.252.0.9:7700", join_on: near2', 'udp: "233.252.0.9:7700"'])
def test_a_group_is_joined_again(keys):
    addressed = ["address add 192.0.2.7/24 dev near2", "route add 233.252.0.0/24 dev near2"]
    config = IDLE_CONFIG.replace('udp: "127.0.0.1:TAP_PORT"', keys)
    with running(config, *addressed) as (network, appliance):
        network.ip(*REMOVED[0])
        wait_for_health(appliance, "degraded", "source")
        network.ip(*REMOVED[1], *addressed)
        wait_for_health(appliance, "ok")
        network.socket(socket.AF_INET).sendto(tap(0, []), ("233.252.0.9", 7700))
        wait_for_packets(appliance, 1)
