"""Storing hops beside a plain COPY, and asking about 50 million beside a plain table."""

import functools
import itertools
import time

from bench import inputs, stored
from bench.harness import HOPSTITCH, Bench, Failure, Series, Side, seconds

PLAIN_TABLE = """CREATE TABLE plain (time timestamptz, time_ns bigint, message_id bigint, latency_ns bigint,
                                     path smallint, hop smallint);
                 CREATE INDEX ON plain USING brin (time)"""
PLAIN_ROWS = """SELECT time, time_ns, hashtextextended(message_id, 0), latency_ns, length(path)::smallint,
                       length(hop)::smallint FROM hop_latencies"""


def measure_import(bench: Bench, name: str, scenario: inputs.Scenario, most_bytes_a_hop: int | None = None) -> None:
    hops = sum(hop["count"] for path in scenario.expected["paths"] for hop in path["hops"])
    nothing, rows = scenario.without_packets(bench.scratch), bench.scratch / "hops.copy"
    sizes: list[float] = []

    def run_import(database: stored.Database, empty: bool = False) -> float:
        file = nothing if empty else scenario.capture
        return seconds([HOPSTITCH, "import", file, "-c", scenario.config, "--dsn", database.dsn])

    def ours() -> float:
        database = stored.empty()
        run_import(database, empty=True)
        before = database.size()
        elapsed = run_import(database)
        if int(database.ask("SELECT sum(hops) FROM runs")) != hops:
            raise Failure("import did not store every hop")
        sizes.append((database.size() - before) / hops)
        return elapsed

    source = stored.empty()
    run_import(source)
    source.ask(rf"\copy ({' '.join(PLAIN_ROWS.split())}) TO '{rows}' (FORMAT binary)")

    def plain_copy() -> float:
        source.ask("DROP TABLE IF EXISTS plain", PLAIN_TABLE, "CHECKPOINT")
        return source.seconds(rf"\copy plain FROM '{rows}' (FORMAT binary)")

    imports, copies = bench.measure(
        Side("hopstitch import", ours, startup=lambda: run_import(source, empty=True)),
        Side("binary COPY of a row per hop", plain_copy),
        warm_up=False,
    )
    bench.ratio(f"import of {name}", imports.rate(hops, "hops/s"), copies.rate(hops, "hops/s"), at_least=3)
    bench.figure(f"import of {name}: size", Series("database growth", "bytes/hop", sizes), at_most=most_bytes_a_hop)


def measure_size_by_value(bench: Bench) -> None:
    period, rate = 120 if bench.quick else 1200, 1000

    def bytes_a_journey(*words: str) -> float:
        database = stored.empty()
        stored.plant(database, 0, rate, *words)
        before = database.size()
        stored.plant(database, period, rate, *words)
        return (database.size() - before) / (period * rate)

    with_by = Series("with by", "bytes/journey", [bytes_a_journey("dimensions=1", "symbols=1000")])
    without = Series("without", "bytes/journey", [bytes_a_journey()])
    bench.ratio("database size at 1,000 journeys a second over 1,000 symbols", with_by, without, at_most=2)


def measure_queries_by_value(bench: Bench) -> None:
    period, rate = (120, 1000) if bench.quick else (2 * 3600, 2000)
    database = stored.empty()
    stored.plant(database, period, rate, "dimensions=2", "symbols=8000")
    database.ask("ANALYZE")
    symbol = """dimensions => '{"Symbol": "S77"}'"""
    for work, call in {
        "every symbol's percentiles": "percentiles('trade', 'tick->decoded', by => 'Symbol')",
        "one symbol's percentiles for each minute": f"percentiles('trade', bucket => '1 min', {symbol})",
        "one symbol's slowest journeys": f"list_journeys('trade', 'tick->decoded', {symbol})",
    }.items():
        sql = f"SELECT count(*) FROM {call}"
        [times] = bench.measure(Side(call.partition("(")[0], functools.partial(database.seconds, sql)), rounds=2)
        bench.figure(f"{work}, among {period * rate:,} journeys of 8,000 symbols", times)


def fill_plain_table(database: stored.Filled) -> None:
    """The peer gets its best case: narrow rows that need no unpacking, made before it is timed."""
    database.ask(
        """CREATE UNLOGGED TABLE plain AS
           SELECT time, message_id::bigint, latency_ns, from_step = 'tick' AS first_hop FROM hop_latencies""",
        "VACUUM ANALYZE plain",
    )
    if int(database.ask("SELECT count(*) FROM plain")) != database.hops:
        raise Failure("hop_latencies does not have every hop")


def measure_queries(bench: Bench) -> None:
    bench.note("planting hops")
    started = time.monotonic()
    database = stored.filled(500_000 if bench.quick else 50_000_000)
    fill_plain_table(database)
    bench.note(f"{database.hops:,} hops took {time.monotonic() - started:.0f} s")

    series = "SELECT time, p99_ns FROM percentiles('trade', 'tick->decoded', bucket => '1 min')"
    exact = """SELECT date_bin('1 min', time, 'epoch'), percentile_disc(0.99) WITHIN GROUP (ORDER BY latency_ns)
               FROM plain WHERE first_hop GROUP BY 1"""
    ours, peer = bench.measure(
        Side("percentiles()", lambda: database.seconds(series, first=series)),
        Side("percentile_disc", lambda: database.seconds(exact)),
        rounds=2,
        warm_up=False,
    )
    bench.ratio(f"a p99 for each minute of {database.hops:,} hops", peer, ours, at_least=100)

    journeys = int(database.hops / stored.HOPS_A_JOURNEY)
    ids = (number * 7_654_321 % journeys for number in itertools.count(1))

    def find() -> str:
        return f"SELECT * FROM find_journeys('{next(ids)}')"

    if not database.ask(find()):
        raise Failure("find_journeys found nothing")
    ours, peer = bench.measure(
        Side("find_journeys()", lambda: database.seconds(find(), first=find())),
        Side("a scan", lambda: database.seconds(f"SELECT * FROM plain WHERE message_id = {next(ids)}")),
        warm_up=False,
    )
    bench.ratio(f"a lookup by ID among {database.hops:,} hops", peer, ours, at_least=100)
    database.ask("DROP TABLE plain")


def run(bench: Bench) -> None:
    measure_queries(bench)
    measure_queries_by_value(bench)
    measure_size_by_value(bench)
    measure_import(bench, "floor", inputs.floor(100_000 if bench.quick else 1_000_000))
    measure_import(bench, "dense", inputs.dense(100_000 if bench.quick else 2_000_000), most_bytes_a_hop=25)
