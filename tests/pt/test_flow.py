"""The decoder's events against the steps that the trace was made from, one by one."""

import random
import subprocess
from collections import Counter, namedtuple
from pathlib import Path

import pytest
from support.calls import profile
from support.perf_data import PerfData, one_thread
from support.programs import BUILD
from support.pt_packets import MTC_NS, PSB, SYSCALL_NS, Cpu, unambiguous
from support.stepping import step

Event = namedtuple("Event", "tid kind instructions time address function")
START_NS = 1_000_000


def walker_beside_block_decoder(path):
    """For each slice: "same", "different" or "declined"."""
    return subprocess.check_output([BUILD / "tests/pt/inspect", "walker", path], text=True).split()


def decode(recording, tmp_path, cores=2, pipe=False, walked="same", cut=False):
    """It also holds the walker to the results of libipt's block decoder. It may decline a slice that is `cut`."""
    path = recording.save(tmp_path / "perf.data", pipe)
    assert set(walker_beside_block_decoder(path)) - ({"declined"} if cut else set()) == {walked}
    done = subprocess.run([BUILD / "tests/pt/inspect", "events", path, str(cores)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    rows = (line.split(" ", 5) for line in done.stdout.splitlines())
    return [Event(int(tid), kind, *map(int, numbers), name) for tid, kind, *numbers, name in rows]


def stepped(run, start=0, stop=None):
    """(kind, instructions so far, address) of each call and return."""
    found = []
    for at in range(start, len(run.steps) - 1 if stop is None else stop):
        address = run.steps[at][0]
        kind = run.kinds[address][0]
        if kind in ("call", "indirect call"):
            found.append(("enter", at + 1 - start, address))
        elif kind == "return":
            found.append(("return", at + 1 - start, run.steps[at + 1][0]))
    return found


def decoded(events):
    return [(event.kind, event.instructions, event.address) for event in events if event.kind in ("enter", "return")]


def places(rows):
    return [(kind, address) for kind, _, address in rows]


def split_at_gaps(events):
    parts = [[]]
    for event in events:
        parts.append([]) if event.kind == "gap" else parts[-1].append(event)
    return parts


@pytest.mark.parametrize("clock, compress", [("cyc", True), ("mtc", True), ("none", True), ("cyc", False)])
def test_every_call_and_return_is_found_at_its_instruction(run, tmp_path, clock, compress):
    cpu = Cpu(clock=clock, compress_returns=compress).execute(run)
    events = decode(one_thread(run, cpu.data, clock=clock), tmp_path)
    assert decoded(events) == stepped(run)
    assert "gap" not in {event.kind for event in events}


@pytest.mark.parametrize("clock, step_ns", [("cyc", 0), ("mtc", MTC_NS)])
def test_returns_have_the_time_at_which_they_ran(run, tmp_path, clock, step_ns):
    events = decode(one_thread(run, Cpu(clock=clock, psb_bytes=300).execute(run).data, clock=clock), tmp_path)
    pauses, errors = 0, []
    for event in events:
        pauses += event.kind == "pause"
        if event.kind == "return":
            errors.append(event.time - (START_NS + event.instructions + pauses * SYSCALL_NS))
    if step_ns:  # six conditions share a packet
        assert -step_ns < min(errors) and max(errors) < 2 * step_ns
    else:  # the last branch before a pause or a sync point takes its time
        assert errors.count(0) > 0.9 * len(errors) and 0 <= min(errors) and max(errors) < 50


@pytest.mark.parametrize("psb_bytes", [20, 333])
def test_cutting_at_every_sync_point_changes_nothing(run, tmp_path, psb_bytes):
    whole = decode(one_thread(run, Cpu(psb_bytes=psb_bytes).execute(run).data), tmp_path, cores=1)
    spread_out = one_thread(run, Cpu(psb_bytes=psb_bytes, padding=17_000).execute(run).data)
    assert decoded(whole) == stepped(run)
    assert decode(spread_out, tmp_path, cores=4) == whole


def test_pieces_that_split_packets_are_joined_in_both_forms(run, tmp_path):
    recording = one_thread(run, Cpu().execute(run).data, piece_bytes=101)
    assert decoded(decode(recording, tmp_path)) == stepped(run)
    assert decode(recording, tmp_path, pipe=True) == decode(recording, tmp_path)


def test_the_top_of_the_counter_comes_from_the_record(run, tmp_path):
    recording = PerfData(time_zero=-(3 << 56))
    recording.process(run, 100)
    recording.trace(Cpu().execute(run, stop=unambiguous(run, 100)).data, tid=100, reference=(3 << 56) + 2 * START_NS)
    assert decode(recording, tmp_path)[0].time == START_NS


def schedule(run, seed):
    """A process, its second thread and its forked child take turns on two CPUs."""
    chance = random.Random(seed)
    recording, cpus = PerfData(per_cpu=True), [Cpu(psb_bytes=700, padding=5000) for _ in range(2)]
    recording.process(run, 100)
    recording.fork(100, 100, 101, 10)
    recording.fork(100, 200, 200, 20)
    done, free_ns, last = {100: 0, 101: 0, 200: 0}, dict.fromkeys((100, 101, 200), 0), len(run.steps) - 1
    while waiting := [tid for tid in done if done[tid] < last]:
        tid, number = chance.choice(waiting), chance.randrange(2)
        cpu, pid, stop = cpus[number], tid // 100 * 100, done[tid] + chance.randrange(1, 600)
        stop = last if stop > last - 50 else unambiguous(run, stop)
        cpu.now = max(cpu.now, free_ns[tid]) + 300
        recording.switch(pid, tid, cpu.now - 100, number, out=False)
        cpu.execute(run, done[tid], stop)
        recording.switch(pid, tid, cpu.now + 100, number, out=True)
        done[tid], free_ns[tid] = stop, cpu.now
    return recording, cpus


@pytest.mark.parametrize("seed", range(3))
def test_threads_are_followed_from_cpu_to_cpu(run, tmp_path, seed):
    recording, cpus = schedule(run, seed)
    for number, cpu in enumerate(cpus):
        recording.trace(cpu.data, cpu=number, index=number, piece_bytes=4099)
    events = decode(recording, tmp_path)
    for tid in 100, 101, 200:
        assert decoded(event for event in events if event.tid == tid) == stepped(run)


def test_every_thread_that_ran_during_a_loss_gets_a_gap(run, tmp_path):
    recording, cpus = schedule(run, 0)
    data = cpus[0].data
    lost_from, lost_to = data.index(PSB, len(data) // 4) + 200, data.index(PSB, len(data) // 2)
    recording.trace(data[:lost_from], cpu=0)
    recording.trace(data[lost_to:], cpu=0, position=lost_to)
    recording.trace(cpus[1].data, cpu=1, index=1)
    events = decode(recording, tmp_path, cut=True)
    truth = str(places(stepped(run)))
    for tid in 100, 101, 200:
        parts = split_at_gaps(event for event in events if event.tid == tid)
        assert len(parts) > 1
        assert all(str(places(decoded(part)))[1:-1] in truth for part in parts)


def test_a_process_keeps_its_own_mappings_across_exec(run, tmp_path):
    stop = unambiguous(run, 3000)
    cpu = Cpu().execute(run, stop=stop)
    recording = PerfData()
    recording.process(run, 100)
    elsewhere = [type(m)(m.start, m.end, m.offset, "/absent" + m.path, b"") for m in run.mappings]
    for mapping in elsewhere:
        recording.map(mapping, 100, cpu.now + 100)
    recording.process(run, 100, time=cpu.now + 200)
    cpu.now += 1000
    recording.trace(cpu.execute(run, stop=stop).data, tid=100)
    assert decoded(decode(recording, tmp_path)) == 2 * stepped(run, stop=stop)


def test_an_overflow_is_one_gap_and_the_rest_is_exact(run, tmp_path):
    before, after, last = unambiguous(run, 2000), 3000, len(run.steps) - 1
    while run.kinds[run.steps[before - 1][0]][0] != "condition":
        before += 1
    cpu = Cpu()
    cpu.enable(run.steps[0][0])
    cpu.follow(run, 0, before)
    cpu.overflow(1000, run.steps[after][0])
    cpu.follow(run, after, last)
    cpu.interrupt(run.steps[last][0])
    first, second = split_at_gaps(decode(one_thread(run, cpu.data), tmp_path))
    assert decoded(first) == stepped(run, stop=before)
    assert places(decoded(second)) == places(stepped(run, after))


def test_a_full_buffer_is_a_gap_though_the_bytes_join_up(run, tmp_path):
    data = Cpu().execute(run).data
    cut, resumed = 3001, data.index(PSB, 6000)
    recording = one_thread(run, data[:cut] + data[resumed:])
    recording.buffer_filled(cut, 100)
    first, second = (places(decoded(part)) for part in split_at_gaps(decode(recording, tmp_path, cut=True)))
    truth = places(stepped(run))
    assert first and second and first == truth[: len(first)] and second == truth[-len(second):]


# Limit: Intel PT between
def test_too_long_without_a_sync_point_is_a_gap(run, tmp_path):
    data = Cpu().execute(run).data
    middle = data.index(PSB, len(data) // 2)
    reports = [profile(one_thread(run, data[:middle] + bytes(padding) + data[middle:]).save(tmp_path / "perf.data"))
               for padding in (1 << 20, 129 << 20)]
    (tmp_path / "perf.data").unlink()
    assert [report["gaps"] for report in reports] == [0, 1]


def test_overlapping_snapshots_count_nothing_twice(run, tmp_path):
    data = Cpu(psb_bytes=500).execute(run).data
    recording = PerfData(snapshot=True)
    recording.process(run, 100)
    recording.trace(data[:6000], tid=100)
    recording.trace(data[2345:], tid=100, position=2345)
    first, second = (places(decoded(part)) for part in split_at_gaps(decode(recording, tmp_path, cut=True))[:2])
    truth = places(stepped(run))
    assert first == truth[: len(first)] and second == truth[-len(second):]
    assert len(truth) - 200 < len(first) + len(second) <= len(truth)


def test_retpolines_are_exact_without_compression_and_a_gap_with_it(tmp_path):
    program = tmp_path / "retpoline"
    source = Path(__file__).with_name("retpoline.c")
    subprocess.run(["gcc", "-O2", "-mindirect-branch=thunk", "-fcf-protection=none", source, "-o", program], check=True)
    run = step(program)
    plain = one_thread(run, Cpu(compress_returns=False).execute(run).data, config=0x2801)
    assert decoded(decode(plain, tmp_path)) == stepped(run)
    events = decode(one_thread(run, Cpu().execute(run).data), tmp_path, walked="declined")
    assert decoded(events) == stepped(run)[: len(decoded(events))]
    assert events[-1].kind == "gap"


@pytest.mark.parametrize("clock", ["cyc", "mtc"])
def test_the_walker_never_differs_from_the_block_decoder_on_damaged_packets(run, tmp_path, clock):
    chance, cpu, done = random.Random(clock), Cpu(clock=clock, psb_bytes=150), 0
    for stop in range(500, 6000, 500):
        cpu.execute(run, done, done := unambiguous(run, stop))
    recording = PerfData(clock=clock)
    recording.process(run, 100)
    for index in range(1000):
        start = cpu.data.index(PSB, chance.randrange(len(cpu.data) // 2))
        data = cpu.data[start: start + chance.randrange(60, 400)]
        for _ in range(chance.randrange(3)):
            data[chance.randrange(len(PSB), len(data))] ^= 1 << chance.randrange(8)
        recording.trace(data, tid=100, index=index)
    verdicts = Counter(walker_beside_block_decoder(recording.save(tmp_path / "perf.data")))
    assert set(verdicts) == {"same", "declined"} and min(verdicts.values()) > 200
