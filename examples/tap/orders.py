"""The same marks as orders.cpp, from Python:

    hopstitch record -o marks.pcap -- python3 orders.py
    hopstitch analyze marks.pcap -c paths.yaml
"""

from hoptap import Point

received, decided, sent = Point("tick.received"), Point("order.decided"), Point("order.sent")

for sequence in range(1, 1001):
    received.mark(sequence, symbol="ACME")
    if sequence % 10 == 0:
        order_id = f"order-{sequence // 10}"
        decided.mark(sequence, link=order_id, price=101.25)
        sent.mark(order_id)
