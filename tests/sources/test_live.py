"""Every kind of live source, with real DPDK ports and kernel interfaces in a private network namespace."""

import json
import os
import random
import socket
import struct
import subprocess
import time

import pytest
from support import frames
from support.network import private_network
from support.programs import BUILD

LISTEN = BUILD / "tests" / "sources" / "listen"
AF_PACKET = {"dpdk": "net_af_packet0,iface=near"}
SENDER, RECEIVER = ("10.0.0.1", 5000), ("10.0.0.2", 6000)


class Listener:
    def __init__(self, process):
        self.process = process

    def read(self, last):
        lines = []
        while (line := self.process.stdout.readline()) != last + "\n":
            assert line, self.process.stderr.read()
            lines.append(json.loads(line))
        return lines

    def collect(self, total):
        """Polls until `total` packets are received or dropped. Gives the new packets, and each queue's status."""
        print(total, file=self.process.stdin, flush=True)
        lines = self.read("done")
        packets = [{**line, "frame": bytes.fromhex(line["frame"])} for line in lines if "frame" in line]
        return packets, [line for line in lines if "name" in line]

    def stop(self):
        _, warnings = self.process.communicate(timeout=30)
        assert self.process.returncode == 0, warnings
        return warnings


@pytest.fixture
def network():
    with private_network() as made:
        yield made


@pytest.fixture
def command(network, tmp_path):
    def write(*sources, **config):
        named = [{"name": f"s{number}", **source} for number, source in enumerate(sources)]
        (tmp_path / "live.yaml").write_text(json.dumps({"sources": named, **config}))
        return [*network.prefix, "env", f"RUNTIME_DIRECTORY={tmp_path}", LISTEN, tmp_path / "live.yaml"]
    return write


@pytest.fixture
def listen(network, command):
    def start(*sources):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        listener = Listener(network.stack.enter_context(subprocess.Popen(command(*sources), text=True, **pipes)))
        listener.read("ready")
        return listener
    return start


def datagram(number, size=100, vlans=()):
    return frames.ethernet(frames.udp(SENDER, RECEIVER, random.Random(number).randbytes(size)), vlans)


def frames_of(packets):
    return [packet["frame"] for packet in packets]


def test_each_kind_of_port_gives_every_frame_unchanged_and_says_how_it_is_stamped(network, listen):
    kinds = [({**AF_PACKET, "mtu": 9000, "ring": 64}, "net_af_packet", "coarse"),
             ({"dpdk": "net_pcap0,rx_iface=near"}, "net_pcap", "kernel"),
             ({"interface": "near"}, "libpcap", "kernel")]
    listener = listen(*(source for source, _, _ in kinds))
    sent = [datagram(n, size, vlans) for n, size in enumerate((0, 100, 1472, 8900) * 2) for vlans in ((), (7,), (7, 8))]
    wire, packets = network.wire("far"), []
    began = time.time_ns()
    for number, frame in enumerate(sent, 1):
        wire.send(frame)
        arrived, statuses = listener.collect(len(kinds) * number)
        packets += arrived
    for index, ((_, driver, stamp), status) in enumerate(zip(kinds, statuses)):
        own = [packet for packet in packets if packet["source"] == index]
        assert frames_of(own) == sent
        assert {packet["stamp"] for packet in own} == {stamp}
        assert all(began - 1000 < packet["time"] < time.time_ns() for packet in own)
        assert (status["name"], status["driver"], status["stamp"]) == (f"s{index}", driver, stamp)
        assert (status["packets"], status["bytes"], status["dropped"]) == (len(sent), sum(map(len, sent)), 0)
    assert any(packet["time"] % 1000 for packet in packets if packet["source"] == 2), "libpcap lost the nanoseconds"
    assert listener.stop() == ""
    assert "promiscuity 0" in subprocess.check_output([*network.prefix, "ip", "-d", "link", "show", "near"], text=True)


@pytest.mark.parametrize("interface, feed", [("near", "far"), ("lo", "lo")])
@pytest.mark.parametrize("kind", ["dpdk", "interface"])
def test_received_and_dropped_add_up_to_what_was_sent(network, listen, kind, interface, feed):
    listener = listen({"dpdk": f"net_af_packet0,iface={interface}", "ring": 256} if kind == "dpdk"
                      else {"interface": interface, "buffer": "1MB"})
    wire, frame = network.wire(feed), datagram(0, 1400)
    for total in (2000, 4000):
        for _ in range(2000):
            wire.send(frame)
        _, [status] = listener.collect(total)
        assert status["packets"] + status["dropped"] == total
        assert 0 < status["dropped"] == status["dropped_queue_full"] < total
    _, [status] = listener.collect(0)
    assert status["packets"] + status["dropped"] == 4000


def test_a_file_can_be_played_again_and_again(listen, tmp_path):
    sent = [datagram(number) for number in range(1000)]
    (tmp_path / "loop.pcap").write_bytes(frames.pcap(list(enumerate(sent))))
    packets, _ = listen({"dpdk": f"net_pcap0,rx_pcap={tmp_path}/loop.pcap,infinite_rx=1"}).collect(2500)
    assert frames_of(packets)[:2500] == (3 * sent)[:2500]


def test_both_directions_of_a_connection_share_a_queue(network, listen):
    listener = listen({**AF_PACKET, "queues": 2, "cores": [0, 0]})
    wire = network.wire("far")
    for port in range(40000, 40064):
        for packet in frames.Connection(client=("10.0.0.1", port)).handshake():
            wire.send(frames.ethernet(packet))
    packets, statuses = listener.collect(3 * 64)
    places = {(max(struct.unpack_from(">HH", packet["frame"], 34)), packet["queue"]) for packet in packets}
    assert len(packets) == 3 * 64 and len(places) == 64
    assert [(status["packets"] > 0, status["core"]) for status in statuses] == [(True, 0), (True, 0)]
    assert os.sched_getaffinity(listener.process.pid) == os.sched_getaffinity(0)


def arp(target, tag=b"", operation=1):
    sender = frames.MACS[6:] + frames.packed("10.0.0.1")
    header = struct.pack(">HHHBBH", 0x0806, 1, 0x0800, 6, 4, operation)
    return b"\xff" * 6 + frames.MACS[6:] + tag + header + sender + bytes(6) + frames.packed(target)


@pytest.mark.parametrize("address, replies", [({}, 0), ({"address": "10.0.0.9"}, 2)])
def test_a_port_sends_nothing_but_arp_replies_for_its_address(network, listen, address, replies):
    listener = listen({**AF_PACKET, **address})
    ping = frames.ethernet(frames.ip("10.0.0.1", "10.0.0.9", 1, b"\x08\x00\xf7\xff\0\0\0\0"))
    sent = [arp("10.0.0.9"), arp("10.0.0.9", b"\x81\x00\x00\x07"), arp("10.0.0.8"), arp("10.0.0.9", operation=2),
            arp("10.0.0.9")[:-1], ping, datagram(0)]
    wire = network.wire("far")
    for frame in sent:
        wire.send(frame)
    assert frames_of(listener.collect(len(sent))[0]) == sent
    listener.stop()
    [link] = json.loads(subprocess.check_output([*network.prefix, "ip", "-j", "-s", "link", "show", "near"]))
    assert link["stats64"]["tx"]["packets"] == replies
    mac = bytes.fromhex(link["address"].replace(":", ""))
    answer = frames.MACS[6:] + mac + sent[0][12:21] + b"\x02" + mac + frames.packed("10.0.0.9") + sent[0][22:32]
    assert [wire.recv(100)[:42] for _ in range(replies)] == [answer] * replies


def test_a_host_finds_the_port_by_its_address_and_sends_to_it(network, listen):
    listener = listen({**AF_PACKET, "address": "10.0.0.9"})
    network.ip("address add 10.0.0.1/24 dev far")
    network.socket().sendto(b"a tap datagram", ("10.0.0.9", 7700))
    assert listener.collect(2)[0][-1]["frame"].endswith(b"a tap datagram")


def test_a_memif_server_starts_again_after_being_killed_but_not_twice(listen, command, tmp_path_factory):
    path = tmp_path_factory.mktemp("m") / "socket"
    source = {"dpdk": f"net_memif0,role=server,socket-abstract=no,socket={path}"}
    first = listen(source)
    assert subprocess.run(command(source), input=b"", capture_output=True).returncode == 2
    assert path.exists()
    first.process.kill()
    first.process.wait()
    assert listen(source).collect(0)[1][0]["driver"] == "net_memif"


@pytest.mark.parametrize("bound, source, destination", [
    ("0.0.0.0", "127.0.0.1", "127.0.0.5"), ("[::]", "::1", "::1"), ("239.1.2.3", "10.0.0.1", "239.1.2.3")])
def test_a_udp_socket_gives_whole_packets(network, listen, bound, source, destination):
    network.ip("address add 10.0.0.1/24 dev far", "route add 224.0.0.0/4 dev far")
    listener = listen({"udp": f"{bound}:7700", **({"join_on": "far"} if bound == destination else {})})
    sender = network.socket(socket.AF_INET6 if ":" in source else socket.AF_INET)
    sender.bind((source, 5000))
    payloads = [b"", b"x", random.Random(1).randbytes(65507)]
    began = time.time_ns()
    for payload in payloads:
        sender.sendto(payload, (destination, 7700))
    packets, [status] = listener.collect(len(payloads))
    expected = [frames.udp((source, 5000), (destination, 7700), data, ip_id=n) for n, data in enumerate(payloads)]
    assert frames_of(packets) == [bytes(12) + frames.ether_type(packet) + packet for packet in expected]
    assert all(began < packet["time"] < time.time_ns() and packet["stamp"] == "kernel" for packet in packets)
    assert status["driver"] == "udp"


def test_a_udp_socket_counts_what_its_buffer_could_not_hold(network, listen):
    listener = listen({"udp": "127.0.0.1:7700", "buffer": "64kB"})
    sender = network.socket()
    for _ in range(1000):
        sender.sendto(bytes(1000), ("127.0.0.1", 7700))
    _, [status] = listener.collect(1000)
    assert status["packets"] + status["dropped"] == 1000 and 0 < status["dropped"] < 1000


def test_a_capture_filter_keeps_other_traffic_out(network, listen):
    listener = listen({"interface": "near", "capture_filter": "udp port 6000"})
    wire = network.wire("far")
    wire.send(arp("10.0.0.9"))
    wire.send(datagram(1))
    assert frames_of(listener.collect(1)[0]) == [datagram(1)]


def test_an_interface_that_disappears_is_an_error(network, listen):
    listener = listen({"interface": "near"})
    network.ip("link delete near")
    _, message = listener.process.communicate("1\n", timeout=60)
    assert listener.process.returncode == 2 and "source s0: near:" in message


@pytest.mark.parametrize("sources, cause", [
    ([{}], "exactly one of 'dpdk', 'interface' and 'udp'"),
    ([{"udp": "127.0.0.1:1", "interface": "near"}], "exactly one of"),
    ([{"udp": "7700"}], "must be an address and a port"),
    ([{"udp": "127.0.0.1:7700", "queues": 2}], "queues: unknown key"),
    ([{"udp": "127.0.0.1:7700", "join_on": "near"}], "needs a multicast group"),
    ([{"udp": "127.0.0.1:7700", "buffer": "64kB"}] * 2, "source s1: Address already in use"),
    ([{"udp": "239.1.2.3:7700"}], "name an interface in 'join_on'"),
    ([{"interface": "absent0"}], "there is no such interface"),
    ([{"interface": "near", "timestamps": "hardware"}], "cannot stamp every packet in hardware"),
    ([{"interface": "near", "capture_filter": "udp prot 1"}], "bad capture_filter"),
    ([{**AF_PACKET, "ring": 1000}], "must be a power of two"),
    ([{**AF_PACKET, "cores": [0, 1]}], "one core for each queue"),
    ([{**AF_PACKET, "address": "10.0.0.0/24"}], "one host's IPv4 address"),
    ([{**AF_PACKET, "ring": 64, "timestamps": "hardware"}], "net_af_packet has no hardware timestamps"),
    ([AF_PACKET] * 2, "the source s0 already has the port net_af_packet0"),
    ([{"dpdk": "near"}], "write `interface: near`"),
    ([{"dpdk": "ffff:ff:1f.7"}], "there is no such PCI device"),
    ([{"dpdk": "net_nothing0"}], "cannot make this virtual port"),
    ([{"dpdk": "net_af_packet0,iface=absent0"}], "there is no interface 'absent0'"),
    ([{"dpdk": "net_pcap0,rx_pcap=absent.pcap"}], "absent.pcap: No such file"),
    ([{"dpdk": "net_pcap0,rx_iface=near", "queues": 2}], "only 1 receive queue"),
])
def test_a_source_that_cannot_work_gets_one_line(command, sources, cause):
    done = subprocess.run(command(*sources), input="", capture_output=True, text=True)
    [line] = done.stderr.splitlines()
    assert done.returncode == 2 and "live.yaml:1: " in line and cause in line
