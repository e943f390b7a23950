include collector/traces/calls.mk
