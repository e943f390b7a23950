"""A desk whose traffic is split over two interfaces: orders and line A on one, and answers and line B on the other."""

import time

from support.frames import Connection, ethernet, metamako, udp
from support.messages import fix_order, fix_report, itch_add, moldudp64

SECOND_PAIR = ["link add name near2 mtu 9000 type veth peer name far2 mtu 9000",
               *(f"link set {end} {change}" for end in ("near2", "far2") for change in ("addrgenmode none", "up"))]
CONFIG = """
evidence: {enabled: false}
streams:
  - {name: orders, protocol: fix, filter: tcp, timestamps: STAMPS}
  - {name: feed, protocol: itch50, timestamps: STAMPS, channels: [{name: one, a: "233.252.0.1:1", b: "233.252.0.2:1"}]}
paths:
  - name: order_to_ack
    timeout: TIMEOUT
    steps: [{name: order, stream: orders, type: D, id: ClOrdID}, {name: ack, stream: orders, type: "8", id: ClOrdID}]
"""
OUTCOMES = "SELECT status::text, reason::text, count(*) FROM journeys GROUP BY 1, 2 ORDER BY 1, 2"


def two_sides_config(sources, stamps="source", timeout="1s"):
    return f"sources: {sources}" + CONFIG.replace("STAMPS", stamps).replace("TIMEOUT", timeout)


class TwoSides:
    def __init__(self, network, stamped=False):
        self.wires = [network.wire("far"), network.wire("far2")]
        self.session, self.stamped, self.orders, self.ticks, self.sent = Connection(), stamped, 0, 0, 0

    def put(self, side, packet):
        """With no wire on that side, the packet passes unseen."""
        frame = ethernet(packet)
        if self.wires[side]:
            self.wires[side].send(metamako(frame, time.time_ns()) if self.stamped else frame)
            self.sent += 1

    def trade(self, count, answered=True, most_seconds=60):
        """Each line lacks some ticks that the other has, and the first side is much the busier."""
        ends, last = time.monotonic() + most_seconds, self.orders + count
        while self.orders < last and time.monotonic() < ends:
            self.orders += 1
            self.put(0, self.session.send(fix_order(self.orders, self.orders, (58, "x" * 300))))
            if answered:
                self.put(1, self.session.reply(fix_report(self.orders, self.orders)))
            self.ticks += 1
            for side in (0, 1):
                if self.ticks % 50 != 10 + 20 * side:
                    tick = moldudp64(self.ticks, [itch_add(self.ticks)])
                    self.put(side, udp(("192.0.2.1", 1), (f"233.252.0.{1 + side}", 1), tick, ip_id=self.ticks))
            for _ in range(4):
                self.put(0, udp(("192.0.2.1", 9), ("192.0.2.2", 9), b"of no stream"))
            time.sleep(0.002)
