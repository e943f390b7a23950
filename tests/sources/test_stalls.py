"""The appliance stands still, and then finds a backlog in each of its sources."""

import contextlib
import os
import signal
import threading

import pytest
from support.appliance import Appliance
from support.network import private_network
from support.two_sides import OUTCOMES, SECOND_PAIR, TwoSides, two_sides_config

CORES = sorted(os.sched_getaffinity(0))
PORT = 'dpdk: "net_af_packet0,iface=near"'
SOURCES = {
    "one thread": "[{name: out, interface: near}, {name: back, interface: near2}]",
    "two threads": f"[{{name: out, interface: near, cores: [{CORES[-1]}]}}, {{name: back, interface: near2}}]",
    "a port with a switch's stamps": f"[{{name: out, {PORT}}}, {{name: back, interface: near2}}]",
}


def stall(config, stamped=False):
    """Returns the count of orders, their outcomes, the kinds of incident, and the summary."""
    with contextlib.ExitStack() as stack:
        network = stack.enter_context(private_network())
        network.ip(*SECOND_PAIR)
        appliance = stack.enter_context(Appliance(config, network=network))
        desk = TwoSides(network, stamped)
        desk.trade(50)
        appliance.process.send_signal(signal.SIGSTOP)
        try:
            desk.trade(900, most_seconds=2)
        finally:
            appliance.process.send_signal(signal.SIGCONT)
        desk.trade(150)

        def accounted():
            summary = appliance.get("summary")
            return sum(s["packets"] + s["dropped"] for s in summary["sources"]) == desk.sent and summary

        summary = appliance.wait_for(accounted, "every packet")
        appliance.stop()
        kinds = appliance.database.rows("SELECT DISTINCT kind::text FROM incidents WHERE kind <> 'feed_gap'")
        return desk.orders, appliance.database.rows(OUTCOMES), {kind for kind, in kinds}, summary


@pytest.mark.parametrize("name", SOURCES)
def test_a_stall_changes_nothing_when_the_kernel_keeps_every_packet(name):
    stamped = "stamps" in name
    orders, outcomes, kinds, summary = stall(two_sides_config(SOURCES[name], "metamako" if stamped else "source"),
                                             stamped)
    assert (outcomes, kinds) == ([("complete", None, orders)], set())
    feed = summary["streams"][1]
    assert (feed["messages"], feed["missing"], feed["own_missing"]) == (orders, 0, 0)


@pytest.mark.parametrize("sources", [
    "[{name: out, interface: near}, {name: back, interface: near2, buffer: 1MiB}]",
    "[{name: out, interface: near, buffer: 1MiB}, {name: back, interface: near2, buffer: 1MiB}]",
    f"[{{name: out, {PORT}}}, {{name: back, interface: near2}}]",
], ids=["one drops", "both drop", "stamped when polled"])
def test_what_a_stall_spoils_is_our_own_loss(sources):
    _, outcomes, kinds, summary = stall(two_sides_config(sources))
    assert kinds == {"own_drop"}
    assert {reason for _, reason, _ in outcomes} <= {None, "own_drop"}
    assert [stream["missing"] for stream in summary["streams"]] == [0, 0]


def test_no_source_watches_alone_at_the_start_or_the_stop():
    with private_network() as network:
        network.ip(*SECOND_PAIR)
        desk, closed = TwoSides(network), threading.Event()

        def trade():
            while not closed.is_set():
                desk.trade(1)

        trader = threading.Thread(target=trade)
        trader.start()
        try:
            with Appliance(two_sides_config(SOURCES["two threads"]), network=network) as appliance:
                appliance.wait_for(lambda: appliance.database.rows(OUTCOMES), "journeys")
                appliance.stop()
                outcomes = {row[:2]: row[2] for row in appliance.database.rows(OUTCOMES)}
        finally:
            closed.set()
            trader.join()
    # The stop may fall between an order and its answer.
    assert outcomes.pop(("complete", None)) and sum(outcomes.values()) <= 1
