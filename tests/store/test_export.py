"""`hopstitch export`: every row once, whatever breaks; and the backup that docs/export.md describes."""

import contextlib
import csv
import io
import json
import os
import random
import re
import subprocess
from collections import Counter

import pytest
from support import desk, venue
from support.fleet import import_desk, shard
from support.planting import HOUR, NS, Plant
from support.postgres import PROGRAMS, Postgres, new_database
from support.programs import ROOT, capped, hopstitch, wait_for
from support.rotation import Importer, between, traffic


def lines(text):
    return [json.loads(line) for line in text.split("\n")[:-1]]


def export(database, *words, **options):
    return hopstitch("export", *words, "--dsn", database.dsn, **options)


def bag(rows):
    return Counter(json.dumps({name: row[name] for name in row if name != "cursor"}) for row in rows)


def view(database, source="journeys"):
    return bag(lines(hopstitch("sql", "--json", f"SELECT * FROM {source}", "--dsn", database.dsn).stdout))


class Reader:
    """Each call is a new export, from the cursor of the last row that was handled."""

    def __init__(self, database, *words):
        self.database, self.words, self.rows = database, words or ["journeys"], []

    def read(self, most=None, status=0):
        done = export(self.database, *self.words, "--cursor", self.rows[-1]["cursor"] if self.rows else "start",
                      status=status)
        self.rows += lines(done.stdout)[:most]
        return done.stderr


@contextlib.contextmanager
def following(database, *words, **options):
    with subprocess.Popen([*capped(), "export", "journeys", "--follow", "--dsn", database.dsn, *words],
                          **options) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.fixture(scope="module")
def desk_database():
    import_desk("east", database := new_database())
    return database


def test_a_period_is_the_views_rows_for_a_reader_and_on_a_hub(desk_database):
    since, until = desk.START + 10 * desk.SPACING, desk.START + 900 * desk.SPACING
    expected = view(desk_database, f"journeys WHERE time_ns >= {since} AND time_ns < {until}")
    assert expected.total() == 890
    shard(hub := new_database(), "add", "ny", desk_database.dsn)
    reader = type(hub)(desk_database.dsn + " options='-c role=hopstitch_reader'")
    words = "journeys", "--path", "trade", "--from", since, "--to", until
    for database, more in (hub, []), (reader, []), (reader, ["--cursor", "start"]):
        assert bag(lines(export(database, *words, *more).stdout)) == expected
    assert "follow the database of each shard" in export(hub, "journeys", "--follow", status=2).stderr


@pytest.mark.parametrize("form", ["--json", "--csv"])
def test_a_file_that_was_cut_anywhere_is_made_whole(desk_database, tmp_path, form):
    words = "journeys", form, "--to", desk.START + 60 * desk.SPACING, "--output", (file := tmp_path / "out")
    export(desk_database, *words)
    whole = file.read_bytes()
    if form == "--csv":
        rows = list(csv.DictReader(io.StringIO(whole.decode(), newline="")))
        assert len(rows) == 60 and any("\r\n" in row["ids"] for row in rows)
    else:
        assert {id for row in lines(whole.decode()) for id in row["ids"]} > set(desk.ODD_IDS)
    for cut in 3, whole.index(b"\n") + 1, whole.find(b"\r\nd") + 3, len(whole), random.Random(1).randrange(len(whole)):
        file.write_bytes(whole[:cut])
        export(desk_database, *words)
        assert file.read_bytes() == whole
    file.write_text("precious")
    assert "left as it is" in export(desk_database, *words, status=2).stderr and file.read_text() == "precious"


@pytest.mark.parametrize("words, complaint", [
    ("hops", "journeys or orders"), ("journeys --path trad", "paths are: trade"), ("orders --path trade", "no path"),
    ("journeys --appliance west", "no appliance 'west'"), ("journeys --cursor=", "no cursor"),
    ("journeys --cursor j1.1.1.1.1.1", "no cursor"), ("orders --cursor j1.1.1.1.1.1.1", "export of journeys"),
    ("journeys --cursor j1.1.1.1.1.1.1", "another database"), ("journeys --cursor j2.1", "newer release"),
    ("journeys --follow --from 09:30", "needs a date"), ("journeys --cursor start --to 9:30-05:00", "needs a date")])
def test_mistakes_are_named(desk_database, words, complaint):
    assert complaint in export(desk_database, *words.split(), status=2).stderr


def test_late_journeys_and_readers_that_die_miss_and_repeat_nothing(tmp_path):
    reader, dice = Reader(database := new_database()), random.Random(2)
    with Plant(tmp_path, "live", "wild", "dimensions=2", dsn=database.dsn) as plant:
        for request in ("add", HOUR + 7200, 2, 60), ("late", HOUR, 2, 30), ("add", HOUR + 7300, 2, 60):
            plant.ask(*request)
            plant.ask("flush")
            reader.read(most=dice.randrange(1, 100))
    reader.read()
    assert bag(reader.rows) == view(database) and len(reader.rows) == 300


def test_an_arrival_larger_than_a_page_comes_whole(tmp_path):
    reader = Reader(database := new_database())
    with Plant(tmp_path, "import", dsn=database.dsn) as plant:
        plant.ask("add", HOUR, 1, 4500)
    database.rows("UPDATE hopstitch_private.arrivals SET held = false")
    reader.read()
    assert sorted(int(row["message_id"]) for row in reader.rows) == list(range(4500))


def test_a_batch_that_began_first_and_commits_last_is_not_passed_over(tmp_path):
    reader = Reader(database := new_database())
    for name in "ab":
        (tmp_path / name).mkdir()
    with (Plant(tmp_path / "a", "live", "name=a", dsn=database.dsn) as slow,
          Plant(tmp_path / "b", "live", "name=b", dsn=database.dsn) as quick):
        for plant in slow, quick:
            plant.ask("add", HOUR, 1, 5)
            plant.ask("flush")
        with contextlib.closing(database.connect()) as connection, connection.cursor() as cursor:
            cursor.execute("BEGIN; SELECT FROM hopstitch_private.paths WHERE appliance = 'a' FOR UPDATE")
            slow.ask("add", HOUR + 1, 1, 5)
            wait_for(lambda: database.rows("SELECT 1 FROM pg_stat_activity WHERE datname = current_database()"
                                           " AND wait_event_type = 'Lock' AND query ~ 'begin_batch'"), "it to wait")
            quick.ask("add", HOUR + 2, 1, 5)
            quick.wait_for(lambda status: status["stored"] == 10, "the other's commit")
            reader.read()
            assert Counter(row["appliance"] for row in reader.rows) == {"a": 5, "b": 10}
    reader.read()
    assert bag(reader.rows) == view(database) and len(reader.rows) == 20


def test_a_follower_outlasts_the_database_and_gets_what_was_spooled(tmp_path):
    file = tmp_path / "out"
    with Postgres() as server, Plant(tmp_path, dsn=(database := server.create_database()).dsn) as plant:
        plant.ask("add", HOUR, 1, 10)
        plant.ask("flush")
        with following(database, "--output", file), following(database, stdout=subprocess.PIPE) as piped:
            wait_for(lambda: file.exists() and len(lines(file.read_text())) == 10, "the first rows")
            assert "another export" in export(database, "journeys", "--output", file, status=2).stderr
            piped.stdout.readline()
            piped.stdout.close()
            assert piped.wait(60) == 2
            server.kill()
            plant.ask("add", HOUR + 1, 2, 10)
            server.start()
            wait_for(lambda: len(lines(file.read_text())) >= 30, "the spooled rows")
        assert bag(lines(file.read_text())) == view(database)


def test_retention_that_overtakes_the_cursor_is_told_to_those_behind_only(tmp_path):
    database = new_database()
    behind, ahead = Reader(database), Reader(database)
    with Plant(tmp_path, dsn=database.dsn) as plant:
        plant.ask("add", HOUR, 1, 10)
        plant.ask("flush")
        behind.read(most=4)
        plant.ask("add", HOUR + 7200, 1, 10)
        plant.ask("flush")
        ahead.read()
        database.rows("UPDATE hopstitch_private.partitions SET written = written - interval '8 days'"
                      " WHERE kind = 'chunks' AND since = to_timestamp(%s)", HOUR)
        assert plant.ask("flush")["partitions_dropped"] == 1
    assert "overtaken the cursor, and dropped journeys" in behind.read(status=1)
    assert len(behind.rows) == 14 and "overtaken" not in behind.read() + ahead.read() + Reader(database).read()
    assert "retention has dropped" in export(database, "orders").stderr


def test_an_imports_end_is_held_until_it_is_final_and_a_replacement_is_told(tmp_path):
    importer, packets = Importer(tmp_path), traffic()
    reader = Reader(importer.database)
    for since, until in (0, 2), (2, 4):
        importer.run(between(packets, since, until))
        assert "held back" in reader.read()
        assert bag(reader.rows) < view(importer.database)
        assert not any(row["reason"] == "capture_ended" for row in reader.rows)
    tomorrow = [(time_ns + 86400 * NS, packet) for time_ns, packet in between(packets, 0, 4)]
    importer.run(tomorrow)
    reader.read()
    today = [row for row in reader.rows if int(row["time_ns"]) < tomorrow[0][0] - NS]
    assert bag(today) == view(importer.database, f"journeys WHERE time_ns < {tomorrow[0][0] - NS}")
    assert any(row["reason"] == "capture_ended" for row in today)
    importer.run([(time_ns + 1, packet) for time_ns, packet in tomorrow], options=["--replace"])
    assert "an import has replaced journeys" in reader.read(status=1)
    assert "replaced" not in reader.read() + Reader(importer.database).read()


def test_each_state_of_an_order_comes_once_and_the_last_is_the_views(tmp_path):
    importer, packets = Importer(tmp_path, venue.config("fix")), venue.trading("fix").packets
    reader = Reader(importer.database, "orders")
    next_day = [(time_ns + 86400 * NS, packet) for time_ns, packet in packets[:3]]
    for part in packets[:1500], packets[1500:], next_day:
        importer.run(part)
        reader.read(most=300)
    reader.read()
    latest = {row["order_key"]: row for row in reader.rows}
    assert len(reader.rows) > len(latest) > 100 and max(bag(reader.rows).values()) == 1
    assert bag(latest.values()) == view(importer.database, "orders")
    assert min(map(int, latest)) >= 2**62, "a small key would be a number in JSON, and the others strings"
    assert bag(lines(export(importer.database, "orders").stdout)) == bag(latest.values())


def test_backup_and_restore_work_as_the_docs_have_them(tmp_path):
    section = (ROOT / "docs/export.md").read_text().partition("## Backup and restore")[2]
    stopped, running, restore = re.findall(r"```sh\n(.*?)```", section, re.S)
    data = tmp_path / "data"

    def run(script, backup):
        subprocess.run(["bash", "-c", script], check=True, env={
            "PATH": f"{PROGRAMS}:{os.environ['PATH']}", "data": data, "backup": tmp_path / backup})

    def exported(cursor="start", status=0):
        return lines(hopstitch("export", "journeys", "--cursor", cursor, "--data-dir", data, status=status).stdout)

    def add(plant, second):
        plant.ask("add", second, 1, 10)
        return plant.ask("flush")["name"]

    with Plant(tmp_path, "live", "unnamed") as plant:
        name = add(plant, HOUR)
        (data / "users").write_text("kept")
        run(running, "hot")
        add(plant, HOUR + 1)
        rows = exported()
    run(stopped, "cold")
    run(restore, "hot")
    with Plant(tmp_path, "live", "unnamed") as plant:
        assert exported() == [{**row, "cursor": again["cursor"]} for row, again in zip(rows[:10], exported())]
        assert add(plant, HOUR + 5) == name and (data / "users").read_text() == "kept"
        assert len(exported()) == 20 and not exported(rows[-1]["cursor"], status=2)
    (tmp_path / "data.before").rename(tmp_path / "first")
    run(restore, "cold")
    assert exported(rows[4]["cursor"]) == rows[5:] and len(rows) == 20
