import pytest
from support.fleet import shared_fleet


@pytest.fixture(scope="session")
def fleet():
    return shared_fleet()
