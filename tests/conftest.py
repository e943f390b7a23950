"""Fixtures that every test folder shares."""

import pytest
from support.programs import SHARED


@pytest.fixture(scope="session")
def captures():
    """The folder of public captures, which is not part of the project."""
    folder = SHARED / "data" / "captures"
    if not folder.is_dir():
        pytest.skip(f"{folder} is absent")
    return folder
