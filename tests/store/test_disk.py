"""A disk that is smaller than the retention, or that others fill, costs the oldest data and nothing else."""

import contextlib
import os
import subprocess
from pathlib import Path

import pytest
from support.appliance import IDLE_CONFIG, Appliance
from support.planting import HOUR, Plant
from support.postgres import new_database
from support.programs import capped

RATE = 60000  # about a megabyte
SECONDS = f"""SELECT string_agg(format('%s:%s', time, n), ' ' ORDER BY time)
    FROM (SELECT extract(epoch FROM time)::bigint - {HOUR} AS time, count(*) AS n FROM journeys GROUP BY 1) s"""


class SmallDisk:
    """A tmpfs at folder/data, in a mount namespace of its own."""

    def __init__(self, folder, holder):
        self.folder, self.prefix = folder, ["nsenter", "--mount", "--target", str(holder.pid)]
        self.path = Path(f"/proc/{holder.pid}/root{folder}/data")

    def start(self, *words):
        return Plant(self.folder, "live", *words, prefix=self.prefix)

    @property
    def free(self):
        status = os.statvfs(self.path)
        return status.f_bavail * status.f_frsize

    def fill(self):
        with open(self.path / "filler", "ab", buffering=0) as filler, contextlib.suppress(OSError):
            while True:
                filler.write(bytes(1 << 16))


@pytest.fixture
def disk(tmp_path):
    (tmp_path / "data").mkdir()
    script = 'mount -t tmpfs -o size=96m tmpfs "$0" && echo mounted && exec cat'
    with subprocess.Popen(["unshare", "--mount", "sh", "-c", script, tmp_path / "data"], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, text=True) as holder:
        if not holder.stdout.readline():
            pytest.skip("cannot mount a small disk")
        yield SmallDisk(tmp_path, holder)


def ask_sql(plant, sql):
    answer = plant.ask("query", 60000, *sql.split())
    assert answer["outcome"] == "done", answer["text"]
    return answer["text"]


def check_only_the_oldest_went(plant, seconds, rate=RATE):
    stored = [tuple(map(int, word.split(":"))) for word in ask_sql(plant, SECONDS).split()]
    assert 0 < stored[0][0] and stored == [(second, rate) for second in range(stored[0][0], seconds)]
    assert ask_sql(plant, "SELECT count FROM percentiles('trade', 'tick->decoded')") == str(seconds * rate)
    assert ask_sql(plant, "SELECT count(*) FROM gaps WHERE journeys > 0") == "0"


# Limit: the database's disk
def test_the_oldest_goes_before_the_disk_fills_and_a_full_one_prevents_no_start(disk):
    with disk.start() as plant:
        assert plant.ask("flush")["conditions"] == []
        seconds, status = 0, {"partitions_dropped": 0}
        while status["partitions_dropped"] < 3:
            plant.ask("add", HOUR + seconds, 1, RATE)
            status, seconds = plant.ask("flush"), seconds + 1
            assert status["failures"] == 0 and disk.free > 1e6 and seconds < 100
        assert status["conditions"] == ["disk_low"]
        check_only_the_oldest_went(plant, seconds)
        assert (disk.path / "postgres/reserve").exists()
        plant.kill()
    disk.fill()
    with disk.start(f"first_id={seconds * RATE}") as plant:
        plant.ask("add", HOUR + seconds, 1, RATE)
        assert plant.ask("flush")["conditions"] == ["disk_low"]
        check_only_the_oldest_went(plant, seconds + 1)
        (disk.path / "filler").unlink()
        subprocess.run([*disk.prefix, "mount", "-o", "remount,size=200m", disk.folder / "data"], check=True)
        assert plant.ask("flush")["conditions"] == [] and (disk.path / "postgres/reserve").exists()


def test_a_disk_that_is_full_from_the_first_start_is_waited_for(disk):
    disk.fill()
    with disk.start() as plant:
        assert sorted(plant.ask("add", HOUR, 1, 100)["conditions"]) == ["database_down", "disk_low"]
        (disk.path / "filler").unlink()
        status = plant.ask("flush")
        assert (status["stored"], status["conditions"]) == (100, [])


def test_the_whole_appliance_starts_on_a_full_disk_and_its_defaults_fit_it(disk):
    class OnDisk(Appliance):
        @property
        def command(self):
            return [*disk.prefix, *capped(), "run", "-c", self.config, "--listen", self.listen,
                    "--data-dir", disk.folder / "data"]

    disk.fill()
    provider = disk.folder / "provider.py"
    provider.write_text("def on_event(event, state):\n    pass\n")
    with contextlib.closing(OnDisk(IDLE_CONFIG + f"state: {{providers: [{provider}]}}")) as appliance:
        assert appliance.start().get("system")["evidence"]["limit_bytes"] == 96 * 2**20 // 10
        appliance.wait_for(lambda: "disk_low" in [a["name"] for a in appliance.get("alerts")["firing"]], "the alert")
        (disk.path / "filler").unlink()


def test_the_size_limit_holds_within_an_hour(tmp_path):
    with Plant(tmp_path, "live", "dimensions=1", "symbols=3", dsn=new_database().dsn,
               retention={"size": "5MB"}) as plant:
        for second in range(0, 480, 60):
            plant.ask("add", HOUR + second, 1, RATE)
            plant.ask("idle", HOUR + second + 60)
            status = plant.ask("flush")
        assert status["database_bytes"] <= 5e6 and status["conditions"] == []
        kept = ask_sql(plant, SECONDS).split()
        assert 1 < len(kept) < 8 and kept == [f"{second}:{RATE}" for second in range(0, 480, 60)][-len(kept):]
        plant.ask("add", HOUR + 1, 2, 10)  # late, for a piece that has gone
        assert plant.ask("flush")["failures"] == 0
        assert ask_sql(plant, "SELECT count FROM percentiles('trade', 'tick->decoded')") == str(8 * RATE + 20)


def test_a_named_server_that_says_it_is_full_is_given_room(tmp_path):
    database = new_database()
    with Plant(tmp_path, dsn=database.dsn) as plant:
        for hour in range(4):
            plant.ask("add", HOUR + 3600 * hour, 1, RATE)
        full = plant.ask("flush")["database_bytes"]
        database.rows(f"""
            CREATE FUNCTION public.refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
                IF stored_bytes(NULL) >= {full} THEN RAISE disk_full; END IF; RETURN NULL; END $$;
            CREATE TRIGGER refuse BEFORE INSERT ON hopstitch_private.chunks EXECUTE FUNCTION public.refuse()""")
        plant.ask("add", HOUR + 3600 * 3 + 1, 1, 10)
        status = plant.ask("flush")
        assert (status["stored"], status["conditions"]) == (4 * RATE + 10, ["disk_low"])
        assert ask_sql(plant, SECONDS).split()[-2:] == [f"{3 * 3600}:{RATE}", f"{3 * 3600 + 1}:10"]
        assert full / 2 < status["database_bytes"] < full * 0.8
