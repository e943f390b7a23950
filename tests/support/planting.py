"""Drives tests/store/plant: the product's store, fed with planted journeys."""

import contextlib
import json
import subprocess

from support.programs import capped, wait_for

NS = 10**9
HOUR = 1_780_002_000  # the first second of one
STEPS = ["tick", "decoded", "decision", "sent", "order"]


def plain_latency_sql(number, step):
    """What a plain journey with that ID takes to reach that step, counted from 0."""
    return f"800 * {step} + 200000000000 / (({number} * 2654435761 + {step} * 777777773::bigint) % 1000000007 + 1000)"


class Plant(contextlib.AbstractContextManager):
    """`store` is the config's key of that name; the data directory is folder/data unless it says otherwise."""

    def __init__(self, folder, mode="live", *words, prefix=(), **store):
        self.data_dir = folder / "data"
        self.errors = folder / "errors"
        config = folder / "config.yaml"
        config.write_text(json.dumps({"store": {"data_dir": str(self.data_dir), **store}}))
        command = [*prefix, *capped("tests/store/plant"), config, mode, *words]
        with open(self.errors, "w") as errors:
            self.process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors, text=True
            )

    def __exit__(self, failure, *_):
        if failure:
            self.kill()
        elif self.process.poll() is None:
            self.close()

    def ask(self, *words):
        print(*words, file=self.process.stdin, flush=True)
        line = self.process.stdout.readline()
        assert line, self.errors.read_text()
        answer = json.loads(line)
        assert answer["error"] is None, answer["error"]
        return answer

    def wait_for(self, condition, what):
        """Gives the first status that meets the condition."""
        return wait_for(lambda: (status := self.ask("status")) and condition(status) and status, what)

    def close(self, status=0):
        """Gives what it wrote to standard error."""
        self.process.communicate(timeout=120)
        assert self.process.returncode == status, self.errors.read_text()
        return self.errors.read_text()

    def kill(self):
        self.process.kill()
        self.process.communicate()
