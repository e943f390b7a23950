#!/usr/bin/python3
"""A client for `hopstitch state serve --zmq`. It needs pyzmq.

    client.py tcp://127.0.0.1:5555 traces.info
    client.py tcp://127.0.0.1:5555 state.get time=1457113583016638845 'attributes=cpus/*/tid'
"""

import json
import sys
from collections.abc import Iterator
from typing import Any

import zmq


class RpcError(Exception):
    """Its arguments are the JSON-RPC code and the message."""


class Client:
    def __init__(self, endpoint: str, timeout_s: float = 30) -> None:
        self.socket = zmq.Context.instance().socket(zmq.DEALER)
        self.socket.setsockopt(zmq.RCVTIMEO, int(timeout_s * 1000))
        self.socket.setsockopt(zmq.LINGER, 0)
        self.socket.connect(endpoint)
        self.calls = 0

    def call(self, method: str, **params: Any) -> Any:
        self.calls += 1
        self.socket.send_json({"jsonrpc": "2.0", "id": self.calls, "method": method, "params": params})
        while (response := json.loads(self.socket.recv()))["id"] != self.calls:
            continue  # the late answer to a call that timed out
        if "error" in response:
            raise RpcError(response["error"]["code"], response["error"]["message"])
        for span in response.get("missed", [])[-1:]:
            print(f"warning: may be wrong, since events were missed from {span['begin']} ({span['cause']})",
                  file=sys.stderr)
        return response["result"]

    def events(self, **params: Any) -> Iterator[dict[str, Any]]:
        """Every event of a period, page by page."""
        cursor = None
        while True:
            page = self.call("events.range", cursor=cursor, **params)
            if until := page.get("aged_out_until"):
                print(f"warning: the events up to {until} have aged out", file=sys.stderr)
            yield from page["events"]
            if (cursor := page["cursor"]) is None:
                return


def main(words: list[str]) -> None:
    if len(words) < 2:
        sys.exit(__doc__)
    params = {name: value for name, _, value in (word.partition("=") for word in words[2:])}
    try:
        print(json.dumps(Client(words[0]).call(words[1], **params), indent=2))
    except RpcError as error:
        sys.exit(error.args[1])
    except zmq.Again:
        sys.exit(f"{words[0]} did not answer")


if __name__ == "__main__":
    main(sys.argv[1:])
