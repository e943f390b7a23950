"""hoptapd's times against the system clock, and against a mock of a PTP hardware clock."""

import struct
import subprocess
import time

import pytest
from support.programs import BUILD
from support.tap import SYSTEM_COUNTER, UNKNOWN_ERROR, marks_in, read

SECOND = 10**9


def assert_times_bracketed(datagrams, lead=0):
    """The subject read the system clock just before and just after each `before` mark."""
    pairs = [(mark, one.clock_error) for one in datagrams for mark in one.marks]
    assert pairs and all(error < 100_000 for _, error in pairs[-2:])
    for (before, error), (after, _) in zip(pairs[::2], pairs[1::2]):
        slack = error + 100  # the counter read is not fenced
        assert before.id - slack <= before.time - lead <= after.id + slack


@pytest.mark.parametrize("counter", ["", "monotonic"])
def test_times_are_utc_within_the_reported_error(host, counter):
    forwarder = host.forwarder("--clock-error", "0ns")
    host.run("timed", 150, HOPTAP_COUNTER=counter)
    datagrams = forwarder.finish()
    assert_times_bracketed(datagrams)
    if counter:
        assert all(one.flags & SYSTEM_COUNTER for one in datagrams) and "clock_gettime" in forwarder.log


def test_the_references_own_error_is_added(host):
    forwarder = host.forwarder("--clock-error", "700ms")
    host.run("plain")
    assert all(700_000_000 < one.clock_error < 701_000_000 for one in forwarder.finish())


@pytest.fixture(scope="module")
def mock_driver(installed):
    return installed.preloading("mock_ptp")


@pytest.mark.parametrize("step, waiting", [
    (-SECOND, False), (-SECOND, True), (-3600 * SECOND, True), (10**8 * SECOND, True),
    (-300_000, False), (300_000, True),
])
def test_a_step_of_the_system_clock_is_followed_and_leaves_other_hops_alone(host, stepped_clock, step, waiting):
    lead = host.folder / "lead"
    lead.write_bytes(bytes(8))
    forwarder = host.forwarder("--clock-error", "0ns", "--heartbeat", "10ms", env={**stepped_clock, "CLOCK_LEAD": lead})
    program, spans = host.start("obey"), []

    def mark(lead_ns):
        before = time.time_ns()
        host.order(program, 100)
        spans.append((before + lead_ns, time.time_ns() + lead_ns))

    mark(0)
    forwarder.wait_for_marks(100)
    if waiting:
        forwarder.pause()
    mark(0)
    with lead.open("r+b") as file:
        file.write(struct.pack("q", step))
    mark(0 if waiting else step)  # a forwarder that was held up cannot tell when the step came
    forwarder.resume()
    forwarder.wait_for_marks(300)
    seen = len(read(forwarder.capture))
    forwarder.wait_until(lambda datagrams: len(datagrams) > seen + 1, "a whole poll since the step")
    mark(step)
    datagrams = forwarder.finish()
    marks = [(mark.time, one.clock_error) for one in datagrams for mark in one.marks]
    assert len(marks) == 400
    for place, (time_ns, error) in enumerate(marks):
        before, after = spans[place // 100]
        if place // 100 == 2 and (waiting or error >= abs(step)):
            assert error >= min(abs(step) * 0.8, UNKNOWN_ERROR)
            before, after = before - abs(step) * (not waiting), after + abs(step) * (not waiting)
        assert before - 60_000 <= time_ns <= after + 60_000
    assert marks[-1][1] < 60_000 and marks[-1][0] > marks[-100][0]
    assert (f"stepped {'back' if step < 0 else 'forward'} by" in forwarder.log) == (abs(step) >= SECOND)


def set_clock(path, lead, method):
    """In one write, so that the forwarder never finds the file empty."""
    path.touch()
    with path.open("r+") as file:
        file.write(f"{lead} {method}".ljust(60))


@pytest.mark.parametrize("method, least_error", [("precise", 1), ("extended", 400), ("basic", 400)])
def test_a_ptp_clock_is_followed_and_its_error_reported(host, mock_driver, method, least_error):
    clock = host.folder / "ptp0"
    set_clock(clock, 37 * SECOND + 250_000, method)
    forwarder = host.forwarder("--clock", clock, "--utc-offset", "37s", env=mock_driver)
    host.run("timed", 70)
    datagrams = forwarder.finish()
    assert_times_bracketed(datagrams, lead=250_000)
    assert min(one.clock_error for one in datagrams) >= least_error


def test_a_ptp_clock_that_steps_back_is_followed(host, mock_driver):
    clock = host.folder / "ptp0"
    set_clock(clock, 0, "precise")
    forwarder = host.forwarder("--clock", clock, env=mock_driver)
    host.start("timed", 50000)
    forwarder.wait_for_marks(10)
    set_clock(clock, -SECOND, "precise")
    forwarder.wait_until(lambda seen: sum(one.time < one.id - 0.9e9 for one in marks_in(seen)) > 20, "the step")
    set_clock(clock, 0, "unplugged")
    forwarder.wait_until(lambda seen: seen[-1].clock_error == UNKNOWN_ERROR, "an unknown error")
    times = [mark.time for mark in marks_in(forwarder.finish())]
    assert sum(later < earlier for earlier, later in zip(times, times[1:])) == 1
    assert "stepped back by" in forwarder.log and "cannot read the clock" in forwarder.log


@pytest.mark.parametrize(
    "lead, method, complaint",
    [(1000 * SECOND, "precise", "is 1000.000 s ahead of the system clock"), (0, "none", "is not a PTP hardware clock")],
)
def test_a_clock_that_cannot_be_trusted_is_refused(host, mock_driver, lead, method, complaint):
    set_clock(host.folder / "ptp0", lead, method)
    words = [BUILD / "hoptapd", "--dir", host.rings, "--write", host.folder / "out", "--clock", host.folder / "ptp0"]
    done = subprocess.run(words, env=mock_driver, capture_output=True, text=True, timeout=60)
    assert done.returncode == 2 and complaint in done.stderr
