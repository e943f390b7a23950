libhopstitch_a_SOURCES += \
	base/address.c base/address.h \
	base/array.h \
	base/buffer.c base/buffer.h \
	base/bytes.h \
	base/clock.h \
	base/counters.h \
	base/document.c base/document.h \
	base/endpoint.c base/endpoint.h \
	base/error.c base/error.h \
	base/file.c base/file.h \
	base/heap.h \
	base/histogram.c base/histogram.h \
	base/incident.h \
	base/indexed_ring.c base/indexed_ring.h \
	base/json.c base/json.h \
	base/json_text.c base/json_text.h \
	base/limits.h \
	base/log.c base/log.h \
	base/lull.h \
	base/memory.c base/memory.h \
	base/origin.c base/origin.h \
	base/queue.h \
	base/settings.c base/settings.h \
	base/slot_table.c base/slot_table.h \
	base/snapshot.c base/snapshot.h base/stopping.h \
	base/text.c base/text.h \
	base/text_word.h \
	base/units.c base/units.h \
	base/value.c base/value.h \
	base/period_text.c base/period_text.h \
	base/zone.c base/zone.h

check_PROGRAMS += tests/unit/base
