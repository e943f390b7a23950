"""Compares what an appliance has stored with what the floor sent."""

import collections
import time

from soak.config import FALSE_ALARMS, TIMEOUTS
from soak.floor import line_lacks

NS = 10**9
# By then every journey of an order has ended.
SETTLING_NS = (max(TIMEOUTS.values()) + 5) * NS
# How long after that a journey may still be on its way, as when the database or the appliance was away.
PATIENCE_NS = 120 * NS
# A journey may be our own loss this near to a gap or an own drop.
NEAR_NS = 2 * NS
BLIND_TIMES = """SELECT coalesce(begin_ns, 0), end_ns FROM gaps
                 UNION ALL SELECT begin_ns, end_ns FROM incidents WHERE kind = 'own_drop' AND end_ns >= %s"""


def touches(periods, begin_ns, end_ns):
    return any(first <= end_ns and begin_ns <= last for first, last in periods)


def judge(path, order, rows, blind_times, forwarder_kills_ns):
    """What became of one order on one path: a word in capitals is a fault. `rows` are its (status, reason)."""
    end_ns = order.filled_ns if path == "order_to_fill" else order.acked_ns
    if not rows:
        return "unseen" if touches(blind_times, order.begin_ns, order.acked_ns) else "MISSING"
    if len(rows) > 1:
        return "TWICE"
    [(status, reason)] = rows
    if status == "complete":
        return "complete"
    if end_ns - order.begin_ns >= TIMEOUTS[path] * NS:
        return "planted"  # the floor itself was held up
    if reason == "tap_datagram_lost" and touches(zip(forwarder_kills_ns, forwarder_kills_ns), order.begin_ns - NEAR_NS,
                                                 end_ns + NEAR_NS):
        return "planted"
    # A busy machine delivers marks late, which is our own loss too.
    if reason == "own_drop" and (path == "tick_to_trade" or
                                 touches(blind_times, order.begin_ns - NEAR_NS, end_ns + NEAR_NS)):
        return "own_drop"
    return str(reason).upper()


def is_planted(incident, forwarder_kills_ns):
    if incident["kind"] == "feed_gap":
        return incident["line"] and incident["count"] == 1 and line_lacks(incident["line"] == "b", incident["first"])
    if incident["kind"] == "tap_datagram_lost":
        return touches(zip(forwarder_kills_ns, forwarder_kills_ns), incident["begin_ns"] - NEAR_NS,
                       incident["end_ns"] + NEAR_NS)
    return incident["kind"] == "own_drop"


class Audit:
    """Judges each order once, soon after it has settled, and calls `fail` with each fault."""

    def __init__(self, database, floor, fail):
        self.database, self.floor, self.fail = database, floor, fail
        self.judged, self.outcomes, self.told = 0, collections.Counter(), set()

    def judge_orders(self, is_final=False):
        orders, now_ns, end = self.floor.orders, time.time_ns(), self.judged
        while end < len(orders) and (is_final or orders[end].filled_ns and orders[end].begin_ns < now_ns - SETTLING_NS):
            end += 1
        if end == self.judged:
            return
        since_ns, until_ns = orders[self.judged].begin_ns, orders[end - 1].acked_ns
        blind_times = self.database.rows(BLIND_TIMES, since_ns - NEAR_NS)
        stored = collections.defaultdict(list)
        for path, number, *outcome in self.database.rows(
                """SELECT path, message_id, status::text, reason::text FROM journeys
                   WHERE time BETWEEN to_timestamp(%s) AND to_timestamp(%s)""", since_ns // NS - 1, until_ns // NS + 2):
            stored[path, int(number)].append(outcome)
        if any(last is None for _, last in blind_times) and not is_final:
            return  # a gap that has not ended would excuse all
        blind_times = [(first, last or now_ns) for first, last in blind_times]
        for order in orders[self.judged:end]:
            outcomes = {path: judge(path, order, stored[path, self.judged], blind_times, self.floor.forwarder_kills_ns)
                        for path in TIMEOUTS}
            may_wait = not is_final and now_ns < order.begin_ns + SETTLING_NS + PATIENCE_NS
            if may_wait and {"MISSING", "OWN_DROP"} & set(outcomes.values()):
                return
            self.outcomes.update(outcomes.values())
            for path, outcome in outcomes.items():
                if outcome.isupper():
                    self.fail(f"{outcome.lower()} on {path}", f"order {self.judged}, {order}")
            self.judged += 1

    def judge_blame(self):
        names = tuple(rule["name"] for rule in FALSE_ALARMS)
        found = [(f"incident {row['kind']}", row) for row in self.database.dicts(
            "SELECT kind::text, stream, line::text, channel, begin_ns, end_ns, first, count FROM incidents")
            if not is_planted(row, self.floor.forwarder_kills_ns)]
        found += [(f"alert {row['name']}", row) for row in self.database.dicts(
            "SELECT name, fired_ns, summary FROM alerts WHERE name IN %s AND kind = 'rule'", names)]
        for fault, row in found:
            if str(row) not in self.told:
                self.told.add(str(row))
                self.fail(fault, row)

    def judge_totals(self, least_complete):
        """At the end. Nothing may have been added since it was judged."""
        rows = self.database.value("SELECT count(*) FROM journeys")
        wanted = self.outcomes.total() - self.outcomes["unseen"] - self.outcomes["MISSING"] + self.outcomes["TWICE"]
        if rows != wanted:
            self.fail("surplus journeys", f"{wanted} were judged, but the database has {rows}")
        if self.outcomes["complete"] < least_complete * self.outcomes.total():
            self.fail("too few complete journeys", dict(self.outcomes))
