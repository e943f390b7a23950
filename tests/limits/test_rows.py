"""
Each row of the manual's tables of limits has a test that goes past it.

A test names its rows in a comment above it: "Limit:", and then the first words of each, with " | " between rows.
"""

import re

from limits.test_refusals import COUNTS
from support.limits import ROWS
from support.programs import ROOT

NAMING = r"^(?:#|/\*) Limit: (.*?)(?: \*/)?\n(?=# Limit|@pytest|def test_|TEST\()"


def test_each_row_is_named_by_a_test_and_each_name_is_of_one_row():
    sources = [path.read_text() for pattern in ("*/*.py", "*/*.c") for path in (ROOT / "tests").glob(pattern)]
    names = {name for text in sources for line in re.findall(NAMING, text, re.M) for name in line.split(" | ")}
    meant = {name: [name] if name in ROWS else [row for row in ROWS if row.startswith(name)]
             for name in names | set(COUNTS)}
    assert {name: rows for name, rows in meant.items() if len(rows) != 1} == {}
    assert set(ROWS) - {row for row, in meant.values()} == set()
