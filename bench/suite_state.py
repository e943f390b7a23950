"""State histories: building beside babeltrace2 and its Python bindings, and queries on a hundred times the size."""

import contextlib
import json
import random
import shutil
import struct
import sys
import time
from pathlib import Path
from typing import Any

from bench.harness import HOPSTITCH, ROOT, SHARED, Bench, Failure, Side, Skip, Words, command, output, running

KERNEL_TRACE = SHARED / "data" / "traces" / "ctf" / "many-threads"
START_NS, STEP_NS, QUERIES = 1_790_000_000 * 10**9, 1000, 300

METADATA = """/* CTF 1.8 */
typealias integer { size = 64; align = 8; signed = false; } := u64;
trace { major = 1; minor = 8; byte_order = le; };
clock { name = main; freq = 1000000000; };
typealias integer { size = 64; align = 8; signed = false; map = clock.main.value; } := stamp;
stream { event.header := struct { u64 id; stamp timestamp; }; };
event { name = "enqueue"; id = 0; fields := struct { u64 size; u64 order; }; };
event { name = "dequeue"; id = 1; fields := struct { u64 size; u64 order; }; };
"""
PROVIDER = """
def on_init(state):
    state["queue"] = 0

def on_event(event, state):
    if event.type == "enqueue":
        state["queue"] += event["size"]
    elif event.type == "dequeue":
        state["queue"] -= event["size"]
"""
ON_BT2 = """
import sys, bt2
state = {"queue": 0}
for message in bt2.TraceCollectionMessageIterator(sys.argv[1]):
    if type(message) is bt2._EventMessageConst:
        event = message.event
        if event.name == "enqueue":
            state["queue"] += int(event["size"])
        elif event.name == "dequeue":
            state["queue"] -= int(event["size"])
print(state["queue"])
"""


def write_trace(folder: Path, count: int) -> Path:
    folder.mkdir()
    (folder / "metadata").write_text(METADATA)
    chance, event = random.Random(1), struct.Struct("<4Q")
    with open(folder / "stream", "wb") as out:
        out.writelines(event.pack(n % 2, START_NS + n * STEP_NS, chance.getrandbits(10), n // 2) for n in range(count))
    return folder


def building(trace: Path, provider: Path | str, history: Path) -> Words:
    return [HOPSTITCH, "state", "build", trace, "--provider", provider, "-o", history]


def against_reading(bench: Bench, work: str, trace: Path, provider: Path | str, history: Path) -> None:
    ours, theirs = bench.measure(command("state build", building(trace, provider, history)),
                                 command("babeltrace2 -o dummy", ["babeltrace2", "-o", "dummy", trace]))
    bench.ratio(work, ours, theirs, at_most=1.5)


def against_bt2(bench: Bench, folder: Path, count: int) -> None:
    trace, provider, history = write_trace(folder / "python", count), folder / "queue.py", folder / "python.history"
    provider.write_text(PROVIDER)
    on_bt2: Words = [sys.executable, "-c", ON_BT2, trace]
    ours, theirs = bench.measure(command("state build", building(trace, provider, history)),
                                 command("python3-bt2", on_bt2), rounds=3, warm_up=False)
    if output(on_bt2) != output([HOPSTITCH, "state", "get", history, "queue", "--at", 2**62]):
        raise Failure("the provider and python3-bt2 disagree")
    bench.ratio("python3-bt2 over a Python provider", theirs, ours, at_least=5)


def query_seconds(socket: Any, method: str, count: int) -> float:
    """A round trip at a random time."""
    started = time.perf_counter()
    for _ in range(QUERIES):
        at = START_NS + random.randrange(count * STEP_NS)
        socket.send_json({"jsonrpc": "2.0", "id": 1, "method": method, "params": {"time": at}})
        if "result" not in json.loads(socket.recv()):
            raise Failure(f"{method} failed")
    return (time.perf_counter() - started) / QUERIES


def compare_queries(bench: Bench, histories: dict[int, Path]) -> None:
    import zmq

    with contextlib.ExitStack() as stack:
        sockets = {}
        for count, history in histories.items():
            endpoint = f"ipc://{history}.socket"
            stack.enter_context(running([HOPSTITCH, "state", "serve", history, "--zmq", endpoint]))
            sockets[count] = zmq.Context.instance().socket(zmq.REQ)
            stack.callback(sockets[count].close, 0)
            sockets[count].setsockopt(zmq.RCVTIMEO, 60_000)
            sockets[count].connect(endpoint)

        def side(method: str, count: int) -> Side:
            return Side(f"{count:,} events", lambda: query_seconds(sockets[count], method, count))

        for method in "state.get", "events.next":
            small, large = bench.measure(*(side(method, count) for count in histories))
            bench.ratio(f"{method} on 100 times the history", large, small, at_most=2)


def run(bench: Bench) -> None:
    if not shutil.which("babeltrace2"):
        raise Skip("babeltrace2 is not installed")
    folder, small = bench.scratch / "state", 4_000 if bench.quick else 20_000
    folder.mkdir()
    native = folder / "queue.so"
    output(["cc", "-O2", "-shared", "-fPIC", "-I", ROOT / "analyze/state",
            ROOT / "examples/state/queue.c", "-o", native])
    histories = {count: folder / f"{count}.history" for count in (small, 100 * small)}
    for count, history in histories.items():
        output(building(write_trace(folder / str(count), count), native, history))
    if KERNEL_TRACE.is_dir():
        against_reading(bench, "linux provider over reading a kernel trace", KERNEL_TRACE, "linux", folder / "kernel")
    against_reading(bench, "native provider over reading tiny events", folder / str(100 * small), native,
                    folder / "tiny")
    against_bt2(bench, folder, 10 * small)
    compare_queries(bench, histories)
