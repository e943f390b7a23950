"""For the benchmark: long_trace.py WORK FOLDER LAPS... writes FOLDER/LAPS.data, one stepped run over and over.

It prints a function, and how often one lap calls it.
"""

import subprocess
import sys
from pathlib import Path

from support.perf_data import one_thread
from support.programs import ROOT
from support.pt_packets import Cpu
from support.stepping import functions, step

# The sources, the function that each message goes through, and the program's arguments.
WORKS = {
    "loops": (["-DVERSION=2", ROOT / "examples/receive_path/receive_path.c"], "on_packet", [5]),
    "calls": ([ROOT / "tests/pt/traced.cpp", ROOT / "tests/pt/library.c", "-lstdc++"], "handle", []),
}


def main(work, folder, *lap_counts):
    sources, root, arguments = WORKS[work]
    program = Path(folder) / work
    subprocess.run(["gcc", "-O2", "-no-pie", *sources, "-Wl,-z,now", "-o", program], check=True)
    run = step(program, *arguments)
    entry = functions(run.program)[root][0]
    calls = [at - 1 for at, (address, _) in enumerate(run.steps) if address == entry]
    cpu = Cpu(clock="mtc", psb_bytes=16384).execute(run, calls[0], calls[-1])  # perf's default settings
    for laps in lap_counts:
        data = b"".join(cpu.repeated(int(laps)))
        one_thread(run, data, clock="mtc", piece_bytes=1 << 20).save(Path(folder) / f"{laps}.data")
    print(root, len(calls) - 1)


if __name__ == "__main__":
    main(*sys.argv[1:])
