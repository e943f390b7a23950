libhopstitch_a_SOURCES += \
	collector/traces/address_space.c collector/traces/address_space.h \
	collector/traces/calls.h \
	collector/traces/ctf_calls.c \
	collector/traces/function_names.c collector/traces/function_names.h \
	collector/traces/tap_calls.c collector/traces/tap_calls.h \
	collector/traces/tap_order.c collector/traces/tap_order.h
