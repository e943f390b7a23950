"""A real, temporary PostgreSQL server, and ways to make it fail."""

import atexit
import contextlib
import functools
import itertools
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import psycopg2
import psycopg2.extras
from support.programs import wait_for

PROGRAMS = max(Path("/usr/lib/postgresql").glob("*/bin"), key=lambda folder: int(folder.parent.name))


class Database:
    """One database. Each call connects anew, so it works across restarts."""

    def __init__(self, dsn):
        self.dsn = dsn

    def connect(self):
        connection = psycopg2.connect(self.dsn, options="-c search_path=hopstitch,public -c timezone=UTC")
        connection.autocommit = True
        return connection

    def _fetch(self, sql, parameters, factory=None):
        with contextlib.closing(self.connect()) as connection, connection.cursor(cursor_factory=factory) as cursor:
            cursor.execute(sql, parameters or None)
            return cursor.fetchall() if cursor.description else []

    def rows(self, sql, *parameters):
        return self._fetch(sql, parameters)

    def dicts(self, sql, *parameters):
        return [dict(row) for row in self._fetch(sql, parameters, psycopg2.extras.RealDictCursor)]

    def value(self, sql, *parameters):
        [(value,)] = self.rows(sql, *parameters)
        return value


def quick_folder():
    """Memory, if there is plenty: making and removing a database's many files is slow on some disks."""
    return "/dev/shm" if os.access("/dev/shm", os.W_OK) and shutil.disk_usage("/dev/shm").free > 4e9 else None


class Postgres:
    """A server on a Unix socket in a folder of its own. Use it in `with`, or call `close`.
    With `port`, it also listens on loopback, where it asks for passwords."""

    def __init__(self, port=None):
        self.port = port
        self.folder = Path(tempfile.mkdtemp(prefix="hopstitch-pg-", dir=quick_folder()))
        self.user = "nobody" if os.geteuid() == 0 else None
        self.numbers = itertools.count()
        self.process = None
        if self.user:
            shutil.chown(self.folder, self.user)
        initdb = [PROGRAMS / "initdb", "-D", "data", "-U", "test", "-A", "trust", "-E", "UTF8", "--no-locale", "-N"]
        initdb += ["--auth-host", "scram-sha-256"]
        subprocess.run(initdb, user=self.user, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)
        self.admin = Database(self.dsn("postgres"))
        self.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def dsn(self, name):
        return f"host={self.folder} user=test dbname={name}" + (f" port={self.port}" if self.port else "")

    def create_database(self):
        name = f"test{next(self.numbers)}"
        self.admin.rows(f"CREATE DATABASE {name}")
        return Database(self.dsn(name))

    def start(self):
        # Without fsync, commits still outlive the server's processes, which is all that tests end.
        words = [PROGRAMS / "postgres", "-D", "data", "-k", self.folder, "-F"]
        words += ["-h", "127.0.0.1", "-p", str(self.port)] if self.port else ["-h", ""]
        with open(self.folder / "log", "a") as log:
            self.process = subprocess.Popen(words, user=self.user, cwd=self.folder, stdout=log, stderr=log)
        wait_for(self._answers, "PostgreSQL to start")

    def _answers(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        try:
            return self.admin.value("SELECT true")
        except psycopg2.OperationalError:
            return False

    def _signal_all(self, number):
        """The server first, so that it starts no more children."""
        pid = self.process.pid
        os.kill(pid, signal.SIGSTOP)
        found = subprocess.run(["ps", "-o", "pid=", "--ppid", str(pid)], capture_output=True, text=True)
        children = [int(word) for word in found.stdout.split()]
        for target in (*children, pid):
            with contextlib.suppress(ProcessLookupError):
                os.kill(target, number)
        return children

    def freeze(self):
        self._signal_all(signal.SIGSTOP)

    def thaw(self):
        self._signal_all(signal.SIGCONT)

    def kill(self):
        children = self._signal_all(signal.SIGKILL)
        self.process.wait()
        wait_for(lambda: not any(is_running(child) for child in children), "the server's processes to end")

    def stop(self, how=signal.SIGINT):
        if self.process.poll() is None:
            self.thaw()
            self.process.send_signal(how)
            self.process.wait()

    def close(self):
        self.stop(signal.SIGQUIT)
        shutil.rmtree(self.folder)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


@functools.cache
def shared_server():
    """One server for all the tests that leave it running."""
    server = Postgres()
    atexit.register(server.close)
    return server


def new_database():
    """An empty database on the shared server."""
    return shared_server().create_database()
