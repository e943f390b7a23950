"""Runs the suites. Exit status: 0 every target met, 1 one missed, 2 a suite failed."""

import argparse
import importlib
import json
import os
import sys
import tempfile
from pathlib import Path

from bench import report
from bench.harness import BUILD, Bench, Failure, Result, Skip

FORMAT_VERSION = 1


def read_arguments() -> argparse.Namespace:
    known = sorted(path.stem.removeprefix("suite_") for path in Path(__file__).parent.glob("suite_*.py"))
    parser = argparse.ArgumentParser(prog="./dev bench", description="Measures hopstitch beside its peers.")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"suites to run (default: all): {', '.join(known)}")
    parser.add_argument("--rounds", type=int, default=5, help="samples of each side (default: 5)")
    parser.add_argument("--quick", action="store_true", help="small inputs, to see that the suites work")
    parser.add_argument("--json", action="store_true", help="print JSON, which build/bench.json always gets")
    arguments = parser.parse_args()
    for name in arguments.names:
        if name not in known:
            parser.error(f"there is no suite '{name}'; choose from {', '.join(known)}")
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    arguments.names = arguments.names or known
    return arguments


def main() -> int:
    arguments = read_arguments()
    text = sys.stderr if arguments.json else sys.stdout
    hardware, load = report.hardware(), os.getloadavg()[0]
    print(f"{hardware}; load {load:.1f} at the start", file=text, flush=True)
    results: list[Result] = []
    skipped: dict[str, str] = {}
    failed: dict[str, str] = {}
    with tempfile.TemporaryDirectory(prefix="hopstitch-bench-") as scratch:
        os.chmod(scratch, 0o755)  # a private PostgreSQL runs under another user
        for name in arguments.names:
            bench = Bench(name, Path(scratch), arguments.rounds, arguments.quick)
            try:
                importlib.import_module(f"bench.suite_{name}").run(bench)
            except Skip as reason:
                skipped[name] = str(reason)
                bench.note(f"skipped: {reason}")
            except Failure as reason:
                failed[name] = str(reason)
                bench.note(f"FAILED: {reason}")
            for result in bench.results:
                print(report.result_text(result), file=text, flush=True)
            results += bench.results
    about = {"version": FORMAT_VERSION, "hardware": hardware, "load": load, "quick": arguments.quick}
    outcome = {"results": [report.result_json(result) for result in results], "skipped": skipped, "failed": failed}
    document = json.dumps({**about, **outcome}, indent=2)
    (BUILD / "bench.json").write_text(document + "\n")
    if arguments.json:
        print(document)
    return 2 if failed else int(any(result.met is False for result in results))


if __name__ == "__main__":
    sys.exit(main())
