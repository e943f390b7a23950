"""
Runs two live appliances on one trading floor. Both are reloaded and stalled, and one is also restarted and killed.
Fails if either blames others, misses or repeats a journey, or does not balance its ledger, or if the first one grows.
"""

import argparse
import collections
import contextlib
import functools
import itertools
import random
import re
import signal
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from soak import clients, usage
from soak.audit import Audit
from soak.floor import NETWORK, TAP_GROUP, Floor
from soak.subject import Subject
from support.network import private_network
from support.postgres import Postgres, quick_folder

TURN_SECONDS = 5
LEAST_SECONDS = 60
# The bounded stores take a third of this to fill.
SECONDS_TO_JUDGE_MEMORY = 2700
# So many that the list of senders fills then too.
SENDERS_A_TURN = 3
MILD = [Subject.stall, Subject.stall, Subject.reload, Subject.reload, Subject.refused_reload]
HARSH = [*MILD, Subject.restart, Subject.restart, Subject.kill]
FAULTS_SHOWN = 3  # of each kind

faults = collections.Counter()


def duration(text):
    found = re.fullmatch(r"(\d+)([smh])", text)
    seconds = int(found[1]) * {"s": 1, "m": 60, "h": 3600}[found[2]] if found else 0
    if seconds < LEAST_SECONDS:
        raise argparse.ArgumentTypeError(f"must be a time such as 30m, and at least {LEAST_SECONDS}s")
    return seconds


def fail(subject, fault, details):
    """Says so at once, and goes on."""
    name = f"{subject.name}: {fault}"
    faults[name] += 1
    if faults[name] <= FAULTS_SHOWN:
        print(f"FAILED {name}: {details}\n       lately: {', '.join(list(subject.history))}", flush=True)


def keep_disturbing(subject, disturbances, ending):
    while not ending.wait(subject.random.uniform(0, 20)):
        subject.disturb(disturbances)


def disturb_others(turn, floor, server):
    """Senders die in each turn, and the database is away for one in twelve."""
    for _ in range(SENDERS_A_TURN):
        floor.let_a_sender_visit()
    if turn % 7 == 3:
        floor.restart_forwarder(signal.SIGKILL if turn % 14 == 3 else signal.SIGTERM)
    if turn % 12 == 2:
        (server.kill if turn % 24 == 2 else server.stop)()
    elif turn % 12 == 3:
        server.start()


def endure(seconds, audits, floor, server, disturbers):
    """Returns what the first appliance held in each turn."""
    samples, began, steady = [], time.monotonic(), next(iter(audits))
    for turn in itertools.count():
        ends = time.monotonic() + TURN_SECONDS
        disturb_others(turn, floor, server)
        for subject, audit in audits.items():
            with subject.lock:
                subject.ledger(audit.fail)
                if subject is steady:
                    samples.append(usage.measure(steady.process.pid))
                    clients.browse(steady, turn // 3 + turn)
                    clients.vanish(steady)
            if turn % 3 == 1:
                audit.judge_orders()
            if turn % 12 == 11:
                audit.judge_blame()
        assert floor.thread.is_alive(), "the floor has stopped"
        for disturber in disturbers:
            if disturber.done():
                disturber.result()
        time.sleep(max(0, ends - time.monotonic()))
        elapsed = time.monotonic() - began
        if turn % 12 == 11:
            print(f"{elapsed:6.0f} s", *(f"{name} {value}" for name, value in samples[-1].items()),
                  f"orders {len(floor.orders)} faults {faults.total()}", flush=True)
        if elapsed >= seconds and turn % 12 != 2 and len(samples) >= 3:
            return samples


def settle(subject, audit, is_steady):
    """With the floor closed, every journey must end and be in the database, once."""
    def settled():
        accounts = subject.ledger(audit.fail)
        unfinished = any(entries.get("waiting") or entries.get("open") for entries in accounts.values())
        ended = sum(sum(entries.values()) for (stage, _), entries in accounts.items() if stage == "journeys")
        stored = subject.database.value("SELECT count(*) FROM journeys")
        return not unfinished and (not is_steady or sum(accounts["store", None].values()) == ended == stored)

    try:
        subject.wait_for(settled, "every journey to end and reach the store")
    except AssertionError as error:
        audit.fail("a ledger that does not settle", f"{error}: {subject.ledger(audit.fail)}")
    subject.stop()
    audit.judge_orders(is_final=True)
    audit.judge_blame()
    audit.judge_totals(least_complete=0.95 if is_steady else 0.5)
    if is_steady and (gaps := subject.database.rows("SELECT cause, begin_ns, end_ns FROM gaps")):
        audit.fail("gaps", gaps)
    for counts in subject.done, audit.outcomes:
        print(f"{subject.name}:", ", ".join(f"{count} {name}" for name, count in sorted(counts.items())))


def soak(seconds, seed, stack):
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="hopstitch-soak-", dir=quick_folder())))
    server, network = stack.enter_context(Postgres()), stack.enter_context(private_network())
    network.ip(*NETWORK)
    steady, harried = (
        stack.enter_context(Subject(name, taps, seed, database=server.create_database(), network=network))
        for name, taps in (("steady", {"dpdk": "net_af_packet0,iface=near3"}),
                           ("harried", {"udp": f"{TAP_GROUP}:7700", "join_on": "far3"})))
    floor = stack.enter_context(Floor(network, folder, seed))
    audits = {one: Audit(one.database, floor, functools.partial(fail, one)) for one in (steady, harried)}
    ending = threading.Event()
    with ThreadPoolExecutor() as threads:
        disturbers = [threads.submit(keep_disturbing, steady, MILD, ending),
                      threads.submit(keep_disturbing, harried, HARSH, ending)]
        try:
            samples = endure(seconds, audits, floor, server, disturbers)
        finally:
            ending.set()
    for disturber in disturbers:
        disturber.result()
    # Event time stands still after a restart until a packet comes.
    time.sleep(1)
    floor.close()
    for subject, audit in audits.items():
        settle(subject, audit, subject is steady)
    return samples


def main():
    parser = argparse.ArgumentParser(prog="./dev soak", description=__doc__)
    parser.add_argument("duration", nargs="?", type=duration, default="1h")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="of the traffic and the disturbances")
    arguments = parser.parse_args()
    print(f"soak: {arguments.duration} s, with --seed {arguments.seed}", flush=True)
    with contextlib.ExitStack() as stack:
        samples = soak(arguments.duration, arguments.seed, stack)
    print("What the steady appliance held, as the lower quartile of each third of the run:")
    for name in usage.ALLOWED_GROWTH:
        print(f"  {name:12}", *(f"{value:8}" for value in usage.thirds(samples, name)))
    judges_memory = arguments.duration >= SECONDS_TO_JUDGE_MEMORY
    faults.update(f"{name} not flat" for name in usage.growing(samples)
                  if judges_memory or name not in ("memory_kib", "mappings"))
    if faults:
        raise SystemExit("soak: FAILED: " + "; ".join(f"{name} ({count})" for name, count in faults.items()))
    print("soak: no false blame, each journey once, the ledger balances, and",
          "all is flat" if judges_memory else "it was too short to judge memory")


main()
