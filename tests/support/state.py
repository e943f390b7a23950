"""Writes CTF traces, and builds, serves and queries state histories."""

import contextlib
import json
import re
import struct
import subprocess
import sys

from support.programs import ROOT, capped, hopstitch

EXAMPLES = ROOT / "examples" / "state"
sys.path.append(str(EXAMPLES))

METADATA = """/* CTF 1.8 */
typealias integer { size = 32; align = 8; signed = false; } := u32;
typealias integer { size = 64; align = 8; signed = false; } := u64;
typealias integer { size = 64; align = 8; signed = true; } := i64;
typealias floating_point { exp_dig = 11; mant_dig = 53; align = 8; } := f64;
trace { major = 1; minor = 8; byte_order = le; packet.header := struct { u32 magic; }; };
env { hostname = "desk"; };
clock { name = main; freq = 1000000000; };
typealias integer { size = 64; align = 8; signed = false; map = clock.main.value; } := stamp;
stream {
    packet.context := struct {
        stamp timestamp_begin; stamp timestamp_end; u64 content_size; u64 packet_size; u64 events_discarded; u32 cpu_id;
    };
    event.header := struct { u32 id; stamp timestamp; };
};
"""


def ctf_type(value):
    return {str: "string", float: "f64", int: "i64"}[type(value)]


def ctf_bytes(value):
    if isinstance(value, str):
        return value.encode() + b"\0"
    return struct.pack("<d" if type(value) is float else "<q", value)


def write_trace(folder, *streams, packet_events=500, discarded=0):
    """Each stream is one CPU's list of (time, type, fields). `discarded` events go missing after each packet."""
    folder.mkdir(parents=True)
    kinds = {}
    for cpu, events in enumerate(streams):
        with open(folder / f"cpu{cpu}", "wb") as out:
            for number, start in enumerate(range(0, len(events), packet_events)):
                packet, body = events[start:start + packet_events], bytearray()
                for time, name, fields in packet:
                    kind = name, "".join(f"{ctf_type(value)} _{field}; " for field, value in fields.items())
                    body += struct.pack("<IQ", kinds.setdefault(kind, len(kinds)), time)
                    body += b"".join(map(ctf_bytes, fields.values()))
                bits = 8 * (48 + len(body))
                out.write(struct.pack("<I5QI", 0xC1FC1FC1, packet[0][0], packet[-1][0], bits, bits,
                                      number * discarded, cpu))
                out.write(body)
    declared = (f'event {{ name = "{name}"; id = {id}; fields := struct {{ {fields}}}; }};\n'
                for (name, fields), id in kinds.items())
    (folder / "metadata").write_text(METADATA + "".join(declared))
    return folder


def script(folder, text, name="provider.py"):
    (folder / name).write_text(text)
    return folder / name


def compile_provider(source, library, compiler="cc"):
    flags = ["-O2", "-shared", "-fPIC", "-Wall", "-Wextra", "-Werror", "-I", ROOT / "analyze" / "state"]
    subprocess.run([compiler, *flags, source, "-o", library], check=True)
    return library


def build(history, provider, *inputs):
    hopstitch("state", "build", *inputs, "--provider", provider, "-o", history)
    return history


def get(history, attribute, time):
    return json.loads(hopstitch("state", "get", history, attribute, "--at", time).stdout)


@contextlib.contextmanager
def serve(*words):
    """Gives the ZeroMQ endpoint and the dashboard's URL."""
    command = [*capped(), "state", "serve", *words, "--zmq", "tcp://127.0.0.1:*", "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield [re.search(r"\w+://\S+", server.stdout.readline())[0] for _ in range(2)]
        finally:
            server.terminate()
        assert server.wait(60) == 0


@contextlib.contextmanager
def client_of(*histories):
    from client import Client

    with serve(*histories) as (endpoint, _):
        client = Client(endpoint)
        with client.socket:
            yield client
