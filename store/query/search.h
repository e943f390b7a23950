/* The statements of a search for journeys, as sql/definitions/searching.sql answers it. */
#pragma once

#include "base/error.h"
#include "base/json.h"

/* Their parameters, from $1 on. Any may be null. SEARCH_GAPS takes those before SEARCH_ID. */
enum {
    SEARCH_APPLIANCE,
    SEARCH_FIELDS,
    SEARCH_PATH,
    SEARCH_SINCE,
    SEARCH_UNTIL,
    SEARCH_ID,
    SEARCH_ROWS,
    SEARCH_PARAMETERS
};

#define SEARCH_ARGUMENTS "appliance => $1, fields => $2, path => $3, since_ns => $4, until_ns => $5"
/* Gives rows of the view `journeys`. */
#define SEARCH_JOURNEYS "search_journeys(" SEARCH_ARGUMENTS ", id => $6, max_rows => $7)"

/* A JSON object for each, with the columns of the view `journeys` and instants as text. */
#define SEARCH_JOURNEYS_AS_JSON                                                                                     \
    "SELECT json_build_object('time_ns', time_ns::text, 'path', path, 'message_id', message_id, 'status', status, " \
    "'reason', reason, 'total_ns', total_ns, 'error_ns', error_ns, 'coarse', coarse, 'dimensions', dimensions, "    \
    "'fields', fields, 'steps', steps, 'ids', ids, 'times_ns', times_ns::text[], 'hops_ns', hops_ns, "              \
    "'errors_ns', errors_ns, 'inferred', inferred, 'inferred_hops', inferred_hops, 'appliance', appliance) "        \
    "FROM " SEARCH_JOURNEYS

/* A JSON object for each period in which the search may miss journeys. */
#define SEARCH_GAPS                                                                                        \
    "SELECT json_build_object('cause', cause, 'path', of_path, 'from', from_ns::text, 'to', to_ns::text, " \
    "'appliance', of_appliance) FROM search_gaps(" SEARCH_ARGUMENTS ")"

/* The last second that has journeys, in nanoseconds, for an appliance and a path that may be null. */
#define SEARCH_LAST_SECOND                                      \
    "SELECT to_ns(coalesce(max(last_time), now())) FROM paths " \
    "WHERE appliance = coalesce($1, appliance) AND path = coalesce($2, path)"

/* Adds NAME=VALUE, from any bytes, to the object that is SEARCH_FIELDS. */
int search_add_condition(cJSON *fields, const char *condition, struct error *err);
/* Why a row of SEARCH_GAPS may lack journeys, to be followed by its period. */
const char *search_gap_meaning(const char *cause);
