"""A service's data directory, after an operator's `sudo` and after a power cut."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from support.planting import HOUR, Plant
from support.postgres import quick_folder
from support.programs import ROOT, hopstitch

CONFIG = ROOT / "packaging/hopstitch.yaml"
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can write to another user's folder")


@pytest.fixture(scope="module")
def data_dir():
    """Under root it is nobody's, as the package's is hopstitch's. Its database has 100 journeys."""
    with tempfile.TemporaryDirectory(dir=quick_folder()) as top:
        (folder := Path(top, "data")).mkdir(0o700)
        if os.geteuid() == 0:
            shutil.chown(folder, "nobody")
        with Plant(folder.parent, "import") as plant:
            plant.ask("add", HOUR, 1, 100)
        yield folder


@as_root
def test_the_database_and_the_logins_that_root_makes_are_the_owners(data_dir):
    hopstitch("user", "add", "prometheus", "--token", "--data-dir", data_dir)
    assert {file.name: file.owner() for file in data_dir.iterdir()} == {"postgres": "nobody", "users": "nobody"}


@as_root
def test_root_is_warned_before_it_collects_there(tmp_path):
    shutil.chown(tmp_path, "nobody")
    words = ["--data-dir", tmp_path, "--listen", "127.0.0.1:0", "--dsn", "malformed=yes"]
    assert f"`chown -R {tmp_path.stat().st_uid}:" in hopstitch("run", "-c", CONFIG, *words, status=2).stderr


def test_the_server_starts_though_another_program_has_its_old_process_number(data_dir):
    locks = [data_dir / "postgres/data/postmaster.pid", data_dir / "postgres/.s.PGSQL.5432.lock"]
    with Plant(data_dir.parent, "import") as plant:
        plant.ask("status")
        left = [lock.read_text().split("\n", 1)[1] for lock in locks]
    owner = data_dir.stat().st_uid
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, user=owner) as bystander:
        for lock, rest in zip(locks, left):
            lock.write_text(f"{bystander.pid}\n{rest}")
            os.chown(lock, owner, -1)
        counted = hopstitch("sql", "--data-dir", data_dir, "SELECT count(*) FROM journeys").stdout
        assert counted.split() == ["count", "100"] and bystander.poll() is None
