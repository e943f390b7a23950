"""For the benchmark: long_trace.py FOLDER LAPS... writes FOLDER/LAPS.data, the receive path traced over and over.

It prints how many packets the program receives in one lap.
"""

import subprocess
import sys
from pathlib import Path

from support.perf_data import one_thread
from support.programs import ROOT
from support.pt_packets import Cpu
from support.stepping import functions, step

PACKETS = 8


def main(folder, *lap_counts):
    program = Path(folder) / "receive_path"
    source = ROOT / "examples/receive_path/receive_path.c"
    subprocess.run(["gcc", "-O2", "-static", "-DVERSION=2", source, "-o", program], check=True)
    run = step(program, PACKETS + 1)
    calls = [at - 1 for at, (address, _) in enumerate(run.steps) if address == functions(program)["on_packet"][0]]
    cpu = Cpu(clock="mtc", psb_bytes=16384).execute(run, calls[0], calls[PACKETS])  # perf's default settings
    for laps in lap_counts:
        data = b"".join(cpu.repeated(int(laps)))
        one_thread(run, data, clock="mtc", piece_bytes=1 << 20).save(Path(folder) / f"{laps}.data")
    print(PACKETS)


if __name__ == "__main__":
    main(*sys.argv[1:])
