"""Public captures of file formats, tunnels and timestamps, against their recorded answers and against tshark."""

import csv
import gzip
import json
import subprocess

import pytest
from support.frames import NS

FOLDERS = ("pcapng", "file_formats", "encap", "hw_timestamps")
FIELDS = ("frame.time_epoch", "frame.protocols", "ip.src", "ipv6.src", "udp.dstport", "tcp.dstport")


@pytest.fixture(scope="module")
def expected(captures):
    files = json.loads((captures / "EXPECTED.json").read_text())["files"]
    return {name: facts for name, facts in files.items() if name.split("/")[0] in FOLDERS}


def rows(captures, name):
    with gzip.open(captures / "expected" / f"{name}.tsv.gz", "rt") as table:
        return list(csv.DictReader(table, delimiter="\t"))


def tshark(path):
    """For each frame: its time, its innermost source address and its destination port, or None with no IP packet."""
    command = ["tshark", "-n", "-r", path, "-Tfields", "-Eoccurrence=a", *(f"-e{field}" for field in FIELDS)]
    for line in subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines():
        time, protocols, ipv4, ipv6, udp, tcp = line.split("\t")
        if "ip" in protocols or protocols.startswith(("eth", "null", "sll")):
            yield innermost(time, protocols.split(":"), ipv4, ipv6, udp or tcp)


def innermost(time, layers, ipv4, ipv6, ports):
    tunnels = [at for at, layer in enumerate(layers) if layer in ("gre", "erspan", "vxlan")]
    start = tunnels[-1] if tunnels else 0
    at = next((at for at in range(start, len(layers)) if layers[at] in ("ip", "ipv6")), None)
    if at is None or not time:
        return None
    source = (ipv4 if layers[at] == "ip" else ipv6).split(",")[layers[:at].count(layers[at])]
    has_port = layers[at + 1:at + 2] in (["udp"], ["tcp"])
    port = ports.split(",")[layers[:at].count("udp")] if has_port else None
    return (int(time.replace(".", "")), source, port) if source else None


def essentials(lines):
    return [(line["time"], line["source"], line.get("destination_port")) for line in lines]


def test_every_file_has_its_packets_and_bytes(captures, expected, summary):
    assert sum(name.startswith("pcapng/") for name in expected) == 48
    for name, facts in expected.items():
        [source] = summary(captures / name)["sources"]
        assert (source["packets"], source["bytes"]) == (facts["packets"], facts["captured_bytes"]), name


def test_the_pcapng_files_give_the_packets_that_tshark_finds(captures, decode, tmp_path):
    paths = sorted((captures / "pcapng").glob("*.pcapng"))
    (tmp_path / "all").write_bytes(b"".join(path.read_bytes() for path in paths))
    found = list(filter(None, tshark(tmp_path / "all")))
    assert len(found) > 100
    assert [packet for path in paths for packet in essentials(decode(path))] == found
    assert essentials(decode(tmp_path / "all")) == found


@pytest.mark.parametrize("folder", FOLDERS[1:])
def test_the_innermost_packets_are_those_that_tshark_finds(captures, decode, tmp_path, folder):
    # tshark does not look behind a tag that follows an Arista header.
    paths = sorted(path for path in (captures / folder).glob("*.pcap*") if "arista" not in path.name)
    subprocess.run(["mergecap", "-a", "-w", tmp_path / "all", *paths], check=True)
    found = list(filter(None, tshark(tmp_path / "all")))
    assert len(found) > 50
    assert [packet for path in paths for packet in essentials(decode(path))] == found


@pytest.mark.parametrize("name, kind", [("metamako_trailer", "metamako"), ("exablaze_fusion_hpt", "exablaze")])
def test_trailers_give_their_recorded_times_and_ports(captures, decode, name, kind):
    path = captures / "hw_timestamps" / f"{name}.pcap"
    stamped = [row for row, packet in zip(rows(captures, name), tshark(path), strict=True) if packet]
    assert len(stamped) >= 20
    for device, port in {(row["device"], row["port"]) for row in stamped}:
        lines = decode(path, timestamps=kind, switch_device=device, switch_port=port)
        assert [line["time"] for line in lines] == [
            int(row["hw_ns"]) for row in stamped if (row["device"], row["port"]) == (device, port)]


def test_arista_headers_give_their_recorded_times(captures, decode):
    lines = decode(captures / "hw_timestamps" / "arista_ether.pcap", timestamps="arista")
    for line, row in zip(lines, rows(captures, "arista_ether"), strict=True):
        seconds, nanoseconds = divmod(line["time"], NS)
        assert (seconds % 65536, nanoseconds) == (int(row["seconds"]) % 65536, int(row["nanoseconds"]))
        assert abs(line["time"] - int(row["capture_ns"])) < 60 * NS


def test_erspan_ticks_of_a_configured_length_give_their_recorded_differences(captures, decode):
    path, table = captures / "encap" / "erspan-type-iii-ft-0.pcap", rows(captures, "erspan-type-iii-ft-0")
    ticks = [(int(row["ticks"]) - int(table[0]["ticks"])) % 2**32 for row in table]
    lines = decode(path, timestamps="erspan", erspan_tick_ps=2400, vlan=20)
    assert [line["time"] - int(table[0]["capture_ns"]) for line in lines] == [count * 24 // 10 for count in ticks]
    assert decode(path, timestamps="erspan") == []
