"""Stored fields, and finding journeys by them and by the parts of their IDs."""

import json
import os
import random
from types import SimpleNamespace

import psycopg2
import pytest
from support import released, two_firms
from support.analysis import MS, S, T0, analyze
from support.fleet import shard
from support.frames import write_packets
from support.planting import HOUR, Plant
from support.postgres import new_database
from support.programs import hopstitch

ORDERS = two_firms.orders()


def load(folder, config, records, database=None):
    database = database or new_database()
    (folder / "config.yaml").write_text(config)
    hopstitch("import", write_packets(folder / "in.pcap", records), "-c", folder / "config.yaml", "--dsn", database.dsn)
    return database


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    return load(tmp_path_factory.mktemp("search"), two_firms.CONFIG, two_firms.records(ORDERS))


def find(database, *words, status=0, zone="UTC"):
    done = hopstitch("find", "--dsn", database.dsn, *words, status=status, env=os.environ | {"TZ": zone})
    found = [json.loads(line) for line in done.stdout.splitlines()] if "--json" in words else None
    return SimpleNamespace(found=found, out=done.stdout, notes=done.stderr)


def test_fields_are_listed_and_stored(stored, tmp_path):
    wanted = [order.fields for order in ORDERS]
    listed = analyze(tmp_path, two_firms.CONFIG, two_firms.records(ORDERS))
    assert [one["fields"] for one in listed.journeys if one["path"] == "round_trip"] == wanted
    rows = stored.rows("SELECT fields FROM journeys WHERE path = 'round_trip' ORDER BY time_ns")
    assert [fields for fields, in rows] == wanted
    assert stored.rows("SELECT DISTINCT fields FROM journeys WHERE path = 'sending'") == [({},)]


def test_a_search_gives_what_a_filter_would(stored):
    rng = random.Random(16)
    for _ in range(40):
        like = rng.choice(ORDERS)
        values = {name: rng.choice([like] * 3 + [rng.choice(ORDERS)]).values[name] or "none"
                  for name in rng.sample(sorted(like.values), rng.randrange(1, 4))}
        since, until = sorted(rng.choice(ORDERS).time for _ in range(2)) if rng.random() < 0.5 else (0, 2**62)
        part, most = rng.choice([None, None, like.firm, like.id, f"{like.firm}|{like.id}"]), rng.choice([None, 1, 7])
        wanted = [order.time for order in reversed(ORDERS)
                  if values.items() <= order.values.items() and since <= order.time < until
                  and part in (None, order.firm, order.id, f"{order.firm}|{order.id}")][:most]
        asked = json.dumps(values), part, since, until, most
        rows = stored.rows("SELECT time_ns FROM search_journeys(%s, %s, 'round_trip', %s, %s, %s)", *asked)
        assert [time for time, in rows] == wanted, asked


def test_the_sieve_passes_every_value_of_a_chunk_and_few_others(stored):
    passes = "hopstitch_private.sieve_may_have(field_sieve, ARRAY[hopstitch_private.text_key(convert_to(v, 'UTF8'))])"
    assert stored.rows(f"""SELECT DISTINCT {passes} FROM hopstitch_private.chunks
                           JOIN hopstitch_private.journeys USING (time, part), jsonb_each_text(fields) f(name, v)
                           WHERE v IS NOT NULL""") == [(True,)]
    assert stored.value(f"""SELECT avg({passes}::int) FROM hopstitch_private.chunks, generate_series(700, 1500) n,
                            CAST(n AS text) v WHERE length(field_sieve) > 100""") < 0.03


@pytest.mark.parametrize("id, wanted", [
    ("ORD-17", [("round_trip", "FIRM1|ORD-17", "lost"), ("round_trip", "FIRM2|ORD-17", "complete"),
                ("sending", "ORD-17", "complete"), ("sending", "ORD-17", "complete")]),
    ("FIRM1|ORD-17", [("round_trip", "FIRM1|ORD-17", "lost")]),
    ("5000", [("round_trip", "FIRM1|5000", "complete"), ("sending", "5000", "complete")]),
    ("ORD-", []), ("RD-17", []), ("ORD-17|FIRM1", []), ("|", []), ("", []), (None, []),
])
def test_an_id_is_found_by_whole_parts(stored, id, wanted):
    assert sorted(stored.rows("SELECT path, message_id, status FROM find_journeys(%s)", id)) == wanted


def test_parts_are_found_in_chunks_that_index_whole_ids(tmp_path):
    """As the release wrote them."""
    database = load(tmp_path, two_firms.CONFIG, two_firms.records(ORDERS))
    asked = [f"SELECT ids::text FROM find_journeys('{id}')" for id in ("ORD-17", "FIRM1|ORD-17", "5000", "FIRM2")]
    before = [database.rows(sql) for sql in asked]
    database.rows("""SET search_path = hopstitch_private;
                     UPDATE chunks SET keyed_by_parts = NULL,
                            id_keys = ARRAY(SELECT DISTINCT id_key(id_text(id, id_texts)) FROM unnest(unpack(ids)) id);
                     SET search_path = hopstitch""")
    assert all(before) and [database.rows(sql) for sql in asked] == before


def test_find_needs_an_upgraded_database():
    database = released.restore(sorted(released.FOLDER.iterdir())[0] / "database.sql.gz")
    assert "earlier release" in find(database, "O1300-0", status=2).notes


# T0 is 2026-09-21 14:13:20 UTC.
@pytest.mark.parametrize("zone, words", [
    ("UTC", ["--from", "14:13:21", "--to", "14:13:22.5"]),
    ("America/New_York", ["--from", "10:13:21", "--to", "10:13:22.500000000"]),
    ("UTC", ["--timezone", "Asia/Tokyo", "--from", "2026-09-21 23:13:21", "--to", "23:13:22.5"]),
    ("Asia/Tokyo", ["--from", "2026-09-21T14:13:21Z", "--to", "2026-09-21T19:43:22.5+05:30"]),
    ("UTC", ["--from", str(T0 + S), "--to", str(T0 + 2500 * MS)]),
])
def test_find_by_fields_in_a_period(stored, zone, words):
    done = find(stored, "Account=A1", "Symbol=VOD", "--json", *words, zone=zone)
    wanted = [order for order in reversed(ORDERS) if T0 + S <= order.time < T0 + 2500 * MS
              and (order.values["Account"], order.values["Symbol"]) == ("A1", "VOD")]
    assert wanted and [(one["time_ns"], one["fields"]) for one in done.found] == [
        (str(order.time), order.fields) for order in wanted]
    assert "cut" not in done.notes and "incomplete" not in done.notes


@pytest.mark.parametrize("words, begin, end", [
    (["2026-09-21", "2026-09-21"], "2026-09-21 00:00:00.000000000+01:00", "2026-09-22 00:00:00.000000000+01:00"),
    (["22:00", "2:00"], "2026-09-20 22:00:00.000000000+01:00", "2026-09-21 02:00:00.000000000+01:00"),
    (["2026-01-31 22:00", "02:00"], "2026-01-31 22:00:00.000000000+00:00", "2026-02-01 02:00:00.000000000+00:00"),
    (["2026-10-25 01:10", "01:20"], "2026-10-25 01:10:00.000000000+01:00", "2026-10-25 01:20:00.000000000+00:00"),
    (["2026-03-29", "12:00"], "2026-03-29 00:00:00.000000000+00:00", "2026-03-29 12:00:00.000000000+01:00"),
])
def test_days_midnight_and_summer_time(stored, words, begin, end):
    notes = find(stored, "none", "--from", words[0], "--to", words[1], "--timezone", "Europe/London").notes
    assert f"searching from {begin} to {end}" in notes and "no stored journey matches" in notes


def test_the_table_says_when_it_is_cut(stored):
    done = find(stored, "ORD-17", "--path", "round_trip")
    assert [line.split()[2:4] for line in done.out.splitlines()[1:]] == [
        ["round_trip", "FIRM2|ORD-17"], ["round_trip", "FIRM1|ORD-17"]]
    assert "lost: no_reply" in done.out and "Account" in done.out and "\033" not in done.out and not done.notes
    assert "the newest 1;" in find(stored, "ORD-17", "--limit", 1).notes


@pytest.mark.parametrize("words, cause", [
    (["Acount=A1"], "no journeys were stored with the field 'Acount'"),
    (["Account=A1", "Account=A2"], "Account is given twice"),
    (["Price=1"], "ask for order.Price or ack.Price"),
    (["=1"], "must be FIELD=VALUE"), (["A", "B"], "one ID at most"), ([], "give an ID"),
    (["A", "--path", "nope"], "there is no path 'nope'"),
    (["A", "--from", "25:00"], "--from must be like"), (["A", "--to", "2026-02-30"], "--to must be like"),
    (["A", "--from", "0930"], "--from must be like"),
    (["A", "--from", "2026-02-02", "--to", "2026-02-01"], "--to must be after --from"),
    (["A", "--timezone", "Mars/Olympus"], "Mars/Olympus"), (["A", "--limit", "0"], "--limit must be"),
])
def test_a_mistake_is_named(stored, words, cause):
    line, = find(stored, *words, status=2).notes.splitlines()
    assert cause in line


def test_fields_must_be_texts(stored):
    for fields in "[]", '{"Account": null}', '{"Account": ["A1"]}':
        with pytest.raises(psycopg2.errors.InvalidParameterValue):
            stored.rows("SELECT FROM search_journeys(%s)", fields)


def test_find_says_what_was_not_stored(tmp_path):
    def part(number):
        return [(time + number * 60 * S, packet) for time, packet in two_firms.records(ORDERS[:60], port=5000 + number)]

    database = load(tmp_path, two_firms.CONFIG.replace("[Account, ", "["), part(0))
    load(tmp_path, two_firms.CONFIG.replace("timeout:", "keep: none\n    timeout:"), part(1), database)
    load(tmp_path, two_firms.CONFIG, part(2), database)
    done = find(database, "Account=A1", "--json")
    assert len(done.found) == sum(order.fields["Account"] == "A1" for order in ORDERS[:60])
    lacking, thinned = done.notes.splitlines()
    assert "round_trip: from 2026-09-21 14:13:20" in lacking and "without one of these fields" in lacking
    assert "round_trip: from 2026-09-21 14:14:20" in thinned and "`keep`" in thinned
    assert "incomplete" not in find(database, "Account=A1", "--from", "14:15").notes
    database.rows("""SET search_path = hopstitch_private;
                     SELECT drop_detached(name) FROM partitions WHERE kind = 'chunks'; SET search_path = hopstitch""")
    assert "until 2026-09-21 15:00:00, retention has dropped" in find(database, "ORD-17").notes


def test_a_hub_searches_every_shard(stored, tmp_path):
    other, hub = new_database(), new_database()
    with Plant(tmp_path, "import", "name=other", "fields", dsn=other.dsn) as plant:
        plant.ask("add", HOUR, 2, 1500)
    shard(hub, "add", "ny", stored.dsn)
    shard(hub, "add", "ldn", other.dsn)
    assert [one["message_id"] for one in find(hub, "Reference=2222", "--json").found] == ["2222"]
    assert find(hub, "ORD-17", "--json").found == find(stored, "ORD-17", "--json").found
    assert {one["appliance"] for one in find(hub, "--from", "2026-01-01", "--limit", 2000, "--json").found} == {
        "other", stored.value("SELECT min(appliance) FROM paths")}
    assert "'Acount'" in find(hub, "Acount=1", status=2).notes


def test_a_password_is_never_stored(tmp_path):
    (tmp_path / "c.yaml").write_text(two_firms.CONFIG.replace("Account", "order.Password"))
    assert "c.yaml:6: " in (line := hopstitch("check", "-c", tmp_path / "c.yaml", status=2).stderr)
    assert "may hold a password" in line
    database = load(tmp_path, two_firms.CONFIG.replace("Account", '"554"'), two_firms.records(ORDERS[:3]))
    masks = database.rows("SELECT DISTINCT fields ->> '554' FROM journeys WHERE path = 'round_trip'")
    assert len(masks) == 1 and set(masks[0][0]) == {"*"}


def test_find_says_when_a_link_is_inferred(tmp_path):
    config = two_firms.CONFIG.replace("[TargetCompID, ClOrdID]}", "[TargetCompID, ClOrdID], match: last_before}")
    database = load(tmp_path, config, two_firms.records(ORDERS[:3]))
    assert "50us (inferred)" in find(database, "FIRM2").out
    assert [one["inferred_hops"] for one in find(database, "FIRM2", "--json").found] == [["order->ack", "total"]]
