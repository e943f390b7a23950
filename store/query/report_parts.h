/* What a report reads beside the histograms. sql/definitions/report.sql describes each part. */
#pragma once

#include <cJSON.h>

#include "store/query/query.h"

enum report_part {
    REPORT_DATABASE,
    REPORT_BLIND,
    REPORT_OUTCOMES,
    REPORT_FEEDS,
    REPORT_ALERTS,
    REPORT_CLOCKS,
};

struct report_scope {
    const char *appliance; /* NULL: all of them */
    int64_t from_ns, to_ns;
    int64_t rows;           /* the most in a list */
    int64_t clock_limit_ns; /* for REPORT_CLOCKS */
    const char *path;       /* these two for REPORT_OUTCOMES */
    int64_t step_ns;
    int64_t limit_ns; /* of each query */
};

/* With QUERY_DONE the caller has `json` to delete. Its numbers are exact, as json_parse_exactly gives them. */
enum query_outcome store_read_report_part(struct store *store, enum report_part part, const struct report_scope *scope,
                                          cJSON **json, struct error *err);
