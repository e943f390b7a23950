"""Live appliances that have one name in one database are told so, and nothing else is taken for that."""

import pytest
from support.planting import HOUR, Plant
from support.postgres import new_database

WARNING = "another live appliance is storing under the name 'default'"


@pytest.fixture
def database():
    return new_database()


def start(folder, database, *words):
    folder.mkdir(exist_ok=True)
    plant = Plant(folder, *words, dsn=database.dsn)
    plant.ask("flush")
    return plant


def store_and_look(plant, second):
    plant.ask("add", HOUR + second, 1, 10)
    return plant.ask("flush")["conditions"]


def test_both_are_told_and_go_on_storing(tmp_path, database):
    with start(tmp_path / "a", database) as first, start(tmp_path / "b", database) as second:
        assert store_and_look(first, 0) == store_and_look(second, 1) == ["name_shared"]
        assert second.close().count(WARNING) == 1
        assert store_and_look(first, 2) == []
        assert first.close().count(WARNING) == 1
    assert database.value("SELECT count(*) FROM journeys") == 30


def test_the_alert_ends_once_the_other_has_fallen_silent(tmp_path, database):
    with start(tmp_path / "a", database) as first:
        start(tmp_path / "b", database).kill()
        assert store_and_look(first, 0) == ["name_shared"]
        database.rows("UPDATE hopstitch_private.runs SET written = written - interval '1 min'")
        assert store_and_look(first, 1) == []


@pytest.mark.parametrize("folder", ["a", "b"], ids=["same data directory", "a standby takes over"])
def test_a_start_right_after_a_crash_is_no_second_appliance(tmp_path, database, folder):
    with start(tmp_path / "a", database) as crashing:
        store_and_look(crashing, 0)
        crashing.kill()
    with start(tmp_path / folder, database) as plant:
        assert store_and_look(plant, 1) == [] and plant.close() == ""


def test_nor_is_a_reconnect_an_import_or_another_name(tmp_path, database):
    with start(tmp_path / "a", database) as plant:
        database.rows("""SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity
                         WHERE datname = current_database() AND pid <> pg_backend_pid()""")
        with start(tmp_path / "b", database, "import"), start(tmp_path / "c", database, "live", "name=other"):
            assert store_and_look(plant, 0) == []
        assert WARNING not in plant.close()
