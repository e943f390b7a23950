"""Capture files in every form, alone and merged, through the real commands."""

import contextlib
import gzip
import os
import pty
import random
import resource
import select
import struct
import subprocess

import pytest
from support import frames
from support.programs import BUILD, hopstitch, wait_for

START = 1_800_000_000 * frames.NS


def packet(number, size=20):
    return frames.udp(("10.0.0.1", number % 65536), ("10.0.0.2", 6000), bytes(size), ip_id=number)


def records(times, first=0, size=20):
    return [(time, frames.ethernet(packet(number, size))) for number, time in enumerate(times, first)]


def seen(lines):
    return [(line["time"], int(line["source_port"])) for line in lines]


def zstd(data):
    return subprocess.run(["zstd", "-c"], input=data, stdout=subprocess.PIPE, check=True).stdout


@pytest.fixture
def save(tmp_path):
    def write(data, name="capture"):
        (tmp_path / name).write_bytes(data)
        return tmp_path / name
    return write


@pytest.mark.parametrize("order", "<>")
def test_every_resolution_gives_exact_nanoseconds(decode, save, order):
    time = START + 123456789
    assert seen(decode(save(frames.pcap(records([time]), order=order)))) == [(time, 0)]
    assert seen(decode(save(frames.pcap(records([time]), order=order, ns_per_tick=1000)))) == [(time - 789, 0)]
    for resolution, offset_s, ticks, expected in [
        (0, 0, 1_800_000_000, START), (3, 0, time // 10**6, time - 456789), (9, -37, time, time - 37 * frames.NS),
        (12, 1_800_000_000, 123456789999, time), (0x80 + 32, 0, (1_800_000_000 << 32) + (1 << 31), START + 500_000_000),
    ]:
        data = frames.pcapng(records([ticks]), order=order, resolution=resolution, offset_s=offset_s)
        assert seen(decode(save(data))) == [(expected, 0)]


def test_each_section_has_its_own_byte_order_and_interfaces(decode, save):
    first = frames.pcapng([*records([START]), (START + 1, packet(1), 1)], (frames.ETHERNET, frames.RAW))
    second = frames.pcapng([(START // 1000 + 1, packet(2))], (frames.RAW,), order=">", resolution=6)
    path = save(first + frames.pcapng_block(0x0BAD, b"a custom block") + second)
    assert seen(decode(path)) == [(START, 0), (START + 1, 1), (START + 1000, 2)]
    assert seen(decode(path, interface=1)) == [(START + 1, 1)]


def test_drops_that_a_pcapng_file_records_are_reported(summary, save):
    totals = [frames.pcapng_block(5, struct.pack("<12xHHQ4x", 5, 8, dropped)) for dropped in (3, 7)]
    [source] = summary(save(frames.pcapng(records([START])) + b"".join(totals)))["sources"]
    assert (source["packets"], source["dropped"], source["timestamps"]) == (1, 7, "file")


@pytest.mark.parametrize("pack", [bytes, gzip.compress, zstd])
@pytest.mark.parametrize("container", [frames.pcap, frames.pcapng])
def test_a_large_capture_reads_the_same_compressed_in_parts_and_piped(decode, save, container, pack):
    sent = records(range(START, START + 300), size=9000)
    data = container(sent)
    path = save(pack(data[:1000]) + pack(data[1000:]))
    expected = [(START + number, number) for number in range(300)]
    assert seen(decode(path)) == expected
    with subprocess.Popen(["cat", path], stdout=subprocess.PIPE) as cat:
        assert seen(decode("-", stdin=cat.stdout)) == expected


def test_files_merge_by_time_whatever_their_order_and_form(decode, save):
    rng = random.Random(1)
    times = sorted(rng.sample(range(START, START + 10**7), 3000))
    parts = [[] for _ in range(8)]
    for number, record in enumerate(records(times)):
        parts[number // 600 + rng.randrange(4)].append(record)
    forms = [frames.pcap, frames.pcapng, lambda part: gzip.compress(frames.pcap(part))]
    paths = [save(forms[number % 3](part), str(number)) for number, part in enumerate([*parts, []])]
    for _ in range(3):
        rng.shuffle(paths)
        assert seen(decode(*paths)) == [(time, number) for number, time in enumerate(times)]


def test_one_wild_time_does_not_hold_back_the_rest_of_its_file(decode, save):
    for wild_at in (0, 10, 63, 64):
        times = [START + 2 * number for number in range(200)]
        times[wild_at] += 3600 * frames.NS
        paths = [save(frames.pcap(records(times)), "even"),
                 save(frames.pcap(records(range(START + 1, START + 400, 2), first=1000)), "odd")]
        assert [time for time, port in seen(decode(*paths)) if port != wild_at] == [
            time for time in range(START, START + 400) if time != START + 2 * wild_at]


def test_more_rotated_files_than_descriptors(save):
    paths = [save(gzip.compress(frames.pcap(records([START + n], first=n))), f"part{n}") for n in range(100)]
    done = hopstitch("decode", *reversed(paths), "--protocol", "raw", "--json",
                     preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (20, 20)))
    assert len(done.stdout.splitlines()) == 100


def test_a_tcp_message_continues_in_the_next_file(tmp_path):
    message = b"8=FIX.4.2|9=15|35=D|34=2|11=A|10=158|".replace(b"|", b"\x01")
    connection = frames.Connection()
    first = frames.write_packets(tmp_path / "b", [(START, connection.send(message[:20]))])
    second = frames.write_packets(tmp_path / "a", [(START + 5, connection.send(message[20:]))])
    [line] = hopstitch("decode", second, first, "--protocol", "fix", "--json").stdout.splitlines()
    assert f'"{START + 5}"' in line


@pytest.mark.parametrize("container", [frames.pcap, frames.pcapng])
def test_a_capture_cut_short_gives_its_packets_and_one_warning(save, container):
    data = container(records(range(START, START + 5)))
    for cut in (data[:-9], gzip.compress(data[:-9]), gzip.compress(container(records(range(START, START + 4))))[:-4]):
        done = hopstitch("decode", save(cut), "--protocol", "raw", "--json")
        [warning] = done.stderr.splitlines()
        assert len(done.stdout.splitlines()) == 4 and "capture is cut short after 4 packets" in warning


@pytest.mark.parametrize("content, cause", [
    (b"", "is empty"), (b"streams: []\n" * 9, "is not a pcap or pcapng capture"), (b"\xfd7zXZ" + bytes(40), "xz -dc"),
    (gzip.compress(b"text" * 20, mtime=0), "is not a pcap or pcapng capture"), (None, "No such file")])
def test_a_file_that_is_no_capture_gets_one_line(save, tmp_path, content, cause):
    path = tmp_path / "absent" if content is None else save(content)
    done = hopstitch("decode", save(frames.pcap(records([START])), "good"), path, "--protocol", "raw", status=2)
    [line] = done.stderr.splitlines()
    assert str(path) in line and cause in line and not done.stdout


def test_long_work_shows_progress_on_a_terminal(raw_config):
    screen, terminal = pty.openpty()
    command = [BUILD / "hopstitch", "analyze", "-", "-c", raw_config()]
    data = frames.pcap(records([START] * 5000))
    with contextlib.ExitStack() as stack:
        stack.callback(os.close, screen)
        stack.callback(os.close, terminal)
        process = stack.enter_context(
            subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=terminal))
        process.stdin.write(data)
        wait_for(lambda: process.stdin.write(data[24:]) and select.select([screen], [], [], 0)[0], "progress")
        assert b" read\r" in os.read(screen, 1000)
