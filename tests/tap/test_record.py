"""hopstitch record."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest
from support.programs import BUILD, hopstitch
from support.tap import marks_in, read


def test_a_programs_marks_and_its_childrens_are_recorded(tmp_path, subject):
    capture = tmp_path / "marks.pcap"
    done = hopstitch("record", "-o", capture, "--", "sh", "-c", f'{subject} forked; echo "$HOPTAP_DIR"')
    assert len(marks_in(read(capture))) == 34
    assert "34 events" in done.stderr and "0 events dropped" in done.stderr
    assert not Path(done.stdout.strip()).exists()


def test_decode_reads_the_recording(tmp_path, subject):
    capture = tmp_path / "marks.pcap"
    hopstitch("record", "-o", capture, "--", subject, "threads", 100)
    lines = map(json.loads, hopstitch("decode", capture, "--protocol", "tap", "--json").stdout.splitlines())
    decoded = [(one["time"], one["type"], one["fields"]["id"], one["fields"]["worker"]) for one in lines]
    written = [(str(one.time), one.point, str(one.id), str(one.fields["worker"])) for one in marks_in(read(capture))]
    assert len(written) == 800 and sorted(decoded) == sorted(written)


def test_the_forwarder_does_not_cut_in_on_the_program(tmp_path):
    script = 'for pid in $(cat /proc/$PPID/task/$PPID/children); do cut -d" " -f2,41 /proc/$pid/stat; done'
    policies = hopstitch("record", "-o", tmp_path / "none.pcap", "--", "sh", "-c", script).stdout.splitlines()
    assert policies == [f"(hoptapd) {os.SCHED_BATCH}", f"(sh) {os.sched_getscheduler(0)}"]


def test_a_crash_is_reported_and_its_marks_are_kept(tmp_path, subject):
    capture = tmp_path / "marks.pcap"
    assert "was killed by SIGKILL" in hopstitch("record", "-o", capture, "--", subject, "killed", 9, status=2).stderr
    assert len(marks_in(read(capture))) == 9


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_recording_is_whole(host, number):
    capture = host.folder / "marks.pcap"
    recorder = host.start("record", "-o", capture, "--", host.subject, "obey", program=BUILD / "hopstitch",
                          prefix=["env", "--default-signal"])
    host.order(recorder, 50)
    os.kill(recorder.pid, number)
    assert recorder.wait(60) == 0
    assert len(marks_in(read(capture))) == 50


@pytest.mark.parametrize(
    "words, complaint",
    [
        (["--", "true"], "with -o"),
        (["-o", "out"], "name the program"),
        (["-o", "out", "--", "./absent"], "cannot run ./absent: No such file"),
        (["-o", "absent/out", "--", "true"], "cannot write absent/out"),
    ],
)
def test_mistakes_are_named(tmp_path, words, complaint):
    assert complaint in hopstitch("record", *words, status=2, cwd=tmp_path, stdin=subprocess.DEVNULL).stderr
