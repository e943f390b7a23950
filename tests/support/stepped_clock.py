"""A time of day that a test can step, for chosen programs only."""

import struct
import subprocess
import time

from support.programs import ROOT


class SteppedClock:
    def __init__(self, folder):
        library, self.file, self.lead_ns = folder / "stepped_clock.so", folder / "lead", 0
        source = ROOT / "tests/tap/stepped_clock.c"
        subprocess.run(["gcc", "-O2", "-D_GNU_SOURCE", "-shared", "-fPIC", source, "-o", library], check=True)
        self.file.write_bytes(bytes(8))
        self.environment = {"LD_PRELOAD": str(library), "CLOCK_LEAD": str(self.file),
                            "ASAN_OPTIONS": "verify_asan_link_order=0"}
        self.prefix = ["env", *(f"{name}={value}" for name, value in self.environment.items())]

    def lead_by(self, seconds):
        self.lead_ns = seconds * 10**9
        with self.file.open("r+b") as file:
            file.write(struct.pack("q", self.lead_ns))

    def now_ns(self):
        return time.time_ns() + self.lead_ns
