"""Finding journeys by a field in a day of 50 million, and what storing the fields costs."""

import functools
import os
import time

from bench import stored
from bench.harness import Bench, Failure, Series, Side

JOURNEYS_A_SECOND = 579  # 50 million a day
SCANNED_SECONDS = 1800  # a scan takes as long for each second, and minutes for them all


def plant(seconds: int, *words: str) -> tuple[stored.Database, float, float]:
    """Gives the database, and the time and the bytes that a journey took."""
    database = stored.empty()
    stored.plant(database, 0, JOURNEYS_A_SECOND, *words)
    before, started = database.size(), time.monotonic()
    stored.plant(database, seconds, JOURNEYS_A_SECOND, *words)
    elapsed, journeys = time.monotonic() - started, seconds * JOURNEYS_A_SECOND
    return database, elapsed / journeys, (database.size() - before) / journeys


def measure_storing(bench: Bench, seconds: int) -> None:
    (_, time_with, size_with), (_, time_without, size_without) = plant(seconds, "fields"), plant(seconds)
    for work, unit, ours, peer in ("time", "s", time_with, time_without), ("size", "bytes", size_with, size_without):
        bench.ratio(
            f"{work} to store a journey with four fields",
            Series("with fields", unit, [ours]),
            Series("without", unit, [peer]),
        )


def measure_searches(bench: Bench, seconds: int) -> None:
    journeys, scanned = seconds * JOURNEYS_A_SECOND, min(seconds, SCANNED_SECONDS)
    bench.note(f"planting {journeys:,} journeys")
    database = plant(seconds, "fields")[0]
    database.ask("ANALYZE")
    scan = f"""SELECT count(*) FROM journeys
               WHERE fields ->> 'Reference' = '7' AND time < to_timestamp({stored.FIRST_SECOND + scanned})"""
    name = "a scan of `journeys`" + (f", scaled from {scanned} s of them" if scanned < seconds else "")
    [peer] = bench.measure(Side(name, lambda: database.seconds(scan) * seconds / scanned), rounds=1, warm_up=False)
    for work, fields, count in [
        ("a value that one of the oldest has", '{"Reference": "401"}', 1),
        ("the newest 100 with a common value", '{"Account": "7"}', 100),
    ]:
        search = f"SELECT count(*) FROM search_journeys('{fields}', max_rows => 100)"
        if int(database.ask(search)) != count:
            raise Failure(f"{search} did not give {count}")
        [ours] = bench.measure(Side("search_journeys()", functools.partial(database.seconds, search)), warm_up=False)
        bench.ratio(f"a search for {work}, among {journeys:,} journeys", peer, ours, at_least=50)


def run(bench: Bench) -> None:
    journeys = int(os.environ.get("SEARCH_JOURNEYS", 500_000 if bench.quick else 50_000_000))
    seconds = max(-(-journeys // JOURNEYS_A_SECOND), 120)
    measure_storing(bench, min(seconds, 3600))
    measure_searches(bench, seconds)
