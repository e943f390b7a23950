import pytest
from support.appliance import Appliance
from support.calls import TWO_BUILDS_CONFIG, two_builds


@pytest.fixture(scope="module")
def replay(tmp_path_factory):
    with Appliance(TWO_BUILDS_CONFIG, replay=[two_builds(tmp_path_factory.mktemp("builds") / "calls.pcap")]) as served:
        yield served


def width(page, name):
    return page.getByRole("button", name=f"{name}:").boundingBox()["width"]


def test_the_flame_graph_is_to_scale_and_zooms(page):
    page.goto("/#/calls?build=1.1")
    whole = width(page, "on_packet")
    assert width(page, "lock<b>") / whole == pytest.approx(300 / 1801, abs=0.002)
    page.getByRole("button", name="book:").click()
    page.getByRole("button", name="parse:").waitFor(state="detached")
    assert width(page, "lock<b>") / whole == pytest.approx(1 / 3, abs=0.002)


def test_two_builds_are_compared_by_hop_and_by_call(page):
    page.goto("/#/compare?before=1.0")
    page.getByLabel("Build after").selectOption({"label": "1.1"})
    assert "+300 ns" in page.getByRole("row", name="on_packet › book › lock<b> new calls 0 → 1").innerText()
    assert "regression" in page.getByRole("row", name="begin → end p50 400 400").innerText()
    assert "no clear change" in page.getByRole("row", name="end → sent p50 400 400").innerText()
    assert page.getByRole("group", name="Changed call paths").getByText("▲").allTextContents() == ["▲ lock<b>+300 ns"]


@pytest.mark.parametrize("route", ["compare", "compare?compare=previous"])
def test_with_nothing_chosen_the_two_halves_are_compared(page, route):
    page.goto(f"/#/{route}")
    assert "regression" in page.getByRole("row", name="begin → end p50 400 400").innerText()


def test_a_software_hop_opens_into_its_calls(page):
    page.goto("/#/search?id=2003")
    page.getByRole("link", name="Calls in begin → end").click()
    assert page.getByRole("button", name="lock<b>:").getAttribute("aria-label") == "lock<b>: 300 ns, from 1.200 µs"
    assert width(page, "lock<b>") / width(page, "on_packet") == pytest.approx(0.2, abs=0.002)
    assert page.getByRole("table", name="Calls").getByRole("row", name="lock<b>").getByRole("cell").allInnerTexts() == [
        "lock<b>", "+1.200 µs", "+1.500 µs", "300 ns", ""]
