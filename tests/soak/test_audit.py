"""The soak run's judgement of what was stored."""

import pytest
from soak.audit import NS, is_planted, judge
from soak.floor import Order

ORDER = Order(100 * NS, 100 * NS + 1000, 110 * NS)


@pytest.mark.parametrize("path, rows, blind_times, outcome", [
    ("order_to_ack", [("complete", None)], [], "complete"),
    ("order_to_ack", [("complete", None)] * 2, [(0, 200 * NS)], "TWICE"),
    ("order_to_ack", [], [(99 * NS, 101 * NS)], "unseen"),
    ("order_to_fill", [], [(101 * NS, 120 * NS)], "MISSING"),
    ("order_to_fill", [("lost", "own_drop")], [(109 * NS, 120 * NS)], "own_drop"),
    ("order_to_ack", [("lost", "own_drop")], [(109 * NS, 120 * NS)], "OWN_DROP"),
    ("order_to_ack", [("lost", "no_reply")], [(0, 200 * NS)], "NO_REPLY"),
    ("order_to_fill", [("lost", "mirror_loss")], [], "MIRROR_LOSS"),
    ("tick_to_trade", [("partial", "tap_datagram_lost")], [], "TAP_DATAGRAM_LOST"),
])
def test_only_our_own_loss_in_a_blind_time_is_excused(path, rows, blind_times, outcome):
    assert judge(path, ORDER, rows, blind_times, forwarder_kills_ns=[50 * NS]) == outcome


def test_only_the_gaps_that_a_line_was_given_are_excused():
    gap = {"kind": "feed_gap", "line": "a", "first": 13, "count": 1}
    changes = [{}, {"line": "b"}, {"line": None}, {"count": 2}, {"kind": "mirror_loss"}]
    assert [bool(is_planted(gap | change, [])) for change in changes] == [True, False, False, False, False]
