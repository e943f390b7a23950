"""Open orders from FIX: how many there are, in all and for each symbol, and how many await their first answer."""

from typing import Any

NEW_ORDER, EXECUTION_REPORT = "D", "8"
ENDED = {"2", "3", "4", "8", "C"}  # OrdStatus: filled, done for the day, cancelled, rejected, expired
REPLACED = "5"  # ExecType
event_types = [NEW_ORDER, EXECUTION_REPORT]

# By the firm that sent the order, and its ClOrdID.
symbols: dict[tuple[str, str], str] = {}
unanswered: set[tuple[str, str]] = set()


def on_init(state: dict[str, Any]) -> None:
    state["orders/open"] = 0
    state["orders/unanswered"] = 0


def count(state: dict[str, Any], symbol: str, change: int) -> None:
    name = f"symbols/{symbol}/open"
    state[name] = state.get(name, 0) + change


def on_order(event: Any, state: dict[str, Any]) -> None:
    order = event.get("SenderCompID"), event.get("ClOrdID")
    if order not in symbols:
        symbols[order] = event.get("Symbol", "unknown")
        unanswered.add(order)
        count(state, symbols[order], +1)


def on_report(event: Any, state: dict[str, Any]) -> None:
    named = event.get("TargetCompID"), event.get("ClOrdID")
    # The answer to a cancel or a replace carries that request's ID, and the order's as OrigClOrdID.
    order = named if named in symbols else (named[0], event.get("OrigClOrdID"))
    if order not in symbols:
        return
    unanswered.discard(order)
    if event.get("OrdStatus") in ENDED:
        count(state, symbols.pop(order), -1)
    elif event.get("ExecType") == REPLACED:
        symbols[named] = symbols.pop(order)


def on_event(event: Any, state: dict[str, Any]) -> None:
    if "MsgType" not in event:
        return  # ITCH has a type D too
    (on_order if event.type == NEW_ORDER else on_report)(event, state)
    state["orders/open"] = len(symbols)
    state["orders/unanswered"] = len(unanswered)
