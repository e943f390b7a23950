"""Sound inputs for the targets that read our own files, and traces. Each function is named after its target."""

import itertools
import json
import re
import shutil
import struct
import subprocess
from pathlib import Path

import yaml
from fuzz.wire_seeds import pieces, timed, trading
from support import frames, messages
from support.analysis import T0
from support.perf_data import PerfData, one_thread, padded
from support.programs import ROOT, hopstitch
from support.pt_packets import Cpu
from support.stepping import step

ENTER, LEAVE, MODULE = 5, 6, 7
PROGRAM = """
int parse(int n) { return n & 1; }
int handle(int n) { return n ? parse(n) + handle(n - 1) : 0; }
int (*volatile chosen)(int) = handle;
int main(void) { return chosen(3); }
"""


def ring():
    def slot(kind, point, ticks, body=b"", flags=0):
        record = struct.pack("<IBBHQ", point, kind, flags, len(body), ticks) + body
        return record + bytes(-len(record) % 32)

    header = struct.pack("<8sIIQII64s64sIIQQQ", b"HTAPRING", 1, 0, 9, 100, 64, b"trader", b"1", 1, 32, 2, 0, 9000)
    table = bytes(8) + struct.pack("<H", 3) + b"\1a\0".ljust(6, b"\0") + struct.pack("<H", 14) + bytes(14)
    slots = slot(3, 101, 2, b"main", 1) + slot(4, 1, 10**8, bytes(8)) + slot(4, 1, 10**8, b"\x28" + bytes(40), 1)
    slots += slot(ENTER, 1, 10**8) + slot(LEAVE, 2, 10**9, bytes(16), 1)
    for tail in 0, 64:
        yield pieces([header, table, struct.pack("<QQ112xQ", tail + len(slots) // 32, 3, tail), slots])


def csv():
    """The first byte chooses how keys match."""
    for match, rows in enumerate([['VOD,"VOD, ""L"""', "BP ,BP.L"], ["10.0.0.0/8,a", "10.1.0.0/16,b", "::1,c"],
                                  ["9000-9099,a", "9005,b"]]):
        text = "\r\n".join(["title", "key,value", *rows, ",", ""])
        for encoded in text.encode("utf-8-sig"), text.replace(",", ";").encode("utf-16"):
            yield bytes([match]) + encoded


def spool():
    records = b"".join(struct.pack("<IIqQII", table, 8, 1, table, 1, 2) + bytes(8) for table in range(3))
    yield struct.pack("<B3Q", 1, 3, len(records), 3) + records + b"{}\0"


def evidence():
    """The packets in one chunk, and in two by different recorders."""
    def chunk(serial, numbered):
        records = b"".join(struct.pack("<qIIHHBBH", T0 + 1000 * n, len(packet), len(packet), frames.RAW, 0, 0, 0, n)
                           + padded(packet) for n, packet in numbered)
        return struct.pack("<QIIQQ", 0, 64 + len(records), serial - 1, serial, serial - 1) + extent + records

    extent, packets = struct.pack("<4q", *[T0, T0 + 10**6] * 2), list(enumerate(trading(2)))
    for chunks in chunk(1, packets), chunk(1, packets[::2]) + chunk(2, packets[1::2]):
        yield struct.pack("<8sII3Q32s16x", b"HOPEVID\n", 1, 88 + len(chunks), 1, 1, 2, extent) + chunks


def tap_calls():
    record = messages.tap_record
    module = record(MODULE, struct.pack("<3Q", 0x1000, 0x1000, 0) + b"\2id" + struct.pack("<H", 2) + b"/a")
    datagrams = []
    for n in 0, 2, 1, 4:
        time = T0 + 1000 * n
        datagram = messages.tap(n, [("handle", time, 1), ("parse", time, 1)]) + module
        for at, (kind, point) in enumerate([(ENTER, 0), (ENTER, 1), (LEAVE, 1)]):
            datagram += record(kind, struct.pack("<IQ", point, time + 10 * at))
        datagram += record(ENTER, struct.pack("<3Q", 0x1100, time + 50, 0x1200), 1)
        datagram += record(LEAVE, struct.pack("<2Q", 0x1100, time + 60), 1)
        datagrams.append(datagram + record(LEAVE, struct.pack("<IQ", 0, time + 90 + n)))
    yield frames.pcap(timed(frames.udp(("10.0.0.1", 1), ("10.0.0.2", 7700), datagram) for datagram in datagrams))


def perf_script():
    branches = ["tr strt 0 [unknown] => 1000 main+0x0", "call 1004 main+0x4 => 2000 handle+0x0",
                "call 2004 handle+0x4 (/a) => 3000 parse+0x0 (/a)", "jmp 3004 parse+0x4 => 4000 scan+0x0",
                "return 4004 scan+0x4 => 2009 handle+0x9", "tr end syscall 2010 handle+0x10 => 0 [unknown]",
                "tr strt 0 [unknown] => 2012 handle+0x12", "return 2014 handle+0x14 => 1009 main+0x9"]
    lines = [f"trader 10/11 [001] 5.{n:09}: 1 branches:u: {branch}\n" for n, branch in enumerate(branches)]
    yield "".join(lines).encode()
    yield "".join([*lines[:3], " instruction trace error type 1 tid 11 code 7: Overflow packet\n", *lines[3:]]).encode()


def perf_data():
    program = Path("traced").resolve()
    subprocess.run(["gcc", "-xc", "-", "-o", program], input=PROGRAM, text=True, check=True)
    run = step(program)
    run.mappings = [mapping for mapping in run.mappings if mapping.path == str(program)]
    run.mappings[0].path = "/traced"
    Path("../sysroot").mkdir(exist_ok=True)
    shutil.copy(program, "../sysroot")
    for clock, ids in ("cyc", "list"), ("mtc", "mappings"):
        recording = one_thread(run, Cpu(clock=clock, psb_bytes=40).execute(run).data, 100, 64, clock=clock, ids=ids)
        yield from (recording.file_form(), recording.pipe_form())
    recording = PerfData(per_cpu=True)
    recording.process(run, 100)
    recording.fork(100, 100, 101, 5)
    recording.switch(100, 101, 10, 0, False)
    recording.trace(Cpu().execute(run).data, cpu=0)
    recording.buffer_filled(64, 100)
    recording.switch(100, 101, 2_000_000, 0, True)
    yield recording.file_form()


def binary():
    """A small library with stubs: whole, and stripped."""
    source = PROGRAM + "int far(void); static int own(void) { return far(); } int near(void) { return own(); }"
    for flags in ["-fcf-protection", "-Wl,-z,ibtplt"], ["-s"]:
        subprocess.run(["gcc", "-xc", "-", "-shared", "-fPIC", "-nostdlib", "-Wl,-z,noseparate-code,-z,norelro", *flags,
                        "-o", "library"], input=source, text=True, check=True)
        yield Path("library").read_bytes()


def ctf():
    """The numbers are places in the lists of ctf_writer.c."""
    unsigned, signed, enumeration, single, double, string, structure, array, sequence, variant = range(10)
    vtid, cpu_id, vpid, addr, call_site, procname, baddr, memsz, path, is_pic, build_id, _, id, link = range(14)
    entry, leave, bin_info, build, load, mark = range(6)

    def packet(name, members, values, count=1, cpu=0, discarded=0):
        shape = bytes([len(members) - 1, *itertools.chain(*members)])
        return bytes([name, count - 1 + 4 * cpu, discarded]) + pieces([shape, (b"\5\1" + values) * count])

    word = unsigned, 1
    file = [(baddr, *word), (memsz, *word), (is_pic, *word), (path, string)], b"\0\x10\0\x10\1\0/a\0"
    named = packet(build, [(baddr, *word), (build_id, sequence, unsigned, 0)], b"\0\x10\3abc")
    call = [(addr, *word), (call_site, *word), (vpid, signed, 0), (procname, string)], b"\0\x11\0\x12\0trader\0"
    yield packet(load, *file) + named + packet(entry, *call, 2) + packet(leave, *call, 2, 1)
    lossy = packet(entry, *call) + packet(leave, *call) + packet(entry, *call, discarded=3)
    yield lossy + packet(bin_info, *file) + named
    yield packet(mark, [(id, variant, string, double), (link, array, 2, structure, 1, id, single, path, string),
                        (vtid, enumeration, 0), (cpu_id, signed, 7)], b"\1" + bytes(range(0, 250, 3)), 3)


def profile():
    Path("calls.pcap").write_bytes(next(tap_calls()))
    hopstitch("profile", "calls.pcap", "--root", "handle", "-o", "saved")
    yield subprocess.run(["zstd", "-dc"], input=Path("saved").read_bytes()[8:], capture_output=True, check=True).stdout


def history():
    for distance in range(0, 1200, 40):
        yield struct.pack("<H", distance) + pieces([b"\1"])


def rpc():
    calls = {"traces.info": {}, "events.next": {"time": "1010"}, "events.range": {"begin": 0, "end": 2000, "limit": 2},
             "state.get": {"time": 1500, "attributes": ["book/*", "note"]},
             "state.intervals": ["0", "2000", ["*"], 100], "state.attributes": {"prefix": "b", "after": "book/ask"}}
    requests = [{"jsonrpc": "2.0", "id": name + "é", "method": name, "params": given} for name, given in calls.items()]
    yield from (json.dumps(request).encode() for request in [*requests, [*requests[:2], {"method": "x"}, 1.5e3]])


def http():
    """Every route that the API describes: bare, and with a sound value for each parameter."""
    Path("trading.pcap").write_bytes(frames.pcap((T0 + 1000 * n, frames.ethernet(packet))
                                                 for n, packet in enumerate(trading(6))))
    values = {"from": "-1.5m", "to": T0 + 10**9, "before_from": T0 - 10**9, "before_to": T0, "hop": 0, "by": "Symbol",
              "where": "Symbol=ZVZZT", "before_where": "process=%C3%A9", "format": "csv", "status": "complete",
              "order": "slowest", "threshold": "5%25", "stream": "feed", "kind": "gap", "attributes": "book/*"}
    silence = {"name": "slow", "duration": "1h", "comment": "é"}
    bodies = {"/api/v1/rpc": next(rpc()), "/api/v1/silences": json.dumps(silence).encode()}
    api = yaml.safe_load((ROOT / "web/openapi.yaml").read_text())
    for pattern, methods in api["paths"].items():
        path = re.sub("{.*}", "$", pattern.replace("{path}", "trade"))
        body = b"\nContent-Type: application/json\n\n" + bodies.get(path, b'{"name": "a", "password": "b"}')
        for method, route in methods.items():
            listed = (api["components"]["parameters"][one["$ref"].rpartition("/")[2]] if "$ref" in one else one
                      for one in route.get("parameters", []))
            query = "&".join(f"{one['name']}={values.get(one['name'], 2)}" for one in listed if one["in"] == "query")
            for target in sorted({path, f"{path}?{query}".rstrip("?")}):
                yield f"{method.upper()} {target}".encode() + body * (method == "post")
    yield b"HEAD /\nIf-None-Match: *\nOrigin: http://localhost\nSec-Fetch-Site: none\nSec-Fetch-Mode: navigate"
    yield b"GET /api/v1/session\nHost: [::1]:80\nAuthorization: Bearer hst_ci_00\nCookie: hopstitch=00"


def texts():
    silence = {"name": "slow", "subject": "feed", "starts_ns": str(T0), "comment": "é"}
    ended = silence | {"ends_ns": str(T0 + 1)}
    kinds = [
        [Path("/usr/share/zoneinfo", name).read_bytes() for name in ("Asia/Tokyo", "Australia/Lord_Howe")],
        [b"0000000000000400 T main\n0000000000000800 0000000000000010 t _ZN1a1bEv.cold\n  U puts\n1000 D data\n"],
        [b"hopstitch users 1\nuser ann viewer $argon2id$a\n\ntoken ci operator $argon2id$b\n"],
        [json.dumps({"version": 1, "silences": [ended | {"id": "1", "author": None}]}).encode()],
        [json.dumps(request).encode() for request in (ended, silence | {"duration": "1.5h"})],
        [b"[::1]:8642", b"127.0.0.1", b"https://localhost", b"hst_ci_00"],
        [b"0123456789" * 4 + b"\r\n\n" + b"abcdefghij" * 4],
        [b"0-3,8,10-11\n", b"0x8086\n"],
        [b'{"packets": 12, "gaps": -1}', b'[{"first": 3}, {"missing": 1e3}]'],
    ]
    yield from (bytes([kind]) + seed for kind, seeds in enumerate(kinds) for seed in seeds)
