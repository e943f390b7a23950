"""`hopstitch doctor` on made-up machines, on real interfaces and databases, and its self-test."""

import json
import shutil
import subprocess

import pytest
from support.network import private_network
from support.postgres import new_database, shared_server
from support.programs import BUILD, hopstitch

NIC = "sys/bus/pci/devices/0000:3b:00.0"
CPUS = "sys/devices/system/cpu"
CLOCKS = "sys/devices/system/clocksource/clocksource0"
PAGES = "sys/devices/system/node/node1/hugepages/hugepages-2048kB"
GIANT_PAGES = PAGES.replace("2048", "1048576")
# A value that starts with `->` is a link, and None leaves the file out.
RACKED = {
    "proc/cpuinfo": "processor\t: 0\nflags\t\t: fpu tsc constant_tsc nonstop_tsc",
    f"{CLOCKS}/current_clocksource": "tsc",
    f"{CLOCKS}/available_clocksource": "tsc hpet",
    f"{CPUS}/online": "0-7",
    f"{CPUS}/isolated": "2-3,6,7",
    f"{CPUS}/cpu2/topology/thread_siblings_list": "2,6",
    f"{CPUS}/cpu3/topology/thread_siblings_list": "3,7",
    "sys/devices/system/node/node1/cpulist": "2-3,6-7",
    f"{PAGES}/nr_hugepages": "512",
    f"{PAGES}/free_hugepages": "512",
    f"{NIC}/class": "0x020000",
    f"{NIC}/vendor": "0x8086",
    f"{NIC}/device": "0x1593",
    f"{NIC}/numa_node": "1",
    f"{NIC}/driver": "->../../drivers/vfio-pci",
    f"{NIC}/iommu_group": "->../../iommu_groups/41",
    "dev/vfio/41": "",
}
SOURCE = "sources: [{name: mirror, dpdk: '3B:00.0', cores: [2]}]\ncorrelators: [3]\n"
STREAMS = "streams: [{name: feed, protocol: itch50}]\n"
SMALL = "store: {spool_size: 1MB, retention: {size: 1MB}}\nevidence: {size: 4MB}\n"


@pytest.fixture
def doctor(tmp_path):
    def run(*words, config=SOURCE + STREAMS + SMALL, machine=None, prefix=()):
        for name, content in (RACKED | (machine or {})).items():
            file = tmp_path / "root" / name
            file.parent.mkdir(parents=True, exist_ok=True)
            file.unlink(missing_ok=True)
            if content is not None and content.startswith("->"):
                file.symlink_to(content[2:])
            elif content is not None:
                file.write_text(content + "\n")
        (tmp_path / "c.yaml").write_text(config or "")
        command = [*prefix, BUILD / "hopstitch", "doctor", "--json", "--sysroot", tmp_path / "root", "--data-dir",
                   tmp_path / "new" / "data", *(["-c", tmp_path / "c.yaml"] if config else []), *words]
        done = subprocess.run(command, stdout=subprocess.PIPE, timeout=120)
        report = json.loads(done.stdout)
        statuses = [finding["status"] for finding in report["findings"]]
        assert (report["faults"], report["warnings"]) == (statuses.count("fault"), statuses.count("warning"))
        assert done.returncode == bool(report["faults"])
        assert all((finding["status"] == "ok") == (finding["remedy"] is None) for finding in report["findings"])
        assert not (tmp_path / "new").exists()
        return report
    return run


def lines(report, check):
    return "\n".join("{status}: {text}; {remedy}".format(**finding)
                     for finding in report["findings"] if finding["check"] == check)


def test_a_racked_machine_has_nothing_to_mend(doctor):
    findings = doctor()["findings"]
    assert list(dict.fromkeys(finding["check"] for finding in findings)) == [
        "hugepages", "binding", "cores", "tsc", "clock_sync", "timestamps", "disk", "database"]
    # The clock and the disk are the real machine's.
    assert {finding["status"] for finding in findings if finding["check"] not in ("clock_sync", "disk")} == {"ok"}


@pytest.mark.parametrize("machine, check, status, words", [
    ({f"{PAGES}/nr_hugepages": "8", f"{PAGES}/free_hugepages": "8"}, "hugepages", "fault", f"`echo 46 >/{PAGES}/nr_"),
    ({f"{PAGES}/free_hugepages": "0"}, "hugepages", "warning", "unless hopstitch itself holds them"),
    ({f"{PAGES}/free_hugepages": "0", f"{GIANT_PAGES}/free_hugepages": "1"}, "hugepages", "ok", "1024 of them free"),
    ({f"{NIC}/numa_node": "-1"}, "hugepages", "fault", "/sys/kernel/mm/hugepages"),
    ({f"{NIC}/driver": "->ice"}, "binding", "fault", "set-override 0000:3b:00.0 vfio-pci"),
    ({f"{NIC}/driver": None}, "binding", "fault", "no driver"),
    ({f"{NIC}/iommu_group": None}, "binding", "fault", "intel_iommu=on"),
    ({"dev/vfio/41": None}, "binding", "fault", 'KERNEL=="41"'),
    ({f"{NIC}/vendor": "0x15b3"}, "binding", "fault", "unset-override"),
    ({f"{NIC}/vendor": "0x15b3", f"{NIC}/driver": "->mlx5_core"}, "binding", "ok", "mlx5_core"),
    ({f"{NIC}/vendor": "0x15b3", f"{NIC}/driver": "->mlx5_core"}, "timestamps", "ok", "stamp every packet"),
    ({f"{NIC}/device": "0x1572"}, "timestamps", "warning", "stream feed coarse times"),
    ({f"{CPUS}/isolated": ""}, "cores", "warning", "isolcpus=2,3,6,7 "),
    ({f"{CPUS}/isolated": "1-3"}, "cores", "warning", "config's cores: 6,7; add `isolcpus=1,2,3,6,7 "),
    ({f"{CPUS}/online": "0-2"}, "cores", "fault", "not online: 3"),
    ({f"{CPUS}/online": "2-3"}, "cores", "warning", "leaves no core"),
    ({"sys/devices/system/node/node1/cpulist": "4-5"}, "cores", "warning", "choose its 'cores' from 4,5"),
    ({"proc/cpuinfo": "flags: constant_tsc nonstop_tsc_s3"}, "tsc", "warning", "no invariant TSC"),
    ({f"{CLOCKS}/current_clocksource": "hpet"}, "tsc", "warning", "clocksource=tsc"),
    ({f"{CLOCKS}/current_clocksource": "hpet", f"{CLOCKS}/available_clocksource": "hpet"}, "tsc", "warning",
     "given up"),
])
def test_each_flaw_is_named_with_its_remedy(doctor, machine, check, status, words):
    last = lines(doctor(machine=machine), check).splitlines()[-1]
    assert last.startswith(status) and words in last


def test_ports_on_one_node_share_its_hugepages(doctor):
    sources = "sources: [{name: a, dpdk: '3b:00.0', queues: 2}, {name: b, dpdk: '0000:3b:00.1'}]\n"
    report = doctor(config=sources + STREAMS, machine={f"{NIC[:-1]}1/numa_node": "1"})
    assert lines(report, "hugepages") == (
        "ok: NUMA node 1 has 1024 MiB of hugepages, 1024 of them free, and its ports need about 142; None")


def test_a_switch_makes_up_for_a_nic_that_cannot_stamp(doctor):
    streams = "streams: [{name: feed, protocol: itch50, timestamps: arista}, {name: app, protocol: tap}]"
    assert lines(doctor(config=SOURCE + streams, machine={f"{NIC}/device": "0x1572"}), "timestamps").startswith("ok")


def test_without_a_config_it_lists_the_nics(doctor):
    report = doctor(config=None, machine={"sys/bus/pci/devices/0000:00:17.0/class": "0x010601"})
    assert lines(report, "binding").endswith("on the PCI bus: 0000:3b:00.0 (vfio-pci); None")


def test_kernel_interfaces(doctor):
    config = "sources: [{name: a, interface: near, timestamps: hardware}, {name: b, interface: far},\n" \
             "  {name: c, dpdk: 'net_af_packet0,iface=absent,qpairs=1'}]\n" + STREAMS
    states = {"sys/class/net/near/operstate": "up", "sys/class/net/far/operstate": "lowerlayerdown"}
    with private_network() as network:
        report = doctor(config=config, machine=states, prefix=network.prefix)
    assert [line.split(";")[0] for line in lines(report, "binding").splitlines()] == [
        "ok: source a: near is up", "fault: source b: far is down", "fault: source c: there is no interface absent"]
    assert lines(report, "timestamps").startswith("fault: source a asks for hardware timestamps")


def test_the_disk_is_held_against_the_configs_limits(doctor, tmp_path):
    assert lines(doctor(), "disk").startswith("ok")
    assert not lines(doctor(config=STREAMS + "store: {retention: {size: 900TB}}"), "disk").startswith("ok")
    assert lines(doctor("--data-dir", tmp_path / "c.yaml" / "data"), "disk").startswith("fault: cannot write to")


def test_databases(doctor, tmp_path):
    def verdict(dsn):
        return lines(doctor("--dsn", dsn), "database")

    server, database = shared_server(), new_database()
    assert verdict(database.dsn).startswith("ok: PostgreSQL")
    assert database.value("SELECT to_regnamespace('hopstitch_private')") is None
    database.rows("CREATE ROLE doctor_guest LOGIN")
    assert "; GRANT CREATE ON DATABASE" in verdict(database.dsn + " user=doctor_guest")
    server.admin.rows("CREATE DATABASE doctor_latin ENCODING 'LATIN1' TEMPLATE template0")
    assert "its encoding is LATIN1" in verdict(server.dsn("doctor_latin"))
    assert verdict(f"host={tmp_path} password=unseen").startswith("fault: cannot reach PostgreSQL")
    assert "unseen" not in verdict(f"host={tmp_path} password=unseen")


def test_a_cluster_whose_postgresql_is_gone(doctor, tmp_path):
    (cluster := tmp_path / "old" / "postgres" / "data").mkdir(parents=True)
    (cluster / "PG_VERSION").write_text("9\n")
    assert "install postgresql-9," in lines(doctor("--data-dir", tmp_path / "old"), "database")


@pytest.mark.parametrize("prefix", [(), ("sh", "-c", 'taskset -c "$(cut -d" " -f39 /proc/self/stat)" "$@"', "-")])
def test_the_self_test_gets_every_delay_back_and_a_switchs_exactly(doctor, prefix):
    figures = doctor("--self-test", config=None, prefix=prefix)["self_test"]
    assert figures["switch_timestamps"] == {
        "measured": figures["planted"], "p50_error_ns": 0, "p99_error_ns": 0, "max_error_ns": 0}
    coarse = figures["coarse_timestamps"]
    assert coarse["measured"] == figures["planted"] > 0
    assert coarse["p50_error_ns"] <= coarse["p99_error_ns"] <= coarse["max_error_ns"] != 0


def test_text_and_mistakes(doctor, tmp_path):
    doctor(machine={f"{NIC}/driver": "->ice\x1b[2J"})
    words = ["doctor", "-c", tmp_path / "c.yaml", "--data-dir", tmp_path, "--sysroot", tmp_path / "root"]
    text = hopstitch(*words, status=1).stdout
    assert "fault    binding" in text and "To mend: `driverctl" in text and "\n1 fault, " in text and "\x1b" not in text
    shutil.rmtree(tmp_path / "root")
    assert "--sysroot" in hopstitch(*words, status=2).stderr
    assert "absent.yaml" in hopstitch("doctor", "-c", "absent.yaml", status=2).stderr
