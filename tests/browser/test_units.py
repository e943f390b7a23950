import subprocess
from pathlib import Path

from support.browser import node_command


def test_arithmetic_and_formatting():
    with node_command(Path(__file__).with_name("units.ts")) as command:
        done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
