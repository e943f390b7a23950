"""Look-ups from files and from addresses: what they give, what they refuse, and how they reload."""

import ipaddress
import random
import time

import pytest
from protocols.decoding import column, decode, save, write
from support import messages
from support.appliance import IDLE_CONFIG, Appliance
from support.frames import Connection, udp
from support.messages import fix_order, itch_add, moldudp64
from support.programs import hopstitch
from support.reloading import reload

STREAM = "streams: [{name: s, protocol: fix}]\n"
RICS = STREAM + "lookups: [{name: ric, stream: s, key: Symbol, file: t.csv}]"
CLEAN = 'Symbol,ric\nVOD,VOD.L\n007,"Bond, ""é"""\n'
SAVED = {
    "clean": CLEAN.encode(),
    "bom and crlf": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "cr, no last line end": CLEAN.strip().replace("\n", "\r").encode(),
    "semicolons": 'sep=;\nSymbol;ric\nVOD;VOD.L\n007;"Bond, ""é"""\n'.encode(),
    "unicode text": 'Symbol\tric\r\nVOD\tVOD.L\r\n007\tBond, "é"\r\n'.encode("utf-16"),
    "big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "blanks": ' symbol , RIC ,,\n,,,\n"VOD " ,\u00a0VOD.L\t,,\n\n="007", "Bond,\u00a0""é""",,\n , \n,,,\n'.encode(),
    "titles, more columns and repeats": 'Symbols\n\nnote,ric,Symbol\n"a\nb",VOD.L,VOD\nnote,ric,Symbol\n,VOD.L,VOD\n'
                                        'x,,7\n,"Bond, ""é""",007\n'.encode(),
}
BAD = [
    (b"", "t.csv:1: no header row names the columns 'Symbol', 'ric'; the file is empty"),
    (b"VOD,VOD.L\n", "t.csv:1: no header row"),
    (b"Symbol,ric\n", "t.csv has no row with a value"),
    (b"Symbol,ric,RIC\nA,B,C\n", "t.csv:1: two columns are named 'ric'"),
    (b"Symbol,ric\r\nA,B\r\n\r\nA,C\r\n", "t.csv:4: 'A' gives 'C' here, but 'B' on line 2"),
    (b'Symbol,ric\nA,B\nC,"D\nE,F\n', "t.csv:3: a quote is never closed"),
    (b'Symbol,ric\nA,"B"C\n', "t.csv:2: text follows a closing quote"),
    (b'Symbol,ric\nA,"B\nC"\n', "t.csv:2: column 'ric' has a line break"),
    (b"Symbol,ric\nA,B,C\n", "t.csv:2: 3 cells, but the header has 2"),
    (b"Symbol,ric\nA;B\n", "t.csv:2: the row ends before column 'ric'"),
    (b"Symbol,ric\n,B\n", "t.csv:2: the value 'B' has an empty key"),
    (b"Symbol,ric\nA,B\nC,\xe9\n", "t.csv:3: this is not UTF-8"),
    ("Symbol,ric\n".encode("utf-16-le"), "t.csv:1: this is not UTF-8"),
    (b"Symbol,ric\n1.23457E+11,B\n", "t.csv:2: column 'Symbol' has '1.23457E+11', a number that a spreadsheet"),
    (b"Symbol,ric\nA,#N/A\n", "t.csv:2: column 'ric' has '#N/A'"),
    (b"Symbol,ric\nA," + b"x" * 256, "t.csv:2: a value may have at most 255 bytes"),
]
BAD_KEYS = [
    ("key: Symbol", "exactly one of"),
    ("key: Nonsense, values: {a: b}", "FIX has no field 'Nonsense'"),
    ("key: x, values: {a: b}", "'x' must come from a look-up that is listed before"),
    ("key: Symbol, values: {a: b}, keep: 1s", "keep: goes only with 'learn'"),
    ("key: Symbol, file: absent.csv", "absent.csv: No such file"),
    ("key: Symbol, file: .", "must be a plain file"),
    ("key: [Symbol, Side], values: {a: b}", "must have 2 parts"),
    ("key: dst_ip, values: {10.0.0.1/8: a}", "has bits set beyond its prefix"),
    ("key: dst_ip, values: {10.0.0.0/33: a}", "prefix length of 0 to 32"),
    ("key: dst_ip, values: {host: a}", "'host' is no address or subnet"),
    ("key: dst_port, values: {9-1: a}", "rising range"),
    ("key: dst_port, values: {1-5: a, 4-9: b}", "'4-9' overlaps '1-5'"),
    ("key: seq, learn: [{key: [seq, Side], value: Symbol}]", "as many fields"),
    ("key: seq, learn: [{value: Symbol}], forget: [{}]", "needs a 'type' or a 'where'"),
]


def refusal(folder, config):
    line, = hopstitch("check", "-c", write(folder / "c.yaml", config), status=2).stderr.splitlines()
    return line


@pytest.mark.parametrize("how", SAVED)
def test_a_file_reads_alike_however_it_was_saved(tmp_path, how):
    (tmp_path / "t.csv").write_bytes(SAVED[how])
    link = Connection()
    capture = save(tmp_path, [link.send(fix_order(n, n, (55, name))) for n, name in enumerate(["VOD", "007", "7"], 1)])
    assert column(decode(capture, "-c", write(tmp_path / "c.yaml", RICS)), "ric") == ["VOD.L", 'Bond, "é"', None]


@pytest.mark.parametrize("content, cause", BAD)
def test_a_bad_file_is_refused_with_its_line_and_cause(tmp_path, content, cause):
    (tmp_path / "t.csv").write_bytes(content)
    assert cause in refusal(tmp_path, RICS)


@pytest.mark.parametrize("keys, cause", BAD_KEYS)
def test_a_bad_look_up_is_refused_with_its_line_and_cause(tmp_path, keys, cause):
    line = refusal(tmp_path, STREAM + f"lookups: [{{name: x, stream: s, {keys}}}]")
    assert "c.yaml:2:" in line and cause in line


# Limit: a look-up's file
def test_a_vast_file_is_refused_unread(tmp_path):
    with open(tmp_path / "t.csv", "wb") as file:
        file.truncate(2**30 + 1)
    assert "at most 1024 MiB" in refusal(tmp_path, RICS)


def test_the_longest_prefix_wins_in_both_families(tmp_path):
    rng, subnets, addresses = random.Random(1), {}, []
    for base, bits in (ipaddress.ip_address("10.0.0.0"), 32), (ipaddress.ip_address("2001:db8::"), 128):
        addresses += [base + rng.randrange(4096) for _ in range(150)]
        for n in range(60):
            subnet = ipaddress.ip_network((base + rng.randrange(4096), bits - rng.randrange(10)), False)
            subnets[subnet] = f"v{bits}.{n}"
    subnets[ipaddress.ip_network("::/0")] = "any6"
    write(tmp_path / "t.csv", "subnet,venue\n" + "".join(f"{net},{name}\n" for net, name in subnets.items()))
    capture = save(tmp_path, [udp((str(to), 1), (str(to), 2), moldudp64(n, [itch_add(1)]))
                              for n, to in enumerate(addresses, 1)])
    shown = decode(capture, "-c", write(tmp_path / "c.yaml", """
streams: [{name: s, protocol: itch50}]
lookups: [{name: venue, stream: s, key: dst_ip, file: t.csv}]"""))
    best = [max((net for net in subnets if to in net), key=lambda net: net.prefixlen, default=None) for to in addresses]
    assert column(shown, "venue") == [subnets.get(net) for net in best] and None in best


def test_ports_name_a_client_in_both_directions_and_keys_have_parts(tmp_path):
    links = [Connection(server=("10.0.0.2", port)) for port in (9000, 9005, 9099, 9100)]
    capture = save(tmp_path, [say(fix_order(1, "a", (55, "VOD"))) for link in links for say in (link.send, link.reply)])
    shown = decode(capture, "-c", write(tmp_path / "c.yaml", STREAM + """
lookups:
  - {name: client, stream: s, key: [dst_port, src_port], values: {9000 - 9099: acme, 9005: beta}, default: other}
  - {name: desk, stream: s, key: [client, Symbol], values: {beta|VOD: london}}
"""))
    assert column(shown, "client") == [name for name in ("acme", "beta", "acme", "other") for _ in "ab"]
    assert column(shown, "desk") == [None] * 2 + ["london"] * 2 + [None] * 4


def test_a_reload_reads_the_file_again_and_a_bad_one_changes_nothing(tmp_path):
    table = write(tmp_path / "t.csv", "host,site\ntrader,slough\n")
    config = IDLE_CONFIG.replace("name: work", "name: work\n    by: [site]") + (
        f"\nlookups: [{{name: site, stream: app, key: host, file: {table}}}]")
    with Appliance(config) as appliance:
        def site(number):
            now = time.time_ns()
            appliance.send(messages.tap(number, [("begin", now, number), ("end", now + 1, number)]))
            appliance.wait_for(lambda: appliance.get("journeys", id=number)["journeys"], "the journey")
            return appliance.get("journeys", id=number)["journeys"][0]["dimensions"]["site"]

        assert site(1) == "slough"
        write(table, "host,site\ntrader,basildon\ntrader,slough\n")
        assert "t.csv:3:" in reload(appliance, config, status=2).stderr and site(2) == "slough"
        write(table, "host,site\ntrader,basildon\n")
        assert "restart" not in reload(appliance, config).stderr and site(3) == "basildon"
