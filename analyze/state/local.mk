libhopstitch_a_SOURCES += \
	analyze/state/answer_events.c \
	analyze/state/answer_intervals.c \
	analyze/state/answers.c analyze/state/answers.h \
	analyze/state/attributes.c analyze/state/attributes.h \
	analyze/state/blocks.c analyze/state/blocks.h \
	analyze/state/build.c analyze/state/build.h \
	analyze/state/histories.c analyze/state/histories.h \
	analyze/state/history.h \
	analyze/state/history_file.c \
	analyze/state/history_writing.c \
	analyze/state/lane.c analyze/state/lane.h \
	analyze/state/lasting/folder.c analyze/state/lasting/folder.h \
	analyze/state/lasting/rolling_set.c analyze/state/lasting/rolling_set.h \
	analyze/state/lasting/rolling.c analyze/state/lasting/rolling.h \
	analyze/state/linux_provider.c \
	analyze/state/live.c analyze/state/live.h \
	analyze/state/messages.c analyze/state/messages.h \
	analyze/state/missed.c analyze/state/missed.h \
	analyze/state/native_provider.c \
	analyze/state/packing.c analyze/state/packing.h \
	analyze/state/provider.c analyze/state/provider.h \
	analyze/state/ring.h \
	analyze/state/series.c analyze/state/series.h \
	analyze/state/settings.c analyze/state/settings.h \
	analyze/state/tap_losses.c analyze/state/tap_losses.h \
	analyze/state/values.h
include_HEADERS += analyze/state/hopstitch_provider.h
EXTRA_DIST += analyze/state/python/support.py

if CPYTHON
pkglib_LTLIBRARIES = python_provider.la
python_provider_la_SOURCES = \
	analyze/state/python/objects.c analyze/state/python/objects.h \
	analyze/state/python/script.c
python_provider_la_CPPFLAGS = $(AM_CPPFLAGS) $(patsubst -I%,-isystem%,$(CPYTHON_CFLAGS))
python_provider_la_CFLAGS = $(AM_CFLAGS) -fvisibility=hidden -shared
python_provider_la_LDFLAGS = -module -avoid-version -shared
python_provider_la_LIBADD = $(CPYTHON_LIBS)
PYTHON_MODULE_FOLDER = "$(pkglibdir)"
else
PYTHON_MODULE_FOLDER = NULL
endif

BUILT_SOURCES += analyze/state/python/support.inc analyze/state/python/places.h
CLEANFILES += analyze/state/python/support.inc analyze/state/python/places.h

analyze/state/python/support.inc: analyze/state/python/support.py
	$(AM_V_GEN)$(MKDIR_P) $(@D) && od -An -v -tu1 $< | sed 's/[0-9][0-9]*/&,/g' >$@

analyze/state/python/places.h: config.status
	$(AM_V_GEN)$(MKDIR_P) $(@D) && printf '#define %s\n' 'PYTHON_MODULE_FOLDER $(PYTHON_MODULE_FOLDER)' \
		'PYTHON_PROGRAM "$(CPYTHON_PREFIX)/bin/python$(CPYTHON_VERSION)"' >$@
