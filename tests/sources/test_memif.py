"""The appliance on a memif port whose other side comes and goes."""

import os
import subprocess

from support.appliance import Appliance
from support.programs import BUILD, wait_for


def test_the_appliance_outlives_the_peers_of_a_port_that_it_polls_without_rest(tmp_path_factory):
    folder = tmp_path_factory.mktemp("m")
    port = f"net_memif0,socket-abstract=no,socket={folder}/socket"
    (folder / "client.yaml").write_text(f"sources: [{{name: client, dpdk: '{port},role=client'}}]")
    source = f"{{name: mirror, dpdk: '{port},role=server', cores: {max(os.sched_getaffinity(0))}}}"
    client = [BUILD / "tests" / "sources" / "listen", folder / "client.yaml"]

    with Appliance(f"sources: [{source}]\nstreams: [{{name: all, protocol: raw}}]") as appliance:
        def is_connected():
            assert appliance.process.poll() is None, appliance.log
            with open(f"/proc/{appliance.process.pid}/maps") as maps:
                return "memif_region" in maps.read()

        for _ in range(8):
            with subprocess.Popen(client, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as peer:
                wait_for(is_connected, "the peer to connect")
                peer.kill()
            wait_for(lambda: not is_connected(), "the peer to be forgotten")
        assert appliance.get("summary")["sources"][0]["driver"] == "net_memif"
