# `hopstitch demo` puts its DPDK port above this, as `sources`.
name: demo
lateness: 500ms # generous, since the demo's programs share their cores

streams:
  - name: feed
    protocol: itch50
    timestamps: metamako
    clock_error: 0ns # the mirror and the tap read the same clock
    lines:
      - {name: a, filter: udp dst port 26400}
      - {name: b, filter: udp dst port 26401}
    stale_after: 3s
    microburst_mbps: 100
  - {name: orders, protocol: fix, filter: tcp port 9876, timestamps: metamako, clock_error: 0ns, orders: true}
  - {name: trader, protocol: tap, filter: udp dst port 7700}

# The trader's marks carry a bare ClOrdID, which is unique only within a session, so the steps name the session.
paths:
  - name: tick_to_trade
    timeout: 200ms
    by: [Symbol]
    objectives:
      - {metric: p50, at_most: 1ms}
      - {metric: p99, from: decided, to: checked, at_most: 100us}
      - {metric: lost, at_most: 1%}
    steps:
      - {name: tick, stream: feed, type: A, id: seq}
      - {name: decoded, stream: trader, type: feed.decoded, id: id}
      - {name: decided, stream: trader, type: strategy.decided, id: id, becomes: link, selective: true}
      - {name: checked, stream: trader, type: risk.checked, id: id}
      - {name: order, stream: orders, type: D, where: {SenderCompID: TRADER}, id: ClOrdID}
  - name: order_to_ack
    timeout: 200ms
    by: [Symbol]
    objectives:
      - {metric: p50, from: order, to: ack, at_most: 1ms}
      - {metric: lost, at_most: 1%}
    steps:
      - {name: order, stream: orders, type: D, where: {SenderCompID: TRADER}, id: ClOrdID}
      - {name: ack, stream: orders, type: "8", where: {TargetCompID: TRADER, ExecType: ["0", "8"]}, id: ClOrdID}
      - {name: handled, stream: trader, type: ack.handled, id: id}

alerts:
  - name: slow_risk_check
    description: The risk check should take about a microsecond.
    path: tick_to_trade
    from: decided
    to: checked
    metric: p99
    above: 100us
    clear: 50us
    window: 2s
    severity: critical
  - {name: slow_venue, path: order_to_ack, from: order, to: ack, metric: p50, above: 1ms, window: 5s}
  - {name: feed_gap, metric: gaps, stream: feed, window: 5s, severity: info}
  - {name: appliance_drops, metric: drops}
