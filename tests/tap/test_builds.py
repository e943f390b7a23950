"""A process that is deployed again and again."""

import struct

from support.analysis import MS, T0, tap_packet
from support.limits import MARKED, overfill
from support.messages import tap_mark, tap_record, tap_text


def test_builds_that_have_gone_quiet_give_up_their_room(tmp_path):
    count = 70000
    points = b"".join(tap_record(2, struct.pack("<I", n) + tap_text(name) + b"\0")
                      for n, name in enumerate(["begin", "end"]))

    def deployed(n):
        sender = struct.pack("<II", n, 100) + tap_text("host") + tap_text("trader") + tap_text(f"b{n}")
        return (tap_record(1, sender) + tap_record(3, struct.pack("<IQ", 7, 0) + tap_text("main")) +
                tap_mark(0, T0 + n * MS, n) + tap_mark(1, T0 + n * MS + 5, n))

    records = ((T0 + (first + 20) * MS, tap_packet(struct.pack("<4sHHQQ", b"HTAP", 1, 24, first, 0) + points +
                                                   b"".join(map(deployed, range(first, first + 20)))))
               for first in range(0, count, 20))
    got = overfill(tmp_path, records, MARKED.replace("by: process", "by: build"))
    assert {row["id"]: row["dimensions"]["build"] for row in got.journeys} == {str(n): f"b{n}" for n in range(count)}
    assert "combinations" not in got.warnings and got.path["total"]["error_ns"] == 0
