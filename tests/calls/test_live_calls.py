"""A real program's calls, through hoptapd into a running appliance and out of its API."""

import os
import subprocess

import pytest
from support.appliance import Appliance
from support.calls import by_path, compile_traced
from support.tap import Forwarder

SOURCE = """
#include <hoptap.h>
#include <unistd.h>
#define REAL __attribute__((noinline))
REAL static void lock(void) { usleep(1000); }
REAL static void parse(void) { if (LOCKS) lock(); }
REAL static void encode(void) {}
REAL static void on_packet(int id)
{
    HOPTAP_MARK("begin", id);
    parse();
    HOPTAP_MARK("end", id);
    encode();
}
int main(void)
{
    for (int id = 0; id < 100; id++)
        on_packet(1000 * LOCKS + id);
    return 0;
}
"""
CONFIG = """
sources: [{name: taps, udp: "127.0.0.1:TAP_PORT"}]
streams: [{name: app, protocol: tap}]
lateness: 1s
paths:
  - name: work
    timeout: 1s
    by: [build]
    steps: [{name: begin, stream: app, type: begin, id: id}, {name: end, stream: app, type: end, id: id}]
"""


@pytest.fixture(scope="module")
def appliance(tmp_path_factory):
    folder = tmp_path_factory.mktemp("live")
    (folder / "program.c").write_text(SOURCE)
    programs = [compile_traced(folder / "program.c", folder / f"v{n}", f"-DLOCKS={n}") for n in (0, 1)]
    with Appliance(CONFIG) as served:
        forwarder = Forwarder(folder / "rings", folder / "sent.pcap", "--to", f"127.0.0.1:{served.tap_port}")
        try:
            for program in programs:
                variables = {"HOPTAP_DIR": str(folder / "rings"), "HOPTAP_BUILD": program.name}
                subprocess.run([program], env=os.environ | variables, check=True, timeout=60)
        finally:
            forwarder.stop()
        served.wait_for(lambda: served.get("journeys", id=1099)["journeys"], "the last journey")
        yield served


def test_the_period_has_every_call_by_name(appliance):
    report = appliance.get("calls")["profile"]
    assert {path: row["calls"] for path, row in by_path(report["tree"]).items()} == {
        "main": 2, "main>on_packet": 200, "main>on_packet>parse": 200, "main>on_packet>parse>lock": 100,
        "main>on_packet>encode": 200}
    assert report["probe_ns"] > 0 and report["gaps"] == 0


def test_two_builds_are_compared_by_call_path(appliance):
    report = appliance.get("calls/compare", build="v1", before_build="v0")["diff"]
    assert (report["verdict"], report["root"]) == ("regression", "on_packet")
    first = report["changes"][0]
    assert (first["path"], first["cause"]) == (["on_packet", "parse", "lock"], "new_calls")


def test_a_hop_opens_into_its_calls(appliance):
    (journey,) = appliance.get("journeys", id=1050)["journeys"]
    calls = appliance.get(f"journeys/{journey['key']}/calls", hop=0)["calls"]
    assert [call["name"] for call in calls][-3:] == ["on_packet", "parse", "lock"]
    assert 10**6 <= calls[-1]["total_ns"] <= journey["total_ns"]
