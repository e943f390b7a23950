"""The timeline under `state serve`, and a journey's state in the appliance."""

from support.analysis import MS, T0, marks
from support.appliance import IDLE_CONFIG, Appliance
from support.frames import write_packets
from support.state import EXAMPLES, build, script, serve, write_trace


def test_the_timeline_needs_no_database(browser, tmp_path):
    sizes = [2**60 + 1] + [1] * 100
    events = [(T0 + n * MS, "enqueue", {"size": size}) for n, size in enumerate(sizes)]
    history = build(tmp_path / "history", EXAMPLES / "buffer.py", write_trace(tmp_path / "trace", events))
    with serve(history) as (_, url), browser.page(url) as page:
        page.goto("/")
        page.getByRole("cell", name=str(2**60 + 101), exact=True).first().waitFor()
        assert page.getByText("database").count() == 0
        box = page.locator(".timeline-pointer").boundingBox()
        page.mouse().move(box["x"] + box["width"] * 0.505, box["y"] + 40)
        page.getByRole("cell", name=str(2**60 + 51), exact=True).first().waitFor()
        assert page.getByRole("table", name="Events").getByRole("row").nth(1).innerText().count(".051000000") == 1
        page.mouse().down()
        page.mouse().move(box["x"] + box["width"] * 0.705, box["y"] + 40)
        page.mouse().up()
        page.getByRole("region", name="Timeline").getByText("20 ms:").waitFor()
        page.getByLabel("Attributes", exact=True).fill("*/status")
        page.keyboard().press("Enter")
        page.getByRole("rowheader", name="buffer/bytes").waitFor(state="detached")
        assert page.locator(".state-track.bars").innerText() == "full"


def test_a_journey_shows_the_state_at_its_moment(browser, tmp_path):
    provider = script(tmp_path, "def on_event(event, state): state[event.type] = state.get(event.type, 0) + 1")
    made = [(point, T0 + n * MS + step, n) for n in range(9) for step, point in enumerate(["begin", "end"])]
    capture = write_packets(tmp_path / "marks.pcap", [(T0, marks(0, *made))])
    with Appliance(IDLE_CONFIG + f"state: {{providers: {provider}}}", replay=[capture]) as appliance:
        with browser.page(appliance.url) as page:
            page.goto("/#/journey?key=" + appliance.get("journeys", id=4)["journeys"][0]["key"])
            table = page.getByRole("table", name="State")
            table.waitFor()
            assert table.getByRole("cell").allInnerTexts() == ["begin", "5", "end", "4"]
            page.getByRole("link", name="See the timeline").click()
            page.getByRole("cell", name="5", exact=True).waitFor()
            assert page.locator(".state-track.curve").count() == 2


def test_values_after_missed_events_say_so(browser, tmp_path):
    provider = script(tmp_path, "def on_event(event, state): state[event.type] = state.get(event.type, 0) + 1")
    sent = [(T0 + n * 100 * MS, marks(n, ("begin", T0 + n * 100 * MS, n))) for n in range(9) if n != 5]
    capture = write_packets(tmp_path / "marks.pcap", sent)
    with Appliance(IDLE_CONFIG + f"state: {{providers: {provider}}}", replay=[capture]) as appliance:
        with browser.page(appliance.url) as page:
            for mark_id, value, notices in (2, "3", 0), (7, "7", 1):
                page.goto("/#/journey?key=" + appliance.get("journeys", id=mark_id)["journeys"][0]["key"])
                page.getByRole("table", name="State").getByRole("cell", name=value, exact=True).waitFor()
                assert page.getByText("Events were missed, so values").count() == notices
            page.getByRole("link", name="See the timeline").click()
            page.getByRole("columnheader", name="At the cursor, in doubt").waitFor()
            assert page.getByText("for 200 ms: tap datagram lost").count() == 1
            assert page.locator(".timeline-missed").count() == 1
