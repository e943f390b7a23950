"""The config of an appliance that watches the floor, and the changes that it is given."""

import json

from soak.floor import CHANNELS, line_address

# In seconds.
TIMEOUTS = {"tick_to_trade": 0.2, "order_to_ack": 0.2, "order_to_fill": 30}
ORDER = {"name": "order", "stream": "orders", "type": "D", "id": "ClOrdID"}
ACK = ORDER | {"name": "ack", "type": "8", "where": {"ExecType": "0"}}
FILL = ACK | {"name": "fill", "where": {"ExecType": "F"}}
NOON_STREAM = {"name": "noon", "protocol": "fix", "filter": "tcp port 9999", "stale_after": "0s"}
# Each would mean that others were blamed.
FALSE_ALARMS = [{"name": "feed_gap", "metric": "gaps", "stream": "feed"}, {"name": "clock", "metric": "clock_fault"}]


def path(name, by, *steps):
    timeout = f"{int(TIMEOUTS.get(name, 5) * 1000)}ms"
    return {"name": name, "timeout": timeout, "steps": steps, **({"by": by} if by else {})}


def make(taps, with_venue=False, faulty=False):
    """`taps` is the source of the marks. `with_venue` adds a stream, a path and a rule, each ahead of the others."""
    channels = [{"name": f"c{n}", "a": "%s:%d" % line_address(n, 0), "b": "%s:%d" % line_address(n, 1)}
                for n in range(CHANNELS)]
    config = {
        "sources": [{"name": "out", "interface": "near"}, {"name": "back", "interface": "near2"},
                    {"name": "taps", **taps}],
        # Small, so that each bounded store fills while the run warms up, and spends the rest of it making room.
        "web": {"memory": "1MB"},
        "evidence": {"size": "16MB"},
        "streams": [NOON_STREAM] * with_venue + [
            {"name": "feed", "protocol": "itch50", "channels": channels},
            {"name": "orders", "protocol": "fix", "filter": "tcp port 9876"},
            {"name": "trader", "protocol": "tap", "filter": "udp dst port 7700"}],
        "paths": [path("noon", [], *(step | {"stream": "noon"} for step in (ORDER, ACK)))] * with_venue + [
            path("tick_to_trade", ["Symbol"],
                 {"name": "tick", "stream": "feed", "type": "A", "id": "no_such_field" if faulty else "order_ref"},
                 {"name": "decoded", "stream": "trader", "type": "decoded", "id": "id"},
                 {"name": "decided", "stream": "trader", "type": "decided", "id": "id", "becomes": "link"}, ORDER),
            path("order_to_ack", ["SenderCompID"], ORDER, ACK),
            path("order_to_fill", [], ORDER, FILL)],
        "alerts": [{"name": "noon", "path": "noon", "metric": "p99", "above": "1ms"}] * with_venue + FALSE_ALARMS + [
            {"name": "slow_fill", "path": "order_to_fill", "metric": "max", "above": "14s", "window": "2s"},
            {"name": "drops", "metric": "drops"}],
    }
    return "".join(f"{key}: {json.dumps(value)}\n" for key, value in config.items())
