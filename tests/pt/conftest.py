import subprocess
from pathlib import Path

import pytest
from support.programs import SHARED
from support.stepping import step

HERE = Path(__file__).parent


@pytest.fixture(autouse=True)
def empty_home(tmp_path, monkeypatch):
    """perf keeps copies of binaries under the home folder, and they would be found there."""
    monkeypatch.setenv("HOME", str(tmp_path))


@pytest.fixture(scope="session")
def run(tmp_path_factory):
    """One stepped run of a position-independent C++ program with a shared library."""
    folder = tmp_path_factory.mktemp("traced")
    library, program = folder / "libscale.so", folder / "traced"
    subprocess.run(["gcc", "-O2", "-shared", "-fPIC", HERE / "library.c", "-o", library], check=True)
    subprocess.run(["g++", "-O2", "-fPIE", "-pie", HERE / "traced.cpp", library, "-o", program], check=True)
    return step(program)


@pytest.fixture(scope="session")
def real_traces():
    folder = SHARED / "data" / "traces"
    if not folder.is_dir():
        pytest.skip(f"{folder} is absent")
    return folder
