/* Orders: their list, one with its messages, their ties to journeys, and what latency costs. */
#include "store/query/orders.h"

#include <string.h>

#include "base/memory.h"
#include "base/units.h"
#include "web/api/api.h"
#include "web/api/journey_json.h"
#include "web/api/journey_lookup.h"
#include "web/api/paging.h"
#include "web/api/shapes.h"

enum { MAX_ORDER_MESSAGES = 10000 };

static int conclude(struct request *request, int result)
{
    return result == DATABASE_AWAY ? database_missed(request, "anything about orders") : result;
}

static int add_rows(struct request *request, const char *key, const char *sql, const char *const *parameters,
                    size_t count)
{
    return conclude(request,
                    database_items(request, sql, parameters, count, cJSON_AddArrayToObject(request->json, key)));
}

/* Makes the statement's row the answer. */
static int reply_row(struct request *request, const char *sql, const char *const *parameters, size_t count)
{
    PGresult *rows;
    if (conclude(request, database_rows(request, sql, parameters, count, &rows)))
        return -1;
    cJSON *row = PQntuples(rows) ? database_json(rows, 0) : NULL;
    PQclear(rows);
    if (!row)
        return refuse(request, MHD_HTTP_NOT_FOUND, "that order is not stored; it may have passed its retention");
    reply_json(request, row);
    return 0;
}

static int add_gaps(struct request *request, const struct period *period)
{
    const struct digits from = digits_of(period->from_ns), to = digits_of(period->to_ns);
    return add_rows(request, "gaps", STORAGE_GAPS, (const char *[]){from.text, to.text}, 2);
}

int api_orders(struct request *request)
{
    static const char *const sorts[] = {"time", "ack", "first_fill", "quantity", "filled", "symbol", NULL};
    static const char *const outcomes[] = {"open", "filled", "cancelled", "rejected", "expired", NULL};
    const char *id = request_parameter(request, "id");
    const bool has_period = !id || request_parameter(request, "from") || request_parameter(request, "to");
    struct period period = {0, TIME_LIMIT};
    struct paging paging;
    const struct stream_settings *stream;
    int outcome;
    if ((has_period && period_read(request, &period)) || paging_read(request, sorts, 50, &paging) ||
        request_choice(request, "outcome", outcomes, &outcome) || stream_read(request, &stream))
        return -1;
    if (id && !request_parameter(request, "from"))
        period.from_ns = 0;
    const struct digits from = digits_of(period.from_ns), to = digits_of(period.to_ns);
    const struct digits offset = digits_of((int64_t)paging.offset), limit = digits_of((int64_t)paging.limit);
    const char *parameters[ORDER_LIST_PARAMETERS] = {
        [ORDER_LIST_ID] = id,
        [ORDER_LIST_FROM] = from.text,
        [ORDER_LIST_TO] = to.text,
        [ORDER_LIST_OUTCOME] = request_parameter(request, "outcome"),
        [ORDER_LIST_STREAM] = stream ? stream->name : NULL,
        [ORDER_LIST_SESSION] = request_parameter(request, "session"),
        [ORDER_LIST_SYMBOL] = request_parameter(request, "symbol"),
        [ORDER_LIST_SEARCH] = paging.search,
        [ORDER_LIST_SORT] = sorts[paging.sort],
        [ORDER_LIST_DESCENDING] = paging.descending ? "true" : "false",
        [ORDER_LIST_OFFSET] = offset.text,
        [ORDER_LIST_LIMIT] = limit.text,
    };
    if (reply_row(request, id ? ORDERS_WITH_ID : ORDERS_OF_PERIOD, parameters, COUNT_OF(parameters)))
        return -1;
    size_t total = (size_t)integer_member(request->json, "total"), end;
    cJSON_DeleteItemFromObjectCaseSensitive(request->json, "total");
    return paging_describe(request, &paging, total, request->json, &end) ?: add_gaps(request, &period);
}

/* A key is NUMBER~APPLIANCE. This cuts it in two, leaving the number as the argument. */
static const char *split_key(struct request *request)
{
    char *appliance = request->argument;
    int64_t number;
    if (parse_integer(strsep(&appliance, "~"), &number) && appliance &&
        !appliance[strspn(appliance, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-")])
        return appliance;
    refuse(request, MHD_HTTP_NOT_FOUND, "that is no order's key; to search by ID, use /api/v1/orders?id=");
    return NULL;
}

int api_order(struct request *request)
{
    const struct digits most = digits_of(MAX_ORDER_MESSAGES);
    const char *appliance = split_key(request), *parameters[] = {request->argument, appliance, most.text};
    return appliance ? reply_row(request, ONE_ORDER, parameters, COUNT_OF(parameters)) : -1;
}

int api_order_journeys(struct request *request)
{
    const struct path_list *paths = request->web->content.paths;
    int64_t timeout_ns = 0;
    for (size_t i = 0; i < paths->count; i++)
        timeout_ns = max_ns(timeout_ns, paths->items[i].timeout_ns);
    const struct digits timeout = digits_of(timeout_ns);
    const char *appliance = split_key(request), *parameters[] = {request->argument, appliance, timeout.text};
    if (!appliance)
        return -1;
    cJSON *journeys = cJSON_CreateArray();
    const int result = conclude(request, journeys_from_database(request, SELECT_JOURNEYS(JOURNEYS_OF_ORDER), parameters,
                                                                COUNT_OF(parameters), journeys));
    return reply_list(request, "journeys", journeys, MAX_ORDER_MESSAGES, result);
}

int api_journey_orders(struct request *request)
{
    struct found_journey found;
    int result = -1;
    if (journey_look_up(request, &found)) {
        char *steps = cJSON_PrintUnformatted(member(found.journey, "steps"));
        result = add_rows(request, "orders", ORDERS_OF_JOURNEY, (const char *[]){found.scope.path->name, steps}, 2);
        free(steps);
    }
    cJSON_Delete(found.together);
    return result;
}

int api_cost(struct request *request)
{
    struct scope scope;
    if (scope_read(request, &scope))
        return -1;
    period_widen(&scope.period, NS_PER_S);
    period_describe(request->json, &scope.period);
    const struct digits from = digits_of(scope.period.from_ns), to = digits_of(scope.period.to_ns);
    const struct hop_name hop = hop_name(scope.path, scope.hop);
    char *where = scope_where_json(&scope);
    const char *parameters[] = {scope.path->name, hop.text, from.text, to.text, where};
    const int result = add_rows(request, "bands", LATENCY_COST, parameters, COUNT_OF(parameters));
    free(where);
    return result ?: add_gaps(request, &scope.period);
}
