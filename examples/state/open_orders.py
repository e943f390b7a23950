"""
Open orders from FIX: how many there are, in all and for each symbol, and how many await their first answer.
All that it knows is in attributes, since those outlast a restart of the appliance and variables do not.
"""

from typing import Any

NEW_ORDER, EXECUTION_REPORT = "D", "8"
ENDED = {"2", "3", "4", "8", "C"}  # OrdStatus: filled, done for the day, cancelled, rejected, expired
REPLACED = "5"  # ExecType
event_types = [NEW_ORDER, EXECUTION_REPORT]


def on_init(state: dict[str, Any]) -> None:
    state["orders/open"] = 0
    state["orders/unanswered"] = 0


def count(state: dict[str, Any], name: str, change: int) -> None:
    state[name] = state.get(name, 0) + change


def on_order(event: Any, state: dict[str, Any]) -> None:
    order = f"{event.get('SenderCompID')}/{event.get('ClOrdID')}"
    if f"symbol_of/{order}" not in state:
        symbol = state[f"symbol_of/{order}"] = event.get("Symbol", "unknown")
        state[f"unanswered/{order}"] = 1
        for name in "orders/open", "orders/unanswered", f"symbols/{symbol}/open":
            count(state, name, +1)


def on_report(event: Any, state: dict[str, Any]) -> None:
    named = f"{event.get('TargetCompID')}/{event.get('ClOrdID')}"
    # The answer to a cancel or a replace carries that request's ID, and the order's as OrigClOrdID.
    order = named if f"symbol_of/{named}" in state else f"{event.get('TargetCompID')}/{event.get('OrigClOrdID')}"
    if f"symbol_of/{order}" not in state:
        return
    count(state, "orders/unanswered", -state.pop(f"unanswered/{order}", 0))
    if event.get("OrdStatus") in ENDED:
        symbol = state.pop(f"symbol_of/{order}")
        for name in "orders/open", f"symbols/{symbol}/open":
            count(state, name, -1)
    elif event.get("ExecType") == REPLACED:
        state[f"symbol_of/{named}"] = state.pop(f"symbol_of/{order}")


def on_event(event: Any, state: dict[str, Any]) -> None:
    if "MsgType" in event:  # ITCH has a type D too
        (on_order if event.type == NEW_ORDER else on_report)(event, state)
