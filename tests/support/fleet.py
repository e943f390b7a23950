"""Two desks' captures, each in a shard of its own and both in one database, and a hub over the shards."""

import atexit
import dataclasses
import functools
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

from support import desk
from support.postgres import Postgres, new_database
from support.programs import free_port, hopstitch

PASSWORD = "it's \\ secret"


def slower(trade):
    """West sees the same ticks, takes longer over most, and has a symbol of its own."""
    late_ns = 5000 + trade.seq * 7919 % 30_000
    return dataclasses.replace(
        trade, order_id=f"W{trade.order_id}", symbol=trade.symbol and trade.symbol.replace("AAPL", "WEST"),
        decision_ns=trade.decision_ns + late_ns, order_ns=trade.order_ns and trade.order_ns + 3 * late_ns)


TRADES = {"east": desk.TRADES, "west": [slower(trade) for trade in desk.TRADES if trade.seq % 5]}


def import_desk(name, database, trades=None, config=desk.CONFIG):
    with tempfile.TemporaryDirectory() as folder:
        capture = desk.write_capture(Path(folder) / "desk.pcap", trades or TRADES[name])
        (Path(folder) / "desk.yaml").write_text(config.replace("name: desk", f"name: {name}"))
        hopstitch("import", capture, "-c", Path(folder) / "desk.yaml", "--dsn", database.dsn)


def shard(hub, *words, **options):
    return hopstitch("shard", *words, "--dsn", hub.dsn, **options)


@functools.cache
def shared_fleet():
    """West has a server of its own, which the hub reaches as docs/fleet.md says: over TCP, with a reader's password."""
    west_server = Postgres(port=free_port())
    atexit.register(west_server.close)
    east, west, whole, hub = new_database(), west_server.create_database(), new_database(), new_database()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(import_desk, ["east", "west", "east", "west"], [whole, whole, east, west]))
    west.rows("CREATE ROLE hub LOGIN PASSWORD %s IN ROLE hopstitch_reader", PASSWORD)
    west_dsn = f"host=127.0.0.1 port={west_server.port} dbname=test0 user=hub password='it\\'s \\\\ secret'"
    shard(hub, "add", "ny", east.dsn)
    shard(hub, "add", "chicago", west_dsn)
    return SimpleNamespace(east=east, west=west, whole=whole, hub=hub, west_server=west_server, west_dsn=west_dsn)
