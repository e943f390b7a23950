/* Reading the database from any thread, over a few shared read-only connections. docs/sql.md names what is there. */
#pragma once

#include <libpq-fe.h>
#include <stdbool.h>

#include "base/error.h"
#include "base/histogram.h"

struct store;

enum { QUERY_CONNECTIONS = 4 };

enum query_outcome {
    QUERY_DONE,
    QUERY_DOWN,         /* the database cannot be reached */
    QUERY_SHARD_DOWN,   /* it is a hub, and cannot reach the shard that the error names */
    QUERY_BUSY,         /* every connection stayed in use */
    QUERY_TIMEOUT,      /* it was cancelled at its time limit */
    QUERY_UNANSWERABLE, /* the stored data cannot answer it, and the error says why */
    QUERY_FAILED,       /* the database refused it */
};

/* One statement. Each connection prepares it once, so keep values in the parameters. */
struct query {
    const char *sql; /* the schema `hopstitch` is on the search path, and the time zone is UTC */
    size_t parameter_count;
    const char *const *parameters; /* text, or NULL for null */
    int64_t limit_ns;              /* for all of it, waiting and connecting included. 0: ten seconds */
    bool binary;                   /* the format of the rows */
};

/* With QUERY_DONE the caller has `rows` to PQclear; otherwise `err` has the cause. */
enum query_outcome store_query(struct store *store, const struct query *query, PGresult **rows, struct error *err);

struct histogram_query {
    const char *appliance; /* NULL: all of them */
    const char *path;
    const char *from_step, *to_step; /* both NULL: the total */
    bool every_hop;                  /* in place of those: each hop, and the total */
    bool outcomes;                   /* in place of any hop: counts of journeys, as store/values/outcomes.h has them */
    int64_t from_ns, to_ns;          /* widened to whole seconds */
    int64_t step_ns;        /* whole seconds: no part crosses a multiple of it. 0: any. Minutes and hours are quicker */
    const char *dimensions; /* a JSON object of the values that journeys must have, or NULL */
    const char *by;         /* a dimension whose value each part must give, or NULL */
    int64_t limit_ns;
};

/* Parts add up: several may have the same time, hop and value. */
struct histogram_part {
    int64_t time_ns; /* its start */
    const char *from_step, *to_step;
    bool total, coarse;
    int64_t error_ns;  /* the largest error bar, or ERROR_UNKNOWN */
    const char *value; /* of `by`; NULL where the journeys had none */
    struct sparse_histogram histogram;
};

/* Visits the fewest stored histograms that cover the period, in order of time. A part is valid during its call. */
enum query_outcome store_read_histograms(struct store *store, const struct histogram_query *query,
                                         void (*visit)(void *context, const struct histogram_part *part), void *context,
                                         struct error *err);
