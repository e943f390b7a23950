"""Encodes stepped instructions as a CPU would in Intel PT packets. The flow is real; the time is one ns each."""

import struct
from collections import deque

PSB = b"\x02\x82" * 8
TIP, TIP_ENABLE, TIP_DISABLE, FUP = 0x0D, 0x11, 0x01, 0x1D
MODE_64_BITS = b"\x99\x01"
RATIO = 10  # of the TSC to the crystal clock, and of the core to the bus
MTC_PERIOD = 3
MTC_NS = RATIO << MTC_PERIOD
SYSCALL_NS = 500
WITHOUT_PACKET = "other", "call", "jump"


class Cpu:
    """One trace buffer. `clock` is "cyc" (a time for every packet), "mtc" or "none"."""

    def __init__(self, now=1_000_000, clock="cyc", psb_bytes=2048, padding=0, compress_returns=True):
        self.data = bytearray()
        self.now, self.clock, self.psb_bytes, self.padding = now, clock, psb_bytes, padding
        self.compress_returns = compress_returns
        self.stamped = now
        self.last_address = 0
        self.conditions = []
        self.returns = deque(maxlen=64)
        self.next_psb = 0
        self.tsc_offsets = []

    def stamp(self):
        if self.clock == "cyc":
            cycles = self.now - self.stamped
            self.data.append((cycles & 31) << 3 | (cycles > 31) << 2 | 3)
            cycles >>= 5
            while cycles:
                self.data.append((cycles & 127) << 1 | (cycles > 127))
                cycles >>= 7
        elif self.clock == "mtc":
            for period in range(self.stamped // MTC_NS + 1, self.now // MTC_NS + 1):
                self.data += bytes([0x59, period & 255])
        self.stamped = self.now

    def flush(self):
        if self.conditions:
            self.stamp()
            self.data.append(int("1" + "".join(self.conditions) + "0", 2))
            self.conditions = []

    def condition(self, taken):
        self.conditions.append("01"[taken])
        if len(self.conditions) == 6 or self.clock == "cyc":
            self.flush()

    def address_packet(self, kind, address):
        if address is None:
            self.data.append(kind)
            return
        changed = address ^ self.last_address
        form = 1 if changed < 1 << 16 else 2 if changed < 1 << 32 else 3
        self.data += bytes([form << 5 | kind]) + struct.pack("<Q", address)[: 2 * form]
        self.last_address = address

    def timed_packet(self, kind, address):
        self.flush()
        self.stamp()
        self.address_packet(kind, address)

    def state_time(self):
        if self.clock != "none":
            self.tsc_offsets.append(len(self.data) + 1)
            self.data += b"\x19" + struct.pack("<Q", self.now)[:7]
        if self.clock == "mtc":
            self.data += b"\x02\x73" + struct.pack("<HBH", self.now // RATIO & 0xFFFF, 0, self.now % RATIO)
        self.data += bytes([0x02, 0x03, RATIO, 0])
        self.stamped = self.now

    def sync_point(self, address=None):
        self.flush()
        self.data += bytes(self.padding) + PSB
        self.last_address = 0
        self.returns.clear()
        self.state_time()
        if address:
            self.data += MODE_64_BITS
            self.address_packet(FUP, address)
        self.data += b"\x02\x23"
        self.next_psb = len(self.data) + self.psb_bytes

    def enable(self, address):
        self.returns.clear()
        if len(self.data) >= self.next_psb:
            self.sync_point()
        elif self.now - self.stamped > 100 * MTC_NS:
            self.state_time()
        self.data += MODE_64_BITS
        self.timed_packet(TIP_ENABLE, address)

    def interrupt(self, address):
        self.timed_packet(FUP, address)
        self.address_packet(TIP_DISABLE, None)

    def overflow(self, lost_ns, address):
        self.flush()
        self.data += b"\x02\xf3"
        self.now += lost_ns
        self.last_address = 0
        self.returns.clear()
        self.state_time()
        self.address_packet(FUP, address)

    def branch(self, kind, following, target):
        if kind.endswith("call") and kind != "syscall" and target != following:
            self.returns.append(following)
        if kind == "condition":
            self.condition(target != following)
        elif kind == "return" and self.returns and self.returns.pop() == target and self.compress_returns:
            self.condition(True)
        elif kind in ("return", "indirect call", "indirect jump"):
            self.timed_packet(TIP, target)
        elif kind == "syscall":
            self.timed_packet(TIP_DISABLE, None)
            self.now += SYSCALL_NS
            self.enable(target)

    def follow(self, run, start, stop):
        """The instructions from `start` up to `stop`, with tracing on."""
        visited = set()
        for at in range(start, stop):
            address, target = run.steps[at][0], run.steps[at + 1][0]
            # An address names a moment only if it was not passed since the last packet.
            if len(self.data) >= self.next_psb and at > start + at % 7 and address not in visited:
                self.sync_point(address)
            kind, following = run.kinds[address]
            visited = set() if kind not in WITHOUT_PACKET else visited | {address}
            self.now += 1
            if kind != "other":
                self.branch(kind, following, target)

    def execute(self, run, start=0, stop=None):
        """The same from one entry to user code until an interrupt."""
        stop = len(run.steps) - 1 if stop is None else stop
        self.enable(run.steps[start][0])
        self.follow(run, start, stop)
        self.interrupt(run.steps[stop][0])
        return self

    def repeated(self, times):
        """The trace again and again, each time later."""
        lap_ns = -(-self.now // (RATIO << 16)) * (RATIO << 16)  # the crystal clock's 16 bits come round
        for lap in range(times):
            copy = bytearray(self.data)
            for at in self.tsc_offsets:
                copy[at: at + 7] = (int.from_bytes(copy[at: at + 7], "little") + lap * lap_ns).to_bytes(7, "little")
            yield copy


def unambiguous(run, at):
    """The first step from `at` on that an interrupt's address can name: one not passed since the last packet."""
    while True:
        before, address = at - 1, run.steps[at][0]
        while run.kinds[run.steps[before][0]][0] in WITHOUT_PACKET and run.steps[before][0] != address:
            before -= 1
        if run.steps[before][0] != address:
            return at
        at += 1
