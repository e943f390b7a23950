"""hopstitch demo, from its first line to its last process."""

import json
import os
import pwd
import re
import shlex
import shutil
import signal
import socket
import subprocess
import tempfile
import urllib.request
from pathlib import Path

import pytest
from support.browser import chromium
from support.programs import BUILD, ROOT, hopstitch, wait_for

PARTS = ["demo-mirror", "demo-publisher", "demo-trader", "demo-venue", "hoptapd"]
# In a user namespace of its own, the limit on further namespaces is the test's to set.
NO_NAMESPACES = "echo 0 >/proc/sys/user/max_net_namespaces; exec unshare -U --map-user=daemon --map-group=daemon \"$@\""


@pytest.fixture(scope="module")
def prefix():
    """The programs as `make install` lays them out, where any user can run them."""
    if subprocess.run(["unshare", "-Urn", "true"], capture_output=True).returncode:
        pytest.skip("user namespaces are forbidden here")
    with tempfile.TemporaryDirectory(prefix="hs-") as folder:
        os.chmod(folder, 0o755)
        for name in ["hopstitch", "demo-simulator", *PARTS]:
            place = Path(folder) / ("libexec/hopstitch" if name.startswith("demo-") else "bin")
            place.mkdir(parents=True, exist_ok=True)
            shutil.copy(BUILD / name, place)
        yield Path(folder)


def processes_in(home):
    """By pid: the live processes that work in this folder or below it, as PostgreSQL does."""
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            if (folder / "cwd").readlink().is_relative_to(home):
                found[int(folder.name)] = (folder / "comm").read_text().strip()
        except OSError:
            continue
    return found


class Demo:
    def __init__(self, prefix, *words, user=None, wrapper=()):
        self.home = Path(tempfile.mkdtemp(prefix="hs-", dir="/dev/shm"))  # spares initdb the disk
        self.home.chmod(0o755)
        self.temporary, self.log = self.home / "tmp", self.home / "log"
        self.temporary.mkdir()
        self.options = {"cwd": self.home, "text": True, "env": {**os.environ, "TMPDIR": str(self.temporary)}}
        if user:
            account = pwd.getpwnam(user)
            os.chown(self.temporary, account.pw_uid, account.pw_gid)
            self.options.update(user=account.pw_uid, group=account.pw_gid, extra_groups=[])
        command = [*wrapper, prefix / "bin/hopstitch", "demo", "--listen", "127.0.0.1:0", *words]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, process_group=0, **self.options)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.wait(90)
        wait_for(lambda: not self.processes(), "the demo's processes to end")
        shutil.rmtree(self.home)

    def wait_for(self, condition, what):
        def checked():
            assert self.process.poll() is None, self.log.read_text()
            return condition()

        return wait_for(checked, what, seconds=120)

    def wait_until_running(self):
        self.wait_for(lambda: "Ctrl-C" in self.log.read_text(), "the welcome")
        printed = self.log.read_text()
        self.url = re.search(r"Dashboard +(http://[^/\s]+)", printed)[1]
        self.suggestion = shlex.split(re.search(r'^  (\S+ sql .*")$', printed, re.M | re.S)[1].replace("\\\n", ""))

    def processes(self):
        return processes_in(self.home)

    def pid(self, name):
        return next(pid for pid, found in self.processes().items() if found == name)

    def get(self, route):
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{self.url}/api/v1/{route}") as reply:
            return json.load(reply)

    def sql(self, query):
        rows = subprocess.check_output([*self.suggestion[:-1], "--json", query], **self.options)
        return [json.loads(row) for row in rows.splitlines()]

    def assert_ends_clean(self, status):
        assert self.process.wait(90) == status, self.log.read_text()
        assert self.processes() == {} and list(self.temporary.iterdir()) == []


STALLED_JOURNEYS = """
SELECT dimensions->>'Symbol' AS symbol FROM hopstitch.hop_latencies
WHERE from_step = 'decided' AND to_step = 'checked' AND latency_ns BETWEEN 199900 AND 215000
GROUP BY 1 HAVING count(*) >= 8
"""


def assert_stall_is_found(demo):
    """A busy machine can hold up any order, but only the planted stall holds up many for just 200 us."""
    assert demo.wait_for(lambda: demo.sql(STALLED_JOURNEYS), "stalls of 200 us in SQL") == [{"symbol": "DLTA"}]
    assert "DLTA" in subprocess.check_output([*demo.suggestion[:-1], demo.suggestion[-1] + "0000"], **demo.options)


def assert_orders_are_followed(demo):
    roles = {"new", "accepted", "fill", "replace", "replaced", "rejected", "cancelled"}
    query = "SELECT DISTINCT role FROM hopstitch.order_messages"
    demo.wait_for(lambda: roles <= {row["role"] for row in demo.sql(query)}, "orders of each kind")


@pytest.mark.parametrize("user", [None, "nobody"])
def test_journeys_arrive_through_dpdk_and_the_stall_is_found(prefix, user):
    if user and os.geteuid():
        pytest.skip("only root can become another user")
    with Demo(prefix, "--stall-every", "6s", user=user) as demo:
        demo.wait_until_running()
        networks = {os.readlink(f"/proc/{demo.pid(name)}/ns/net") for name in PARTS}
        assert len(networks) == 1 and os.readlink("/proc/self/ns/net") not in networks
        interfaces = Path(f"/proc/{demo.pid('demo-trader')}/net/dev").read_text().splitlines()[2:]
        assert [line.split(":")[0].strip() for line in interfaces if line.split()[2] != "0"] == ["lo"]
        rings = Path(re.search(r"HOPTAP_DIR=([^\0]+)", Path(f"/proc/{demo.pid('hoptapd')}/environ").read_text())[1])

        assert "postgres" in demo.processes().values()

        assert_stall_is_found(demo)
        summary = demo.get("summary")
        assert [(source["driver"], source["packets"] > 0) for source in summary["sources"]] == [("net_memif", True)]
        assert [path["journeys"]["complete"] > 0 for path in summary["paths"]] == [True, True]
        assert_orders_are_followed(demo)
        functions = demo.get("calls")["profile"]["functions"]
        assert {row["name"] for row in functions} == {"on_quote", "check_risk", "send_order"}
        if not user:
            with chromium() as browser, browser.page(demo.url) as page:
                page.goto("/#/alerts")
                page.getByRole("table", name="History").getByRole("link", name="slow_risk_check").first().waitFor()

        os.killpg(demo.process.pid, signal.SIGINT)  # as a terminal does
        demo.assert_ends_clean(0)
        assert not rings.exists()


def test_where_namespaces_are_forbidden_it_says_so_and_replays(prefix):
    wrapper = ["unshare", "-Ur", "sh", "-c", NO_NAMESPACES, "sh"]
    with Demo(prefix, "--stall-every", "6s", wrapper=wrapper, user=None if os.geteuid() else "nobody") as demo:
        demo.wait_until_running()
        assert "cannot make a network namespace" in demo.log.read_text() and "simulated" in demo.log.read_text()
        assert not set(PARTS) & set(demo.processes().values())
        assert_stall_is_found(demo)
        assert_orders_are_followed(demo)
        assert demo.sql("SELECT order_id FROM hopstitch.orders WHERE unseen = 'messages'") == []
        quick, slow = demo.sql("SELECT * FROM hopstitch.latency_cost('tick_to_trade', edges_ns => '{150000}')")
        assert quick["fill_ratio"] > slow["fill_ratio"] + 0.2 and quick["reject_rate"] < slow["reject_rate"]
        demo.process.terminate()
        demo.assert_ends_clean(0)


def test_the_simulated_capture_is_sound_and_follows_the_plot(tmp_path):
    capture = tmp_path / "simulated.pcapng"
    subprocess.run([BUILD / "demo-simulator", capture, str(20 * 10**9), str(20 * 10**9)], check=True)
    done = hopstitch("analyze", capture, "-c", ROOT / "examples/demo/demo.yaml", "--json", status=1)
    summary = json.loads(done.stdout)
    assert "slow_risk_check" in done.stdout
    assert all(path["journeys"]["complete"] > 1000 for path in summary["paths"])


def test_a_part_that_dies_is_named_and_the_rest_are_stopped(prefix):
    with Demo(prefix) as demo:
        demo.wait_until_running()
        os.kill(demo.pid("demo-venue"), signal.SIGKILL)
        demo.assert_ends_clean(2)
        assert "demo-venue was killed by SIGKILL" in demo.log.read_text()


def test_it_ends_after_its_duration_and_keeps_a_chosen_data_directory(prefix):
    with Demo(prefix, "--duration", "500ms", "--data-dir", "kept") as demo:
        demo.assert_ends_clean(0)
        query = "SELECT count(*)::int AS count FROM hopstitch.journeys WHERE status = 'complete'"
        assert json.loads(hopstitch("sql", "--data-dir", demo.home / "kept", "--json", query).stdout)["count"] > 0


def test_ctrl_c_during_start_up_leaves_nothing(prefix):
    with Demo(prefix) as demo:
        demo.wait_for(lambda: len(demo.processes()) > 2, "the appliance to be starting")
        os.killpg(demo.process.pid, signal.SIGINT)
        demo.assert_ends_clean(0)


def test_a_busy_port_is_named_and_leaves_nothing(prefix):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        with Demo(prefix, "--listen", f"127.0.0.1:{busy.getsockname()[1]}") as demo:
            demo.assert_ends_clean(2)
            assert "in use" in demo.log.read_text()


def test_a_loose_duration_is_refused():
    assert "--duration must be a time such as 30s" in hopstitch("demo", "--duration", "30", status=2).stderr
