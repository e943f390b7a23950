/* A path's latency taken apart: by hop, and by what made its tail slow. */
#include "base/memory.h"
#include "web/api/api.h"
#include "web/api/database.h"

int api_hops(struct request *request)
{
    struct scope scope;
    return scope_read(request, &scope) ? -1 : parts_describe_hops(request, &scope, request->json);
}

int api_tail(struct request *request)
{
    static const char sql[] =
        "SELECT why_slow(appliance => $1, path => $2, since => to_time($3), until => to_time($4), "
        "dimensions => $5::jsonb)";
    struct scope scope;
    if (scope_read(request, &scope))
        return -1;
    period_widen(&scope.period, NS_PER_S);
    struct digits from = digits_of(scope.period.from_ns), to = digits_of(scope.period.to_ns);
    char *where = scope_where_json(&scope);
    const char *parameters[] = {scope.path->name, from.text, to.text, where};
    cJSON *items = cJSON_CreateArray();
    int result = database_items(request, sql, parameters, COUNT_OF(parameters), items);
    if (!result && items->child)
        reply_json(request, cJSON_DetachItemViaPointer(items, items->child));
    cJSON_Delete(items);
    free(where);
    return result == DATABASE_AWAY ? database_missed(request, "finding why journeys were slow") : result;
}
