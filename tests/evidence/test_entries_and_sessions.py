"""Evidence finds the message of a journey that is one entry of it, among sessions that use the same IDs."""

from support.analysis import MS, T0, US
from support.appliance import Appliance
from support.frames import Connection, write_packets
from support.messages import fix, fix_report

CONFIG = """
streams: [{name: elm, protocol: fix, filter: tcp port 9400}, {name: oak, protocol: fix, filter: tcp port 9500}]
paths:
  - name: lists
    timeout: 5ms
    steps:
      - {name: order, stream: [elm, oak], type: E, id: [dst_port, ClOrdID]}
      - {name: ack, stream: [elm, oak], type: "8", id: [src_port, ClOrdID]}
"""


def test_each_order_of_a_list_finds_its_own_sessions_packets(tmp_path):
    lines, records = [Connection(server=("10.0.0.2", port)) for port in (9400, 9500)], []
    for line in lines:
        port = line.server[1]
        records.append((T0, line.send(fix((35, "E"), (34, 1), (66, port), (73, 2), (11, "a"), (11, "b")))))
        records += [(T0 + n * MS + US, line.reply(fix_report(n, id, (58, port)))) for n, id in enumerate("ab", 1)]
    capture = write_packets(tmp_path / "c.pcap", sorted(records, key=lambda record: record[0]))
    with Appliance(CONFIG, replay=[capture]) as appliance:
        for port, id in ("9400", "b"), ("9500", "a"), ("9500", "b"):
            [journey] = appliance.get("journeys", id=f"{port}|{id}")["journeys"]
            order, ack = appliance.get(f"journeys/{journey['key']}/messages")["steps"]
            assert (order["fields"]["ListID"], ack["fields"]["Text"], ack["fields"]["ClOrdID"]) == (port, port, id)
            assert (order["frames"], ack["frames"]) == ([1], [2])
