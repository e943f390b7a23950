"""Providers, traces and requests past what state takes."""

import json
import socket
import urllib.error
import urllib.parse
import urllib.request

import pytest
import zmq
from support.analysis import STREAMS, T0, analyze_files, tap_packet
from support.limits import patched, spaced, write_raw
from support.messages import tap
from support.programs import hopstitch, wait_for
from support.state import build, script, serve, write_trace


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    return write_trace(tmp_path_factory.mktemp("limits") / "trace", [(T0, "e", {"n": 1})])


@pytest.fixture(scope="module")
def silent(tmp_path_factory, trace):
    """A connection that the first test opens and the last finds closed, so that the wait is spent on the others."""
    folder = tmp_path_factory.mktemp("silent")
    with serve(build(folder / "history", script(folder, ""), trace)) as (_, url):
        with socket.create_connection(("127.0.0.1", urllib.parse.urlsplit(url).port), 60) as connection:
            yield connection


# Limit: 4,194,304 attributes
@pytest.mark.usefixtures("silent")
@pytest.mark.parametrize("statement, cause, memory_mib", [
    ("state['n' * 1024] = 0; state['m' * 1025] = 0", "1 to 1024 bytes of UTF-8, got 'mmm", 256),
    ("state['fits'] = 'v' * 65536; state['long'] = 'v' * 65537", "65536 bytes, and that for 'long'", 256),
    ("for n in range(5_000_000): state[str(n)] = 0", "4194304 attributes, and '4194304' would", 2048),
], ids=["name", "string", "attributes"])
def test_a_provider_that_writes_too_much_fails(tmp_path, trace, statement, cause, memory_mib):
    provider = script(tmp_path, f"def on_init(state):\n  {statement}")
    words = "state", "build", trace, "--provider", provider, "-o", tmp_path / "history"
    assert cause in hopstitch(*words, status=2, memory_mib=memory_mib).stderr
    assert not (tmp_path / "history").exists()


# Limit: messages that wait
@pytest.mark.parametrize("datagrams, late", [(10, 0), (270, 1)])
def test_a_message_that_those_given_early_overtake_is_counted(tmp_path, dealer, datagrams, late):
    """Each mark is held with its sender's long names."""
    long = "n" * 255
    packet = tap_packet(tap(0, [(long, T0 + 1, long)] * 200, host=long, process=long))
    packets = [patched(packet, 44, "<Q", n) for n in range(5 * datagrams)]
    capture = write_raw(tmp_path, spaced([*packets, tap_packet(tap(len(packets), [("early", T0, 1)]))]))
    (tmp_path / "c.yaml").write_text(STREAMS)
    history = build(tmp_path / "history", script(tmp_path, ""), capture, "-c", tmp_path / "c.yaml")
    with serve(history) as (endpoint, _):
        dealer.connect(endpoint)
        dealer.send(call("traces.info"))
        info = dealer.recv_json()["result"]
    assert (info["losses"]["late_events"], info["events"]) == (late, 1000 * datagrams + 1 - late)


# Limit: fields of a tracepoint
def test_a_step_sees_only_the_first_fields_of_a_tracepoint_and_their_first_bytes(tmp_path):
    fields = {"long": "x" * 300} | {f"f{n}": n for n in range(2, 122)}
    wide = write_trace(tmp_path / "trace", [(T0, "e", fields)])
    steps = [{"name": name, "stream": "s", "id": name} for name in ("long", "f120", "f121")]
    config = {"streams": [{"name": "s", "protocol": "ctf"}], "paths": [{"name": "p", "steps": steps}]}
    got = analyze_files(tmp_path, json.dumps(config), [wide])
    assert (got.journeys[0]["id"], got.path["events"], got.path["without_id"]) == ("x" * 255, 2, 1)


@pytest.fixture(scope="module")
def history(tmp_path_factory, trace):
    folder = tmp_path_factory.mktemp("history")
    provider = script(folder, "def on_init(state): state.update({str(n): 0 for n in range(100_001)})")
    return build(folder / "history", provider, trace)


@pytest.fixture
def dealer():
    context = zmq.Context()
    context.linger, context.rcvtimeo = 0, 60000
    with context.socket(zmq.DEALER) as opened:
        yield opened
    context.destroy()


def call(method, *params, id=1):
    return json.dumps({"jsonrpc": "2.0", "id": id, "method": method, "params": params}).encode()


# Limit: 100,000 attributes | 1,000 names or globs
def test_a_question_about_too_many_attributes_is_refused(history, dealer):
    with serve(history) as (endpoint, _):
        dealer.connect(endpoint)
        for request, code, cause in [(call("state.get", T0), -32000, "100000"),
                                     (call("state.attributes"), -32000, "page with limit"),
                                     (call("state.get", T0, ["0"] * 1001), -32602, "up to 1000")]:
            dealer.send(request)
            error = dealer.recv_json()["error"]
            assert error["code"] == code and cause in error["message"]


# Limit: a request of 1 MiB
def test_a_request_that_is_too_large_is_refused(history, dealer):
    with serve(history) as (endpoint, url), dealer.get_monitor_socket(zmq.EVENT_DISCONNECTED) as disconnections:
        dealer.connect(endpoint)
        dealer.send(call("traces.info").ljust(1 << 20))
        assert dealer.recv_json()["result"]["events"] == 1 and not disconnections.poll(0)
        dealer.send(call("traces.info").ljust((1 << 20) + 1))
        assert disconnections.recv()
        posted = urllib.request.Request(url + "api/v1/rpc", b"", {"Content-Type": "application/json",
                                                                  "Content-Length": "16385"})
        with pytest.raises(urllib.error.HTTPError, match="413"):
            urllib.request.build_opener(urllib.request.ProxyHandler({})).open(posted)


# Limit: 10,000 responses
def test_a_client_that_reads_nothing_is_warned_of(history, dealer, capfd):
    dealer.rcvhwm, dealer.rcvbuf = 1, 4096
    with serve(history) as (endpoint, _):
        dealer.connect(endpoint)
        request = call("traces.info", id="x" * 4000)  # so that the kernel's buffers hold few of the responses
        for _ in range(14_000):
            dealer.send(request)
        wait_for(lambda: "left 10000 responses unread" in capfd.readouterr().err, "the warning")


# Limit: silence on a connection
def test_a_silent_connection_is_closed(silent):
    assert silent.recv(1) == b""
