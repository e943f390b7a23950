"""What the packages carry. Building them is too slow for here: see `./dev package`."""

import configparser
import json
import os
import re
import subprocess
import sys

import pytest
from support.programs import BUILD, ROOT, hopstitch

PACKAGING, EXAMPLES = ROOT / "packaging", ROOT / "examples" / "tap"


def output(*words, **options):
    return subprocess.run(words, check=True, text=True, stdout=subprocess.PIPE, **options).stdout


def commands():
    return re.findall(r"^  ([a-z]+) ", hopstitch("--help").stdout, re.M)


def test_the_config_is_valid_as_it_comes_and_with_every_key_switched_on(tmp_path):
    assert "1 source, 1 stream, 0 paths" in hopstitch("check", "-c", PACKAGING / "hopstitch.yaml").stdout
    shipped = (PACKAGING / "hopstitch.yaml").read_text()
    (tmp_path / "all.yaml").write_text(re.sub(r"^#(?=\S|  )", "", shipped, flags=re.M))
    assert "3 sources, 3 streams, 1 path, 1 alert rule" in hopstitch("check", "-c", tmp_path / "all.yaml").stdout


def test_the_hubs_config_is_valid_and_its_service_may_write_its_data():
    hopstitch("check", "-c", PACKAGING / "hub.yaml")
    folder = re.search(r"data_dir: /var/lib/(.*)", (PACKAGING / "hub.yaml").read_text())[1]
    assert f"\nStateDirectory={folder}\n" in (PACKAGING / "hopstitch-hub.service").read_text()


def test_a_hub_with_no_shard_says_how_to_add_one(tmp_path):
    words = ["hub", "-c", PACKAGING / "hub.yaml", "--data-dir", tmp_path, "--listen", "127.0.0.1:0"]
    assert "'hopstitch shard add'" in hopstitch(*words, status=2).stderr


def test_help_takes_a_command():
    assert hopstitch("help", "doctor").stdout == hopstitch("doctor", "--help").stdout


def test_the_packages_have_the_programs_version_and_libraries():
    version = hopstitch("--version").stdout.split()[1]
    assert (PACKAGING / "debian" / "changelog").read_text().startswith(f"hopstitch ({version}) ")
    installed = re.search(r"build_packages=\((.*?)\)", (ROOT / "dev").read_text(), re.S)[1]
    declared = (PACKAGING / "debian" / "control").read_text().split("\n\n")[0]
    assert set(re.findall(r"\S+-dev", installed)) == set(re.findall(r"\S+-dev", declared))


def test_the_tap_needs_libc_alone():
    for program in ("hoptapd", ".libs/libhoptap.so"):
        needed = re.findall(r"NEEDED.*\[(.*)\]", output("readelf", "-d", BUILD / program))
        assert [name for name in needed if not name.startswith("ld-linux")] == ["libc.so.6"]


def test_the_man_pages_have_every_word_of_the_help():
    def words(text):
        return set(re.findall(r"[A-Za-z][\w-]*", text)) - {"Usage", "Options"}

    def page(name):
        return re.sub(r"\\f[BR]|\\&|\\\(ga", "", (BUILD / f"{name}.1").read_text()).replace("\\-", "-")

    assert words(output(BUILD / "hoptapd", "--help")) <= words(page("hoptapd"))
    sections = dict(section.split("\n", 1) for section in page("hopstitch").split("\n.SS ")[1:])
    assert list(sections) == commands()
    for command, section in sections.items():
        assert words(hopstitch(command, "--help").stdout) <= words(section)
    assert "\n.TP\n-c, --config CONFIG\nthe file to check\n" in sections["check"]


@pytest.mark.parametrize("line, offered", [
    ("hopstitch doc", "doctor"),
    ("hopstitch doctor --s", "--self-test --sysroot"),
    ("hopstitch user re", "remove"),
    ("hopstitch state ", "build get serve"),
    ("hopstitch analyze ", ""),
    ("hopstitch record -- ./trader --", ""),
    ("hoptapd --clock", "--clock --clock-error"),
])
def test_completion(line, offered):
    script = """. "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
                _hopstitch_from_help "$1" "${COMP_WORDS[-1]}"; echo "${COMPREPLY[*]}" """
    path = {"PATH": f"{BUILD}:{os.environ['PATH']}"}
    assert output("bash", "-c", script, PACKAGING / "completion.bash", *line.split(" "), env=path).strip() == offered


def test_the_examples_in_cpp_and_python_make_the_same_marks(tmp_path):
    def marks(*program):
        environment = os.environ | {"LD_LIBRARY_PATH": str(BUILD / ".libs")}
        hopstitch("record", "-o", tmp_path / "marks.pcap", "--", *program, env=environment)
        summary = hopstitch("analyze", tmp_path / "marks.pcap", "-c", EXAMPLES / "paths.yaml", "--json").stdout
        journeys = json.loads(summary)["paths"][0]["journeys"]
        assert (journeys["complete"], journeys["filtered"], journeys["lost"]) == (100, 900, 0)
        lines = hopstitch("decode", tmp_path / "marks.pcap", "--protocol", "tap", "--json").stdout.splitlines()
        return [(mark["type"], *map(mark["fields"].get, ("id", "link", "symbol", "price")))
                for mark in map(json.loads, lines)]

    output("c++", "-std=c++17", "-Wall", "-Wextra", "-Werror", f"-I{ROOT}/tap", EXAMPLES / "orders.cpp",
           f"-L{BUILD}/.libs", "-lhoptap", "-o", tmp_path / "orders")
    from_cpp = marks(tmp_path / "orders")
    assert from_cpp[10] == ("order.decided", "10", "order-1", None, "101.25")
    assert marks(sys.executable, "-B", EXAMPLES / "orders.py") == from_cpp


@pytest.mark.parametrize("unit", sorted(PACKAGING.glob("*.service")), ids=lambda unit: unit.name)
def test_a_service_has_a_watchdog_and_is_never_given_up(unit):
    settings = configparser.ConfigParser(strict=False, interpolation=None)
    settings.read(unit)
    assert settings["Service"]["Type"] == "notify" and settings["Service"]["WatchdogSec"]
    assert (settings["Service"]["Restart"], settings["Unit"]["StartLimitIntervalSec"]) == ("on-failure", "0")


@pytest.mark.parametrize("package", ["hopstitch", "hoptapd"])
def test_removing_a_package_stops_its_services_and_upgrading_does_not(package, tmp_path):
    script = (PACKAGING / "debian" / f"{package}.prerm").read_text().replace("/run/systemd/system", str(tmp_path))
    (spy := tmp_path / "deb-systemd-invoke").write_text('#!/bin/sh\necho "$@"\n')
    spy.chmod(0o755)
    said = {action: output("/bin/sh", "-c", script, "prerm", action, env={"PATH": str(tmp_path)}).split()
            for action in ("remove", "upgrade")}
    units = re.findall(r"[^/\s]+\.service", (PACKAGING / "debian" / f"{package}.install").read_text())
    assert said == {"remove": ["stop", *(unit.replace("@", "@*") for unit in units)], "upgrade": []}
