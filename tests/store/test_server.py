"""The private server, the data directory, the schema's version and the command `sql`."""

import contextlib
import csv
import json
import os
import pty
import select
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from support.planting import HOUR, NS, Plant
from support.postgres import Database, is_running, new_database, quick_folder, shared_server
from support.programs import BUILD, hopstitch, wait_for


@pytest.fixture(scope="module")
def folder():
    """Closed to other users, and too long for a socket's name. Its database has 100 journeys."""
    with tempfile.TemporaryDirectory(dir=quick_folder()) as top:
        folder = Path(top) / ("a long name with spaces " * 5)
        folder.mkdir()
        with Plant(folder, "import") as plant:
            plant.ask("add", HOUR, 1, 100)
        yield folder


def server_pid(folder):
    with contextlib.suppress(FileNotFoundError):
        return int((folder / "data/postgres/data/postmaster.pid").read_text().split()[0])


def sql(folder, *words, **options):
    return hopstitch("sql", "--data-dir", folder / "data", *words, **options).stdout


def test_the_last_to_leave_stops_the_private_server(folder):
    assert sql(folder, "SELECT count(*) FROM journeys").split() == ["count", "100"]
    assert not server_pid(folder)
    with Plant(folder, "import") as first:
        first.ask("status")
        pid = server_pid(folder)
        assert Path(f"/proc/{pid}").stat().st_uid != 0
        with Plant(folder) as second:
            second.ask("status")
            first.close()
            assert second.ask("query", 0, "SELECT 1")["text"] == "1" and server_pid(folder) == pid
    assert not server_pid(folder)


def test_it_stops_when_hopstitch_is_killed_and_starts_again_when_it_dies(folder):
    with Plant(folder) as plant:
        plant.ask("status")
        first = server_pid(folder)
        os.kill(first, signal.SIGQUIT)
        wait_for(lambda: not is_running(first), "the server to end")
        plant.ask("add", HOUR + 1, 1, 10)
        assert plant.ask("flush")["stored"] == 10
        second = server_pid(folder)
        plant.kill()
    wait_for(lambda: not is_running(second), "the orphaned server to stop")


def test_it_captures_while_the_private_server_cannot_start(folder):
    settings = folder / "data/postgres/data/postgresql.auto.conf"
    settings.write_text("max_connections = many\n")
    with Plant(folder) as plant:
        assert plant.ask("add", HOUR + 2, 1, 10)["conditions"] == ["database_down"]
        settings.write_text("")
        status = plant.ask("flush")
        assert (status["stored"], status["conditions"]) == (10, [])
        assert "cannot start the private PostgreSQL: configuration file" in plant.close()


def test_what_waiting_cannot_mend_stops_the_start(tmp_path):
    shared_server().admin.rows("CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0")
    for dsn, message in [
        (shared_server().dsn("latin"), "its encoding is LATIN1"),
        ("colour=red", 'invalid connection option "colour"'),
        (f"host={tmp_path} sslmode=maybe", 'invalid sslmode value: "maybe"'),
    ]:
        complaint = Plant(tmp_path, dsn=dsn).close(status=2)
        assert message in complaint and complaint.count("\n") == 1


@pytest.mark.skipif(os.geteuid() != 0, reason="every other test already runs as an ordinary user")
def test_an_ordinary_user_gets_a_private_server():
    with tempfile.TemporaryDirectory(dir=quick_folder()) as home:
        shutil.chown(home, "nobody")
        program = shutil.copy(BUILD / "tests/store/plant", home)
        Path(home, "config").write_text("store: {}")
        done = subprocess.run([program, "config", "live"], user="nobody", cwd=home, env={"HOME": home}, text=True,
                              input=f"add {HOUR} 1 5\nflush\n", capture_output=True)
        assert (done.returncode, done.stderr) == (0, "") and '"stored":5' in done.stdout
        assert Path(home, ".local/state/hopstitch/postgres/data").is_dir()


def test_two_collectors_cannot_share_a_data_directory(tmp_path):
    with Plant(tmp_path, dsn=new_database().dsn) as first:
        first.ask("status")
        complaint = Plant(tmp_path, "replay", dsn="host=/nowhere").close(status=2)
        assert f"another hopstitch (process {first.process.pid})" in complaint and complaint.count("\n") == 1


def test_a_newer_schema_is_refused(tmp_path):
    database = new_database()
    Plant(tmp_path, dsn=database.dsn).close()
    database.rows("INSERT INTO hopstitch_private.migrations VALUES (9999, 'future')")
    assert "version 9999, newer than" in Plant(tmp_path, dsn=database.dsn).close(status=2)


def test_an_owner_with_no_other_rights_is_enough(tmp_path):
    server = shared_server()
    server.admin.rows("CREATE ROLE modest LOGIN")
    server.admin.rows("CREATE DATABASE modest OWNER modest")
    database = Database(f"{server.dsn('modest')} user=modest")
    with Plant(tmp_path, "replay", dsn=database.dsn) as plant:
        plant.ask("add", HOUR, 2, 10)
        status = plant.ask("flush")
        assert (status["first_ns"], status["last_ns"]) == (HOUR * NS, (HOUR + 1) * NS) and status["database_bytes"] > 0
        assert plant.close() == ""
    assert database.value("SELECT count FROM percentiles('trade', 'tick->decoded')") == 20


def test_sql_prints_tables_json_and_csv():
    dsn = shared_server().admin.dsn
    query = r"""SELECT 1586266796413334123 AS time_ns, -5 AS n, E'=a,"\x1b' AS text, NULL AS nothing, true AS yes,
                       ARRAY['x,"y', NULL, 'NULL'] AS list, '{"a": 1}'::jsonb AS object"""
    assert json.loads(hopstitch("sql", "--dsn", dsn, "--json", query).stdout) == dict(
        time_ns="1586266796413334123", n=-5, text='=a,"\x1b', nothing=None, yes=True, list=['x,"y', None, "NULL"],
        object={"a": 1})
    names, row = csv.reader(hopstitch("sql", "--dsn", dsn, "--csv", input=query).stdout.splitlines())
    assert names[:2] == ["time_ns", "n"] and row[:4] == ["1586266796413334123", "-5", "'=a,\"\\x1b", ""]
    table = hopstitch("sql", "--dsn", dsn, r"SELECT E'é\x1b' AS id, i AS number FROM generate_series(1, 1500) i")
    lines = table.stdout.splitlines()
    assert lines[:2] + lines[-1:] == ["id     number", r"é\x1b       1", r"é\x1b    1500"] and len(lines) == 1501


def test_sql_on_a_terminal_opens_psql(folder):
    environment = {**os.environ, "PSQL_PAGER": "", "PSQL_HISTORY": os.devnull}
    ours, theirs = pty.openpty()
    words = [BUILD / "hopstitch", "sql", "--data-dir", folder / "data"]
    with subprocess.Popen(words, stdin=theirs, stdout=theirs, stderr=theirs, env=environment) as process:
        os.close(theirs)
        with open(ours, "r+b", buffering=0) as terminal:
            for awaited, reply in [(b"=#", b"SELECT upper(path) FROM paths;\n"), (b"TRADE", b"\\q\n")]:
                shown = b""
                while awaited not in shown:
                    assert select.select([terminal], [], [], 60)[0], shown
                    shown += terminal.read(4096)
                terminal.write(reply)
            assert process.wait(60) == 0


def test_sql_mistakes_give_one_line(tmp_path):
    for words, message in [
        (["--dsn", shared_server().admin.dsn, "SELEC 1"], 'syntax error at or near "SELEC"'),
        (["--dsn", f"host={tmp_path}", "SELECT 1"], "cannot connect to PostgreSQL"),
        (["--dsn", "colour=red", "SELECT 1"], 'invalid connection option "colour"'),
        (["--data-dir", tmp_path / "none", "SELECT 1"], "there is no database in"),
    ]:
        complaint = hopstitch("sql", *words, status=2).stderr
        assert message in complaint and complaint.count("\n") == 1
    assert not (tmp_path / "none").exists()
