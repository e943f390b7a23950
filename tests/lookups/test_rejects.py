"""With `discover`'s config, a reject that names a request by its number answers it, though the sample had none."""

import struct

import pytest
from support.analysis import MS, S, T0, US, analyze
from support.frames import Connection, write_packets
from support.messages import fix, fix_order, fix_report, sbe
from support.programs import hopstitch


def proposed(folder, records):
    return hopstitch("discover", write_packets(folder / "sample.pcap", records)).stdout


def outcomes(folder, config, records):
    """Each request's own ID, and how long its answer took."""
    return sorted((name.split("|")[-1], took) for name, took in analyze(folder, config, sorted(records)).hops)


def reject(kind, seq, *fields, sender="VENUE", target="FIRM"):
    return fix((35, kind), (49, sender), (56, target), (34, seq), *fields)


@pytest.mark.parametrize("firms", [["FIRM", "OTHER"], ["FIRM", "FIRM"]])
def test_fix_sessions_that_count_alike(tmp_path, firms):
    records, wanted = [], []
    links = [Connection(("10.0.0.1", 40000 + n)) for n in range(2)]
    for n, (link, firm) in enumerate(zip(links, firms)):
        for seq, kind in enumerate("DDDF", 1):
            records += [(T0 + seq * MS + n, link.send(fix_order(seq, f"ok{n}{seq}", sender=firm, kind=kind))),
                        (T0 + seq * MS + n + US, link.reply(fix_report(seq, f"ok{n}{seq}", target=firm)))]
            wanted.append((f"ok{n}{seq}", [US]))
    config = proposed(tmp_path, sorted(records))
    for n, (link, firm) in enumerate(zip(links, firms)):
        for seq, kind, answer in [(5, "D", ("3", (45, 5))), (6, "D", ("j", (45, 6))), (7, "F", ("3", (45, 7))),
                                  (8, "D", ("j", (379, f"no{n}8")))]:
            at = T0 + seq * MS + n
            records += [(at, link.send(fix_order(seq, f"no{n}{seq}", sender=firm, kind=kind))),
                        (at + 7 * US, link.reply(reject(answer[0], seq, answer[1], target=firm)))]
            wanted.append((f"no{n}{seq}", [7 * US]))
    # Neither the firm's own reject of the venue's ninth message, nor the venue's of a heartbeat, answers an order.
    link = links[0]
    records += [(T0 + S, link.send(fix_order(9, "silent"))),
                (T0 + S + US, link.send(reject("3", 10, (45, 9), sender="FIRM", target="VENUE"))),
                (T0 + S + MS, link.reply(reject("3", 9, (45, 10))))]
    assert outcomes(tmp_path, config, records) == sorted([*wanted, ("silent", [])])
    assert "look-up" not in analyze(tmp_path, config, sorted(records)).warnings


def ilink3(template, length, fields):
    root = bytearray(length)
    for at, value in fields.items():
        root[at:at + len(value)] = value
    message = sbe(template, bytes(root), schema=8, version=5)
    return struct.pack("<HH", len(message) + 4, 0xCAFE) + message


def test_an_ilink3_business_reject(tmp_path):
    link = Connection()
    records = [(T0 + n, one) for n, one in enumerate(link.handshake())]

    def order(seq):
        return T0 + seq * MS, link.send(ilink3(514, 116, {17: struct.pack("<I", seq), 41: b"N%d" % seq}))

    for seq in range(1, 6):
        records += [order(seq), (T0 + seq * MS + US, link.reply(ilink3(522, 209, {72: b"N%d" % seq})))]
    config = proposed(tmp_path, records)
    records += [order(6), (T0 + 6 * MS + 7 * US, link.reply(ilink3(521, 330, {317: struct.pack("<I", 6)})))]
    assert outcomes(tmp_path, config, records) == [(f"N{seq}", [US]) for seq in range(1, 6)] + [("N6", [7 * US])]


def test_orders_see_derived_fields_and_still_find_a_rejected_one(tmp_path):
    link = Connection()
    records = [(T0, link.send(fix_order(1, "a", (38, 1)))), (T0 + US, link.reply(fix_report(1, "a", (39, 0))))]
    config = proposed(tmp_path, records).replace("    orders: true\n", "").replace(
        "protocol: fix", "protocol: fix\n    orders: true\n    order_parent: client")
    stream = config.partition("- name: ")[2].split()[0]
    config = config.replace("lookups:\n", f"lookups:\n  - {{name: client, stream: {stream}, key: dst_port, "
                                          "values: {9876: acme}}\n")
    records += [(T0 + MS, link.send(fix_order(2, "b", (38, 1)))), (T0 + 2 * MS, link.reply(reject("3", 2, (45, 2)))),
                (T0 + 3 * MS, link.reply(reject("3", 3, (45, 9))))]
    (tmp_path / "c.yaml").write_text(config)
    folder = "--data-dir", tmp_path / "data"
    hopstitch("import", write_packets(tmp_path / "c.pcap", records), "-c", tmp_path / "c.yaml", *folder)
    said = hopstitch("sql", *folder,
                     "SELECT string_agg(concat_ws('/', order_id, parent, outcome), ',' ORDER BY order_id) "
                     "|| '.' FROM orders")
    assert "a/acme/open,b/acme/rejected." in said.stdout
