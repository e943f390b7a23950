"""What a switch's mirror shows of a trading desk: a feed on two lines, tap datagrams, and one FIX session."""

import itertools

from support.analysis import marks, ticks
from support.frames import Connection
from support.messages import fix_order, fix_report

LINE_PORTS = 26400, 26401


class Mirror:
    """Collects (time, IP packet). Those of the session must be given in the order in which they were sent."""

    def __init__(self, connected_ns=None):
        self.session, self.datagrams, self.packets = Connection(), itertools.count(), []
        if connected_ns:
            self.packets += enumerate(self.session.handshake(), connected_ns)

    def tick(self, seq, line_times_ns, **message):
        self.packets += zip(line_times_ns, (ticks(seq, port=port, **message) for port in LINE_PORTS))

    def marks(self, sent_ns, *made, **sender):
        self.packets.append((sent_ns, marks(next(self.datagrams), *made, **sender)))

    def order(self, time_ns, seq, order_id, symbol):
        self.packets.append((time_ns, self.session.send(fix_order(seq, order_id, (55, symbol)))))

    def report(self, time_ns, seq, order_id):
        self.packets.append((time_ns, self.session.reply(fix_report(seq, order_id))))
