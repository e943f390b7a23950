"""Every incident reaches SQL, on its own or in a summary, under its line and channel."""

import json
import random
from collections import Counter

import pytest
from support.analysis import S, T0, US
from support.feed_model import (LINES, Datagram, channel_health, disordered, named_config, plain_config, random_feed,
                                spelled)
from support.limits import patched, write_raw
from support.postgres import new_database
from support.programs import hopstitch

GAPS = """SELECT channel, line, sum(incidents), sum(count) FROM incidents
          WHERE kind = 'feed_gap' AND filled_ns IS NULL GROUP BY 1, 2"""


def stored(folder, config, records):
    """Without its path, whose journeys would only take time."""
    (folder / "config.yaml").write_text(json.dumps({"streams": json.loads(config)["streams"]}))
    database = new_database()
    hopstitch("import", write_raw(folder, records), "-c", folder / "config.yaml", "--dsn", database.dsn)
    return database


def gaps_in(database):
    return {(channel, line): (gaps, missing) for channel, line, gaps, missing in database.rows(GAPS)}


@pytest.mark.parametrize("config, name_of", [
    (named_config(10), "c{}".format),
    (plain_config(), lambda channel: spelled(channel, 0)),
], ids=["channels", "lines"])
def test_the_gaps_in_sql_are_those_of_the_model(tmp_path, config, name_of):
    rng = random.Random(1)
    sent = random_feed(rng, 10, 2, 300, loss=0.25)
    wanted = {}
    for channel in range(10):
        health = channel_health(sent, channel, 2)
        for line, counted in [(None, health), *zip(LINES, health["lines"])]:
            wanted[name_of(channel), line] = (counted["gaps"], counted["missing"])
    database = stored(tmp_path, config, [datagram.record() for datagram in disordered(rng, sent)])
    assert gaps_in(database) == wanted
    counted = database.rows("""SELECT channel, NULL, gaps, missing FROM channel_health('feed')
                               UNION ALL SELECT channel, line, gaps, missing FROM channel_line_health('feed')""")
    assert {row[:2]: row[2:] for row in counted} == wanted


def numbered(channel, line, numbers, pace):
    _, packet = Datagram(0, channel, line, 1).record()
    return [(T0 + seq * pace + 2 * channel + line, patched(packet, 38, ">Q", seq)) for seq in numbers]


# Limit: incidents listed
def test_a_busy_line_hides_neither_another_line_nor_a_gap_that_both_lost(tmp_path):
    records = numbered(0, 0, [seq for seq in range(1, 6002) if seq != 5000], 10 * US)
    records += numbered(0, 1, range(1, 6002, 2), 10 * US) + numbered(1, 0, [1, 6001], 10 * US)
    database = stored(tmp_path, named_config(2), sorted(records + numbered(1, 1, [1, 6001], 10 * US)))
    assert gaps_in(database) == {("c0", "b"): (3000, 3000), ("c0", "a"): (1, 1), ("c0", None): (1, 1),
                                 **{("c1", line): (1, 5999) for line in ("a", "b", None)}}
    assert database.rows("SELECT first, count, incidents FROM incidents WHERE channel = 'c0' AND line IS NULL") == [
        (5000, 1, 1)]
    assert Counter(database.rows("SELECT incidents FROM incidents WHERE channel = 'c0' AND line = 'b'")) == {
        (1,): 1000, (2000,): 1}


def test_a_stream_with_very_many_incidents_still_lists_some_for_each_channel(tmp_path):
    """The last channel's come after the others have had 12,000 listed."""
    records = [record for channel in range(15) for record in numbered(channel, 0, range(1, 802, 2), 10 * US)]
    records += numbered(15, 0, [*range(9001, 9042, 2)], 10 * US)
    database = stored(tmp_path, named_config(16, lines=1), sorted(records))
    assert gaps_in(database) == {(f"c{channel}", line): (400, 400) if channel < 15 else (20, 20)
                                 for channel in range(16) for line in ("a", None)}
    assert database.rows("SELECT incidents FROM incidents WHERE channel = 'c15' AND line IS NULL ORDER BY 1") == [
        *[(1,)] * 5, (15,)]
    assert database.value("SELECT count(*) FROM incidents WHERE kind = 'feed_gap'") <= 10000 + 32 * 6


def test_a_channels_silence_is_an_incident_of_that_channel(tmp_path):
    records = numbered(0, 0, range(1, 30), S) + numbered(1, 0, [1, 2, 20, 24, 28], S)
    database = stored(tmp_path, named_config(2, lines=1, stale_after="5s"), sorted(records))
    assert database.rows("SELECT channel, begin_ns, end_ns FROM incidents WHERE kind = 'stale'") == [
        ("c1", T0 + 2 * S + 2, T0 + 20 * S + 2)]
