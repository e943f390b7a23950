"""Two hosts' real forwarders, of which one pauses or has a wrong clock, and the live appliance that they send to."""

import struct
import time

import pytest
from support.alerting import firing
from support.appliance import Appliance

SECOND = 10**9
CONFIG = """
sources: [{name: taps, udp: "127.0.0.1:TAP_PORT"}]
streams: [{name: app, protocol: tap}]
lateness: 500ms
paths:
  - name: p
    timeout: 2s
    steps:
      - {name: asked, stream: app, where: {host: good}, id: id}
      - {name: answered, stream: app, where: {host: odd}, id: id}
alerts: [{name: clock, metric: clock_fault}, {name: drops, metric: drops}]
"""


class Floor:
    def __init__(self, appliance, hosts, stepped_clock):
        self.appliance, self.lead, self.count = appliance, hosts[1].folder / "lead", 0
        self.lead.write_bytes(bytes(8))
        to = ("--to", f"127.0.0.1:{appliance.tap_port}", "--heartbeat", "100ms")
        hosts[0].forwarder(*to, "--host", "good")
        self.forwarder = hosts[1].forwarder(*to, "--host", "odd", env={**stepped_clock, "CLOCK_LEAD": self.lead})
        self.programs, self.order = [host.start("obey") for host in hosts], hosts[0].order

    def path(self):
        return self.appliance.get("summary")["paths"][0]

    def trade_until(self, condition, what):
        def trade():
            for program in self.programs:
                self.order(program, 1)
            self.count += 1
            return condition()
        self.appliance.wait_for(trade, what)

    def step_clock(self, lead_ns):
        with open(self.lead, "r+b") as lead:
            lead.write(struct.pack("<q", lead_ns))
        time.sleep(0.1)

    def reasons(self):
        return {reason for reason, count in self.path()["reasons"].items() if count}


@pytest.fixture
def floor(host, stepped_clock):
    (host.folder / "odd").mkdir()
    other = type(host)(host.folder / "odd", host.subject)
    other.processes = host.processes
    with Appliance(CONFIG) as appliance:
        made = Floor(appliance, [host, other], stepped_clock)
        made.trade_until(lambda: made.path()["journeys"]["complete"], "the first journey")
        yield made


def test_a_paused_forwarder_is_our_own_loss(floor):
    floor.forwarder.pause()
    floor.trade_until(lambda: "drops" in firing(floor.appliance), "the silence to be seen")
    floor.forwarder.resume()
    count = floor.count
    floor.trade_until(lambda: sum(floor.path()["journeys"].values()) > count + 60, "the pause's journeys")
    assert floor.reasons() == {"own_drop"}
    assert not any(clock["faults"] for clock in floor.appliance.get("summary")["clocks"])


@pytest.mark.parametrize("lead_ns", [-5 * SECOND, 3600 * SECOND])
def test_a_clock_that_steps_is_that_hosts_fault_until_it_comes_back(floor, lead_ns):
    floor.step_clock(lead_ns)
    floor.trade_until(lambda: floor.reasons() and "clock" in firing(floor.appliance), "the fault")
    assert firing(floor.appliance)["clock"]["subject"] == "odd"
    floor.step_clock(0)
    count = floor.count
    floor.trade_until(lambda: "clock" not in firing(floor.appliance) and sum(floor.path()["journeys"].values()) > count,
                      "its end")
    assert "no_reply" not in floor.reasons() and "clock_fault" in floor.reasons()
    assert floor.appliance.get("summary")["packets"]["clock_steps"] == 0 and "host odd" in floor.appliance.log
