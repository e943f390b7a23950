"""A private LTTng session daemon with one session."""

import contextlib
import os
import signal
import subprocess
from pathlib import Path

from support.programs import wait_for


class Session:
    def __init__(self, folder):
        self.trace, self.daemon = folder / "trace", None
        # As anyone but root, the daemon keeps to LTTNG_HOME and leaves the system's own alone.
        self.prefix = ["unshare", "--user", "--map-user=1000", "--map-group=1000"] if os.geteuid() == 0 else []
        self.environment = os.environ | {"LTTNG_HOME": str(folder), "LTTNG_UST_REGISTER_TIMEOUT": "60000"}

    def start(self, *words, **options):
        return subprocess.Popen([*self.prefix, *map(str, words)], env=self.environment, text=True, **options)

    def lttng(self, *commands):
        for command in commands:
            assert self.start("lttng", "-n", *command.split(), stdout=subprocess.DEVNULL).wait() == 0, command

    @contextlib.contextmanager
    def consumer_stopped(self):
        """Meanwhile nothing empties the programs' buffers. It ends once the consumer has caught up."""
        lists = Path(f"/proc/{self.daemon.pid}/task").glob("*/children")
        (consumer,) = (int(pid) for path in lists for pid in path.read_text().split()
                       if Path(f"/proc/{pid}/comm").read_text() == "lttng-consumerd\n")

        def signal_and_wait(number, state):
            os.kill(consumer, number)
            threads = list(Path(f"/proc/{consumer}/task").glob("*/stat"))
            wait_for(lambda: all(f") {state} " in path.read_text() for path in threads), "the consumer")

        try:
            signal_and_wait(signal.SIGSTOP, "T")
            yield
        finally:
            signal_and_wait(signal.SIGCONT, "S")


@contextlib.contextmanager
def lttng_session(folder):
    session = Session(folder)
    with session.start("lttng-sessiond", "--no-kernel", "--quiet") as session.daemon:
        try:
            create = "lttng", "-nq", "create", "s", "-o", session.trace
            wait_for(lambda: session.start(*create).wait() == 0, "the daemon")
            yield session
        finally:
            session.daemon.terminate()
