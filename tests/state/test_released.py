"""Histories that earlier releases wrote read whole. To add one, call `write` with HOPSTITCH_BUILD at that release."""

from pathlib import Path

import pytest
from support.analysis import STREAMS, T0, ticks
from support.frames import write_packets
from support.state import build, client_of, get, script, write_trace

# Enough for a tree of three levels, and for more than one leaf of events.
EVENTS = [(T0 + 7 * n, "step", {"n": n % 500 - 250, "text": f"é{n % 3}", "real": n % 4 / 4}) for n in range(3600)]
TICK_NS = T0 + 10**6
PROVIDER = """
def on_init(state):
    state.update(large=2**64 - 1, least=-2**63, text='é"', gone=0.5)
def on_event(event, state):
    if event.type == "step":
        state["busy"] = event["n"]
    else:
        state["price"] = event["price"]
        del state["gone"]
"""


def write(history, folder):
    trace = write_trace(folder / "trace", EVENTS, packet_events=1800, discarded=21)
    capture = write_packets(folder / "tick.pcap", [(TICK_NS, ticks(1))])
    build(history, script(folder, PROVIDER), trace, capture, "-c", script(folder, STREAMS, "config.yaml"))


@pytest.mark.parametrize("release", ["0.1.0"])
def test_every_event_value_and_loss_is_there(release):
    history = Path(__file__).with_name("released") / f"{release}.history"
    steady = {"large": 2**64 - 1, "least": -2**63, "text": 'é"'}
    assert get(history, "*", T0) == steady | {"busy": -250, "gone": 0.5, "price": None}
    with client_of(history) as client:
        info = client.call("traces.info")
        assert (info["count"], int(info["begin"]), int(info["end"])) == (2, T0, TICK_NS)
        assert {name: count for name, count in info["losses"].items() if count} == {"discarded_events": 21}
        *steps, tick = client.events()
        assert steps == [{"time": str(time), "type": kind,
                          "fields": {"n": str(e["n"]), "text": e["text"], "real": f"{e['real']:g}", "cpu_id": "0"}}
                         for time, kind, e in EVENTS]
        assert (tick["type"], tick["fields"]["symbol"], tick["fields"]["price"]) == ("A", "ZVZZT", "100.2500")
        assert client.call("state.get", time=TICK_NS) == steady | {"busy": -151, "gone": None, "price": 100.25}
        busy = client.call("state.intervals", attributes="busy")["busy"]
        assert [(int(one["begin"]), one["value"]) for one in busy] == [(time, e["n"]) for time, _, e in EVENTS]
        merged, _ = client.call("state.intervals", attributes="busy", resolution=10**9)["busy"]
        assert (merged["count"], merged["min"], merged["max"]) == (len(EVENTS) - 1, -250, 249)
