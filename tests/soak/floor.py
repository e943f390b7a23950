"""The demo's trading programs, in a network of their own, started and killed at will."""

import os
import signal
import subprocess
from pathlib import Path

from support.programs import BUILD


class Floor:
    """Use it in `with`. Its mirror sends to the memif socket `port`."""

    def __init__(self, network, folder, port):
        # As a wire would carry them. The mirror cuts a merged segment short, and its timestamp then cannot be found.
        network.ip("link set lo mtu 1500 gso_max_segs 1")
        self.prefix, self.running, self.starts = network.prefix, {}, 0
        self.log = open(folder / "floor.log", "w")
        self.environment = os.environ | {"HOPTAP_DIR": str(folder / "rings"), "RUNTIME_DIRECTORY": str(folder)}
        self.arguments = {
            "demo-mirror": [port],
            "hoptapd": ["--to=127.0.0.1", "--host=trade01", "--clock-error=0ns", "--poll=5ms",
                        "--quiet", "--ready-fd=1"],
            "demo-venue": [],
            "demo-trader": [str(30 * 10**9)],
            "demo-publisher": [],
        }

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
        self.log.close()

    def start(self):
        """Starts those that are not running, each after those that it needs."""
        for name, arguments in self.arguments.items():
            if name not in self.running:
                process = subprocess.Popen([*self.prefix, BUILD / name, *arguments], env=self.environment,
                                           stdout=subprocess.PIPE, stderr=self.log)
                self.running[name] = process
                self.starts += 1
                assert process.stdout.readline(), f"{name} did not start: {Path(self.log.name).read_text()[-999:]}"

    def stop(self, *names, how=signal.SIGTERM):
        for name in names or [name for name in reversed(self.arguments) if name in self.running]:
            with self.running.pop(name) as process:
                process.send_signal(how)

    def restart(self, *names):
        self.stop(*names, how=signal.SIGKILL)
        self.start()
