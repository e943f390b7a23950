"""hoptapd: sending, restarts, mistakes and damaged ring files."""

import json
import os
import random
import shutil
import socket
import struct
import subprocess
import time

import pytest
from support.frames import pcap
from support.network import private_network
from support.programs import BUILD, hopstitch, wait_for
from support.tap import ENDED, dropped_in, marks_in, parse, payloads

FIRST_RING_AT, SLOTS_AT = 262144, 4096


@pytest.fixture
def network():
    with private_network() as made:
        yield made


def receive_run(receiver):
    received = [receiver.recv(65536)]
    while not parse(received[-1]).flags & ENDED:
        received.append(receiver.recv(65536))
    return received


@pytest.mark.parametrize(
    "family, address, words, limit",
    [
        (socket.AF_INET, "127.0.0.1", [], 1472),
        (socket.AF_INET, "127.0.0.1:7700", ["--datagram-bytes", 8972], 8972),
        (socket.AF_INET6, "[::1]:7700", [], 1452),
    ],
)
def test_unicast_datagrams_are_full_and_equal_the_file(host, network, family, address, words, limit):
    receiver = network.socket(family)
    receiver.bind(("", 7700))
    forwarder = host.forwarder("--to", address, *words, prefix=network.prefix)
    forwarder.pause()
    host.run("plain", 1000)
    forwarder.resume()
    received = receive_run(receiver)
    forwarder.stop()
    assert [mark.id for mark in marks_in(map(parse, received))] == list(range(1000))
    assert limit - 28 < max(map(len, received)) <= limit
    assert received == list(payloads(forwarder.capture))


@pytest.mark.parametrize("words, mtu, joined", [([], 1500, True), (["--no-offload"], 1500, True), ([], 1300, False)])
def test_a_forwarder_that_is_far_behind_offloads_and_the_datagrams_are_the_same(host, network, words, mtu, joined):
    network.ip(f"link set lo mtu {mtu}")
    wire, receiver = network.wire("lo"), network.socket()
    receiver.bind(("127.0.0.1", 7700))
    host.run("killed", 40000, status=-9)
    forwarder = host.forwarder("--to", "127.0.0.1", *words, prefix=network.prefix)
    assert [mark.id for mark in marks_in(forwarder.finish())] == list(range(40000))
    assert " 0 datagrams unsent" in forwarder.log
    assert [receiver.recv(65536) for _ in range(50)] == list(payloads(forwarder.capture))[:50]  # the buffer is small
    frames = [wire.recv(70000) for _ in range(3)]
    assert any(len(frame) > 1514 for frame in frames) == joined
    if joined:
        (host.folder / "seen.pcap").write_bytes(pcap([(0, frames[0])]))
        lines = hopstitch("decode", host.folder / "seen.pcap", "--protocol", "tap", "--json").stdout.splitlines()
        assert len(lines) > 2000
        assert [int(json.loads(line)["fields"]["id"]) for line in lines] == list(range(len(lines)))


@pytest.mark.parametrize("target", ["239.7.7.7", "192.0.2.9"])
def test_the_chosen_interface_is_used_whatever_the_routes_say(host, network, target):
    network.ip(
        "link add name trading type veth peer name venue", "link set trading up", "link set venue up",
        "address add 198.51.100.1/24 dev trading", "address add 203.0.113.1/24 dev near",
        f"route add {target}/32 dev trading",
        *(f"neighbour add 192.0.2.9 lladdr 02:00:00:00:00:09 dev {name}" for name in ("near", "trading")),
    )
    monitor, venue = network.wire("far"), network.wire("venue")
    forwarder = host.forwarder("--to", target, "--interface", "near", "--ttl", 3, prefix=network.prefix)
    host.run("plain", 3)
    count = len(forwarder.finish())
    frames = [monitor.recv(2000) for _ in range(count)]
    assert {(frame[22], socket.inet_ntoa(frame[26:30]), socket.inet_ntoa(frame[30:34])) for frame in frames} == {
        (3, "203.0.113.1", target)
    }
    assert [mark.id for mark in marks_in(parse(frame[42:]) for frame in frames)] == [0, 1, 2]
    venue.setblocking(False)
    with pytest.raises(BlockingIOError):
        while True:
            assert b"HTAP" not in venue.recv(2000)


def test_an_unreachable_network_is_reported_once_and_counted(host, network):
    forwarder = host.forwarder("--to", "192.0.2.9", prefix=network.prefix)
    host.run("plain", 500)
    count = len(forwarder.finish())
    assert forwarder.log.count("cannot send to 192.0.2.9: Network is unreachable") == 1
    assert f"500 events in {count} datagrams; 0 events dropped, {count} datagrams unsent" in forwarder.log


def test_a_quiet_program_has_heartbeats(host):
    began = time.time_ns()
    forwarder = host.forwarder("--heartbeat", "10ms")
    program = host.start("obey")
    host.order(program, 1)
    forwarder.wait_until(lambda datagrams: len(datagrams) > 5, "heartbeats")
    last = forwarder.finish()[-1]
    assert (last.pid, last.marks, last.dropped, last.flags & ENDED) == (program.pid, [], {}, 0)
    assert began < last.sent < time.time_ns()


def test_a_new_forwarder_carries_on_the_run(host):
    first = host.forwarder()
    program = host.start("obey")
    host.order(program, 100)
    datagrams = first.finish()
    host.order(program, 100)
    datagrams += host.forwarder().finish()
    marks = marks_in(datagrams)
    assert [mark.id for mark in marks] == list(range(200))
    assert [mark.time for mark in marks] == sorted(mark.time for mark in marks)
    assert [(one.run, one.sequence) for one in datagrams] == [(datagrams[0].run, n) for n in range(len(datagrams))]


def test_the_directory_may_be_removed(host):
    forwarder = host.forwarder()
    old = host.start("obey")
    host.order(old, 1)
    forwarder.wait_for_marks(1)
    shutil.rmtree(host.rings)
    host.order(old, 1)
    host.order(host.start("obey"), 3)
    assert len(marks_in(forwarder.finish())) == 5


def test_a_mark_too_large_for_a_datagram_is_counted(host):
    forwarder = host.forwarder("--datagram-bytes", 512)
    host.run("varied", 300)
    datagrams = forwarder.finish()
    assert 0 < dropped_in(datagrams) == 300 - len(marks_in(datagrams))
    assert max(one.size for one in datagrams) <= 512


@pytest.mark.parametrize(
    "words, complaint",
    [
        ([], "say where the marks go"),
        (["--to", "127.0.0.1:70000"], "port from 1 to 65535"),
        (["--to", "[::1"], "[IPV6]:PORT"),
        (["--to", "127.0.0.1", "--interface", "nowhere0"], "there is no interface 'nowhere0'"),
        (["--write", "out", "--poll", "10"], "--poll must be a whole number of ns, us, ms or s"),
        (["--write", "out", "--datagram-bytes", "100"], "from 512 to 65507"),
        (["--write", "out", "--clock", "absent"], "cannot open the clock absent"),
        (["--write", "absent/out"], "cannot write absent/out"),
        (["--write"], "no value after --write"),
        (["--speed"], "unknown option --speed"),
    ],
)
def test_a_mistake_gets_one_line_and_status_2(host, words, complaint):
    command = [BUILD / "hoptapd", "--dir", host.rings, *words]
    done = subprocess.run(command, cwd=host.folder, capture_output=True, text=True, timeout=60)
    assert done.returncode == 2 and complaint in done.stderr and done.stderr.count("\n") == 1


def test_a_second_forwarder_is_refused(host):
    command = [BUILD / "hoptapd", "--dir", host.rings, "--write", host.forwarder().capture]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.returncode == 2 and "another hoptapd is serving" in done.stderr


def test_a_ring_that_is_cut_short_does_not_stop_the_rest(host):
    forwarder = host.forwarder()
    host.order(host.start("obey"), 1)
    forwarder.wait_for_marks(1)
    os.truncate(host.files()[0], 100)
    host.run("plain", 5)
    assert len(marks_in(forwarder.finish())) == 6


def test_a_ring_that_cannot_be_mapped_is_reported_once(host):
    host.run("killed", 5, HOPTAP_PROCESS="cut", status=-9)
    os.truncate(host.files()[0], FIRST_RING_AT + 100)
    forwarder = host.forwarder()
    host.run("plain", 3)
    assert len(marks_in(forwarder.finish())) == 3
    assert forwarder.log.count("cannot map a ring of cut") == 1


def test_damaged_and_newer_ring_files_do_not_stop_the_rest(host):
    host.run("killed", 60, HOPTAP_SLOTS=64, status=-9)
    sound = host.files()[0].read_bytes()
    host.files()[0].unlink()
    chance = random.Random(7)
    regions = [(12, 176), (4096, 40), (FIRST_RING_AT, 320), (FIRST_RING_AT + SLOTS_AT, 2048)]
    for number in range(200):
        damaged = bytearray(sound)
        start, length = chance.choice(regions)
        for _ in range(chance.choice([1, 5, 500])):
            damaged[start + chance.randrange(length)] = chance.choice([0, 1, 3, 4, 255, chance.randrange(256)])
        (host.rings / f"{number}.ring").write_bytes(damaged[:chance.choice([None, None, None, start + 9])])
    (host.rings / "f.ring").write_bytes(sound[:8] + struct.pack("I", 2) + sound[12:])
    (host.rings / "notes.ring").write_text("not ours")
    forwarder = host.forwarder()
    host.run("plain", 5, HOPTAP_PROCESS="healthy")
    wait_for(lambda: [path.name for path in host.files()] == ["notes.ring"], "the ended runs' removal")
    forwarder.stop()
    assert len(marks_in(parse(one) for one in payloads(forwarder.capture) if b"healthy" in one)) == 5
    assert "ignoring f.ring: its format is not version 1" in forwarder.log
