"""`discover`: what it proposes, and that the proposal runs."""

import json
import random
import subprocess
import sys

import pytest
import yaml
from protocols.decoding import GROUP, SENDER, START, datagrams, decode, save, segments, write
from support import frames, messages
from support.programs import SHARED, hopstitch

TAI_NS = 37 * 10**9
TAP = ("10.0.0.1", 4000), ("10.0.0.99", 7700)


def discover(*captures):
    return yaml.safe_load(hopstitch("discover", *captures).stdout)


def analyze_as_proposed(folder, capture):
    config = write(folder / "proposed.yaml", hopstitch("discover", capture).stdout)
    return json.loads(hopstitch("analyze", capture, "-c", config, "--json").stdout)


def outline(path):
    return [(step["type"], step["id"], step.get("becomes"), step.get("selective")) for step in path["steps"]]


def without_names(paths):
    return [(path["journeys"], path["orphans"], [(hop["count"], hop["min_ns"], hop["max_ns"]) for hop in path["hops"]])
            for path in paths]


def trading(folder, wire_ahead_ns=0, marks_ahead_ns=0, point="decide", handles_acks=False):
    """Every fourth tick becomes an intent and then an OUCH order. All IDs count from 1, so they overlap."""
    tcp, records = frames.Connection(), []
    for n in range(1, 201):
        time, order = START + n * 50_000, n // 4
        wire = [(0, frames.udp(SENDER, GROUP, messages.moldudp64(9000 + n, [messages.itch_add(n)])))]
        marks = [("parsed", 1000, n)]
        if n % 4 == 0:
            marks += [(point, 2000, n, order), ("risk", 3000, order), ("encode", 4000, order, f"T{order}")]
            wire += [(5000, tcp.send(messages.ouch42_enter(f"T{order}"))),
                     (9000, tcp.reply(messages.ouch42_accepted(f"T{order}")))]
            marks += [("handled", 18_000, f"T{order}")] * handles_acks
        datagram = messages.tap(n, [(name, time + marks_ahead_ns + after, *ids) for name, after, *ids in marks])
        wire.append((20_000, frames.udp(*TAP, datagram)))
        records += [(time + wire_ahead_ns + after, packet) for after, packet in wire]
    return frames.write_packets(folder / "trading.pcap", records)


def test_a_path_is_followed_through_two_links(tmp_path):
    through_marks, round_trip = discover(trading(tmp_path))["paths"]
    assert outline(through_marks) == [
        ("A", "order_ref", None, None), ("parsed", "id", None, None), ("decide", "id", "link", True),
        ("risk", "id", None, None), ("encode", "id", "link", None), ("O", "token", None, None)]
    assert outline(round_trip) == [("O", ["src_ip", "dst_ip", "dst_port", "token"], None, None),
                                   (["A", "J"], ["dst_ip", "src_ip", "src_port", "token"], None, None)]


def test_a_mark_after_the_order_gets_a_path_of_its_own(tmp_path):
    paths = analyze_as_proposed(tmp_path, trading(tmp_path, handles_acks=True))["paths"]
    assert [(path["name"], path["journeys"]["complete"]) for path in paths] == [
        ("tick_to_order", 50), ("order_to_handled", 50), ("order_to_ack", 50)]


@pytest.mark.parametrize("scenario", ["clean", "tai", "fanout"])
def test_the_proposal_for_a_scenario_is_right_without_an_edit(tmp_path, scenario):
    accept = SHARED / "acceptance" / "accept"
    if not accept.exists():
        pytest.skip(f"{accept} is absent")
    subprocess.run([sys.executable, "-B", accept, "make", scenario, tmp_path, "--ticks", "3000"], check=True)
    found = analyze_as_proposed(tmp_path, tmp_path / "capture.pcap")["paths"]
    assert [path["name"] for path in found] == ["tick_to_order", "order_to_ack"]
    assert without_names(found) == without_names(json.loads((tmp_path / "expected.json").read_text())["paths"])


def test_the_proposal_for_a_floor_is_right_without_an_edit(tmp_path):
    accept = SHARED / "acceptance" / "accept-floor"
    if not accept.exists():
        pytest.skip(f"{accept} is absent")
    subprocess.run([sys.executable, "-B", accept, "make", tmp_path, "--ticks", "5000"], check=True)
    found = analyze_as_proposed(tmp_path, tmp_path / "capture.pcap")
    expected = json.loads((tmp_path / "expected.json").read_text())
    assert without_names(found["paths"]) == without_names(expected["paths"])
    assert ({stream["name"]: stream["messages"] for stream in found["streams"]} ==
            {stream["name"]: stream["messages"] for stream in expected["streams"]})


def test_the_boe_session_has_eleven_round_trips(captures, tmp_path):
    paths = analyze_as_proposed(tmp_path, captures / "cboe_boe/bats_boe2_session.pcap")["paths"]
    hops = [path["hops"][0] for path in paths]
    assert sum(hop["count"] for hop in hops) == 11
    assert (min(hop["min_ns"] for hop in hops), max(hop["max_ns"] for hop in hops)) == (516_000, 1_594_000)


def test_cme_lines_are_paired(captures, tmp_path):
    (feed,) = analyze_as_proposed(tmp_path, captures / "cme_mdp3/cme_mdp3_v6_AB.pcapng")["streams"]
    assert [(line["name"], line["first"]) for line in feed["lines"]] == [("a", 193), ("b", 4807)]


@pytest.mark.parametrize("ahead, corrected", [("wire_ahead_ns", {"feed", "orders"}), ("marks_ahead_ns", {"app"})])
def test_a_tai_clock_is_found_from_the_marks(tmp_path, ahead, corrected):
    config = discover(trading(tmp_path, **{ahead: TAI_NS}))
    assert {stream["name"] for stream in config["streams"] if stream.get("offset") == "-37s"} == corrected
    assert len(config["paths"][0]["steps"]) == 6


def test_an_awkward_point_name_stays_one_name(tmp_path):
    name = 'a "b", {c}: #\\é'
    assert discover(trading(tmp_path, point=name))["paths"][0]["steps"][2]["type"] == name


def test_marks_alone_make_a_path(tmp_path):
    marks = [messages.tap(n, [("out", START + n * 1000 + 300, n), ("in", START + n * 1000, n), ("idle", START, 1)])
             for n in range(20)]
    (path,) = discover(save(tmp_path, [frames.udp(*TAP, datagram) for datagram in marks]))["paths"]
    assert [step["type"] for step in path["steps"]] == ["in", "out"]


@pytest.mark.parametrize("stamp", ["metamako", "exablaze", "arista"])
def test_switch_stamps_and_their_offset_are_noticed(tmp_path, stamp):
    records = []
    for n in range(1, 20):
        frame = frames.ethernet(frames.udp(SENDER, GROUP, messages.pitch(n, [messages.pitch_delete(n)])))
        records.append((START + n * 1000, getattr(frames, stamp)(frame, START + TAI_NS + n * 1000)))
    (tmp_path / "test.pcap").write_bytes(frames.pcap(records))
    (stream,) = discover(tmp_path / "test.pcap")["streams"]
    assert (stream["protocol"], stream["timestamps"], stream["offset"]) == ("pitch", stamp, "-37s")


@pytest.mark.parametrize("protocol, build", [("ouch42", lambda n: messages.ouch42_enter(f"T{n}")),
                                             ("ouch50", messages.ouch50_enter)])
def test_ouch_versions_are_told_apart(tmp_path, protocol, build):
    capture = segments(tmp_path, messages.soup_login(), build(1), messages.soup("R"))
    assert discover(capture)["streams"][0]["protocol"] == protocol


def test_noise_and_tls_are_listed_and_not_guessed_at(tmp_path):
    noise, tls = random.Random(1), frames.Connection(server=("10.0.0.2", 443))
    packets = [frames.udp(SENDER, ("10.0.0.3", 100 + n % 5), noise.randbytes(noise.randrange(1, 80)))
               for n in range(500)]
    packets += [frames.udp(SENDER, ("10.0.0.4", size), bytes(size)) for size in (8, 16, 20, 40)]
    packets += [tls.send(b"\x17\x03\x03\x00\x20" + noise.randbytes(32)) for _ in range(200)]
    text = hopstitch("discover", save(tmp_path, packets)).stdout
    assert yaml.safe_load(text) == {"streams": [{"name": "traffic", "protocol": "raw"}]}
    assert "tcp port 443 and host 10.0.0.2: 200 packets, encrypted" in text


def test_channels_may_be_on_ipv6(tmp_path):
    capture = save(tmp_path, [frames.udp(("2001:db8::1", 1), ("ff0e::1", 1000 + n), messages.iextp(
        1, [messages.iex_trade(n)], session=n)) for n in range(50)])
    config = write(tmp_path / "proposed.yaml", hopstitch("discover", capture).stdout)
    assert len(decode(capture, "-c", config)) == 50


def test_standard_input_gives_the_same_config(tmp_path):
    capture = trading(tmp_path)
    with subprocess.Popen(["cat", capture], stdout=subprocess.PIPE) as pipe:
        assert hopstitch("discover", "-", stdin=pipe.stdout).stdout == hopstitch("discover", capture).stdout


def test_empty_and_wrong_files_are_named(tmp_path):
    assert "no packets" in hopstitch("discover", datagrams(tmp_path)).stderr
    assert "notes.txt" in hopstitch("discover", write(tmp_path / "notes.txt", "no capture" * 9), status=2).stderr


@pytest.mark.parametrize("folder, protocol", [
    ("fix", "fix"), ("nasdaq_itch50", "itch50"), ("ouch", "ouch50"), ("iex", "iex"), ("cboe_pitch", "pitch"),
    ("cboe_boe", "boe"), ("nyse_xdp", "xdp"), ("cme_mdp3", "mdp3"), ("cme_ilink3", "ilink3"), ("file_formats", "raw")])
def test_public_captures_are_recognised(captures, folder, protocol):
    for capture in sorted((captures / folder).glob("*.pcap*")):
        streams = discover(capture)["streams"]
        assert {stream["protocol"] for stream in streams} == {protocol}, capture
        channels = [channel for stream in streams for channel in stream.get("channels", [])]
        assert all(("b" in channel) == ("_AB" in capture.name) for channel in channels), capture
        assert all(("offset" in stream) == ("deep_2026" in capture.name) for stream in streams), capture
