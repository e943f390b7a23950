import pytest
from support import trading_minute
from support.appliance import Appliance
from support.browser import chromium


@pytest.fixture(scope="session")
def capture(tmp_path_factory):
    return trading_minute.write_capture(tmp_path_factory.mktemp("dashboard") / "minute.pcapng")


@pytest.fixture(scope="package")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture(scope="module")
def replay(capture):
    with Appliance(trading_minute.CONFIG, replay=[capture]) as appliance:
        yield appliance


@pytest.fixture
def page(browser, replay):
    with browser.page(replay.url) as opened:
        yield opened
