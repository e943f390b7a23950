"""Alerts that flap or go quiet, as the API shows them."""

from support.appliance import Appliance
from support.frames import udp, write_packets
from support.messages import tap

SECOND = 10**9
START = 1_780_000_000 * SECOND
CONFIG = """
streams: [{name: app, protocol: tap, filter: udp dst port 7700}]
paths:
  - name: work
    timeout: 20ms
    keep: none
    steps: [{name: begin, stream: app, type: begin, id: id}, {name: end, stream: app, type: end, id: id}]
alerts: [{name: slow, path: work, metric: p99, above: 100us, clear: 80us, window: 10s}]
"""


def test_one_firing_one_separate_no_data_alert_and_one_resolve(tmp_path):
    packets = []
    for number, (second, latency_us) in enumerate([(1, 120), (11, 99), (21, 101), (631, 70), (641, 70)]):
        begin_ns = START + second * SECOND
        marks = tap(number, [("begin", begin_ns, number), ("end", begin_ns + 1000 * latency_us, number)])
        packets.append((begin_ns + 500_000, udp(("10.0.0.1", 5001), ("10.0.0.9", 7700), marks)))
    with Appliance(CONFIG, replay=[write_packets(tmp_path / "flap.pcap", packets)]) as appliance:
        quiet, slow = appliance.get("alerts/history")["firings"]
        assert (slow["kind"], slow["fired_value"], slow["cause"]) == ("rule", 120_000, "recovered")
        assert (int(slow["fired_ns"]), int(slow["resolved_ns"])) == (START + 10 * SECOND, START + 640 * SECOND)
        assert (quiet["kind"], quiet["resolved_ns"]) == ("no_data", slow["resolved_ns"])
        alerts = appliance.get("alerts")
        assert (alerts["firing"], alerts["rules"][0]["state"], alerts["rules"][0]["fired"]) == ([], "ok", 1)

        # The path keeps no journeys, so these come from memory.
        assert appliance.get(f"journeys/{slow['worst'][0]['key']}")["journey"]["total_ns"] == 120_000
        slowest = appliance.get("paths/work/journeys", limit=2)
        assert (slowest["source"], [journey["id"] for journey in slowest["journeys"]]) == ("memory", ["0", "2"])
