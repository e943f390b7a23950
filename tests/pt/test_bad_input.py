"""Recordings that cannot be decoded, and damaged ones."""

import json
import random
import struct
import subprocess

import pytest
from support.perf_data import PerfData, one_thread, record
from support.programs import BUILD, hopstitch
from support.pt_packets import PSB, Cpu, unambiguous


@pytest.fixture(scope="module")
def packets(run):
    return Cpu(psb_bytes=500).execute(run, stop=unambiguous(run, 9000)).data


def without_pt(recording):
    recording.data = bytearray()


def compressed(recording):
    recording.data += record(81, b"zstd")


def in_several_files(recording):
    recording.features[24] = struct.pack("<Q", 1)


def with_an_empty_record(recording):
    recording.data += bytes(8)


@pytest.mark.parametrize("pipe", [False, True])
@pytest.mark.parametrize("change, options, words", [
    (without_pt, {}, "no Intel PT trace; record one with `perf record -e intel_pt"),
    (compressed, {}, "perf record -z"),
    (in_several_files, {}, "perf record --threads"),
    (with_an_empty_record, {}, "is damaged"),
    (None, {"kind": 3}, "Arm CoreSight"),
    (None, {"config": 1}, "branch=0"),
    (None, {"per_cpu": True, "clock": "none"}, "tsc=0"),
    (None, {"per_cpu": True, "switches": 1}, "sched_switch"),
    (None, {"per_cpu": True, "switches": 0}, "--switch-events"),
])
def test_variants_are_refused_by_name(run, packets, tmp_path, change, options, words, pipe):
    recording = PerfData(**options)
    recording.process(run, 100)
    recording.fork(100, 100, 101, 5)
    recording.trace(packets, **({"cpu": 0} if recording.per_cpu else {"tid": 100}))
    if change:
        change(recording)
        recording.data += record(68, b"")
    assert words in hopstitch("profile", recording.save(tmp_path / "perf.data", pipe), status=2).stderr


def test_the_other_byte_order_is_refused(tmp_path):
    (tmp_path / "perf.data").write_bytes(b"2ELIFREP" + bytes(200))
    assert "big-endian" in hopstitch("profile", tmp_path / "perf.data", status=2).stderr


def test_a_recording_that_was_cut_short_is_read_as_far_as_it_goes(run, packets, tmp_path):
    whole = one_thread(run, packets, ids="mappings").file_form()
    (tmp_path / "perf.data").write_bytes(whole[: whole.index(PSB) + len(packets) // 2])
    done = hopstitch("profile", tmp_path / "perf.data", "--json")
    assert "cut short" in done.stderr
    assert 0 < next(row["calls"] for row in json.loads(done.stdout)["functions"] if row["name"] == "handle") <= 60


def test_a_bad_packet_is_counted_and_skipped(run, packets, tmp_path):
    at = packets.index(PSB, 1000)
    path = one_thread(run, packets[:at] + b"\x02\xff" + packets[at:]).save(tmp_path / "perf.data")
    report = json.loads(hopstitch("profile", path, "--json").stdout)
    assert (report["decode_errors"], report["gaps"]) == (1, 1)
    assert next(row["calls"] for row in report["functions"] if row["name"] == "handle") in (59, 60)


def mutated(data, chance):
    data = bytearray(data)
    reach = chance.choice([300, 1500, len(data)])  # the header, the mappings, anything
    for _ in range(chance.choice([1, 3, 30])):
        at = chance.randrange(8, min(reach, len(data)))
        data[at: at + 1] = chance.choice([chance.randbytes(1)] * 8 + [b"\0", b"\xff", b"", chance.randbytes(8)])
    return data


def check_mutations(original, tmp_path):
    for seed in range(20):
        (tmp_path / "input").write_bytes(mutated(original, random.Random(seed)))
        command = [BUILD / "hopstitch", "profile", tmp_path / "input", "--json"]
        done = subprocess.run(command, capture_output=True, timeout=60)
        assert done.returncode in (0, 2), (seed, done.stderr)
        assert json.loads(done.stdout)["events"] if done.returncode == 0 else b"hopstitch: " in done.stderr, seed


@pytest.mark.parametrize("form", ["file_form", "pipe_form"])
def test_mutated_recordings_end_in_a_report_or_an_error(run, packets, tmp_path, form):
    check_mutations(getattr(one_thread(run, packets, piece_bytes=999), form)(), tmp_path)


def test_mutated_text_ends_in_a_report_or_an_error(real_traces, tmp_path):
    check_mutations((real_traces / "pt/magic-trace/btree_rebalance_decode_error.perf").read_bytes(), tmp_path)


def test_a_recording_in_a_pipe_says_to_save_it(run, packets):
    command = [BUILD / "hopstitch", "profile", "-"]
    done = subprocess.run(command, input=one_thread(run, packets).pipe_form(), capture_output=True)
    assert done.returncode == 2 and b"must be saved and named as a file" in done.stderr
