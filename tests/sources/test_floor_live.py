"""A whole floor through a DPDK port with two queues, over which the kernel spreads its flows."""

import os
import re
import struct

from support.acceptance import make_floor
from support.analysis import analyze_files
from support.appliance import Appliance
from support.frames import NS, metamako
from support.network import private_network


def frames_of(capture):
    data, at = capture.read_bytes(), 24
    while at < len(data):
        seconds, nanoseconds, length, _ = struct.unpack_from("<4I", data, at)
        yield seconds * NS + nanoseconds, data[at + 16:at + 16 + length]
        at += 16 + length


def test_a_floor_that_is_sent_live_gives_the_journeys_of_its_file(tmp_path):
    config_path, capture = make_floor(tmp_path, "--ticks", 8000, "--seed", 3)
    config = config_path.read_text()
    from_file = analyze_files(tmp_path, config, [capture])
    stamped = [metamako(frame, time_ns) for time_ns, frame in frames_of(capture)]

    # The ring holds it all, and `lateness` outlasts any pause of a busy machine.
    cores = sorted(os.sched_getaffinity(0))
    live = re.sub(r"protocol: (\w+)(,?)", lambda found: f"{found[0]} timestamps: metamako," if found[2]
                  else f"{found[0]}\n    timestamps: metamako", config)
    live += f"""lateness: 60s
evidence: {{enabled: false}}
correlators: [{cores[0]}, {cores[-1]}]
sources: [{{name: mirror, dpdk: "net_af_packet0,iface=near", queues: 2, ring: 16384, cores: [{cores[0]}, {cores[-1]}]}}]
"""
    with private_network() as network, Appliance(live, network=network) as appliance:
        wire = network.wire("far")
        for frame in stamped:
            wire.send(frame)
        appliance.wait_for(lambda: appliance.get("summary")["packets"]["received"] == len(stamped), "every packet")
        appliance.stop()
        stored = appliance.database.rows("SELECT path, message_id, status::text, times_ns, dimensions FROM journeys")

    wanted = [(row["path"], row["id"], row["status"], [int(time) for time in row["times"].values() if time],
               row["dimensions"]) for row in from_file.journeys]
    found = [(*row[:3], [time for time in row[3] if time is not None], row[4]) for row in stored]
    assert len(found) > 8000
    assert sorted(found, key=lambda row: row[:4]) == sorted(wanted, key=lambda row: row[:4])
