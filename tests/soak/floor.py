"""
A trading floor in which every order is answered and filled. Orders and line A go to `near`, answers and line B to
`near2`, and the marks through hoptapd to a group on `far3`.
"""

import ctypes
import heapq
import os
import random
import signal
import subprocess
import sys
import threading
import time
from dataclasses import dataclass

from support.frames import ACK, FIN, NS, Connection, ethernet, udp
from support.messages import fix_order, fix_report, itch_add, itch_delete, moldudp64
from support.programs import BUILD, ROOT
from support.two_sides import SECOND_PAIR

CHANNELS, SESSIONS, SYMBOLS = 64, 100, 300
ORDERS_A_SECOND = 50
SLOWEST_FILL_SECONDS = 15
TAP_GROUP = "233.252.2.1"
NETWORK = [*SECOND_PAIR, *(command.replace("near2", "near3").replace("far2", "far3") for command in SECOND_PAIR),
           "address add 192.0.2.3/24 dev far3"]
# A program that marks once and is killed, so that senders come and go.
VISITOR = "import hoptap, os; hoptap.Point('visit').mark(1); os.kill(os.getpid(), 9)"


def line_address(channel, line):
    return f"233.252.{line}.{channel + 1}", 14000 + channel


def line_lacks(line, seq):
    """What one line lacks, the other has."""
    return seq % 97 == (13, 57)[line]


@dataclass(slots=True)
class Order:
    """Its times enclose the kernel's stamps."""
    begin_ns: int
    acked_ns: int
    filled_ns: int = 0


class Session:
    def __init__(self, number):
        self.name, self.number, self.logons, self.seqs, self.link = f"DESK{number}", number, 0, [0, 0], None

    def reconnect(self):
        """The packets of that, with their sides."""
        old = self.link
        closing = [old.send(flags=FIN | ACK), old.reply(flags=FIN | ACK), old.send()] if old else []
        self.logons += 1
        self.link = Connection((f"10.0.0.{self.number + 1}", 20000 + self.logons % 40000), ("10.0.1.1", 9876))
        return zip((0, 1, 0) * 2, closing + self.link.handshake())

    def order(self, number, symbol):
        self.seqs[0] += 1
        return self.link.send(fix_order(self.seqs[0], number, (55, symbol), sender=self.name))

    def report(self, number, exec_type):
        self.seqs[1] += 1
        return self.link.reply(fix_report(self.seqs[1], number, exec_type=exec_type, target=self.name))


class Floor:
    """Use it in `with`. An order's ID is its index in `orders`."""

    def __init__(self, network, folder, seed):
        os.environ |= {"HOPTAP_DIR": str(folder / "rings"), "LD_LIBRARY_PATH": str(BUILD / ".libs"),
                       "PYTHONPATH": str(ROOT / "examples/tap")}
        ctypes.CDLL(BUILD / ".libs/libhoptap.so.1")
        sys.path.append(os.environ["PYTHONPATH"])
        from hoptap import Point
        self.decoded, self.decided = Point("decoded"), Point("decided")
        self.prefix, self.wires = network.prefix, [network.wire("far"), network.wire("far2")]
        self.random, self.seqs = random.Random(seed), [0] * CHANNELS
        self.sessions = [Session(number) for number in range(SESSIONS)]
        self.orders, self.fills_due, self.forwarder_kills_ns = [], [], []
        self.closing, self.forwarder = False, None
        self.thread = threading.Thread(target=self.trade)

    def __enter__(self):
        self.start_forwarder()
        self.thread.start()
        return self

    def __exit__(self, *_):
        self.close()
        self.stop_forwarder(signal.SIGTERM)

    def close(self):
        """Fills what is open, at once."""
        self.closing = True
        self.thread.join()

    def start_forwarder(self):
        words = [f"--to={TAP_GROUP}", "--interface=far3", "--host=trade01", "--clock-error=0ns", "--poll=5ms",
                 "--quiet", "--ready-fd=1"]
        self.forwarder = subprocess.Popen([*self.prefix, BUILD / "hoptapd", *words], stdout=subprocess.PIPE)
        assert self.forwarder.stdout.readline(), "hoptapd did not start"

    def stop_forwarder(self, how):
        with self.forwarder:
            self.forwarder.send_signal(how)

    def restart_forwarder(self, how):
        if how == signal.SIGKILL:
            self.forwarder_kills_ns.append(time.time_ns())
        self.stop_forwarder(how)
        self.start_forwarder()

    def let_a_sender_visit(self):
        assert subprocess.run([sys.executable, "-S", "-c", VISITOR]).returncode == -signal.SIGKILL

    def put(self, side, packet):
        self.wires[side].send(ethernet(packet))

    def tick(self, channel, message):
        seq = self.seqs[channel] = self.seqs[channel] + 1
        for line in self.random.sample((0, 1), 2):
            if not line_lacks(line, seq):
                self.put(line, udp(("192.0.2.1", 1), line_address(channel, line), moldudp64(seq, [message]), ip_id=seq))

    def send_order(self):
        number, session = len(self.orders), self.random.choice(self.sessions)
        symbol = f"S{self.random.randrange(SYMBOLS)}"
        if not session.link or self.random.random() < 0.002:
            for side, packet in session.reconnect():
                self.put(side, packet)
        self.tick(number % CHANNELS, itch_delete(number))
        begin_ns = time.time_ns()
        self.tick(self.random.randrange(CHANNELS), itch_add(number, symbol))
        self.decoded.mark(number)
        self.decided.mark(number, link=number)
        self.put(0, session.order(number, symbol))
        self.put(1, session.report(number, "0"))
        self.orders.append(Order(begin_ns, time.time_ns()))
        delay = self.random.uniform(0, SLOWEST_FILL_SECONDS) if self.random.random() < 0.2 else 0
        heapq.heappush(self.fills_due, (begin_ns + delay * NS, number, session))

    def send_fills(self, until_ns):
        while self.fills_due and self.fills_due[0][0] <= until_ns:
            _, number, session = heapq.heappop(self.fills_due)
            self.put(1, session.report(number, "F"))
            self.orders[number].filled_ns = time.time_ns()

    def trade(self):
        while not self.closing:
            self.send_order()
            self.send_fills(time.time_ns())
            time.sleep(self.random.expovariate(ORDERS_A_SECOND))
        self.send_fills(float("inf"))
