libhopstitch_a_SOURCES += \
	collector/lookups/answer_log.c collector/lookups/answer_log.h \
	collector/lookups/csv.c collector/lookups/csv.h \
	collector/lookups/fixed_table.c collector/lookups/fixed_table.h \
	collector/lookups/key.h \
	collector/lookups/learnt_table.c collector/lookups/learnt_table.h \
	collector/lookups/lookup_settings.c collector/lookups/lookup_settings.h \
	collector/lookups/lookups.c collector/lookups/lookups.h \
	collector/lookups/lookups_setup.c \
	collector/lookups/lookups_state.h
