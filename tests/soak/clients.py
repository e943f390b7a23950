"""HTTP clients, polite and rude."""

import contextlib
import socket
import struct

from support.appliance import read_event

PATH = "paths/tick_to_trade/"
SCREENS = [
    ["live", "summary", "config", "/metrics", "/", "system"],
    [PATH + "series", PATH + "heatmap", PATH + "curve", PATH + "hops"],
    [PATH + "groups?by=Symbol&from=-10s", PATH + "dimensions", PATH + "tail?from=-5s"],
    ["feeds", "incidents?format=csv", "clocks", "alerts", "alerts/history", "silences"],
]
EXCUSES = {404, 410, 503, 504}  # aged out, or the database is away or slow


def ask(appliance, route, **options):
    reply = appliance.request(route, **options)
    assert reply.status < 300 or reply.status in EXCUSES, f"{route}: {reply.status} {reply.text}"
    return reply


def browse(appliance, turn):
    for route in SCREENS[turn % len(SCREENS)]:
        ask(appliance, route)
    listed = ask(appliance, PATH + "journeys?from=-10s&limit=1")
    for journey in listed.json.get("journeys", []):
        for part in "", "/messages", "/packets":
            ask(appliance, f"journeys/{journey['key']}{part}")


def vanish(appliance):
    """Leaves an event stream, half a request and an unread answer, each with a reset."""
    with appliance.open("events") as events:
        assert read_event(events)
    for sent in b"GET /api/v1/li", b"GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n", b"\x16\x03 no HTTP\r\n\r\n":
        with contextlib.closing(appliance.connect().sock) as client:
            client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            client.sendall(sent)
