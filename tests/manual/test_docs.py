"""The manual's configs, commands and links, against the product."""

import re
import shlex
import subprocess
import sys

import pytest
import yaml
from support.programs import BUILD, ROOT, SHARED, hopstitch

COMMAND = r"(?:^|/|sudo |-u \w+ )hopstitch ([a-z]+)([^\n#|>]*)"
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language):
    return [pytest.param(text, id=f"{page.name}-{number}") for page in PAGES
            for number, text in enumerate(re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S))]


FULL_CONFIG = yaml.safe_load(re.search(r"```yaml\n(.*?)```", (ROOT / "docs/config.md").read_text(), re.S)[1])


@pytest.mark.parametrize("text", blocks("yaml"))
def test_a_config_is_valid(tmp_path, text):
    """One that shows only some keys gets the rest from the config page, and a layout gets a stream."""
    shown = yaml.safe_load(text)
    if "messages" in shown or "framing" in shown:
        (tmp_path / "layout.yaml").write_text(text)
        text = "streams: [{name: feed, layout: layout.yaml%s}]" % ("" if "framing" in shown else ", protocol: ouch42")
    elif "streams" not in shown:
        text += yaml.safe_dump({key: FULL_CONFIG[key] for key in ("streams", "paths") if key not in shown})
    (tmp_path / "config.yaml").write_text(text)
    hopstitch("check", "-c", tmp_path / "config.yaml")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_use_only_options_that_exist(page):
    code = "\n".join(re.findall(r"^```sh\n(.*?)^```", page.read_text(), re.M | re.S))
    for command, rest in re.findall(COMMAND, code.replace("\\\n", " "), re.M):
        allowed = hopstitch(command, "--help").stdout
        assert [option for option in re.findall(r" (--?[a-z][-a-z]*)", rest.split(" -- ")[0])
                if not re.search(rf"(?<![-\w]){option}\b", allowed)] == []


def anchors(page):
    titles = re.findall(r"^#+ (.*)", re.sub(r"```.*?```", "", page.read_text(), flags=re.S), re.M)
    return {re.sub(r"[^-\w ]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_the_readme_lists_the_page(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{name}#{anchor}"
    assert page.name == "README.md" or f"docs/{page.name}" in PAGES[0].read_text()


def test_the_readme_goes_from_a_capture_to_latencies(tmp_path):
    accept = SHARED / "acceptance" / "accept"
    if not accept.exists():
        pytest.skip(f"{accept} is absent")
    subprocess.run([sys.executable, accept, "make", "clean", tmp_path, "--ticks", "2000"], check=True)
    (tmp_path / "capture.pcap").rename(tmp_path / "mirror.pcap")
    script = re.findall(r"^build/(hopstitch (?:discover|analyze) .*)", PAGES[0].read_text(), re.M)
    shown = [subprocess.run(f"{shlex.quote(str(BUILD))}/{line}", shell=True, cwd=tmp_path, check=True, text=True,
                            capture_output=True).stdout for line in script]
    assert re.search(r"^tick_to_order: [1-9]\d* complete", shown[-1], re.M)
