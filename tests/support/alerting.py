"""Traffic that trips alert rules, and the loopback servers that receive the alerts."""

import contextlib
import http.client
import http.server
import json
import ssl
import subprocess
import threading
import time

from support import messages
from support.programs import free_port, wait_for

PATH = """
streams: [{name: app, protocol: tap, filter: udp, stale_after: 5s}]
paths:
  - name: work
    timeout: 10ms
    steps: [{name: begin, stream: app, type: begin, id: id}, {name: end, stream: app, type: end, id: id}]
"""
LIVE = "name: rack1\nlateness: 300ms\nsources: [{name: taps, udp: '127.0.0.1:TAP_PORT'}]" + PATH
SLOW_RULE = "{name: slow, path: work, metric: max, above: 100us, clear: 80us, window: 1s}"


def journey(number, start_ns, latency_us):
    """A tap datagram with one journey, whose ID is `J` and the number. With no latency, it never ends."""
    end = [("end", start_ns + latency_us * 1000, f"J{number}")] if latency_us else []
    return messages.tap(number, [("begin", start_ns, f"J{number}"), *end])


class Traffic:
    """Live journeys for an appliance with the config LIVE."""

    def __init__(self, appliance):
        self.appliance, self.sent = appliance, 0

    def send(self, latency_us):
        self.appliance.send(journey(self.sent, time.time_ns(), latency_us))
        self.sent += 1

    def until(self, latency_us, condition, what):
        def send_and_check():
            self.send(latency_us)
            return condition()

        return self.appliance.wait_for(send_and_check, what)


def firing(appliance):
    return {alert["name"]: alert for alert in appliance.get("alerts")["firing"]}


class Webhook(http.server.ThreadingHTTPServer):
    """Answers with `statuses` in turn, then 200. For None it holds the request until the client gives up."""

    def __init__(self, *statuses, certificate=None):
        super().__init__(("127.0.0.1", 0), WebhookHandler)
        self.statuses, self.requests, self.accepted = list(statuses), [], []
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.server_port}/hook"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    @property
    def told(self):
        return [(body["alert"]["name"], body["alert"]["state"]) for body in self.accepted]


class WebhookHandler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status = self.server.statuses.pop(0) if self.server.statuses else 200
        self.server.requests.append((self.headers, body))
        if status is None:
            self.rfile.read()
            return
        if status == 200:
            self.server.accepted.append(body)
        self.send_response(status)
        self.end_headers()

    def log_message(self, *_):
        pass


class Alertmanager:
    """Debian's, on loopback, with no cluster and no receiver."""

    def __init__(self, folder):
        self.folder, self.port, self.process = folder, free_port(), None
        self.url = f"http://127.0.0.1:{self.port}"
        (folder / "alertmanager.yaml").write_text("route: {receiver: nobody}\nreceivers: [{name: nobody}]\n")

    def __enter__(self):
        self.process = subprocess.Popen([
            "prometheus-alertmanager", "--config.file=alertmanager.yaml", "--storage.path=state", "--log.level=error",
            f"--web.listen-address=127.0.0.1:{self.port}", "--cluster.listen-address=",
        ], cwd=self.folder)
        try:
            wait_for(lambda: self.alerts() is not None, "Alertmanager to start")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def alerts(self):
        """Those that are active, or None if it does not answer."""
        assert self.process.poll() is None
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            try:
                connection.request("GET", "/api/v2/alerts")
                return json.load(connection.getresponse())
            except ConnectionError:
                return None
