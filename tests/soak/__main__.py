"""Runs the live appliance while all around it restarts. Fails unless it stays flat and its ledger balances."""

import argparse
import contextlib
import itertools
import re
import signal
import tempfile
import time
from pathlib import Path

from soak import clients, usage
from soak.floor import Floor
from support.appliance import Appliance
from support.network import private_network
from support.postgres import Postgres, quick_folder
from support.programs import ROOT

TURN_SECONDS = 5
STALL_SECONDS = 2
LEAST_SECONDS = 60
# The bounded stores take a third of this to fill.
SECONDS_TO_JUDGE_MEMORY = 1800
# Small, so that each bounded store fills while the run warms up, and spends the rest of it making room.
BOUNDS = "web: {memory: 1MB}\nevidence: {size: 16MB}\n"
# So many that the list of senders fills then too.
TRADERS_A_TURN = 3
SENDERS = ["demo-publisher"], ["hoptapd"], [], [], [], ["demo-mirror"], []
# Senders die at any moment, but each packet that they did send is sound.
SOUND_FATES = {"packets": {"matched", "unmatched"}, "messages": {"messages", "copies", "shed"}}


def duration(text):
    found = re.fullmatch(r"(\d+)([smh])", text)
    seconds = int(found[1]) * {"s": 1, "m": 60, "h": 3600}[found[2]] if found else 0
    if seconds < LEAST_SECONDS:
        raise argparse.ArgumentTypeError(f"must be a time such as 30m, and at least {LEAST_SECONDS}s")
    return seconds


def ledger(appliance):
    """Each account's entries, by stage and name. Every one must balance."""
    accounts = {}
    for account in appliance.get("ledger")["accounts"]:
        entries = {entry["name"]: entry["count"] for entry in account["entries"]}
        assert sum(entries.values()) == account["total"], f"an account does not balance: {account}"
        accounts[account["stage"], account["name"]] = entries
    return accounts


def complete_journeys(appliance):
    return ledger(appliance)["journeys", "tick_to_trade"]["complete"]


def unreadable(appliance):
    return [f"{count} {entry} in {name or stage}" for (stage, name), entries in ledger(appliance).items()
            for entry, count in entries.items() if count and entry not in SOUND_FATES.get(stage, entries)]


def stall(appliance):
    """Buffers keep the room that their worst moment needed. Left to chance, that moment might come late in the run."""
    appliance.process.send_signal(signal.SIGSTOP)
    try:
        time.sleep(STALL_SECONDS)
    finally:
        appliance.process.send_signal(signal.SIGCONT)


def disturb(turn, appliance, floor, server):
    """One turn. The trader and the venue restart in each, and the database is away for one in six."""
    for _ in range(TRADERS_A_TURN - 1):
        floor.restart("demo-trader", "demo-venue")
        time.sleep(0.3)
    floor.restart("demo-trader", "demo-venue", *SENDERS[turn % len(SENDERS)])
    if turn % 6 == 2:
        (server.kill if turn % 12 == 2 else server.stop)()
    elif turn % 6 == 3:
        server.start()
    clients.browse(appliance, turn // 3 + turn)
    clients.vanish(appliance)
    if turn % 5 == 0:
        stall(appliance)


def endure(seconds, appliance, floor, server):
    samples, began = [], time.monotonic()
    for turn in itertools.count():
        ends, before = time.monotonic() + TURN_SECONDS, complete_journeys(appliance)
        disturb(turn, appliance, floor, server)
        time.sleep(max(0, ends - time.monotonic()))
        appliance.wait_for(lambda: complete_journeys(appliance) > before, "more complete journeys")
        samples.append(usage.measure(appliance.process.pid))
        elapsed = time.monotonic() - began
        if turn % 12 == 11:
            print(f"{elapsed:6.0f} s", *(f"{name} {value}" for name, value in samples[-1].items()),
                  *unreadable(appliance), flush=True)
        if elapsed >= seconds and turn % 6 != 2 and len(samples) >= 3:
            return samples


def settle(appliance):
    """With the senders gone, every journey must end and be in the database, once."""
    def settled():
        accounts = ledger(appliance)
        unfinished = any(entries.get("waiting") or entries.get("open") for entries in accounts.values())
        ended = sum(sum(entries.values()) for (stage, _), entries in accounts.items() if stage == "journeys")
        return not unfinished and sum(accounts["store", None].values()) == ended and (accounts, ended)

    accounts, ended = appliance.wait_for(settled, "every journey to end and reach the store")
    for (stage, name), entries in accounts.items():
        print(f"{stage} {name or ''}:", ", ".join(f"{count} {entry}" for entry, count in entries.items() if count))
    rows = appliance.database.value("SELECT count(*) FROM journeys")
    assert rows == ended, f"{ended} journeys ended, but the database has {rows}"


def main():
    parser = argparse.ArgumentParser(prog="./dev soak", description=__doc__)
    parser.add_argument("duration", nargs="?", type=duration, default="30m")
    seconds = parser.parse_args().duration
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="hopstitch-soak-", dir=quick_folder())))
        server = stack.enter_context(Postgres())
        port = folder / "mirror.sock"
        source = f'sources: [{{name: mirror, dpdk: "net_memif0,role=server,socket-abstract=no,socket={port}"}}]\n'
        config = source + BOUNDS + (ROOT / "examples/demo/demo.yaml").read_text()
        appliance = stack.enter_context(Appliance(config, database=server.create_database()))
        with Floor(stack.enter_context(private_network()), folder, port) as floor:
            floor.start()
            samples = endure(seconds, appliance, floor, server)
        settle(appliance)
        faults = unreadable(appliance)
    print(f"{len(samples)} turns, {floor.starts} starts of senders. The lower quartile of each third of the run:")
    for name in usage.ALLOWED_GROWTH:
        print(f"  {name:12}", *(f"{value:8}" for value in usage.thirds(samples, name)))
    judges_memory = seconds >= SECONDS_TO_JUDGE_MEMORY
    faults += [f"{name} not flat" for name in usage.growing(samples) if judges_memory or name != "memory_kib"]
    if faults:
        raise SystemExit(f"soak: {', '.join(faults)}")
    print("soak:", "flat," if judges_memory else "too short to judge memory; the rest is flat,",
          "and the ledger balances")


main()
