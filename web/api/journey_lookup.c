#include "web/api/journey_lookup.h"

#include "base/memory.h"
#include "web/api/journey_json.h"

static bool pick_out(struct found_journey *found, const char *key)
{
    found->journey = found->together->child;
    while (found->journey && !journey_has_key(found->journey, key))
        found->journey = found->journey->next;
    return found->journey;
}

static void gather_from_memory(struct web *web, struct found_journey *found, int64_t start_ns)
{
    cJSON_Delete(found->together);
    found->together = cJSON_CreateArray();
    struct loan loan =
        shelf_borrow(recent_shelf(web->recent, SHELF_JOURNEYS), found->scope.path_index, start_ns, start_ns + 1);
    for (size_t i = 0; i < loan.count; i++)
        cJSON_AddItemToArray(found->together, journey_from_memory(loan.records[i]));
    loan_return(&loan);
}

bool journey_look_up(struct request *request, struct found_journey *found)
{
    static const char sql[] = SELECT_JOURNEYS("journeys_at(appliance => $1, path => $2, time_ns => $3)");
    struct journey_key key;
    found->together = cJSON_CreateArray();
    if (!journey_key_parse(request->argument, &key)) {
        refuse(request, MHD_HTTP_NOT_FOUND, "that is no journey's key; to search by ID, use /api/v1/journeys?id=");
        return false;
    }
    if (!scope_find_path(request->web, key.path, &found->scope)) {
        refuse(request, MHD_HTTP_NOT_FOUND, "the config has no path '%s'", key.path);
        return false;
    }
    struct digits start = digits_of(key.start_ns);
    const char *parameters[] = {key.path, start.text};
    int result = journeys_from_database(request, sql, parameters, COUNT_OF(parameters), found->together);
    if (result < 0 || pick_out(found, request->argument))
        return result >= 0;
    gather_from_memory(request->web, found, key.start_ns);
    if (pick_out(found, request->argument))
        return true;
    if (result == DATABASE_AWAY)
        database_missed(request, "that journey is not in memory, and so");
    else
        refuse(request, MHD_HTTP_NOT_FOUND,
               "that journey is not stored: it has passed its retention, or its path's `keep` left it out");
    return false;
}
