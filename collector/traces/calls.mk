libhopstitch_a_SOURCES += \
	collector/traces/calls.h \
	collector/traces/function_names.c collector/traces/function_names.h
