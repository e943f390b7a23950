"""
What a release stored, for tests/store/test_released.py. To add a release, run this with its build:

    HOPSTITCH_BUILD=... PYTHONPATH=tests python3 -m support.released VERSION
"""

import gzip
import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from support import desk
from support.appliance import IDLE_CONFIG, Appliance
from support.fleet import shard
from support.messages import tap
from support.postgres import PROGRAMS, new_database
from support.programs import ROOT, hopstitch

FOLDER = ROOT / "tests/store/released"
CONFIG = "name: rack" + IDLE_CONFIG + """    by: [host, process]
alerts: [{name: slow, path: work, metric: max, above: 100us, window: 1s}]
"""
SILENCE = {"name": "slow", "subject": "work", "starts_ns": str(4 * 10**18), "duration": "2h", "comment": "<b>é</b>"}
STORED, SPOOLED, SLOWEST, LAST_AFTER_A_GAP = range(10), range(10, 20), 3, 19
CALLS = ["percentiles('trade', by => 'Symbol')", "percentiles('trade', bucket => '1 s')", "percentiles('work')",
         "histogram('trade', 'total')", "count_journeys('trade')", "list_journeys('trade', max_rows => 5)",
         "find_journeys('O1300-0')", "why_slow('trade')", "percentiles('work', by => 'host')",
         """percentiles('work', by => 'process', dimensions => '{"host": "h1"}')""",
         """histogram('work', dimensions => '{"host": "h0", "process": "p0"}')""",
         """list_journeys('work', dimensions => '{"host": "h1"}')""",
         """why_slow('trade', dimensions => '{"Symbol": "AAPL"}')"""]


def latency_ns(number):
    return 250_000 if number == SLOWEST else 1000 + number


def import_desk(database):
    """It ends while an alert fires. Gives the command's report."""
    with tempfile.TemporaryDirectory() as folder:
        since_ns = desk.START + 64 * desk.SECOND
        capture = desk.write_period(Path(folder) / "desk.pcap", since_ns, since_ns + 4 * desk.SECOND - 10**6)
        (Path(folder) / "desk.yaml").write_text(desk.CONFIG)
        return hopstitch("import", capture, "-c", Path(folder) / "desk.yaml", "--dsn", database.dsn).stdout


def rows_of(database, source):
    return [row for row, in database.rows(f"SET jit = off; SELECT to_jsonb(r) FROM {source} r")]


def _send(appliance, numbers):
    now_ns = time.time_ns()
    for n in numbers:
        marks = [("begin", now_ns, f"id{n}"), ("end", now_ns + latency_ns(n), f"id{n}")]
        seq = n // 4 + (n == LAST_AFTER_A_GAP)
        appliance.send(tap(seq, marks, host=f"h{n % 2}", process=f"p{n // 2 % 2}", run=1 + n % 4))


def _run_and_crash(appliance):
    """Leaves journeys in the database and in the spool, every kind of evidence, and a silence."""
    assert appliance.request("silences", "POST", SILENCE).status < 300
    _send(appliance, STORED)
    for pattern in "evidence/alert-*", "evidence/outlier-*":
        appliance.wait_for(lambda: list(appliance.data_dir.glob(pattern)), pattern)
    appliance.wait_for(lambda: appliance.database.rows("SELECT id FROM alerts WHERE appliance = 'rack'"), "the alert")
    with appliance.database_away():
        _send(appliance, SPOOLED)
        time.sleep(10)  # for their second to end
        appliance.process.kill()
        appliance.process.wait()
    appliance.process = None


def _dump(database, file):
    words = [PROGRAMS / "pg_dump", "--no-owner", "--no-privileges", "-d", database.dsn]
    file.write_bytes(gzip.compress(subprocess.run(words, check=True, capture_output=True).stdout, mtime=0))


def restore(file):
    database = new_database()
    words = [PROGRAMS / "psql", "-Xq1", "-v", "ON_ERROR_STOP=1", "-d", database.dsn]
    subprocess.run(words, input=gzip.decompress(file.read_bytes()), check=True, stdout=subprocess.DEVNULL)
    return database


def record(folder):
    folder.mkdir()
    database, hub = new_database(), new_database()
    import_desk(database)
    with Appliance(CONFIG, database=database) as appliance:
        _run_and_crash(appliance)
        shutil.make_archive(folder / "data_dir", "gztar", appliance.data_dir)
    shard(hub, "add", "ny", database.dsn)
    views = [name for name, in database.rows("SELECT viewname FROM pg_views WHERE schemaname = 'hopstitch'")]
    answers = {source: rows_of(database, source) for source in views + CALLS}
    (folder / "answers.json.gz").write_bytes(gzip.compress(json.dumps(answers).encode(), mtime=0))
    _dump(database, folder / "database.sql.gz")
    hub.rows("ALTER SERVER ny OPTIONS (SET host 'nowhere')")
    hub.rows("UPDATE hopstitch_private.shards SET address = 'host=nowhere'")
    _dump(hub, folder / "hub.sql.gz")


if __name__ == "__main__":
    record(FOLDER / sys.argv[1])
