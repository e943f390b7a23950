"""Databases for the suites, on one private server with hopstitch's own settings. They last until the run ends."""

import atexit
import functools
import itertools
import json
import re
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from bench.harness import BUILD, Failure, output

FIRST_SECOND = 1_780_002_000
JOURNEYS_A_SECOND = 725  # one in twenty has four hops and the rest one, so ten minutes give 500,000
HOPS_A_JOURNEY = 1.15

# Describes the path that tests/store/plant fills.
CONFIG = """\
name: planted
streams:
  - {name: feed, protocol: tap, filter: udp dst port 7700}
paths:
  - name: trade
    timeout: 1s
    steps:
      - {name: tick, stream: feed, type: tick, id: id}
      - {name: decoded, stream: feed, type: decoded, id: id}
      - {name: decision, stream: feed, type: decision, id: id, becomes: link, selective: true}
      - {name: sent, stream: feed, type: sent, id: id}
      - {name: order, stream: feed, type: order, id: id}
"""

_numbers = itertools.count()


@dataclass
class Database:
    dsn: str

    def ask(self, *statements: str) -> str:
        """What the statements print, in one session."""
        setup = "SET search_path = public, hopstitch; SET jit = off"
        commands = [word for statement in (setup, *statements) for word in ("-c", statement)]
        return output(["psql", "-XqAt", "-v", "ON_ERROR_STOP=1", "-d", self.dsn, *commands]).strip()

    def size(self) -> int:
        return int(self.ask("CHECKPOINT", "SELECT pg_database_size(current_database())"))

    def seconds(self, statement: str, first: str = "SELECT") -> float:
        """How long a statement takes, in a session that has already run `first`."""
        printed = self.ask(first, r"\timing on", statement)
        return float(re.findall(r"^Time: ([\d.]+) ms", printed, re.MULTILINE)[-1]) / 1000


@dataclass
class Filled(Database):
    hops: int
    first_second: int
    last_second: int
    config: str = CONFIG


def _plant(store: dict[str, str], folder: Path, *more: str) -> "subprocess.Popen[str]":
    config = folder / f"plant{next(_numbers)}.yaml"
    config.write_text(json.dumps({"store": store}))
    words = [str(BUILD / "tests/store/plant"), str(config), "import", "name=planted", *more]
    return subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


@functools.cache
def folder() -> Path:
    """Starts the server, which runs for as long as the process that opened it."""
    place = Path(tempfile.mkdtemp(prefix="hopstitch-bench-"))
    atexit.register(shutil.rmtree, place)
    holder = _plant({"data_dir": str(place)}, place)
    atexit.register(holder.communicate)
    assert holder.stdin and holder.stdout
    print("status", file=holder.stdin, flush=True)
    if not holder.stdout.readline():
        raise Failure("the private PostgreSQL did not start")
    return place


def empty() -> Database:
    name = f"bench{next(_numbers)}"
    server = f"host={folder()}/postgres user=hopstitch"
    Database(f"{server} dbname=postgres").ask(f"CREATE DATABASE {name}")
    return Database(f"{server} dbname={name}")


def plant(database: Database, seconds: int, journeys_a_second: int, *words: str) -> int:
    """Has the product's store write journeys from FIRST_SECOND on, and gives their hops. `words` are plant's."""
    process = _plant({"dsn": database.dsn}, folder(), *words)
    request = f"add {FIRST_SECOND} {seconds} {journeys_a_second}\n" if seconds else ""
    answers = process.communicate(request + "flush\n")[0]
    if process.returncode:
        raise Failure("planting hops failed")
    return int(json.loads(answers.splitlines()[-1])["hops_stored"])


@functools.cache
def filled(hops: int) -> Filled:
    """At least that many hops, written by the product's store. More hops take a longer period at the same rate."""
    database, seconds = empty(), int(hops / HOPS_A_JOURNEY / JOURNEYS_A_SECOND) + 1
    stored = plant(database, seconds, JOURNEYS_A_SECOND)
    database.ask("ANALYZE")
    return Filled(database.dsn, stored, FIRST_SECOND, FIRST_SECOND + seconds - 1)
