libhopstitch_a_SOURCES += \
	collector/net/fragments.c collector/net/fragments.h \
	collector/net/layers.c collector/net/layers.h \
	collector/net/flow_cache.h collector/net/selector.c collector/net/selector.h \
	collector/net/stamps.c collector/net/stamps.h \
	collector/net/trailer.h
