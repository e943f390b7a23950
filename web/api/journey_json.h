/* Journeys as the API shows them, from memory or from the database, and the keys that name them. */
#pragma once

#include "web/api/database.h"

/* One from SHELF_JOURNEYS. */
cJSON *journey_from_memory(const struct record *record);

/* Selects JSON from `rows`, an SQL expression that gives rows of the view `journeys`. */
#define SELECT_JOURNEYS(rows)                                                                                    \
    "SELECT json_build_object('path', path, 'id', message_id, 'time', time_ns::text, 'status', status, "         \
    "'reason', reason, 'total_ns', total_ns, 'error_ns', error_ns, "                                             \
    "'coarse', origins @> '[{\"coarse\": true}]', 'dimensions', dimensions, 'fields', fields, "                  \
    "'inferred', inferred, "                                                                                     \
    "'steps', (SELECT json_agg(json_build_object('name', steps[n], 'id', ids[n], 'time', times_ns[n]::text, "    \
    "'offset_ns', times_ns[n] - time_ns, 'hop_ns', hops_ns[n], 'error_ns', errors_ns[n], "                       \
    "'inferred', n > 1 AND times_ns[n] IS NOT NULL AND steps[n - 1] || '->' || steps[n] = ANY (inferred_hops), " \
    "'correction_ns', coalesce(corrections_ns[n], 0), 'origin', origins->(n - 1)) ORDER BY n) "                  \
    "FROM generate_subscripts(steps, 1) AS n)) FROM " rows

/* As database_items, for SELECT_JOURNEYS. */
int journeys_from_database(struct request *request, const char *sql, const char *const *parameters, size_t count,
                           cJSON *journeys);

/* A key is PATH~START~MARK. The mark tells apart the journeys that started at one instant. */
struct journey_key {
    char path[NAME_BYTES];
    int64_t start_ns;
};

bool journey_key_parse(const char *text, struct journey_key *key);
bool journey_has_key(const cJSON *journey, const char *key);
/* For one of an alert's worst, of which only the first ID and the first and last times are known. */
void journey_add_alert_key(cJSON *worst, const char *path);
