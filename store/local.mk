libhopstitch_a_SOURCES += \
	store/alert_notes.c store/alert_notes.h \
	store/batch.c store/batch.h \
	store/chunks.c store/chunks.h \
	store/commit.c store/commit.h \
	store/data_dir.c store/data_dir.h \
	store/database.c store/database.h \
	store/draft.c store/draft.h \
	store/feed_overlap.c store/feed_overlap.h \
	store/feed_rows.c store/feed_rows.h \
	store/health_rows.c store/health_rows.h \
	store/hub.c store/hub.h \
	store/intake.c store/intake.h \
	store/intervals.c store/intervals.h \
	store/lookup.c store/lookup.h \
	store/migrations.c store/migrations.h \
	store/overlap.c store/overlap.h \
	store/pool.c store/pool.h \
	store/printing.c store/printing.h \
	store/program.c store/program.h \
	store/query.h store/read_histograms.c \
	store/rows.c store/rows.h \
	store/server.c store/server.h \
	store/settings.c store/settings.h \
	store/spool.c store/spool.h \
	store/spool_files.c store/spool_files.h \
	store/store.c store/store.h \
	store/stored_second.c store/stored_second.h \
	store/turn.c store/turn.h \
	store/upkeep.c store/upkeep.h \
	store/wakeup.h \
	store/writer.c store/writer.h

nodist_libhopstitch_a_SOURCES += store/sql_files.c
CLEANFILES += store/sql_files.c
EXTRA_DIST += sql

sql_inputs = $(sort $(wildcard $(srcdir)/sql/0*.sql $(srcdir)/sql/hub/*.sql)) $(srcdir)/sql/grants.sql

store/sql_files.c: $(sql_inputs) $(srcdir)/sql/embed.sh
	$(AM_V_GEN)$(MKDIR_P) store && "$(srcdir)/sql/embed.sh" $(sql_inputs) >$@.new && mv $@.new $@

# The store with planted journeys for its input, for tests and benchmarks.
noinst_PROGRAMS += tests/store/plant
tests_store_plant_SOURCES = tests/store/plant.c tests/store/planted.c tests/store/planted.h

check_PROGRAMS += tests/store/spool
