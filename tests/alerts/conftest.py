import os

import pytest


@pytest.fixture(autouse=True, scope="module")
def no_proxy():
    """libcurl would otherwise send loopback requests to the environment's proxy."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
            patch.delenv(name)
        yield
