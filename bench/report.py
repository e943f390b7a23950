"""Results as text and as JSON."""

import os
import platform
import re
from pathlib import Path

from bench.harness import Result, Series


def hardware() -> str:
    cpuinfo = Path("/proc/cpuinfo").read_text()
    model = re.search(r"^model name\s*: (.*)$", cpuinfo, re.MULTILINE)
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    virtual = ", virtual machine" if " hypervisor" in cpuinfo else ""
    return (
        f"{model[1] if model else platform.machine()}, {len(os.sched_getaffinity(0))} cores, "
        f"{memory:.0f} GiB{virtual}, Linux {platform.release().split('-')[0]}"
    )


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _series_text(series: Series) -> str:
    text = f"    {series.name:<44} {_number(series.median):>12} {series.unit}"
    if len(series.samples) > 1:
        text += f"  (spread {series.spread:.0%} over {len(series.samples)})"
    if series.startup is not None:
        text += f"  after {_number(series.startup)} {series.unit} of start-up"
    return text


def result_text(result: Result) -> str:
    bounds = (("at most", result.at_most), ("at least", result.at_least))
    target = " and ".join(f"{words} {_number(bound)}" for words, bound in bounds if bound is not None)
    verdict = f"  [{target}: {'met' if result.met else 'MISSED'}]" if target else ""
    head = f"{result.suite}: {result.work}: {_number(result.value)} {result.unit}{verdict}"
    return "\n".join([head, *map(_series_text, result.series)])


def result_json(result: Result) -> dict[str, object]:
    series = [{**vars(one), "median": one.median, "spread": one.spread} for one in result.series]
    return {**vars(result), "met": result.met, "series": series}
