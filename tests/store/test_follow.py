"""`import --follow` takes a directory's files as they are closed."""

import contextlib
import gzip
import signal
import subprocess

import pytest
from support.frames import ethernet, pcap
from support.programs import capped, hopstitch, wait_for
from support.rotation import Importer, assert_shows, between, shown, traffic

END_S = 9
PACKETS = """SELECT sum(value) FROM ledger JOIN hopstitch_private.captures ON id = run
             WHERE finished AND counter = 'received'"""


def capture(since_s, until_s, wanted=lambda packet: True):
    packets = between(traffic(), since_s, until_s)
    return pcap((time_ns, ethernet(packet)) for time_ns, packet in packets if wanted(packet))


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return shown(Importer(tmp_path_factory.mktemp("whole")).each(between(traffic(), -1, END_S)))


class Follower(Importer):
    def __init__(self, folder):
        super().__init__(folder)
        self.files, self.log = folder / "files", folder / "log"
        self.files.mkdir()

    @contextlib.contextmanager
    def running(self, stop=signal.SIGTERM):
        with open(self.log, "w") as log:
            process = subprocess.Popen([*capped(), "import", "--follow", self.files, *self.words],
                                       stdout=log, stderr=log)
        try:
            yield
            process.send_signal(stop)
            assert process.wait(60) == 0, self.log.read_text()
        finally:
            process.kill()
            process.wait()

    def wait_until(self, until_s):
        count = len(between(traffic(), -1, until_s))
        wait_for(lambda: ": stored" in self.log.read_text() and self.database.value(PACKETS) == count,
                 f"the packets of {until_s} s")

    def wait_for_line(self, text):
        wait_for(lambda: text in self.log.read_text(), text)


def test_a_ring_of_files_with_a_restart(tmp_path, whole):
    follower = Follower(tmp_path)
    files = follower.files
    (files / "ring1").write_bytes(capture(-1, 1))
    (files / "ring0").write_bytes(capture(1, 2))
    (files / "notes.txt").write_text("no capture, but long enough to be taken for one")
    (files / "folder").mkdir()
    with open(files / "ring2", "wb") as writing, follower.running(signal.SIGINT):
        data = capture(2, 4)
        writing.write(data[:len(data) // 2])
        writing.flush()
        follower.wait_until(2)
        (files / "ring2").rename(files / "ring3")
        (files / "ring0.gz").write_bytes(gzip.compress((files / "ring0").read_bytes()))
        (files / "ring0").unlink()
        writing.write(data[len(data) // 2:])
        writing.close()
        follower.wait_until(4)
        (files / "ring1").write_bytes(capture(4, 5))
        follower.wait_until(5)
    log = follower.log.read_text()
    assert log.count(": stored") == 4 and log.count("notes.txt") == 1 and "cut short" not in log
    (files / "ring4.gz").write_bytes(gzip.compress(capture(5, 7)))
    (files / "ring4").write_bytes(capture(5, 7))
    with follower.running():
        follower.wait_until(7)
        (files / "other").write_bytes(capture(3, 6, lambda packet: packet[9] == 6))
        follower.wait_for_line("passing over a file")
        (files / ".part").write_bytes(capture(6.5, END_S))
        (files / ".part").rename(files / "ring5")
        follower.wait_until(END_S)
    assert follower.log.read_text().count(": stored") == 2
    assert_shows(follower.database, whole)


def test_two_series_side_by_side(tmp_path, whole):
    def is_mark(packet):
        return packet[9] == 17 and packet[22:24] == (7700).to_bytes(2, "big")

    follower = Follower(tmp_path)
    files = follower.files
    with open(files / "taps-01.pcap", "wb") as taps, follower.running():
        (files / "mirror-01.pcap").write_bytes(capture(-1, 3, lambda packet: not is_mark(packet)))
        follower.wait_for_line("waits for")
        (files / "mirror-02.pcap").write_bytes(capture(3, END_S, lambda packet: not is_mark(packet)))
        taps.write(capture(-1, 5, is_mark))
        taps.close()
        wait_for(lambda: follower.log.read_text().count(": stored") == 2, "all that the marks cover")
        (files / "taps-02.pcap").write_bytes(capture(5, END_S, is_mark))
        follower.wait_until(END_S)
    assert_shows(follower.database, whole)


def test_a_directory_that_is_not_there_makes_no_database(tmp_path):
    config = Importer(tmp_path).config
    words = ["import", "--follow", tmp_path / "none", "-c", config, "--data-dir", tmp_path / "data"]
    assert "cannot follow" in hopstitch(*words, status=2).stderr and not (tmp_path / "data").exists()
