"""Order sessions are told apart: when resends are judged, and in the IDs that `discover` proposes."""

import pytest
import yaml
from support.analysis import MS, T0, US, analyze, analyze_files, marks
from support.frames import Connection, write_packets
from support.messages import fix, fix_order, fix_report, ouch50_accepted, ouch50_enter, soup_accepted, soup_login
from support.programs import hopstitch

FIX = "streams: [{name: orders, protocol: fix}]"
RESENT = 43, "Y"


def logon(seq, *more):
    return fix((35, "A"), (49, "FIRM"), (56, "VENUE"), (34, seq), *more)


def copies_among(folder, packets):
    return analyze(folder, FIX, [(T0 + n * US, packet) for n, packet in enumerate(packets)]).stream("orders")["copies"]


@pytest.mark.parametrize("tag", [50, 57, 142, 143])
def test_sessions_that_share_comp_ids_have_their_own_numbers(tmp_path, tag):
    rates, fx, again = (Connection(client=("10.0.0.1", port)) for port in (40000, 40001, 40002))
    packets = [rates.send(fix_order(seq, "a", (tag, "RATES"))) for seq in range(1, 6)]
    packets += [fx.send(logon(4, (tag, "FX")) + fix_order(3, "unseen", (tag, "FX"), RESENT))]
    assert copies_among(tmp_path, packets) == 0
    packets += [again.send(logon(6, (tag, "RATES")) + fix_order(3, "a", (tag, "RATES"), RESENT))]
    assert copies_among(tmp_path, packets) == 1


def test_traders_within_one_session_share_its_numbers(tmp_path):
    first, second = Connection(), Connection(client=("10.0.0.1", 40001))
    packets = [first.send(logon(1)), *(first.send(fix_order(seq, seq, (50, seq % 7))) for seq in range(2, 200))]
    packets += [second.send(logon(210)), *(second.send(fix_order(seq, seq, (50, seq % 7), RESENT))
                                           for seq in range(2, 210))]
    assert copies_among(tmp_path, packets) == 198


def test_twenty_thousand_sessions_are_all_remembered(tmp_path):
    packets = []
    for port, more in (20000, ()), (40000, (RESENT,)):
        for n in range(20000):
            line = Connection(client=(f"10.1.{n // 200}.{n % 200}", port))
            packets += [line.send(fix_order(5, "a", (50, n), *more)), line.reply(fix_report(5, "a", (57, n), *more))]
    orders = analyze(tmp_path, FIX, [(T0 + n * US, packet) for n, packet in enumerate(packets)]).stream("orders")
    assert (orders["messages"], orders["copies"], orders["fix_evicted_sessions"]) == (40000, 40000, 0)


def as_proposed(folder, records):
    capture = write_packets(folder / "test.pcap", sorted(records, key=lambda record: record[0]))
    config = hopstitch("discover", capture).stdout
    return yaml.safe_load(config)["paths"], analyze_files(folder, config, [capture])


def latencies(path):
    return path["journeys"]["complete"], path["journeys"]["lost"], path["total"]["min_ns"], path["total"]["max_ns"]


def two_sessions(lines, order, answer):
    """Both count from 1. The second's orders leave before the first's are answered, and take three times as long."""
    return [record for session, (line, lead, took) in enumerate(zip(lines, (0, 40), (100, 300))) for n in range(1, 21)
            for record in ((T0 + n * MS + lead * US, line.send(order(session, n))),
                           (T0 + n * MS + (lead + took) * US, line.reply(answer(session, n))))]


def reconnect(line):
    return Connection((line.client[0], 50000), line.server)


BY_ADDRESS = ["src_ip", "dst_ip", "dst_port"]


@pytest.mark.parametrize("other, key", [({"client": ("10.0.0.7", 40000)}, BY_ADDRESS),
                                        ({"server": ("10.0.0.2", 9877)}, BY_ADDRESS),
                                        ({"client": ("10.0.0.1", 40001)}, ["connection"])])
def test_ouch_sessions_that_count_alike_give_true_latencies(tmp_path, other, key):
    lines = [Connection(), Connection(**other)]
    records = two_sessions(lines, lambda _, n: ouch50_enter(n), lambda _, n: ouch50_accepted(n))
    paths, got = as_proposed(tmp_path, records)
    assert paths[0]["steps"][0]["id"] == [*key, "user_ref"]
    assert latencies(got.path) == (40, 0, 100 * US, 300 * US)


def test_an_ouch_answer_may_come_on_a_later_connection(tmp_path):
    lines = [Connection(), Connection(client=("10.0.0.7", 40000))]
    records = two_sessions(lines, lambda _, n: ouch50_enter(n), lambda _, n: ouch50_accepted(n))
    later = reconnect(lines[0])
    records += [(T0 + 30 * MS, lines[0].send(ouch50_enter(21))), (T0 + 31 * MS, later.send(soup_login())),
                (T0 + 32 * MS, later.reply(soup_accepted(21) + ouch50_accepted(21)))]
    assert latencies(as_proposed(tmp_path, records)[1].path) == (41, 0, 100 * US, 2 * MS)


@pytest.mark.parametrize("other, sub_ids, key", [
    ({"client": ("10.0.0.1", 40001)}, lambda session, n: session, "SenderSubID"),
    ({"client": ("10.0.0.7", 40000)}, lambda session, n: n % 3, "src_ip"),
    ({"server": ("10.0.0.3", 9876)}, lambda session, n: "DESK", "dst_ip"),
    ({"server": ("10.0.0.2", 9877)}, lambda session, n: "DESK", "dst_port")])
def test_fix_sessions_that_share_comp_ids_give_true_latencies(tmp_path, other, sub_ids, key):
    lines = [Connection(), Connection(**other)]
    records = two_sessions(lines, lambda session, n: fix_order(n, n, (50, sub_ids(session, n))),
                           lambda session, n: fix_report(n, n, (57, sub_ids(session, n))))
    records += [(T0 + 30 * MS, lines[0].send(fix_order(21, 21, (50, sub_ids(0, 21))))),
                (T0 + 32 * MS, reconnect(lines[0]).reply(fix_report(21, 21, (57, sub_ids(0, 21)))))]
    paths, got = as_proposed(tmp_path, records)
    assert paths[0]["steps"][0]["id"] == ["SenderCompID", key, "ClOrdID"]
    assert latencies(got.path) == (41, 0, 100 * US, 2 * MS)


def test_one_path_covers_more_servers_than_one_filter_does(tmp_path):
    lines = [Connection(server=("10.0.0.2", 9000 + n)) for n in range(150)]
    records = [record for n, line in enumerate(lines) for record in (
        (T0 + n, line.send(fix_order(1, "a"))), (T0 + n + US, line.reply(fix_report(1, "a"))))]
    assert latencies(as_proposed(tmp_path, records)[1].path) == (150, 0, US, US)


def test_a_link_that_names_its_session_joins_its_order(tmp_path):
    lines = [Connection(), Connection(client=("10.0.0.1", 40001))]
    records = two_sessions(lines, lambda session, n: fix_order(n + 50, n, sender=f"F{session}"),
                           lambda session, n: fix_report(n, n, target=f"F{session}"))
    records += [(T0 + n * MS, marks(n, *[("decide", T0 + n * MS - 9 * US, 1000 + 2 * n + session, f"F{session}|{n}")
                                         for session in (0, 1)])) for n in range(1, 21)]
    paths, got = as_proposed(tmp_path, records)
    assert paths[0]["steps"][1]["id"] == ["SenderCompID", "ClOrdID"]
    assert latencies(got.path) == (40, 0, 9 * US, 49 * US)


def test_a_bare_link_joins_the_orders_of_its_own_session(tmp_path):
    lines = [Connection(), Connection(client=("10.0.0.7", 40000))]
    records = two_sessions(lines, lambda _, n: ouch50_enter(n), lambda _, n: ouch50_accepted(n))
    records += [(T0 + n * MS + 50 * US, marks(n, ("decide", T0 + n * MS + 35 * US, 1000 + n, n))) for n in range(1, 21)]
    _, got = as_proposed(tmp_path, records)
    assert [latencies(path) for path in got.summary["paths"]] == [(20, 0, 5 * US, 5 * US), (40, 0, 100 * US, 300 * US)]
