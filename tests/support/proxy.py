"""Stands between hopstitch and a test's own PostgreSQL, and cuts the connection at a COMMIT."""

import contextlib
import select
import socket
import tempfile
import threading
from collections import deque

COMMIT = b"Q\0\0\0\x0bCOMMIT\0"


class CommitCutter(contextlib.AbstractContextManager):
    """Each of `cuts` ends one connection: "before" the server has the COMMIT, or "after" it has answered."""

    def __init__(self, server):
        self.target = f"{server.folder}/.s.PGSQL.5432"
        self.cuts = deque()
        self.folder = tempfile.TemporaryDirectory(prefix="hopstitch-proxy-")
        self.listener = socket.socket(socket.AF_UNIX)
        self.listener.bind(f"{self.folder.name}/.s.PGSQL.5432")
        self.listener.listen()
        threading.Thread(target=self._accept, daemon=True).start()

    def __exit__(self, *_):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()
        self.folder.cleanup()

    def dsn(self, database):
        return f"{database.dsn} host={self.folder.name}"

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._relay, args=(self.listener.accept()[0],), daemon=True).start()

    def _relay(self, client):
        with contextlib.suppress(OSError), client, socket.socket(socket.AF_UNIX) as server:
            server.connect(self.target)
            while True:
                source = select.select([client, server], [], [])[0][0]
                data = source.recv(1 << 16)
                if data == COMMIT and self.cuts:
                    if self.cuts.popleft() == "after":
                        server.sendall(data)
                        server.recv(1 << 16)
                    return
                if not data:
                    return
                (server if source is client else client).sendall(data)
