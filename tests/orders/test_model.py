"""Every protocol against a model of a venue: in one import, file by file, and on a hub."""

import random
from collections import Counter

import pytest
from support.analysis import analyze_files
from support.fleet import shard
from support.frames import write_packets
from support.postgres import new_database
from support.programs import hopstitch
from support.rotation import Importer
from support.venue import MS, PROTOCOLS, SECOND, START, config, stored, trading

HISTORIES = "SELECT m::text FROM order_messages m ORDER BY 1"


def assert_stored(database, venue):
    got, want = stored(database), venue.rows()
    assert got == want, [(ours, its) for ours, its in zip(got, want) if ours != its][:1]


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    importer = Importer(tmp_path_factory.mktemp("whole"), config("fix", ", order_parent: 526"))
    importer.run(trading("fix").packets)
    return importer


def test_the_model_has_what_can_go_wrong():
    venue = trading("fix")
    events = [event for session in venue.sessions for event in session.answers if event]
    assert len({event.kind for event in events}) == 11 and venue.connections > 3 * len(venue.sessions)
    assert len({order.outcome for order in venue.orders}) == 5 and max(order.replaces for order in venue.orders) > 2


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_orders_are_as_the_venue_has_them_wherever_files_are_cut(tmp_path, protocol):
    venue, importer = trading(protocol), Importer(tmp_path, config(protocol))
    cuts = sorted(random.Random(protocol).sample(range(1, len(venue.packets)), 2))
    importer.each(*(venue.packets[first:end] for first, end in zip([0, *cuts], [*cuts, None])))
    assert_stored(importer.database, venue)


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("seed", [2, 3])
def test_analyze_counts_outcomes(tmp_path, protocol, seed):
    venue = trading(protocol, seed)
    capture = write_packets(tmp_path / "orders.pcap", venue.packets)
    summary = analyze_files(tmp_path, config(protocol), [capture], "--cores", 1 + seed % 2).summary
    counts = summary["streams"][0]["orders"]
    counts.pop("resends")
    assert Counter(counts) == Counter((order.outcome for order in venue.orders),
                                      messages=sum(order.messages for order in venue.orders))


def test_ilink3_with_its_schema(tmp_path, captures):
    importer = Importer(tmp_path, config("ilink3", f", schema: {captures}/cme_ilink3/ilinkbinary_v5.xml"))
    assert_stored(importer.each(trading("ilink3").packets), trading("ilink3"))


def test_histories_are_the_same_file_by_file(tmp_path, whole):
    packets = trading("fix").packets
    database = Importer(tmp_path, whole.config.read_text()).each(packets[:700], packets[700:701], packets[701:])
    assert database.rows(HISTORIES) == whole.database.rows(HISTORIES)
    assert database.rows("""SELECT order_key, count(*), max(number), min(time_ns) FROM order_messages GROUP BY 1
                            EXCEPT SELECT order_key, messages, messages, sent_ns FROM orders""") == []


def test_an_order_is_found_by_any_of_its_ids(whole):
    order = max(trading("fix").orders, key=lambda order: order.replaces)
    key, ids = whole.database.rows("SELECT order_key, ids FROM orders WHERE sent_ns = %s", order.sent_ns)[0]
    assert ids == [str(value) for value in (order.ids[0], order.venue_id, *order.ids[1:])]
    for value in (*ids, f"P{order.ids[0] // 10}"):
        assert (key,) in whole.database.rows("SELECT order_key FROM find_orders(%s)", value)
    assert whole.database.rows("SELECT session FROM find_orders('1', 2)") == [
        (order.session.name,) for order in sorted((session.orders[0] for session in trading("fix").sessions),
                                                  key=lambda order: -order.sent_ns)[:2]]
    assert whole.database.rows("SELECT 1 FROM find_orders('nothing')") == []


def test_a_hub_has_them(whole):
    hub = new_database()
    shard(hub, "add", "desk", whole.database.dsn)
    key = whole.database.value("SELECT order_key FROM orders ORDER BY messages DESC, 1 LIMIT 1")
    for query in ("SELECT * FROM orders ORDER BY order_key", "SELECT * FROM find_orders('2', 3)",
                  f"SELECT * FROM order_history({key})"):
        assert hub.rows(query) == whole.database.rows(query) != []


def test_captures_that_overlap_count_each_order_once(tmp_path):
    venue, importer = trading("fix"), Importer(tmp_path, config("fix"))
    assert_stored(importer.each(venue.packets[:900], venue.packets[500:], venue.packets), venue)
    later = [(time_ns + MS, packet) for time_ns, packet in venue.packets]
    importer.run(later, options=["--fill"])
    assert_stored(importer.database, venue)
    importer.run(later, options=["--replace"])
    assert [row[7] for row in stored(importer.database)] == [row[7] + MS for row in venue.rows()]


def test_orders_join_their_journeys_when_a_copy_has_the_earlier_time(tmp_path):
    venue = trading("fix", 5, 400)
    packets = [copy for time_ns, packet in venue.packets for copy in ((time_ns + 300, packet), (time_ns, packet))]
    database = Importer(tmp_path, config("fix") + """
paths:
  - name: ack
    steps:
      - {name: order, stream: orders, type: D, id: [SenderCompID, ClOrdID]}
      - {name: ack, stream: orders, type: "8", id: [TargetCompID, ClOrdID]}
""").each(packets)
    assert [row[:8] + row[10:] for row in stored(database)] == [row[:8] + row[10:] for row in venue.rows()]
    assert database.value("""SELECT count(*) FROM orders o JOIN journeys j
                             ON j.times_ns[1] = o.sent_ns AND o.order_id = ANY (string_to_array(j.ids[1], '|'))
                          """) == len(venue.orders)


@pytest.mark.parametrize("protocol", ["fix", "ouch42", "boe", "ilink3"])
def test_an_order_that_differs_from_the_venues_says_so(tmp_path, protocol):
    """The capture begins late, and its mirror loses some packets."""
    venue, chance = trading(protocol), random.Random(protocol)
    packets = [(time_ns, packet) for time_ns, packet in venue.packets
               if time_ns > START + SECOND // 2 and chance.random() > 0.003]
    rows = stored(Importer(tmp_path, config(protocol)).each(packets))
    complete = {row[1:] for row in rows if row[-1]}
    assert sorted(complete - {row[1:] for row in venue.rows()}) == []
    assert 20 < len(complete) < len(rows)


def test_the_table_has_a_line_of_outcomes(tmp_path):
    venue = trading("boe")
    (tmp_path / "config.yaml").write_text(config("boe"))
    printed = hopstitch("analyze", write_packets(tmp_path / "in.pcap", venue.packets), "-c", tmp_path / "config.yaml")
    counts = Counter(order.outcome for order in venue.orders)
    assert f"orders on orders: {counts['open']} open, {counts['filled']} filled," in printed.stdout
