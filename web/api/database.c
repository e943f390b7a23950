#include "web/api/database.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/json_text.h"
#include "base/log.h"
#include "base/memory.h"
#include "web/api/fleet.h"
#include "web/api/shapes.h"

#define MINUTE_NS (60 * NS_PER_S)

enum { MAX_QUERY_PARAMETERS = 12 };

struct store_status database_status(const struct web *web)
{
    struct store_status status = {.first_ns = TIME_NONE, .last_ns = TIME_NONE};
    if (web->fleet)
        status = fleet_status(web).store;
    else if (web->content.store)
        store_read_status(web->content.store, &status);
    else
        error_set(&status.error, "nothing is being stored");
    return status;
}

struct digits digits_of(int64_t number)
{
    struct digits digits;
    snprintf(digits.text, sizeof digits.text, "%" PRId64, number);
    return digits;
}

/* A request's queries share its time. */
static int64_t time_left_ns(const struct request *request)
{
    return max_ns(request->began_ns + request->web->settings.query_timeout_ns - clock_steady_ns(), NS_PER_MS);
}

const char *appliance_name(const struct web *web)
{
    return web->content.store && !web->fleet ? store_name(web->content.store) : web->content.name;
}

static const char *appliance_of(const struct web *web)
{
    return web->fleet ? NULL : appliance_name(web);
}

/* A hub has no memory to turn to, and an answer without a shard would look like low traffic. */
static int away(struct request *request, const struct error *why)
{
    return request->web->fleet ? refuse(request, MHD_HTTP_SERVICE_UNAVAILABLE, "%s", why->text) : DATABASE_AWAY;
}

static int check_up(struct request *request)
{
    struct store_status status = database_status(request->web);
    return status.up ? 0 : away(request, &status.error);
}

int database_conclude(struct request *request, enum query_outcome outcome, const struct error *err)
{
    /* A server that has frozen looks slow at first. */
    int result = outcome == QUERY_DONE ? 0 : check_up(request);
    if (result)
        return result;
    switch (outcome) {
    case QUERY_DONE:
        return 0;
    case QUERY_DOWN:
    case QUERY_SHARD_DOWN:
        return away(request, err);
    case QUERY_BUSY:
        return refuse_busy(request, 1, "the database is busy with other queries");
    case QUERY_TIMEOUT:
        return refuse(request, MHD_HTTP_UNPROCESSABLE_CONTENT,
                      "the query ran past its limit of %s (web.query_timeout); ask about a shorter period",
                      format_duration(request->web->settings.query_timeout_ns).text);
    case QUERY_UNANSWERABLE:
        return refuse(request, MHD_HTTP_UNPROCESSABLE_CONTENT, "%s", err->text);
    default:
        log_warning("%.200s: %s", request->url, err->text);
        return refuse(request, MHD_HTTP_INTERNAL_SERVER_ERROR, "the database refused the query: %s", err->text);
    }
}

int database_rows(struct request *request, const char *sql, const char *const *parameters, size_t count,
                  PGresult **rows)
{
    const struct web *web = request->web;
    const char *all[1 + MAX_QUERY_PARAMETERS] = {appliance_of(web)};
    memcpy(all + 1, parameters, count * sizeof *all);
    struct query query = {
        .sql = sql, .parameter_count = 1 + count, .parameters = all, .limit_ns = time_left_ns(request)};
    struct error err;
    return check_up(request) ?: database_conclude(request, store_query(web->content.store, &query, rows, &err), &err);
}

/* NOLINTNEXTLINE(misc-no-recursion): cJSON limits the depth. */
static void keep_long_numbers(cJSON *item)
{
    /* cJSON prints 15 digits, and a stream's `offset` can have 19. */
    if (cJSON_IsNumber(item) && fabs(item->valuedouble) >= 1e15)
        item->type = cJSON_Raw;
    for (cJSON *child = item->child; child; child = child->next)
        keep_long_numbers(child);
}

cJSON *database_json(const PGresult *rows, int row)
{
    cJSON *json = json_parse_exactly(PQgetvalue(rows, row, 0), PQgetlength(rows, row, 0));
    if (json)
        keep_long_numbers(json);
    return json;
}

int database_items(struct request *request, const char *sql, const char *const *parameters, size_t count, cJSON *items)
{
    PGresult *rows = NULL;
    int result = database_rows(request, sql, parameters, count, &rows);
    if (result)
        return result;
    for (int row = 0; row < PQntuples(rows); row++)
        cJSON_AddItemToArray(items, database_json(rows, row));
    PQclear(rows);
    return 0;
}

int database_missed(struct request *request, const char *what)
{
    struct store_status status = database_status(request->web);
    return refuse(request, MHD_HTTP_SERVICE_UNAVAILABLE, "%s needs the database, which is down: %s", what,
                  status.up ? "it has just stopped answering" : status.error.text);
}

int reply_list(struct request *request, const char *key, cJSON *items, int64_t limit, int result)
{
    if (result >= 0) {
        json_add_text(request->json, "source", result == DATABASE_AWAY ? "memory" : "database");
        cJSON_AddBoolToObject(request->json, "more", cJSON_GetArraySize(items) > limit);
        for (cJSON *list = cJSON_AddArrayToObject(request->json, key); limit && items->child; limit--)
            cJSON_AddItemToArray(list, cJSON_DetachItemViaPointer(items, items->child));
    }
    cJSON_Delete(items);
    return result < 0 ? -1 : 0;
}

/* Of earlier seconds, memory may have the late journeys alone, whose latencies are not the second's. */
static int64_t whole_from_ns(struct request *request, const struct scope *scope)
{
    const struct glance *glance = request_glance(request);
    const int64_t dropped_ns = recent_dropped_until(request->web->recent, scope->path_index);
    const int64_t from_ns = max_ns(dropped_ns + 1, max_ns(glance->began_ns, 0) / NS_PER_S * NS_PER_S);
    /* After the clock was set back, neither bound says anything about the present. */
    return !path_finishes_early(scope->path) ? 0 : from_ns <= glance->health.time_ns ? from_ns : glance->stepped_ns;
}

static void read_memory(struct request *request, const struct scope *scope, const struct part_reader *reader)
{
    const int64_t from_ns = max_ns(scope->period.from_ns, whole_from_ns(request, scope));
    struct loan loan = shelf_borrow(recent_shelf(request->web->recent, SHELF_INTERVALS), scope->path_index, from_ns,
                                    scope->period.to_ns);
    for (size_t i = 0; i < loan.count; i++) {
        const struct interval *interval = (const struct interval *)loan.records[i]->payload;
        if ((interval->second + 1) * NS_PER_S <= from_ns)
            continue;
        for (const struct interval_hop *hop = interval->hops; hop < interval->hops + interval->hop_count; hop++) {
            if (!reader->every_hop && hop->hop != scope->hop)
                continue;
            struct part part = {
                .time_ns = interval->second * NS_PER_S,
                .hop = hop->hop,
                .coarse = hop->coarse,
                .error_ns = hop->error_ns,
                .histogram = &hop->histogram,
            };
            reader->visit(reader->context, &part);
        }
    }
    loan_return(&loan);
}

struct translation {
    const struct path_settings *path;
    const struct part_reader *reader;
};

/* A stored hop that the path no longer has is passed over. */
static void visit_stored(void *context, const struct histogram_part *stored)
{
    const struct translation *translation = context;
    const struct step_settings *steps = translation->path->steps;
    const bool whole = stored->total || translation->reader->outcomes;
    size_t total = translation->path->step_count - 1, hop = whole ? total : 0;
    while (hop < total &&
           (strcmp(steps[hop].name, stored->from_step) != 0 || strcmp(steps[hop + 1].name, stored->to_step) != 0))
        hop++;
    struct part part = {stored->time_ns, hop, stored->value, stored->coarse, stored->error_ns, &stored->histogram};
    if (hop < total || whole)
        translation->reader->visit(translation->reader->context, &part);
}

static enum query_outcome query_stored(const struct web *web, const struct scope *scope,
                                       const struct part_reader *reader, int64_t limit_ns, struct error *err)
{
    const struct path_settings *path = scope->path;
    bool named = !reader->every_hop && scope->hop + 1 < path->step_count;
    char *where = scope_where_json(scope);
    struct histogram_query query = {
        .appliance = appliance_of(web),
        .path = path->name,
        .from_step = named ? path->steps[scope->hop].name : NULL,
        .to_step = named ? path->steps[scope->hop + 1].name : NULL,
        .every_hop = reader->every_hop,
        .outcomes = reader->outcomes,
        .from_ns = scope->period.from_ns,
        .to_ns = scope->period.to_ns,
        .step_ns = reader->in_steps ? scope->period.step_ns : 0,
        .dimensions = where,
        .by = reader->grouped ? path->dimensions[reader->by] : NULL,
        .limit_ns = limit_ns,
    };
    struct translation translation = {path, reader};
    enum query_outcome outcome = store_read_histograms(web->content.store, &query, visit_stored, &translation, err);
    free(where);
    return outcome;
}

static enum query_outcome query_piece(struct request *request, struct scope scope, struct part_reader reader,
                                      struct period piece, struct error *err)
{
    scope.period = piece;
    reader.in_steps = piece.step_ns != 0;
    return query_stored(request->web, &scope, &reader, time_left_ns(request), err);
}

/*
 * A value's seconds can be gone with their journeys, and the database would then take the whole minute unasked. So a
 * part of a minute is asked for second by second, which fails instead, and the period is widened to say so.
 */
static enum query_outcome query_with_exact_ends(struct request *request, struct scope *scope,
                                                const struct part_reader *reader, struct error *err)
{
    struct period *period = &scope->period;
    enum query_outcome outcome = QUERY_DONE;
    for (int64_t from_ns = period->from_ns, to_ns; outcome == QUERY_DONE && from_ns < period->to_ns; from_ns = to_ns) {
        int64_t minute_ns = from_ns - from_ns % MINUTE_NS;
        to_ns = period->to_ns - period->to_ns % MINUTE_NS;
        bool whole_minutes = from_ns == minute_ns && from_ns < to_ns;
        to_ns = whole_minutes ? to_ns : min_ns(minute_ns + MINUTE_NS, period->to_ns);
        outcome =
            query_piece(request, *scope, *reader, (struct period){from_ns, to_ns, whole_minutes ? 0 : NS_PER_S}, err);
        if (outcome != QUERY_UNANSWERABLE || whole_minutes)
            continue;
        to_ns = minute_ns + MINUTE_NS;
        period->from_ns = min_ns(period->from_ns, minute_ns);
        period->to_ns = max_ns(period->to_ns, to_ns);
        outcome = query_piece(request, *scope, *reader, (struct period){minute_ns, to_ns}, err);
    }
    return outcome;
}

static size_t count_named_dimensions(const struct scope *scope, const struct part_reader *reader)
{
    size_t count = 0;
    for (size_t i = 0; i < MAX_DIMENSIONS; i++)
        count += scope->where[i] || (reader->grouped && reader->by == i);
    return count;
}

static int read_stored(struct request *request, struct scope *scope, const struct part_reader *reader)
{
    struct error err;
    int result = check_up(request);
    if (result)
        return result;
    enum query_outcome outcome = !reader->in_steps && count_named_dimensions(scope, reader) == 1
                                     ? query_with_exact_ends(request, scope, reader, &err)
                                     : query_stored(request->web, scope, reader, time_left_ns(request), &err);
    return database_conclude(request, outcome, &err);
}

/* What was captured live since the start has no other author, so the database can hold no more of it than memory. */
static bool memory_has_all(struct request *request, const struct scope *scope)
{
    const struct period *period = &scope->period;
    const struct web *web = request->web;
    int64_t began_ns = request_glance(request)->began_ns;
    return !web->content.replay && began_ns != TIME_NONE && period->from_ns > max_ns(began_ns, web->started_ns) &&
           period->from_ns > recent_dropped_until(web->recent, scope->path_index);
}

int64_t finest_step_ns(const struct web *web, const struct period *period)
{
    struct store_status store = database_status(web);
    int64_t from_ns = max_ns(period->from_ns, store.first_ns);
    if (!store.up || from_ns >= period->to_ns)
        return NS_PER_S;
    return from_ns < store.minutes_from_ns   ? 3600 * NS_PER_S
           : from_ns < store.seconds_from_ns ? 60 * NS_PER_S
                                             : NS_PER_S;
}

int parts_read(struct request *request, struct scope *scope, const struct part_reader *reader)
{
    if (!scope->period.step_ns)
        period_widen(&scope->period, finest_step_ns(request->web, &scope->period));
    /* Memory has only the histograms of all journeys together. */
    bool by_value = count_named_dimensions(scope, reader) > 0;
    int result = !by_value && memory_has_all(request, scope) ? DATABASE_AWAY : read_stored(request, scope, reader);
    if (result != DATABASE_AWAY)
        return result;
    if (by_value)
        return database_missed(request, "latency by a dimension's value");
    scope->period.from_memory = true;
    read_memory(request, scope, reader);
    return 0;
}

static void add_to_its_hop(void *tallies, const struct part *part)
{
    tally_add((struct tally *)tallies + part->hop, part->histogram, part->coarse, part->error_ns);
}

/* Frees the tallies. */
static void add_tallied_hops(cJSON *answer, const struct scope *scope, struct tally *tallies)
{
    struct hop_figures figures[MAX_STEPS];
    for (size_t hop = 0; hop < MAX_STEPS; hop++) {
        figures[hop] = hop_figures_of(&tallies[hop]);
        tally_free(&tallies[hop]);
    }
    add_hops(answer, scope->path, figures, scope->period.to_ns - scope->period.from_ns);
}

int parts_describe_hops(struct request *request, struct scope *scope, cJSON *answer)
{
    struct tally tallies[MAX_STEPS] = {0};
    struct part_reader reader = {.every_hop = true, .visit = add_to_its_hop, .context = tallies};
    if (parts_read(request, scope, &reader)) {
        /* The refusal has freed `answer`. */
        for (size_t hop = 0; hop < MAX_STEPS; hop++)
            tally_free(&tallies[hop]);
        return -1;
    }
    period_describe(answer, &scope->period);
    add_tallied_hops(answer, scope, tallies);
    return 0;
}

int stored_describe_hops(const struct web *web, const struct scope *scope, int64_t limit_ns, cJSON *answer,
                         struct error *err)
{
    struct tally tallies[MAX_STEPS] = {0};
    struct part_reader reader = {.every_hop = true, .visit = add_to_its_hop, .context = tallies};
    enum query_outcome outcome = query_stored(web, scope, &reader, limit_ns, err);
    add_tallied_hops(answer, scope, tallies);
    return outcome == QUERY_DONE ? 0 : -1;
}
