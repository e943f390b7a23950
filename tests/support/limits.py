"""The manual's tables of limits, and the means to make very many packets."""

import re
import struct

from support.analysis import STREAMS, T0, US, analyze_files
from support.frames import RAW, pcap
from support.programs import ROOT

TABLE = r"^\| (?:what \| (?:most|limit)|limit) \|.*\n\| -.*\n((?:\|.*\n)+)"
# The second cell of each row, by its first.
ROWS = dict(row for page in sorted((ROOT / "docs").glob("*.md"))
            for table in re.findall(TABLE, re.sub(r"`|\[|\]\(.*?\)", "", page.read_text()), re.M)
            for row in re.findall(r"^\| (.*?) \| (.*?) ?\|", table, re.M))

MARKED = STREAMS + """
paths:
  - name: work
    by: process
    steps: [{name: begin, stream: app, type: begin, id: id}, {name: end, stream: app, type: end, id: id}]
"""


def spaced(packets, gap=US):
    return ((T0 + n * gap, packet) for n, packet in enumerate(packets))


def patched(packet, at, code, *values):
    """Far quicker than building each packet. No checksum is read."""
    return packet[:at] + struct.pack(code, *values) + packet[at + struct.calcsize(code):]


def write_raw(folder, records):
    (folder / "capture.pcap").write_bytes(pcap(records, RAW, snap=1 << 20))
    return folder / "capture.pcap"


def overfill(folder, records, config=STREAMS, memory_mib=256, **options):
    return analyze_files(folder, config, [write_raw(folder, records)], "--cores", 1, memory_mib=memory_mib, **options)
