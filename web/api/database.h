/* The database, as a handler sees it: it may be away, and then memory has to do. */
#pragma once

#include <stdbool.h>

#include "store/query/query.h"
#include "store/store.h"
#include "web/api/scope.h"

/* Beside 0 for done and -1 for refused. */
enum { DATABASE_AWAY = 1 };

/* With no store, it is down and says so. */
struct store_status database_status(const struct web *web);
/* What its results are stored under. */
const char *appliance_name(const struct web *web);

#define OF_APPLIANCE "($1::text IS NULL OR appliance = $1)"

/* $1 is the appliance's name, null on a hub, and `parameters` are $2 and on. With 0, the caller has `rows` to PQclear.
 */
int database_rows(struct request *request, const char *sql, const char *const *parameters, size_t count,
                  PGresult **rows);
/* Makes 0, DATABASE_AWAY or a refusal of how a query went. */
int database_conclude(struct request *request, enum query_outcome outcome, const struct error *err);
/* A row that is one JSON value, with every digit of its numbers. */
cJSON *database_json(const PGresult *rows, int row);
/* As database_rows, but adds such rows to the array `items`. */
int database_items(struct request *request, const char *sql, const char *const *parameters, size_t count, cJSON *items);
/* Refuses with 503. `what` is the subject of "needs the database". */
int database_missed(struct request *request, const char *what);
/* Answers with up to `limit` of `items`, which it frees. `result` is that of the attempt to read the database. */
int reply_list(struct request *request, const char *key, cJSON *items, int64_t limit, int result);

struct digits {
    char text[24];
};

struct digits digits_of(int64_t number);

/* A part of a hop's histogram, valid during the call. */
struct part {
    int64_t time_ns;
    size_t hop;
    const char *value; /* of the dimension `by` */
    bool coarse;
    int64_t error_ns;
    const struct sparse_histogram *histogram;
};

struct part_reader {
    bool every_hop; /* and not only the scope's */
    bool outcomes;  /* counts of journeys in place of latencies; see store/values/outcomes.h. Only if grouped */
    bool in_steps;  /* no part may cross a multiple of the period's step */
    bool grouped;
    size_t by; /* a dimension, if grouped */
    void (*visit)(void *context, const struct part *part);
    void *context;
};

/* A second; or a minute or an hour, if retention has dropped the finer histograms of some of the period. */
int64_t finest_step_ns(const struct web *web, const struct period *period);
/* Visits the scope's histograms in order of time, and notes in its period where they came from. */
int parts_read(struct request *request, struct scope *scope, const struct part_reader *reader);
/* Each hop and then the total over the scope, as `period`, `hops` and `total`. */
int parts_describe_hops(struct request *request, struct scope *scope, cJSON *answer);
/* `hops` and `total` alone, from the database and outside any request. */
int stored_describe_hops(const struct web *web, const struct scope *scope, int64_t limit_ns, cJSON *answer,
                         struct error *err);
