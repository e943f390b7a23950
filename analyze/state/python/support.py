"""The part of the Python provider that is easier said in Python. It is built into the module."""

import importlib.machinery
import importlib.util
import os
import sys
import traceback
from collections.abc import Mapping, MutableMapping
from json import loads  # noqa: F401 (the C side reads nested fields with it)
from typing import Any, Optional

HOOKS = ("on_init", "on_event", "on_fini")


def complete(event_base: type, state_base: type) -> tuple[type, type]:
    """Gives the two C types the rest of a mapping's methods."""
    shown = {"__slots__": (), "__module__": "hopstitch"}
    event = {"__repr__": lambda self: f"Event({self.time}, {self.type!r}, {dict(self)!r})"}
    state = {"__repr__": lambda self: repr(dict(self)), "copy": lambda self: dict(self), "clear": clear}
    return (type("Event", (event_base, Mapping), shown | event),
            type("State", (state_base, MutableMapping), shown | state))


def clear(state: MutableMapping[str, Any]) -> None:
    for name in list(state):
        del state[name]


def wanted_types(listed: Any) -> Optional[tuple[bytes, ...]]:
    if listed is None:
        return None
    names = [listed] if isinstance(listed, str) else list(listed)
    if not all(isinstance(name, str) for name in names):
        raise TypeError("event_types must be a list of strings")
    return tuple(name.encode() for name in names)


def load(path: str) -> tuple[Any, ...]:
    """The script's three hooks, each perhaps None, and the types that it wants."""
    name = "provider_" + os.path.splitext(os.path.basename(path))[0]
    sys.path.append(os.path.dirname(os.path.abspath(path)))
    module = importlib.util.module_from_spec(importlib.machinery.ModuleSpec(name, None, origin=path))
    module.__file__ = path
    sys.modules[name] = module
    with open(path, "rb") as script:
        source = script.read()
    exec(compile(source, path, "exec"), vars(module))
    return (*(getattr(module, hook, None) for hook in HOOKS), wanted_types(getattr(module, "event_types", None)))


def describe(error: BaseException) -> bytes:
    """The traceback, without this file's own frames."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals is globals():
        frames = frames.tb_next
    return "".join(traceback.format_exception(type(error), error, frames)).rstrip().encode(errors="backslashreplace")
