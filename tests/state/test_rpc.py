"""JSON-RPC as ZeroMQ clients and browsers see it."""

import json
import subprocess
import sys
import urllib.request

import pytest
import zmq
from support.analysis import T0
from support.programs import hopstitch
from support.state import EXAMPLES, build, script, serve, write_trace

METHODS = {
    "traces.info": {}, "events.next": {"time": T0}, "events.range": {"limit": 1}, "state.get": {"time": T0 + 1},
    "state.intervals": {"attributes": "buffer/bytes"}, "state.attributes": {"prefix": "buffer/p"},
}


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rpc")
    trace = write_trace(folder / "trace", [(T0, "enqueue", {"size": 5}), (T0 + 1, "dequeue", {"size": 2})])
    return build(folder / "history", EXAMPLES / "buffer.py", trace)


@pytest.fixture(scope="module")
def server(history):
    with serve(history) as addresses:
        yield addresses


@pytest.fixture
def connect():
    context, sockets = zmq.Context(), []
    context.linger, context.rcvtimeo = 0, 60000

    def opened(endpoint, kind=zmq.REQ, **options):
        sockets.append(socket := context.socket(kind))
        for name, value in options.items():
            setattr(socket, name, value)
        socket.connect(endpoint)
        return socket

    yield opened
    context.destroy()


def call(method, params=(), id=1):
    return {"jsonrpc": "2.0", "id": id, "method": method, "params": params}


def ask(socket, request):
    socket.send(request if isinstance(request, bytes) else json.dumps(request).encode())
    return socket.recv_json()


def test_every_method_over_req_dealer_and_http(server, connect):
    endpoint, url = server
    batch = [call(method, params, method) for method, params in METHODS.items()]
    responses = [ask(connect(endpoint), request) for request in batch]
    results = {response["id"]: response["result"] for response in responses}
    assert results["traces.info"]["events"] == 2
    assert results["events.next"] == {"time": str(T0 + 1), "type": "dequeue", "fields": {"size": "2", "cpu_id": "0"}}
    assert [event["type"] for event in results["events.range"]["events"]] == ["enqueue"]
    assert results["state.get"] == {"buffer/bytes": 3, "buffer/peak": 5, "buffer/status": "filling"}
    assert [interval["value"] for interval in results["state.intervals"]["buffer/bytes"]] == [5, 3]
    assert results["state.attributes"] == ["buffer/peak"]
    assert ask(connect(endpoint, zmq.DEALER), batch) == responses
    posted = urllib.request.Request(url + "api/v1/rpc", json.dumps(batch).encode(),
                                    {"Content-Type": "application/json"})
    assert json.load(urllib.request.build_opener(urllib.request.ProxyHandler({})).open(posted)) == responses


def test_many_clients_with_many_requests_under_way(server, connect):
    clients = [connect(server[0], zmq.DEALER) for _ in range(12)]
    for number in range(100):
        for index, client in enumerate(clients):
            client.send_multipart([b"", json.dumps(call("state.get", [T0], 2**70 + index * 100 + number)).encode()])
    for index, client in enumerate(clients):
        ids = {json.loads(client.recv_multipart()[1])["id"] for _ in range(100)}
        assert ids == {2**70 + index * 100 + number for number in range(100)}


# Limit: 10,000 events | 100 requests
@pytest.mark.parametrize("request_, code", [
    (b"{", -32700), (b"", -32700), (b"{} x", -32700), (b"\xff\0", -32700), ([], -32600), (7, -32600),
    ({"id": 1, "method": "traces.info"}, -32600), (call(5), -32600), (call("traces.info", "x"), -32600),
    ([call("traces.info")] * 101, -32600), (call("state.set"), -32601), (call("state.get"), -32602),
    (call("state.get", {"time": 1.5}), -32602), (call("state.get", {"time": 1, "atributes": []}), -32602),
    (call("state.get", [1, [2]]), -32602), (call("traces.info", [1]), -32602), (call("events.range", [2, 1]), -32602),
    (call("events.range", {"limit": 10001}), -32602), (call("events.range", {"cursor": "1.2"}), -32602),
])
def test_a_bad_request_gets_the_standard_error(server, connect, request_, code):
    assert ask(connect(server[0]), request_)["error"]["code"] == code


def test_notifications_get_no_answer(server, connect):
    notification, client = {"jsonrpc": "2.0", "method": "traces.info"}, connect(server[0], zmq.DEALER)
    client.send_json(notification)
    client.send_json([notification])
    assert [response["id"] for response in ask(client, [notification, call("traces.info", id=9), notification])] == [9]


# Limit: 100,000 attributes
def test_a_result_beyond_the_limit_is_refused(tmp_path, connect):
    trace = write_trace(tmp_path / "trace", [(T0 + i, "e", {"n": i}) for i in range(600)])
    provider = script(tmp_path, "def on_event(event, state): state['x'] = str(event['n']).ljust(60000)")
    with serve(build(tmp_path / "history", provider, trace)) as (endpoint, _):
        assert ask(connect(endpoint), call("state.intervals"))["error"]["code"] == -32000
        assert len(ask(connect(endpoint), call("state.intervals", {"resolution": 300}))["result"]["x"]) == 4


def test_the_example_client(server):
    words = [sys.executable, EXAMPLES / "client.py", server[0], "state.get", f"time={T0}", "attributes=*/bytes"]
    assert json.loads(subprocess.check_output(words)) == {"buffer/bytes": 5}


@pytest.mark.parametrize("endpoint", ["tcp://*:*", "tcp://0.0.0.0:*", "tcp://127.0.0.1.invalid:*"])
def test_only_loopback_goes_without_keys(history, endpoint):
    assert "CURVE" in hopstitch("state", "serve", history, "--zmq", endpoint, status=2).stderr


def test_curve_admits_only_listed_clients(tmp_path, history, connect):
    own, friend, stranger = (zmq.curve_keypair() for _ in range(3))
    (tmp_path / "secret").write_bytes(own[1] + b"\n")
    (tmp_path / "clients").write_bytes(friend[0] + b"\n")
    with serve(history, "--curve-secret-key", tmp_path / "secret", "--curve-clients", tmp_path / "clients") as (at, _):
        admitted = connect(at, curve_serverkey=own[0], curve_publickey=friend[0], curve_secretkey=friend[1])
        assert ask(admitted, call("traces.info"))["result"]["events"] == 2
        with admitted.context.socket(zmq.REQ) as refused:
            refused.curve_serverkey, (refused.curve_publickey, refused.curve_secretkey) = own[0], stranger
            with refused.get_monitor_socket(zmq.EVENT_HANDSHAKE_FAILED_AUTH | zmq.EVENT_HANDSHAKE_SUCCEEDED) as monitor:
                refused.connect(at)
                assert int.from_bytes(monitor.recv()[:2], "little") == zmq.EVENT_HANDSHAKE_FAILED_AUTH
