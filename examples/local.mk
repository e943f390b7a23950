EXTRA_DIST += examples/grafana
