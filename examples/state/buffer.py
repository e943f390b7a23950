"""A buffer that fills and drains, from the events `enqueue` and `dequeue`, which each have a `size`."""

from typing import Any

CAPACITY = 65536
event_types = ["*enqueue", "*dequeue"]  # whatever an LTTng provider or a tap has put before the name


def on_init(state: dict[str, Any]) -> None:
    state["buffer/bytes"] = 0
    state["buffer/peak"] = 0
    state["buffer/status"] = "empty"


def on_event(event: Any, state: dict[str, Any]) -> None:
    held = state["buffer/bytes"] + (event["size"] if event.type.endswith("enqueue") else -event["size"])
    state["buffer/bytes"] = held
    state["buffer/peak"] = max(state["buffer/peak"], held)
    state["buffer/status"] = "empty" if held <= 0 else "full" if held >= CAPACITY else "filling"
