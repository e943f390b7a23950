"""An appliance under test, and what is done to it."""

import collections
import random
import re
import signal
import threading
import time

from soak import config
from support.appliance import Appliance
from support.programs import hopstitch

# Senders die at any moment, but each packet that they did send is sound.
SOUND_FATES = {"packets": {"matched", "unmatched"}, "messages": {"messages", "copies", "shed"}}


class Subject(Appliance):
    """Hold `lock` to talk to it: it is then neither stopped nor away."""

    def __init__(self, name, taps, seed, **options):
        super().__init__(config.make(taps), **options)
        self.name, self.taps, self.random = name, taps, random.Random(f"{name} {seed}")
        self.store_keys = self.config.read_text().removeprefix(config.make(taps))
        self.lock, self.done, self.with_venue = threading.Lock(), collections.Counter(), False
        self.history = collections.deque(maxlen=8)

    def disturb(self, disturbances):
        disturbance = self.random.choice(disturbances)
        with self.lock:
            self.history.append(f"{disturbance.__name__} at {time.time():.1f}")
            disturbance(self)
            self.done[disturbance.__name__] += 1

    def stall(self):
        self.process.send_signal(signal.SIGSTOP)
        try:
            time.sleep(self.random.uniform(1, 5))
        finally:
            self.process.send_signal(signal.SIGCONT)

    def restart(self):
        self.stop()
        time.sleep(self.random.uniform(0, 2))
        self.start()

    def kill(self):
        self.process.kill()
        self.process.wait()
        time.sleep(self.random.uniform(0, 2))
        self.start()

    def offer(self, text, status):
        """By the command or by a signal."""
        def outcomes():
            metrics = self.request("/metrics").text
            return (re.search(r"config_reloads_total\S* (\d+)", metrics)[1], self.get("live")["config"]["refused"])

        before = outcomes()
        self.config.write_text(text + self.store_keys)
        if self.random.random() < 0.5:
            hopstitch("reload", "-c", self.config, "--data-dir", self.data_dir, status=status)
        else:
            self.process.send_signal(signal.SIGHUP)
        self.wait_for(lambda: outcomes()[bool(status)] != before[bool(status)], "the reload")
        assert ("noon" in [path["name"] for path in self.get("live")["paths"]]) == self.with_venue

    def reload(self):
        self.with_venue = not self.with_venue
        self.offer(config.make(self.taps, self.with_venue), 0)

    def refused_reload(self):
        self.offer(self.random.choice([config.make(self.taps, not self.with_venue, faulty=True), "paths: [\n"]), 2)
        self.config.write_text(config.make(self.taps, self.with_venue) + self.store_keys)

    def ledger(self, fail):
        """Each account's entries, by stage and name. Every one must balance."""
        accounts = {}
        for account in self.get("ledger")["accounts"]:
            entries = {entry["name"]: entry["count"] for entry in account["entries"]}
            if sum(entries.values()) != account["total"]:
                fail("an account that does not balance", account)
            if any(entries[name] for name in set(entries) - SOUND_FATES.get(account["stage"], set(entries))):
                fail("unreadable packets", account)
            accounts[account["stage"], account["name"]] = entries
        return accounts
