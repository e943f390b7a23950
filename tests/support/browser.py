"""Chromium, driven through playwright-core.

    with chromium() as browser, browser.page("http://127.0.0.1:8642") as page:
        page.goto("/#/alerts")
        page.getByRole("table", name="Rules").getByText("firing").waitFor()

Objects have Playwright's JavaScript methods. Keyword arguments become the options object, and a property is read by
calling it: `page.mouse().down()`.
"""

import base64
import json
import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from support.programs import ROOT

UI = ROOT / "web" / "ui"


@contextmanager
def node_command(source):
    """The command that runs a TypeScript file."""
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "node_modules").symlink_to(UI / "node_modules")
        script = Path(folder) / "script.mjs"
        esbuild = [UI / "node_modules/.bin/esbuild", "--bundle", "--platform=node", "--format=esm", "--log-level=error"]
        bundle = [*esbuild, "--external:playwright-core", f"--outfile={script}", source]
        subprocess.run([UI / "with-packages.sh", "all", *bundle], check=True)
        yield ["node", script]


class Remote:
    """An object in the driver's process."""

    def __init__(self, driver, handle):
        self._driver, self._handle = driver, handle

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        return lambda *args, **options: self._call(name, [*args, options] if options else args)

    def _call(self, name, args):
        __tracebackhide__ = True
        request = json.dumps([self, name, args], default=lambda remote: {"$handle": remote._handle})
        print(request, file=self._driver.stdin, flush=True)
        answer = json.loads(self._driver.stdout.readline() or '{"error": "the browser driver ended"}')
        if "error" in answer:
            raise AssertionError(answer["error"])
        return Remote(self._driver, answer["handle"]) if "handle" in answer else answer["value"]


class Browser:
    def __init__(self, driver):
        self._helpers = Remote(driver, 0)

    @contextmanager
    def page(self, url, **options):
        """A page with no cookies or settings. A script error, a pop-up or a request to elsewhere fails the test."""
        page = self._helpers.newPage(url, options)
        try:
            yield page
            assert self._helpers.problems(page) == []
        finally:
            page.close()

    def download(self, button):
        """Clicks it, and returns the bytes of the file that it saves."""
        return base64.b64decode(self._helpers.download(button))


@contextmanager
def chromium():
    program = os.environ.get("CHROMIUM") or shutil.which("chromium")
    assert program, "chromium is not on PATH; set CHROMIUM to its path"
    with node_command(ROOT / "tests/browser/driver.ts") as command:
        with subprocess.Popen([*command, program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as driver:
            yield Browser(driver)
