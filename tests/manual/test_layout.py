"""The order of the folders in docs/architecture.md is the order of their includes."""

import graphlib
import re

from support.programs import ROOT

FOLDERS = re.findall(r"^\| `(\w+)/` \|", (ROOT / "docs/architecture.md").read_text(), re.M)
FOLDERS = FOLDERS[:FOLDERS.index("app") + 1]
INCLUDES = {str(path.relative_to(ROOT)): re.findall(r'^#include "(\w+/[^"]+)"', path.read_text(), re.M)
            for folder in FOLDERS for path in (ROOT / folder).rglob("*.[ch]") if "node_modules" not in path.parts}


def is_allowed(source, header):
    user, owner = source.split("/")[0], header.split("/")[0]
    if header.endswith(".inc") or user == owner:
        return True
    return header == "tap/datagram.h" or owner in FOLDERS[1:FOLDERS.index(user)]


def test_each_folder_includes_only_from_those_above_it():
    assert FOLDERS[0] == "tap"
    assert [(source, header) for source, headers in INCLUDES.items() for header in headers
            if not is_allowed(source, header)] == []


def test_no_headers_include_each_other():
    assert len(list(graphlib.TopologicalSorter(INCLUDES).static_order())) >= len(INCLUDES)
