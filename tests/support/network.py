"""A network namespace of a test's own, with the pair of interfaces `near` and `far`. Needs no root."""

import contextlib
import socket
import subprocess
import sys
import threading

import pytest

# Runs in the namespace, and hands out sockets that belong to it.
KEEPER = """
import socket
channel = socket.socket(fileno=0)
channel.send(b"ready")
while request := channel.recv(100):
    with socket.socket(*map(int, request.split())) as made:
        socket.send_fds(channel, [b"socket"], [made.fileno()])
"""
ALL_PROTOCOLS = 3


class Network:
    def __init__(self, pid, channel, stack):
        self.prefix = ["nsenter", "--target", str(pid), "--user", "--net", "--preserve-credentials"]
        self.channel, self.stack, self.lock = channel, stack, threading.Lock()

    def ip(self, *commands):
        """Runs ip(8) commands and returns what they print."""
        command = [*self.prefix, "ip", "-batch", "-"]
        return subprocess.run(command, input="\n".join(commands), text=True, check=True, stdout=subprocess.PIPE).stdout

    def socket(self, family=socket.AF_INET, kind=socket.SOCK_DGRAM, protocol=0):
        with self.lock:
            self.channel.send(b"%d %d %d" % (family, kind, protocol))
            made = socket.socket(fileno=socket.recv_fds(self.channel, 100, 1)[1][0])
        made.settimeout(30)
        return self.stack.enter_context(made)

    def wire(self, interface):
        """A socket that sends and receives whole frames."""
        # With no protocol until it is bound, it hears nothing of the other interfaces.
        wire = self.socket(socket.AF_PACKET, socket.SOCK_RAW)
        wire.bind((interface, ALL_PROTOCOLS))
        return wire


@contextlib.contextmanager
def private_network():
    """The kernel sends nothing on `near` or `far` unless a test gives them addresses."""
    if subprocess.run(["unshare", "-Urn", "true"], capture_output=True).returncode:
        pytest.skip("user namespaces are forbidden here")
    with contextlib.ExitStack() as stack:
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            keeper = stack.enter_context(subprocess.Popen(["unshare", "-Urn", sys.executable, "-c", KEEPER],
                                                          stdin=theirs))
        stack.enter_context(ours)
        assert ours.recv(100) == b"ready"
        network = Network(keeper.pid, ours, stack)
        network.ip("link set lo up", "link add name near mtu 9000 type veth peer name far mtu 9000",
                   *(f"link set {end} {change}" for end in ("near", "far") for change in ("addrgenmode none", "up")))
        yield network
