/* Journeys by region. */
#include <string.h>

#include "base/memory.h"
#include "web/api/api.h"
#include "web/api/journey_json.h"
#include "web/api/shapes.h"
#include "web/history/picks.h"

enum order { ORDER_SLOWEST, ORDER_NEWEST };
enum { ANY_STATUS = -1 };

static const char *const orders[] = {"slowest", "newest", NULL};

struct region {
    struct scope scope;
    int64_t min_ns, max_ns, limit;
    int status, order;
};

struct ranking {
    size_t count;
    struct ranked {
        int64_t score;
        struct record *record;
    } * items;
};

static void rank(struct ranking *ranking, struct record *record, int64_t score)
{
    if (!(ranking->count & (ranking->count - 1)))
        ranking->items = must_realloc(ranking->items, 2 * ranking->count + 1, sizeof *ranking->items);
    ranking->items[ranking->count++] = (struct ranked){score, record_share(record)};
}

static int highest_first(const void *first, const void *second)
{
    const struct ranked *a = first, *b = second;
    return (a->score < b->score) - (a->score > b->score);
}

/* One more than `limit`, to show that there are more. Frees the ranking. */
static void add_highest(cJSON *journeys, struct ranking *ranking, int64_t limit)
{
    if (ranking->count)
        qsort(ranking->items, ranking->count, sizeof *ranking->items, highest_first);
    for (size_t i = 0; i < ranking->count; i++) {
        if (i <= (size_t)limit)
            cJSON_AddItemToArray(journeys, journey_from_memory(ranking->items[i].record));
        record_release(ranking->items[i].record);
    }
    free(ranking->items);
}

static void list_from_memory(struct web *web, const struct region *region, cJSON *journeys)
{
    const struct scope *scope = &region->scope;
    /* As list_journeys() has it: those that never finished have no total to be sorted by. */
    bool total = scope->hop + 1 == scope->path->step_count;
    bool unfinished = region->status == STATUS_FILTERED || region->status == STATUS_LOST;
    bool slowest = region->order == ORDER_SLOWEST && !(total && unfinished);
    bool needs_hop = slowest || !total || region->min_ns != INT64_MIN || region->max_ns != INT64_MAX;
    struct ranking ranking = {0};
    struct loan loan = shelf_borrow(recent_shelf(web->recent, SHELF_JOURNEYS), scope->path_index, scope->period.from_ns,
                                    scope->period.to_ns);
    for (size_t i = 0; i < loan.count; i++) {
        const struct journey_batch *one = &picked_journey_of(loan.records[i])->one;
        int64_t latency_ns = 0;
        bool inside = journey_hop_ns(one, 0, scope->hop, &latency_ns) && latency_ns >= region->min_ns &&
                      latency_ns <= region->max_ns;
        if ((inside || !needs_hop) && (region->status == ANY_STATUS || region->status == one->journeys->status) &&
            scope_takes_journey(scope, one, 0))
            rank(&ranking, loan.records[i], slowest ? latency_ns : one->times_ns[0]);
    }
    loan_return(&loan);
    add_highest(journeys, &ranking, region->limit);
}

static int list_from_database(struct request *request, const struct region *region, cJSON *journeys)
{
    static const char sql[] = SELECT_JOURNEYS(
        "list_journeys(appliance => $1, path => $2, hop => $3, since_ns => $4, until_ns => $5, dimensions => $6, "
        "min_ns => $7, max_ns => $8, status => $9, sort => $10, max_rows => $11)");
    const struct scope *scope = &region->scope;
    struct hop_name hop = hop_name(scope->path, scope->hop);
    char *where = scope_where_json(scope);
    struct digits from = digits_of(scope->period.from_ns), to = digits_of(scope->period.to_ns);
    struct digits rows = digits_of(region->limit + 1);
    const char *parameters[] = {
        scope->path->name,
        hop.text,
        from.text,
        to.text,
        where,
        request_parameter(request, "min_ns"),
        request_parameter(request, "max_ns"),
        request_parameter(request, "status"),
        orders[region->order],
        rows.text,
    };
    int result = journeys_from_database(request, sql, parameters, COUNT_OF(parameters), journeys);
    free(where);
    return result;
}

static int read_region(struct request *request, struct region *region)
{
    const char *statuses[STATUSES + 1] = {0};
    for (int status = 0; status < STATUSES; status++)
        statuses[status] = journey_status_name(status);
    *region = (struct region){.min_ns = INT64_MIN, .max_ns = INT64_MAX, .status = ANY_STATUS};
    return scope_read(request, &region->scope) || limit_read(request, &region->limit) ||
           request_integer(request, "min_ns", -TIME_LIMIT, TIME_LIMIT, &region->min_ns) ||
           request_integer(request, "max_ns", -TIME_LIMIT, TIME_LIMIT, &region->max_ns) ||
           request_choice(request, "status", statuses, &region->status) ||
           request_choice(request, "order", orders, &region->order);
}

int api_path_journeys(struct request *request)
{
    struct region region;
    if (read_region(request, &region))
        return -1;
    cJSON *journeys = cJSON_CreateArray();
    int result = region.scope.path->keep == KEEP_NONE ? DATABASE_AWAY : list_from_database(request, &region, journeys);
    if (result == DATABASE_AWAY)
        list_from_memory(request->web, &region, journeys);
    return reply_list(request, "journeys", journeys, region.limit, result);
}
