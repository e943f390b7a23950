"""Orders through a live source: Debian's QuickFIX, and orders that are open at a reload, a restart and a crash."""

import subprocess

import pytest
from support.appliance import Appliance
from support.frames import Connection, ethernet
from support.messages import fix_order, fix_report
from support.network import private_network
from support.programs import ROOT
from support.reloading import reload

CONFIG = """
sources: [{name: mirror, interface: %s}]
streams:
  - {name: orders, protocol: fix, filter: tcp port 9876, orders: true}
"""


def test_orders_equal_the_record_of_a_quickfix_acceptor(tmp_path):
    if subprocess.run(["pkg-config", "--exists", "quickfix"]).returncode:
        pytest.skip("libquickfix-dev is absent")
    program = tmp_path / "desk"
    subprocess.run(["g++", "-std=c++14", "-w", ROOT / "tests/orders/quickfix_desk.cpp", "-o", program, "-lquickfix",
                    "-pthread"], check=True)
    with private_network() as network, Appliance(CONFIG % "lo", network=network) as appliance:
        done = subprocess.run([*network.prefix, program, "9876"], check=True, stdout=subprocess.PIPE, text=True,
                              timeout=300)
        recorded = sorted(done.stdout.splitlines())
        last = "SELECT 1 FROM orders WHERE order_id = '101' AND replaces = 1"
        appliance.wait_for(lambda: appliance.database.rows(last), "the last order")
    assert {line.split()[-1] for line in recorded} == {"open", "filled", "cancelled", "rejected"}
    assert sorted(row for row, in appliance.database.rows(
        "SELECT concat_ws(' ', session, order_id, quantity, filled, replaces, outcome, unseen) FROM orders"
    )) == recorded
    assert {"3", "j", "9"} < {kind for kind, in appliance.database.rows("SELECT type FROM order_messages")}


def test_open_orders_go_on_over_a_reload_and_a_restart_and_say_what_they_may_have_missed():
    link = Connection()
    with private_network() as network, Appliance(CONFIG % "near", network=network) as appliance:
        wire = network.wire("far")

        def exchange(packets, *rows):
            for packet in packets:
                wire.send(ethernet(packet))
            query = "SELECT order_id, filled::int, outcome, unseen FROM orders ORDER BY 1"
            appliance.wait_for(lambda: appliance.database.rows(query) == list(rows), rows)

        def fill(seq, order_id, size, total):
            return link.reply(fix_report(seq, order_id, (17, seq), (32, size), (14, total), exec_type="F"))

        exchange([*link.handshake(), *(link.send(fix_order(seq, name, (38, 100))) for seq, name in enumerate("ABC", 1)),
                  fill(1, "A", 40, 40), fill(2, "B", 10, 10)],
                 ("A", 40, "open", None), ("B", 10, "open", None), ("C", 0, "open", None))
        reload(appliance, CONFIG.replace("ams:", "ams:\n  - {name: new, protocol: raw, filter: udp}") % "near")
        exchange([fill(3, "A", 60, 100)], ("A", 100, "filled", None), ("B", 10, "open", None), ("C", 0, "open", None))
        appliance.stop()
        appliance.start()
        rows = ("A", 100, "filled", None), ("B", 100, "filled", "possibly"), ("C", 50, "open", "messages")
        exchange([fill(4, "B", 90, 100), fill(6, "C", 20, 50)], *rows)
        appliance.wait_for(lambda: wire.send(ethernet(link.send())) and appliance.database.value(
            "SELECT max(settled_ns) > (SELECT max(last_ns) FROM orders) + 1e9 FROM hopstitch_private.runs"), "a second")
        exchange([link.send(fix_order(4, "D", (38, 100)))], *rows, ("D", 0, "open", None))
        appliance.process.kill()
        appliance.process.wait()
        appliance.start()
        exchange([], *rows[:2], ("C", 50, "open", "forgotten"), ("D", 0, "open", "forgotten"))
