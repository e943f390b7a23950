"""The real `hopstitch run`, on a capture or live, and a client for its API."""

import contextlib
import http.client
import json
import os
import re
import shutil
import signal
import socket
import ssl
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlencode, urlsplit

from support.postgres import new_database, shared_server
from support.programs import capped, free_port, hopstitch, wait_for

# For a live appliance that sees only what `send` gives it.
IDLE_CONFIG = """
sources: [{name: taps, udp: "127.0.0.1:TAP_PORT"}]
streams: [{name: app, protocol: tap}]
lateness: 1s
paths:
  - name: work
    timeout: 20ms
    steps: [{name: begin, stream: app, type: begin, id: id}, {name: end, stream: app, type: end, id: id}]
"""


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def text(self):
        return self.body.decode()

    @property
    def json(self):
        return json.loads(self.body)


class Appliance:
    """
    Use it in `with`. `config` is YAML text, in which TAP_PORT stands for a free UDP port: see `send`.
    With `replay`, a list of captures, `start` returns once they are stored. `database` is by default a new one.
    `network` is a private_network to run in.
    """

    def __init__(self, config, replay=(), database=None, listen="127.0.0.1:0", network=None, retention="{}"):
        self.folder = Path(tempfile.mkdtemp(prefix="hopstitch-web-"))
        self.data_dir = self.folder / "data"
        self.config = self.folder / "config.yaml"
        self.tap_port = free_port(socket.SOCK_DGRAM)
        store = f"\nstore: {{data_dir: {self.data_dir}, retention: {retention}}}\n"
        self.config.write_text(config.replace("TAP_PORT", str(self.tap_port)) + store)
        self.replay, self.listen, self.network = list(replay), listen, network
        self.database = database or new_database()
        self.process = self.url = self.token = self.certificate = None

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.close()
            raise

    def __exit__(self, *_):
        self.close()

    @property
    def log(self):
        return (self.folder / "log").read_text()

    @property
    def command(self):
        replay = ["--replay", *self.replay] if self.replay else []
        words = ["run", "-c", self.config, "--listen", self.listen, "--dsn", self.database.dsn, *replay]
        prefix = self.network.prefix if self.network else []
        # In a user namespace, root could no longer reach the database's socket.
        return [*(word for word in prefix if word != "--user" or os.geteuid()), *capped(), *words]

    def start(self):
        with open(self.folder / "log", "w") as log:
            self.process = subprocess.Popen(self.command, stdout=log, stderr=log)
        self.url = self.wait_for(lambda: re.search(r"https?://[^/\s]+/", self.log), "the URL")[0]
        self.request("/healthz")
        if self.replay:
            self.wait_for(lambda: self.get("live")["state"] == "replayed", "the replay to end")
        return self

    def wait_for(self, condition, what):
        def checked():
            assert self.process.poll() is None, self.log
            return condition()

        return wait_for(checked, what)

    def stop(self):
        process, self.process = self.process, None
        process.send_signal(signal.SIGTERM)
        try:
            assert process.wait(60) == 0, self.log
        finally:
            process.kill()

    def close(self):
        try:
            if self.process:
                self.stop()
        finally:
            shutil.rmtree(self.folder)

    @contextlib.contextmanager
    def database_away(self):
        """Cuts every connection to a database of the shared server, and refuses new ones."""
        name, admin = self.database.value("SELECT current_database()"), shared_server().admin
        admin.rows(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        admin.rows("SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE datname = %s", name)
        try:
            yield
        finally:
            admin.rows(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")

    def add_user(self, name, password, role="viewer"):
        hopstitch("user", "add", name, "--role", role, "-c", self.config, input=password + "\n")

    def add_token(self, name, role="viewer"):
        """Set `self.token` to the result, to send it with every request."""
        return hopstitch("user", "add", name, "--token", "--role", role, "-c", self.config).stdout.strip()

    def send(self, *datagrams):
        """To the config's `udp: 127.0.0.1:TAP_PORT`."""
        with socket.socket(type=socket.SOCK_DGRAM) as sender:
            for datagram in datagrams:
                sender.sendto(datagram, ("127.0.0.1", self.tap_port))

    @property
    def address(self):
        return "127.0.0.1", urlsplit(self.url).port

    def connect(self):
        if self.url.startswith("https"):
            context = ssl.create_default_context(cafile=self.certificate)
            return http.client.HTTPSConnection(*self.address, timeout=60, context=context)
        connection = http.client.HTTPConnection(*self.address, timeout=60)
        if self.network:
            connection.sock = self.network.socket(kind=socket.SOCK_STREAM)
            connection.sock.connect(self.address)
        return connection

    @contextlib.contextmanager
    def open(self, route, method="GET", body=None, headers=None, **parameters):
        """A route without a leading slash is below /api/v1/. `from_` stands for `from`, and a dict body is JSON."""
        query = urlencode({name.rstrip("_"): value for name, value in parameters.items()}, doseq=True)
        target = (route if route.startswith("/") else "/api/v1/" + route) + ("?" + query if query else "")
        sent = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        if isinstance(body, dict):
            body, sent["Content-Type"] = json.dumps(body), "application/json"
        with contextlib.closing(self.connect()) as connection:
            connection.request(method, target, body, sent | (headers or {}))
            yield connection.getresponse()

    def request(self, *route, **options):
        with self.open(*route, **options) as response:
            return Reply(response.status, response.headers, response.read())

    def get(self, route, **options):
        """The JSON of an answer that must be 200."""
        reply = self.request(route, **options)
        assert reply.status == 200, reply.text
        return reply.json


class Hub(Appliance):
    """`hopstitch hub`, on a database that has shards."""

    @property
    def command(self):
        return [*capped(), "hub", "-c", self.config, "--listen", self.listen, "--dsn", self.database.dsn]


def read_event(response):
    """The next server-sent event's name and data, or None at the end of the stream."""
    fields = {}
    while line := response.readline().decode().rstrip("\n"):
        name, _, fields[name] = line.partition(": ")
    return (fields["event"], json.loads(fields["data"])) if fields else None
