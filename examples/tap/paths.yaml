streams:
  - {name: app, protocol: tap}
paths:
  - name: tick_to_order
    timeout: 10s
    by: [symbol]
    steps:
      - {name: received, stream: app, type: tick.received, id: id}
      - {name: decided, stream: app, type: order.decided, id: id, becomes: link, selective: true}
      - {name: sent, stream: app, type: order.sent, id: id}
