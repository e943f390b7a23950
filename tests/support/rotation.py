"""Floor-like traffic to cut into files, and a comparison of all that two databases show of it."""

import functools
import random
from collections import Counter

from support.analysis import marks, ticks
from support.frames import Connection, write_packets
from support.messages import fix_order, fix_report
from support.postgres import new_database
from support.programs import hopstitch

US, MS, SECOND = 10**3, 10**6, 10**9
START = 1_780_002_000 * SECOND - 12 * SECOND + 123_456_789  # so that an hour ends on the way
SECONDS = 24

CONFIG = """
name: floor
streams:
  - name: feed
    protocol: itch50
    stale_after: 500ms
    lines: [{name: a, filter: udp dst port 26400}, {name: b, filter: udp dst port 26401}]
  - {name: orders, protocol: fix, filter: tcp port 9876}
  - {name: app, protocol: tap, filter: udp dst port 7700}
paths:
  - name: trade
    timeout: 50ms
    by: [Symbol]
    steps:
      - {name: tick, stream: feed, type: A, id: seq}
      - {name: decision, stream: app, type: decide, id: id, becomes: link, selective: true}
      - {name: order, stream: orders, type: D, id: ClOrdID}
  - name: venue
    timeout: 3s
    by: [Symbol]
    steps:
      - {name: order, stream: orders, type: D, id: ClOrdID}
      - {name: ack, stream: orders, type: "8", id: ClOrdID}
alerts:
  - {name: slow, path: trade, metric: p90, above: 100us, window: 2s}
  - {name: slowest, path: venue, metric: max, above: 1s, window: 3s}
  - {name: unusual, path: trade, metric: p50, above: 3x, baseline: 6s, window: 1s}
  - {name: unanswered, path: venue, metric: lost, above: 0.1%, window: 2s}
  - {name: slow_symbol, path: trade, by: Symbol, metric: p50, above: 3x, baseline: 4s, window: 2s, no_data: 4s}
  - {name: unanswered_symbol, path: venue, by: Symbol, metric: lost, above: 0.1%, window: 2s}
  - {name: holes, metric: missing, above: 0, window: 2s}
  - {name: silent, stream: feed, metric: stale}
"""

VIEWS = {
    "journeys": "SELECT j::text FROM journeys j",
    "counts": "SELECT time, path, sum(complete), sum(filtered), sum(lost) FROM journey_counts GROUP BY 1, 2",
    "reasons": "SELECT path, status, reason, count FROM paths, count_journeys(path) c",
    "counts by value": "SELECT path, c.* FROM paths, count_journeys(path, by => dimensions[1]) c",
    **{f"percentiles by {bucket} and {by}": f"""
        SELECT path, time, hop, value, count, min_ns, p50_ns, p99_ns, max_ns
        FROM paths, percentiles(path, bucket => {bucket}, by => {by})"""
       for bucket in ("'1 s'", "'1 min'", "NULL") for by in ("NULL", "'Symbol'")},
    "feeds": """SELECT time, stream, key, sum(value::bigint) FROM feed_health, jsonb_each(counters) GROUP BY 1, 2, 3
                HAVING sum(value::bigint) <> 0""",
    "lines": "SELECT time, line, sum(first), sum(gaps), sum(missing) FROM line_health GROUP BY 1, 2",
    "peaks": "SELECT time, stream, window_ns, max(packets), max(bits) FROM feed_peaks GROUP BY 1, 2, 3",
    "channels": "SELECT * FROM channel_health()",
    "channel lines": "SELECT * FROM channel_line_health()",
    "incidents": "SELECT * FROM incidents",
    "clocks": "SELECT * FROM clocks",
    "alerts": "SELECT a::text FROM alerts a",
    # These three include what a run took over or handed on.
    "ledger": """SELECT stage, subject, counter, sum(value) FROM ledger
                 WHERE counter NOT IN ('events', 'open', 'waiting') GROUP BY 1, 2, 3 HAVING sum(value) <> 0""",
    "runs": "SELECT sum(journeys), sum(hops) FROM runs",
}


def _session_packets(messages, port, chance):
    """Some messages take two segments, well apart, so that a file can end between them."""
    link, numbers, free_ns = Connection(client=("10.0.0.1", port)), Counter(), Counter()
    parts = []
    for time_ns, is_reply, order_id, symbol in sorted(messages):
        numbers[is_reply] += 1
        names = dict(zip(("sender", "target"), (f"F{port}", "VENUE")[::-1 if is_reply else 1]))
        payload = (fix_report if is_reply else fix_order)(numbers[is_reply], order_id, (55, symbol), **names)
        cut = chance.randrange(1, len(payload)) if chance.random() < 0.3 else 0
        time_ns = max(time_ns, free_ns[is_reply])
        parts += [(time_ns, is_reply, payload[:cut])] * bool(cut) + [(time_ns + 3 * US, is_reply, payload[cut:])]
        free_ns[is_reply] = time_ns + 4 * US
    packets = list(enumerate(link.handshake(), START - MS + port))
    return packets + [(time_ns, (link.reply if is_reply else link.send)(payload))
                      for time_ns, is_reply, payload in sorted(parts)]


@functools.cache
def traffic(seed=1, troubled=True):
    """Sorted (time, IP packet) pairs. Unless it is `troubled`, nothing is missing and every order is answered."""
    chance, packets, sessions, datagrams = random.Random(seed), [], ([], [], []), 0
    time_ns, seq = START, 0
    while time_ns < START + SECONDS * SECOND:
        time_ns, seq = time_ns + chance.randrange(MS, 20 * MS), seq + 1
        time_ns += 1700 * MS * (troubled and seq == 1500)
        if troubled and seq % 700 == 0:
            continue
        packets += [(time_ns + 700 * line, ticks(seq, port=26400 + line)) for line in (0, 1)
                    if not troubled or seq % 331 != line]
        if seq % 2:
            continue
        order_id, symbol = f"O{seq}", f"S{chance.randrange(60)}"
        packets.append((time_ns + 500 * US, marks(datagrams, ("decide", time_ns + 3 * US, seq, order_id))))
        datagrams += 1
        order_ns = time_ns + chance.randrange(5 * US, 9 * US) + 300 * US * (700 < seq < 1200)
        ack_ns = order_ns + (1500 * MS if seq % 400 == 0 else chance.choice([200 * US, 300 * US, 400 * MS]))
        session = chance.choice(sessions)
        session += [(order_ns, False, order_id, symbol)] + [(ack_ns, True, order_id, symbol)] * (
            not troubled or seq % 510 != 0)
    for port, messages in enumerate(sessions, 40000):
        packets += _session_packets(messages, port, chance)
    return sorted(packets)


def between(packets, since_s, until_s):
    return [packet for packet in packets if since_s * SECOND <= packet[0] - START < until_s * SECOND]


def shown(database, names=VIEWS):
    with database.connect() as connection, connection.cursor() as cursor:
        cursor.execute("SET jit = off")
        answers = {name: cursor.execute(VIEWS[name]) or Counter(cursor.fetchall()) for name in names}
    connection.close()
    return answers


def assert_shows(database, expected, but=()):
    differences = [f"{name}: has {sorted(rows - expected[name], key=str)[:4]}, "
                   f"lacks {sorted(expected[name] - rows, key=str)[:4]}"
                   for name, rows in shown(database, [name for name in expected if name not in but]).items()
                   if rows != expected[name]]
    assert not differences, "\n".join(differences)


class Importer:
    """Imports lists of packets into a database of its own."""

    def __init__(self, folder, config=CONFIG):
        self.folder, self.database, self.files = folder, new_database(), 0
        self.config = folder / "floor.yaml"
        self.config.write_text(config)
        self.words = ["-c", self.config, "--dsn", self.database.dsn]

    def write(self, packets):
        self.files += 1
        return write_packets(self.folder / f"{self.files}.pcap", packets)

    def run(self, *parts, options=(), status=0):
        return hopstitch("import", *map(self.write, parts), *self.words, *options, status=status)

    def each(self, *parts):
        for part in parts:
            self.run(part)
        return self.database
