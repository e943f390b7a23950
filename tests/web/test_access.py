"""Host and Origin checks, users, tokens, roles and TLS."""

import http.client
import json
import shutil
import stat
import subprocess
from itertools import islice
from pathlib import Path

import pytest
from support.appliance import IDLE_CONFIG, Appliance, read_event
from support.network import private_network
from support.programs import hopstitch

PASSWORD = "correct horse"
SILENCE = {"name": "*", "duration": "1m"}


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    """With TLS, a user and a token for each role."""
    folder = tmp_path_factory.mktemp("tls")
    openssl = ("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -addext "
               "subjectAltName=IP:127.0.0.1 -keyout key -out cert")
    subprocess.run(openssl.split(), cwd=folder, check=True, capture_output=True)
    web = f"web: {{hosts: [latency.example.com], tls: {{certificate: {folder}/cert, key: {folder}/key}}}}"
    appliance = Appliance(IDLE_CONFIG + web)
    appliance.certificate = folder / "cert"
    appliance.add_user("day-desk", PASSWORD, "operator")
    appliance.token = appliance.add_token("scraper")
    with appliance:
        appliance.viewer, appliance.token = appliance.token, None
        yield appliance


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def log_in(appliance, name, password=PASSWORD):
    return appliance.request("session", "POST", {"name": name, "password": password})


def refusal_of(appliance):
    done = subprocess.run(appliance.command, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    return done.stderr


def cookie_of(reply):
    assert reply.status == 200, reply.text
    return {"Cookie": reply.headers["Set-Cookie"].partition(";")[0]}


@pytest.mark.parametrize("host, status", [
    ("localhost:1", 200), ("127.0.0.1", 200), ("[::1]:8642", 200), ("rebound.example.com", 403), ("192.0.2.1", 403),
    ("localhost.example.com", 403), ("127.0.0.1.example.com:80", 403), ("localhost:80@example.com", 403), ("", 403)])
def test_only_loopback_names_are_answered(desk, host, status):
    assert [desk.request(route, headers={"Host": host}).status for route in ("/", "summary")] == [status] * 2


@pytest.mark.parametrize("headers", [
    {"Origin": "http://example.com"}, {"Origin": "null"}, {"Origin": "http://127.0.0.1:1"},
    {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "no-cors"}])
def test_another_sites_page_gets_nothing(desk, headers):
    assert desk.request("summary", headers=headers).status == 403
    assert desk.request("silences", "POST", SILENCE, headers).status == 403
    assert desk.get("silences", headers={"Origin": desk.url.rstrip("/")}) == {"silences": []}


def test_a_form_cannot_post(desk):
    assert desk.request("silences", "POST", json.dumps(SILENCE), {"Content-Type": "text/plain"}).status == 415


def test_the_page_may_load_nothing_from_elsewhere_and_is_cached_by_its_tag(desk):
    page = desk.request("/", headers={"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate"})
    assert page.status == 200 and page.headers.get_content_type() == "text/html"
    assert page.headers["Content-Security-Policy"].startswith("default-src 'self';")
    again = desk.request("/", headers={"If-None-Match": page.headers["ETag"]})
    assert (again.status, again.body) == (304, b"")


def test_without_a_login_only_the_page_and_healthz_answer(guarded):
    assert guarded.url.startswith("https://")
    assert guarded.get("session") == {"login_required": True, "user": None, "role": None}
    for route, methods in guarded.get("openapi.json", headers=bearer(guarded.viewer))["paths"].items():
        for method in methods if route not in ("/healthz", "/api/v1/session") else ():
            target = route.format(path="work", key="k", id="1", order="1")
            assert guarded.request(target, method.upper()).status == 401
    assert guarded.request("/").status == 200
    assert guarded.request("/healthz", headers={"Host": "latency.example.com"}).status == 200


def test_plain_http_gets_no_answer_from_a_tls_port(guarded):
    plain = http.client.HTTPConnection(*guarded.address, timeout=60)
    with pytest.raises((ConnectionError, http.client.HTTPException)):
        plain.request("GET", "/healthz")
        plain.getresponse()
    plain.close()


def test_a_viewer_reads_and_an_operator_also_silences(guarded):
    assert guarded.request("/metrics", headers=bearer(guarded.viewer)).status == 200
    assert guarded.request("silences", "POST", SILENCE, bearer(guarded.viewer)).status == 403
    reply = log_in(guarded, "day-desk")
    assert reply.json == {"login_required": True, "user": "day-desk", "role": "operator"}
    assert reply.headers["Set-Cookie"].endswith("HttpOnly; SameSite=Strict; Secure")
    silence = guarded.request("silences", "POST", SILENCE, cookie_of(reply)).json
    assert silence["author"] == "day-desk"
    assert guarded.request(f"silences/{silence['id']}", "DELETE", headers=bearer(guarded.viewer)).status == 403
    guarded.request("session", "DELETE", headers=cookie_of(reply))
    assert guarded.request("live", headers=cookie_of(reply)).status == 401


def test_removing_a_token_ends_its_stream_and_a_new_password_ends_the_sessions(guarded):
    token = guarded.add_token("wallboard")
    with guarded.open("events", headers=bearer(token)) as stream:
        assert read_event(stream)
        hopstitch("user", "remove", "wallboard", "-c", guarded.config)
        assert any(read_event(stream) is None for _ in range(60))
    assert guarded.request("live", headers=bearer(token)).status == 401
    cookie = cookie_of(log_in(guarded, "day-desk"))
    hopstitch("user", "add", "day-desk", "--replace", "-c", guarded.config, input=PASSWORD)
    assert guarded.request("live", headers=cookie).status == 401
    assert log_in(guarded, "day-desk").json["role"] == "operator"


# Limit: failed logins from one | wrong tokens
def test_a_first_user_shuts_the_door_and_failed_logins_are_limited():
    with Appliance(IDLE_CONFIG) as appliance:
        assert appliance.get("session") == {"login_required": False, "user": None, "role": "operator"}
        appliance.add_user("day-desk", PASSWORD)
        token = appliance.add_token("scraper")
        assert appliance.request("live").status == 401
        cookie = cookie_of(log_in(appliance, "day-desk"))
        wrong = [("day-desk", "wrong horse"), ("nobody", PASSWORD), ("scraper", token)] * 10
        replies = (log_in(appliance, *attempt) for attempt in wrong)
        assert {(reply.status, reply.json["error"]) for reply in islice(replies, 5)} == {
            (401, "wrong name or password")}
        limited = next(reply for reply in replies if reply.status != 401)
        assert limited.status == 429 and 0 < int(limited.headers["Retry-After"]) <= 12
        assert [appliance.request("live", headers=bearer(token + "0")).status for _ in range(9)][::8] == [401, 429]
        assert appliance.request("live", headers=cookie).status == 200
        assert appliance.request("live", headers=bearer(token)).status == 200

        (appliance.data_dir / "users").unlink()
        assert appliance.request("live").status == appliance.request("live", headers=cookie).status == 401


@pytest.mark.parametrize("web, listen, words", [
    ("web: {users_file: absent}", "127.0.0.1:0", "hopstitch user add"),
    ("web: {tls: {certificate: absent, key: absent}}", "127.0.0.1:0", "certificate: cannot read"),
    ("web: {tls: {certificate: config.yaml, key: config.yaml}}", "127.0.0.1:0", "not in PEM format"),
    ("", "8642", "give ADDRESS:PORT"),
    ("", "BUSY", "Address already in use")])
def test_a_server_that_cannot_start_safely_says_why_in_one_line(desk, web, listen, words):
    listen = listen.replace("BUSY", "%s:%d" % desk.address)
    appliance = Appliance(IDLE_CONFIG + web, database=desk.database, listen=listen)
    assert words in refusal_of(appliance)
    appliance.close()


def test_listening_beyond_loopback_needs_a_login():
    with private_network() as network:
        appliance = Appliance(IDLE_CONFIG + "web: {hosts: latency.example.com}", listen="0.0.0.0:8642", network=network)
        assert "needs a login" in refusal_of(appliance)
        appliance.token = appliance.add_token("scraper")
        with appliance:
            assert appliance.url == "http://latency.example.com:8642/" and "in the clear" in appliance.log
            hosts = "192.0.2.1:8642", "latency.example.com", "rebound.example.com"
            assert [appliance.request("live", headers={"Host": host}).status for host in hosts] == [200, 200, 403]


def test_the_users_file_is_private_and_holds_only_hashes(tmp_path):
    where = "--data-dir", tmp_path / "new" / "data"
    hopstitch("user", "add", "day-desk", "--role", "operator", *where, input=PASSWORD + "\n")
    token = hopstitch("user", "add", "scraper", "--token", *where).stdout.strip()
    file = where[1] / "users"
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    before = file.read_text()
    assert before.count("$argon2id$") == 2 and PASSWORD not in before and token[-64:] not in before
    assert json.loads(hopstitch("user", "list", "--json", *where).stdout) == [
        {"name": "day-desk", "kind": "user", "role": "operator"},
        {"name": "scraper", "kind": "token", "role": "viewer"}]
    for words, password, complaint in [
        ("add scraper --token", "", "--replace"), ("add new", "short", "8 to 1024"),
        ("add new", "x" * 1025, "8 to 1024"), ("add new", "", "standard input"),
        ("add a/b --token", "", "letters"), ("remove new", "", "no user or token"),
        ("add new --token --role root", "", "viewer or operator"), ("rename a", "", "add NAME"),
    ]:
        assert complaint in hopstitch("user", *words.split(), *where, input=password, status=2).stderr
    assert file.read_text() == before
    file.write_text(before + "user half\n")
    assert "users:4" in hopstitch("user", "list", *where, status=2).stderr


def test_the_users_of_release_0_1_0_still_log_in_after_one_is_added(tmp_path):
    """That release's `user add` wrote the file, and printed this token."""
    token = "hst_night_scraper_6f94c418f9177860091d3a8fb4e1c1fae4fea6098c4d8ddaa3791b4e18b558c9"
    users = shutil.copy(Path(__file__).with_name("released") / "0.1.0.users", tmp_path)
    with Appliance(IDLE_CONFIG + f"web: {{users_file: {users}}}", listen="localhost:0") as appliance:
        for added in "one", "another":
            assert log_in(appliance, "day.desk@example", "correct horse é").json["role"] == "operator"
            assert appliance.get("session", headers=bearer(token)) == {
                "login_required": True, "user": "night_scraper", "role": "viewer"}
            appliance.add_token(added)
