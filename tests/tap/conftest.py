"""The tap as its users get it: installed, with programs built against the installed files."""

import os
import subprocess
from pathlib import Path

import pytest
from support.programs import BUILD
from support.tap import Forwarder

HERE = Path(__file__).parent


class Installation:
    def __init__(self, root):
        self.root, self.include, self.lib = root, root / "include", root / "lib"
        targets = ["install-libLTLIBRARIES", "install-includeHEADERS"]
        subprocess.run(["make", "-s", "-C", BUILD, f"prefix={root}", *targets], check=True, capture_output=True)

    def build(self, source, name, *flags, compiler="gcc", static=False):
        library = [self.lib / "libhoptap.a"] if static else [f"-L{self.lib}", "-lhoptap", f"-Wl,-rpath,{self.lib}"]
        words = [compiler, "-O2", "-Wall", "-Wextra", "-Werror", "-pthread", f"-I{self.include}", *flags]
        subprocess.run([*words, HERE / source, *library, "-o", self.root / name], check=True)
        return self.root / name

    def preloading(self, name):
        library, source = self.root / f"{name}.so", HERE / f"{name}.c"
        subprocess.run(["gcc", "-O2", "-D_GNU_SOURCE", "-shared", "-fPIC", source, "-o", library], check=True)
        return {**os.environ, "LD_PRELOAD": str(library)}


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    return Installation(tmp_path_factory.mktemp("installed"))


@pytest.fixture(scope="session")
def subject(installed):
    return installed.build("subject.c", "subject", "-D_GNU_SOURCE")


@pytest.fixture(scope="session")
def stepped_clock(installed):
    return installed.preloading("stepped_clock")


class Host:
    """One ring directory, and the programs and forwarders that use it."""

    def __init__(self, folder, subject):
        self.folder, self.rings, self.subject, self.processes = folder, folder / "rings", subject, []

    def environment(self, **variables):
        return {**os.environ, "HOPTAP_DIR": str(self.rings), **{name: str(text) for name, text in variables.items()}}

    def forwarder(self, *words, **options):
        forwarder = Forwarder(self.rings, self.folder / f"{len(self.processes)}.pcap", *words, **options)
        self.processes.append(forwarder.process)
        return forwarder

    def start(self, *words, program=None, prefix=(), **variables):
        command = [str(word) for word in (*prefix, program or self.subject, *words)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
        self.processes.append(subprocess.Popen(command, env=self.environment(**variables), **pipes))
        return self.processes[-1]

    def run(self, *words, status=0, **options):
        process = self.start(*words, **options)
        printed = process.communicate(timeout=60)[0]
        assert process.returncode == status
        return printed

    @staticmethod
    def order(process, count):
        """Has a subject in its `obey` scenario make marks, and returns how many it has dropped so far."""
        process.stdin.write(f"{count}\n")
        return int(process.stdout.readline())

    def files(self):
        return sorted(self.rings.iterdir())


@pytest.fixture
def host(tmp_path, subject):
    made = Host(tmp_path, subject)
    yield made
    for process in made.processes:
        with process:
            process.kill()
