# The config of hopstitch-hub.service, which shows several appliances together. See fleet.md in
# /usr/share/doc/hopstitch/docs. Attach a shard before the first start:
#   sudo -u hopstitch hopstitch shard add NAME "host=... dbname=... user=..." -c /etc/hopstitch/hub.yaml

name: hub

# Copy `streams` and `paths` from the appliances' configs.
streams:
  - {name: app, protocol: tap, filter: udp dst port 7700}

store:
  data_dir: /var/lib/hopstitch-hub

# An appliance on the same machine has port 8642. Before serving other machines, add a login with `hopstitch user add`.
web:
  listen: 127.0.0.1:8643
