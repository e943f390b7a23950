libhopstitch_a_SOURCES += \
	store/ingest/alert_notes.c store/ingest/alert_notes.h \
	store/ingest/batch.c store/ingest/batch.h \
	store/ingest/channel_rows.c store/ingest/channel_rows.h \
	store/ingest/chunks.c store/ingest/chunks.h \
	store/ingest/clock_errors.c store/ingest/clock_errors.h \
	store/ingest/commit.c store/ingest/commit.h \
	store/server/data_dir.c store/server/data_dir.h \
	store/database.c store/database.h \
	store/server/disk.c store/server/disk.h \
	store/ingest/draft.c store/ingest/draft.h \
	store/reimport/feed_overlap.c store/reimport/feed_overlap.h \
	store/ingest/feed_rows.c store/ingest/feed_rows.h \
	store/ingest/gap_notes.c store/ingest/gap_notes.h \
	store/ingest/health_rows.c store/ingest/health_rows.h \
	store/export/cursor.c store/export/cursor.h store/export/export.h store/export/follower.c \
	store/export/output_file.c store/export/output_file.h store/export/view.c \
	store/server/hub.c store/server/hub.h \
	store/identity/identity.c store/identity/identity.h \
	store/ingest/incident_rows.c store/ingest/incident_rows.h \
	store/ingest/intake.c store/ingest/intake.h \
	store/ingest/intervals.c store/ingest/intervals.h \
	store/reimport/lookup.c store/reimport/lookup.h \
	store/server/migrations.c store/server/migrations.h \
	store/ingest/order_rows.c store/ingest/order_rows.h \
	store/reimport/overlap.c store/reimport/overlap.h \
	store/query/orders.h \
	store/query/pool.c store/query/pool.h \
	store/query/printing.c store/query/printing.h \
	store/server/program.c store/server/program.h \
	store/query/report_parts.c store/query/report_parts.h \
	store/query/query.h store/query/read_histograms.c \
	store/query/search.c store/query/search.h \
	store/identity/renaming.c store/identity/renaming.h \
	store/server/retention.c store/server/retention.h \
	store/server/roll_up.c store/server/roll_up.h \
	store/ingest/rows.c store/ingest/rows.h \
	store/server/server.c store/server/server.h \
	store/settings.c store/settings.h \
	store/ingest/spool.c store/ingest/spool.h \
	store/ingest/spool_files.c store/ingest/spool_files.h \
	store/store.c store/store.h \
	store/reimport/stored_ranges.c store/reimport/stored_ranges.h \
	store/reimport/catalog.c store/reimport/catalog.h \
	store/server/upkeep.c store/server/upkeep.h \
	store/values/hop_samples.c store/values/hop_samples.h \
	store/values/outcomes.h \
	store/values/packed_values.c store/values/packed_values.h \
	store/values/second_values.c store/values/second_values.h \
	store/values/value_histograms.c store/values/value_histograms.h \
	store/values/value_rows.c store/values/value_rows.h \
	store/values/value_sieve.c store/values/value_sieve.h \
	store/values/value_sums.c store/values/value_sums.h \
	store/values/value_table.c store/values/value_table.h \
	store/wakeup.h \
	store/ingest/writer.c store/ingest/writer.h

nodist_libhopstitch_a_SOURCES += store/sql_files.c
CLEANFILES += store/sql_files.c
EXTRA_DIST += sql

# In the order of their use.
sql_subjects = packing values journeys histograms by_value percentiles league finding searching health channels runs \
	identity orders order_journeys captures arrivals overlap writing upkeep why_slow report shard
sql_inputs = $(srcdir)/sql/clear.sql $(sort $(wildcard $(srcdir)/sql/migrations/*.sql)) \
	$(sql_subjects:%=$(srcdir)/sql/definitions/%.sql) $(srcdir)/sql/hub/shards.sql $(srcdir)/sql/hub/functions.sql \
	$(srcdir)/sql/grants.sql

store/sql_files.c: $(sql_inputs) $(srcdir)/sql/embed.sh
	$(AM_V_GEN)$(MKDIR_P) store && "$(srcdir)/sql/embed.sh" $(sql_inputs) >$@.new && mv $@.new $@

# The store with planted journeys for its input, for tests and benchmarks.
noinst_PROGRAMS += tests/store/plant
tests_store_plant_SOURCES = tests/store/plant.c tests/store/planted.c tests/store/planted.h

check_PROGRAMS += tests/store/spool
