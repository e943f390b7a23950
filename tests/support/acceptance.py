"""Captures from the acceptance generators, which are kept outside the project."""

import subprocess
import sys

import pytest
from support.programs import SHARED


def make_floor(folder, *options):
    """Returns the paths of the config and the capture."""
    generator = SHARED / "acceptance" / "accept-floor"
    if not generator.exists():
        pytest.skip(f"{generator} is absent")
    subprocess.run([sys.executable, generator, "make", folder, *map(str, options)], check=True, capture_output=True)
    return folder / "config.yaml", folder / "capture.pcap"
