import pytest
from support import desk as planted
from support.appliance import Appliance


@pytest.fixture(scope="session")
def desk_capture(tmp_path_factory):
    return planted.write_capture(tmp_path_factory.mktemp("desk") / "desk.pcap")


@pytest.fixture(scope="session")
def desk(desk_capture):
    """The planted capture, replayed and stored. Tests must leave it as it is."""
    with Appliance(planted.CONFIG, replay=[desk_capture]) as appliance:
        yield appliance


@pytest.fixture(scope="session")
def desk_without_database(desk_capture):
    with Appliance(planted.CONFIG, replay=[desk_capture]) as appliance:
        with appliance.database_away():
            appliance.wait_for(lambda: not appliance.get("live")["database"]["up"], "the loss to be noticed")
            yield appliance


@pytest.fixture(params=["database", "memory"])
def either(request):
    """Each of the two in turn, with `source` saying where its answers must come from."""
    appliance = request.getfixturevalue("desk" if request.param == "database" else "desk_without_database")
    appliance.source = request.param
    return appliance
