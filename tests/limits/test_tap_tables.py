"""Marks and threads past what the tap takes, from a real program."""

import os
import subprocess
import sys

from support.programs import BUILD
from support.tap import Forwarder, dropped_in, marks_in

MARKING = """
import ctypes, struct, sys, threading
library, kept = ctypes.CDLL(sys.argv[1]), []

def address(text):
    kept.append(ctypes.create_string_buffer(text))
    return ctypes.addressof(kept[-1])

def point(name):
    return ctypes.create_string_buffer(struct.pack("PQQ", address(name), 0, 0))

def mark(at, *texts):
    fields = [struct.pack("PIIP", address(b"%d" % n), 4, len(text), address(text)) for n, text in enumerate(texts)]
    library.hoptap_write(at, 0, struct.pack("PIIQ", 0, 2, 0, 1) + b"".join(fields), ctypes.c_size_t(1 + len(texts)))
"""


def run(folder, script, **variables):
    forwarder = Forwarder(folder / "rings", folder / "marks.pcap")
    try:
        subprocess.run([sys.executable, "-c", MARKING + script, BUILD / ".libs" / "libhoptap.so"], check=True,
                       env=os.environ | {"HOPTAP_DIR": str(folder / "rings"), **variables}, timeout=120)
    finally:
        datagrams = forwarder.finish()
    return datagrams


# Limit: a name | a text | a mark
def test_long_names_and_texts_are_cut_and_large_marks_counted(tmp_path):
    datagrams = run(tmp_path, """
mark(point(b"n" * 64), b"t" * 256)
for count in 16, 17:
    mark(point(b"%d fields" % count), *[b""] * count)
for size in 1008, 1009:
    mark(point(b"%d bytes" % size), *[b"t" * 255] * 3, b"t" * (size - 8 - 3 * 256 - 1))
""")
    assert [mark.point for mark in marks_in(datagrams)] == ["n" * 63, "16 fields", "1008 bytes"]
    assert (marks_in(datagrams)[0].fields, dropped_in(datagrams)) == ({"0": "t" * 255}, 2)


# Limit: threads that mark
def test_threads_past_those_that_get_a_ring_are_counted_under_thread_0(tmp_path):
    datagrams = run(tmp_path, """
threading.stack_size(1 << 16)
together, shared = threading.Barrier(1030), point(b"p")
for _ in range(1030):
    threading.Thread(target=lambda: (mark(shared), together.wait())).start()
""", HOPTAP_SLOTS="64")
    assert len(marks_in(datagrams)) == 1024
    assert max(datagram.dropped.get(0, 0) for datagram in datagrams) == dropped_in(datagrams) == 6
