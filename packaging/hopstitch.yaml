# The appliance's config. As it comes, it listens for tap marks. Remove the `#` from the keys that you need.
# The manual is in /usr/share/doc/hopstitch/docs: start with racking.md and config.md.
# `hopstitch discover CAPTURE` writes streams and paths for your own traffic.
# After a change, run `hopstitch check -c` on this file, and then `systemctl restart hopstitch`.

# This appliance's, in the database and in notifications.
#name: rack1

sources:
  - {name: taps, udp: 0.0.0.0:7700}
# A switch's mirror port, through DPDK on a core of its own, or through the kernel.
#  - {name: mirror, dpdk: "0000:3b:00.0", cores: [2]}
#  - {name: spare, interface: eth1}

# A core for each correlator.
#correlators: [3]

streams:
  - {name: app, protocol: tap, filter: udp dst port 7700}
# A feed whose channels each come on two lines, and orders, both with the times that a switch on TAI wrote.
#  - name: feed
#    protocol: itch50
#    channels:
#      - {name: "1", a: "233.252.0.1:26400", b: "233.252.0.129:26400"}
#      - {name: "2", a: "233.252.0.2:26400", b: "233.252.0.130:26400"}
#    timestamps: metamako
#    offset: -37s
#  - {name: orders, protocol: fix, filter: tcp port 9876, timestamps: metamako, offset: -37s}

# The steps that a message passes, and the field by which each step knows it. Sessions often number their orders
# alike, so an order is known by its session too: the link of the mark here is a text such as FIRM1|17.
#paths:
#  - name: tick_to_trade
#    timeout: 20ms
#    steps:
#      - {name: tick, stream: feed, type: A, id: order_ref}
#      - {name: decision, stream: app, type: strategy.decide, id: id, becomes: link, selective: true}
#      - {name: order, stream: orders, type: D, id: [SenderCompID, ClOrdID]}

# `systemctl reload hopstitch` takes up changed streams, paths, rules and targets with no break in capture.
#alerts:
#  - {name: slow, path: tick_to_trade, metric: p99, above: 50us, clear: 40us, window: 10s}

store:
  data_dir: /var/lib/hopstitch
# A PostgreSQL of yours, in place of the private one in data_dir.
#  dsn: host=db.example.com dbname=latency user=hopstitch
#  retention: {journeys: 7d, size: 100GB}

# The rolling capture, which keeps the packets behind recent and slow journeys.
#evidence: {size: 1GB}

# The dashboard is at http://127.0.0.1:8642. Before serving other machines, add a login with `hopstitch user add`.
#web:
#  listen: 0.0.0.0:8642
#  hosts: [latency.example.com]
#  tls: {certificate: cert.pem, key: key.pem}
