"""What release 0.1.0 wrote still opens whole: its hoptapd's recording, its saved profile, and its report of them."""

import json
from pathlib import Path

import pytest
from support.calls import diff, profile

RELEASED = Path(__file__).with_name("released")


def cut_to(report, shape):
    """Without the keys that have been added since."""
    if isinstance(shape, dict):
        return {key: cut_to(report[key], part) for key, part in shape.items()}
    if isinstance(shape, list):
        return [cut_to(*pair) for pair in zip(report, shape, strict=True)]
    return report


@pytest.mark.parametrize("name", ["0.1.0.pcap", "0.1.0.profile"])
def test_the_report_is_what_it_was(name):
    then = json.loads((RELEASED / "0.1.0.json").read_text())
    assert cut_to(profile(RELEASED / name, "--root", "on_packet"), then) == then


def test_an_old_profile_equals_its_recording_read_today():
    report = diff(RELEASED / "0.1.0.profile", RELEASED / "0.1.0.pcap", "--root", "on_packet", status=0)
    assert report["total"]["before_ns"] == report["total"]["after_ns"] > 0
