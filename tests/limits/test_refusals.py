"""Configs and files at each limit are taken, and one past it are refused in a line, all under a memory cap."""

import gzip
import json
import struct

import pytest
from support.analysis import T0, ticks
from support.frames import ethernet, pcap, pcapng
from support.limits import ROWS
from support.programs import hopstitch

MEMORY_MIB = 320
APP = {"name": "app", "protocol": "tap"}


def named(count, **keys):
    return [{"name": f"n{n}", **keys} for n in range(count)]


def words(count):
    return [f"f{n}" for n in range(count)]


def path(steps=2, step={}, **keys):
    return {"name": "p", "steps": named(steps, **{"stream": "app", "id": "id"} | step), **keys}


def forwards(count, **keys):
    return {"forward": named(count, to="127.0.0.1:9", stream="app", id="id", **keys)}


# For each row of the manual: its value, and the config that has so many.
COUNTS = {
    "sources": (16, lambda n: {"sources": [{"name": f"n{i}", "udp": f"127.0.0.1:{7700 + i}"} for i in range(n)]}),
    "queues of a source": (16, lambda n: {"sources": [{"name": "port", "dpdk": "net_null0", "queues": n}]}),
    "streams": (1024, lambda n: {"streams": named(n, protocol="fix")}),
    "lines of a stream": (4, lambda n: {"streams": [APP | {"lines": named(n)}]}),
    "channels of a stream": (4096, lambda n: {"streams": [{"name": "feed", "protocol": "itch50", "channels": [
        {"name": f"n{i}", **{line: f"233.252.0.{at}:{1 + i}" for at, line in enumerate("abcd")}} for i in range(n)]}]}),
    "bytes of a where": (255, lambda n: {"paths": [path(step={"where": {"host": "x" * n}})]}),
    "entries of lookups": (1024, lambda n: {"lookups": named(n, stream="app", key="id", values={"a": "b"})}),
    "entries of hosts": (1024, lambda n: {"hosts": named(n)}),
    "paths": (1024, lambda n: {"paths": [path(name=name) for name in words(n)]}),
    "steps of a path": (16, lambda n: {"paths": [path(n)]}),
    "fields of an id": (4, lambda n: {"paths": [path(step={"id": words(n)})]}),
    "types that": (255, lambda n: {"paths": [path(step={"type": words(n)})]}),
    "dimensions": (4, lambda n: {"paths": [path(by=words(n))]}),
    "fields of a path": (16, lambda n: {"paths": [path(fields=words(n))]}),
    "max_open": (100_000_000, lambda n: {"paths": [path(max_open=n)]}),
    "correlators": (32, lambda n: {"correlators": list(range(n))}),
    "alert rules": (128, lambda n: {"alerts": named(n, metric="drops")}),
    "spans": (8, lambda n: {"alerts": named(1, metric="drops", active={"hours": ["09:30-16:00"] * n})}),
    "notification targets": (16, lambda n: {"notify": named(n, webhook="http://127.0.0.1:9/")}),
    "entries of forward": (16, forwards),
    "fields of a forward": (4, lambda n: forwards(1, fields=words(n))),
    "state providers": (8, lambda n: {"state": {"providers": [f"{name}.py" for name in words(n)]}}),
}


def check(folder, text, status):
    (folder / "c.yaml").write_text(text)
    return hopstitch("check", "-c", "c.yaml", status=status, cwd=folder, memory_mib=MEMORY_MIB).stderr


@pytest.mark.parametrize("what", COUNTS)
def test_a_config_may_have_so_many_and_no_more(tmp_path, what):
    most, make = COUNTS[what]
    check(tmp_path, json.dumps({"streams": [APP]} | make(most)), 0)
    line, = check(tmp_path, json.dumps({"streams": [APP]} | make(most + 1)), 2).splitlines()
    assert "c.yaml:1:" in line and str(most) in line
    assert next(ROWS[row] for row in sorted(ROWS) if row.startswith(what)) == f"{most:,}"


# Limit: cores that decode
@pytest.mark.parametrize("count", [64, 65])
def test_cores_past_those_that_decode_get_a_warning(tmp_path, count):
    groups = [list(range(count))[first:first + 16] for first in range(0, count, 16)]
    sources = [{"name": f"n{n}", "dpdk": f"net_null{n}", "queues": len(cores), "cores": cores}
               for n, cores in enumerate(groups)]
    warnings = check(tmp_path, json.dumps({"streams": [APP], "sources": sources}), 0)
    assert ("at most 64 cores" in warnings) == (count > 64)


# Limit: fields that a stream's
@pytest.mark.parametrize("stream, most, names", [
    ({"protocol": "fix"}, 58, [str(tag) for tag in range(5000, 5059)]),
    ({"protocol": "itch50", "layout": "wide.yaml"}, 126, words(127)),
], ids=["fix", "layout"])
def test_a_stream_reads_a_bounded_number_of_fields(tmp_path, stream, most, names):
    def config(count):
        wide = path(step={"id": names[0]})
        for step, share in zip(wide["steps"], (names[1:50], names[50:count])):
            step["where"] = dict.fromkeys(share, "1")
        return json.dumps({"streams": [APP | stream], "paths": [wide]})

    (tmp_path / "wide.yaml").write_text(LAYOUT % ",".join(f"{name}: {{at: 1, as: u8}}" for name in words(127)))
    check(tmp_path, config(most), 0)
    line, = check(tmp_path, config(most + 1), 2).splitlines()
    assert "c.yaml:1:" in line and f"at most {most} " in line


# Limit: timeout; lateness
@pytest.mark.parametrize("make, most, more", [
    (lambda time: {"lateness": time}, "1h", "3601s"),
    (lambda time: {"paths": [path(timeout=time)]}, "24h", "86401s"),
], ids=["lateness", "timeout"])
def test_a_wait_may_be_so_long_and_no_longer(tmp_path, make, most, more):
    check(tmp_path, json.dumps({"streams": [APP]} | make(most)), 0)
    line, = check(tmp_path, json.dumps({"streams": [APP]} | make(more)), 2).splitlines()
    assert "c.yaml:1:" in line and more in line


# Limit: users and tokens
def test_there_may_be_so_many_users_and_no_more(tmp_path):
    def add(name, status):
        return hopstitch("user", "add", name, "--token", "-c", "c.yaml", status=status, cwd=tmp_path,
                         memory_mib=MEMORY_MIB).stderr

    users = tmp_path / "users"
    (tmp_path / "c.yaml").write_text(json.dumps({"streams": [APP], "web": {"users_file": "users"}}))
    users.write_text("hopstitch users 1\n" + "".join(f"user {name} viewer $argon2id$\n" for name in words(255)))
    add("last", 0)
    line, = add("surplus", 2).splitlines()
    assert "256 users" in line and "surplus" not in users.read_text()
    users.write_text(users.read_text() + "user surplus viewer $argon2id$\n")
    line, = add("another", 2).splitlines()
    assert "users:258" in line and "256 users" in line


ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))


# Limit: a YAML file
@pytest.mark.parametrize("text, cause", [
    ("# " + "x" * (4 << 20), "MiB"),
    ("a: " + "[" * 100_000, "32 levels"),
    ("- " * 100_000, "32 levels"),
    ("a: [" + "1," * 200_001 + "]", "200000"),
    (ALIASES, "200000"),
    (f"a: &a {'x' * 10**6}\nb: [{'*a,' * 1000}]", "32 MiB"),
    ("".join(f"{key}: 1\n" for key in words(2049)), "2048 keys"),
    ("".join(f"- &{key} 1\n" for key in words(1025)), "1024 anchors"),
], ids=["size", "depth", "block depth", "values", "aliases", "text", "keys", "anchors"])
def test_a_monstrous_yaml_file_is_refused(tmp_path, text, cause):
    line, = check(tmp_path, text, 2).splitlines()
    assert "c.yaml" in line and cause in line


def schema(types, fields='<field name="f" id="1" type="t0"/>'):
    return f"""<messageSchema id="1"><types><composite name="messageHeader">
        {"".join(f'<type name="{name}" primitiveType="uint16"/>'
                 for name in ("blockLength", "templateId", "schemaId", "version"))}
        </composite>{types}</types><message name="m" id="1">{fields}</message></messageSchema>"""


ENTITIES = "".join(f'<!ENTITY e{n + 1} "&e{n};&e{n};">' for n in range(60))
MANY_FIELDS = "".join(f'<field name="{name}" id="1" type="uint8"/>' for name in words(1025))
LAYOUT = "version: 1\nextends: itch50\nmessages: [{type: A, length: 9, fields: {%s}}]"


# Limit: a layout | an SBE schema
@pytest.mark.parametrize("key, text, cause", [
    ("schema", "<a>" * 100_000, "32 levels"),
    ("schema", "<a>" + "<b/>" * 200_001 + "</a>", "200000 elements"),
    ("schema", f'<!DOCTYPE a [<!ENTITY e0 "x">{ENTITIES}]><a b="&e60;"/>', "amplification"),
    ("schema", schema('<composite name="t0"><ref name="again" type="t0"/></composite>'), "deep"),
    ("schema", schema("", MANY_FIELDS), "1024"),
    ("schema", schema('<type name="t0" primitiveType="char" length="65536"/>'), "65535"),
    ("layout", LAYOUT % ",".join(f"{name}: {{at: 1, as: u8}}" for name in words(1025)), "1024"),
    ("layout", LAYOUT % "a: {at: 65536, as: u8}", "65535"),
    ("layout", "version: 2", "version 1"),
], ids=range(9))
def test_a_monstrous_schema_or_layout_is_refused(tmp_path, key, text, cause):
    (tmp_path / "described").write_text(text)
    stream = {"name": "s", "protocol": "sbe" if key == "schema" else "itch50", key: "described"}
    line, = check(tmp_path, json.dumps({"streams": [stream]}), 2).splitlines()
    assert "described" in line and cause in line


GOOD = [(T0, ethernet(ticks(1)))]


# Limit: interfaces in a pcapng | a pcap packet
@pytest.mark.parametrize("data", [
    pcap(GOOD) + struct.pack("<4I", 1, 1, (1 << 20) + 1, (1 << 20) + 1) + bytes(2 << 20),
    gzip.compress(pcap(GOOD) + struct.pack("<4I", 1, 1, 2**32 - 1, 2**32 - 1) + bytes(64)),
    gzip.compress(pcapng(GOOD) + struct.pack("<II", 6, 2**32 - 4) + bytes(64)),
    pcapng(GOOD) + pcapng(GOOD, link_types=[1] * 4097),
], ids=["packet", "vast packet", "vast block", "interfaces"])
def test_a_capture_is_read_up_to_what_is_too_large(tmp_path, data):
    (tmp_path / "capture").write_bytes(data)
    done = hopstitch("decode", tmp_path / "capture", "--protocol", "itch50", memory_mib=MEMORY_MIB)
    assert len(done.stdout.splitlines()) == 1 and "cut short after 1 packet" in done.stderr


def test_running_out_of_memory_is_one_line(tmp_path):
    """Also shows that the cap bites."""
    (tmp_path / "c.yaml").write_text(json.dumps({"streams": [APP | {"protocol": "itch50"}], "lateness": "1h",
                                                 "paths": [path(16, step={"id": "seq"})]}))
    packet = ethernet(ticks(1, 1500))
    records = ((T0, packet[:52] + struct.pack(">Q", 1 + 1500 * n) + packet[60:]) for n in range(600))
    (tmp_path / "capture").write_bytes(pcap(records))
    done = hopstitch("analyze", "capture", "-c", "c.yaml", "--cores", 1, status=2, cwd=tmp_path, memory_mib=128)
    assert done.stderr == "hopstitch: out of memory\n"
