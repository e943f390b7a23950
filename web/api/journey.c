/* One journey: its neighbours, its messages and its packets. */
#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "store/evidence/calls.h"
#include "store/evidence/evidence.h"
#include "web/api/api.h"
#include "web/api/incidents.h"
#include "web/api/journey_json.h"
#include "web/api/shapes.h"
#include "web/rpc/methods.h"

#define TYPICAL_STEP_NS (60 * NS_PER_S)

enum { MAX_SIBLINGS = 1000, MAX_JOURNEY_INCIDENTS = 100 };

struct found {
    struct scope scope;
    cJSON *together; /* all that started at its instant */
    const cJSON *journey;
};

static bool pick_out(struct found *found, const char *key)
{
    found->journey = found->together->child;
    while (found->journey && !journey_has_key(found->journey, key))
        found->journey = found->journey->next;
    return found->journey;
}

static void gather_from_memory(struct web *web, struct found *found, int64_t start_ns)
{
    cJSON_Delete(found->together);
    found->together = cJSON_CreateArray();
    struct loan loan =
        shelf_borrow(recent_shelf(web->recent, SHELF_JOURNEYS), found->scope.path_index, start_ns, start_ns + 1);
    for (size_t i = 0; i < loan.count; i++)
        cJSON_AddItemToArray(found->together, journey_from_memory(loan.records[i]));
    loan_return(&loan);
}

/* False after a refusal. `found->together` is the caller's to free either way. */
static bool find(struct request *request, struct found *found)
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

static void add_siblings(cJSON *answer, const struct found *found)
{
    cJSON *siblings = cJSON_AddArrayToObject(answer, "siblings");
    size_t count = 0;
    for (const cJSON *other = found->together->child; other && count < MAX_SIBLINGS; other = other->next)
        if (other != found->journey && cJSON_Compare(member(other, "id"), member(found->journey, "id"), true))
            count += cJSON_AddItemToArray(siblings, cJSON_Duplicate(other, true));
}

static int add_incidents(struct request *request, const struct found *found)
{
    const struct path_settings *path = found->scope.path;
    int64_t start_ns = instant_member(found->journey, "time");
    struct incident_filter filter = {.from_ns = start_ns, .to_ns = start_ns + 1, .limit = MAX_JOURNEY_INCIDENTS};
    for (const cJSON *step = first_item(found->journey, "steps"); step; step = step->next)
        filter.to_ns = max_ns(filter.to_ns, instant_member(step, "time") + 1);
    if (strcmp(text_member(found->journey, "status"), journey_status_name(STATUS_LOST)) == 0)
        filter.to_ns = max_ns(filter.to_ns, start_ns + path->timeout_ns + 1);
    for (size_t i = 0; i < path->step_count; i++)
        filter.streams |= UINT32_C(1) << path->steps[i].match.stream;
    return incidents_read(request, &filter, cJSON_AddArrayToObject(request->json, "incidents")) < 0 ? -1 : 0;
}

static int describe(struct request *request, struct found *found)
{
    int64_t start_ns = instant_member(found->journey, "time");
    cJSON_AddItemToObject(request->json, "journey", cJSON_Duplicate(found->journey, true));
    add_siblings(request->json, found);
    found->scope.period = (struct period){max_ns(start_ns - TYPICAL_STEP_NS, 0), start_ns + TYPICAL_STEP_NS};
    period_widen(&found->scope.period, TYPICAL_STEP_NS);
    if (parts_describe_hops(request, &found->scope, json_add_object(request->json, "typical")))
        return -1;
    return add_incidents(request, found);
}

int api_journey(struct request *request)
{
    struct found found;
    int result = find(request, &found) ? describe(request, &found) : -1;
    cJSON_Delete(found.together);
    return result;
}

static void set_id(struct evidence_id *id, const char *text)
{
    if (text && !id->length)
        memcpy(id->bytes, text, id->length = strnlen(text, sizeof id->bytes));
}

/* False if the journey was stored with other steps than its path now has. */
static bool fill_query(const struct found *found, struct evidence_query *query)
{
    const struct path_settings *path = query->path = found->scope.path;
    const cJSON *step = first_item(found->journey, "steps");
    set_id(&query->ids[0], text_member(found->journey, "id"));
    for (size_t i = 0; i < path->step_count; i++, step = step->next) {
        if (!step || strcmp(text_member(step, "name"), path->steps[i].name) != 0)
            return false;
        query->times_ns[i] = instant_member(step, "time");
        query->corrections_ns[i] = integer_member(step, "correction_ns");
        set_id(&query->ids[path->id_at_step[i]], text_member(step, "id"));
    }
    return !step;
}

static int search_evidence(struct request *request, struct evidence_query *query, struct evidence_result *evidence)
{
    struct found found;
    int result = find(request, &found) ? 0 : -1;
    if (!result && !fill_query(&found, query))
        result = refuse(request, MHD_HTTP_CONFLICT, "the path's steps have changed since that journey was stored");
    if (!result)
        evidence_find(request->web->content.evidence, query, evidence);
    cJSON_Delete(found.together);
    return result;
}

int api_messages(struct request *request)
{
    struct evidence_query query = {0};
    struct evidence_result evidence = {0};
    if (search_evidence(request, &query, &evidence))
        return -1;
    reply_json(request, cJSON_Duplicate(evidence.report, true));
    evidence_result_free(&evidence);
    return 0;
}

static int send_packets(struct request *request, struct evidence_result *evidence)
{
    const char *message = text_member(evidence->report, "message");
    switch (evidence->outcome) {
    case EVIDENCE_FOUND:
    case EVIDENCE_PARTIAL:
        request->content_type = "application/x-pcapng";
        request->bytes = evidence->pcapng;
        evidence->pcapng = (struct buffer){0};
        reply_download(request, request->argument, "pcapng");
        return 0;
    case EVIDENCE_BUSY:
        return refuse_busy(request, 1, message);
    case EVIDENCE_TOO_LARGE:
        return refuse(request, MHD_HTTP_UNPROCESSABLE_CONTENT, "%s", message);
    default:
        return refuse(request, evidence->outcome == EVIDENCE_AGED_OUT ? MHD_HTTP_GONE : MHD_HTTP_NOT_FOUND, "%s",
                      message);
    }
}

int api_packets(struct request *request)
{
    struct evidence_query query = {.want_pcapng = true};
    struct evidence_result evidence = {0};
    if (request_integer(request, "margin_ns", 0, EVIDENCE_MAX_MARGIN_NS, &query.margin_ns) ||
        search_evidence(request, &query, &evidence))
        return -1;
    int result = send_packets(request, &evidence);
    evidence_result_free(&evidence);
    return result;
}

static int64_t step_offset_ns(const cJSON *step)
{
    return integer_member(member(step, "origin"), "offset_ns") + integer_member(step, "correction_ns");
}

static bool is_mark(const cJSON *step)
{
    return instant_member(step, "time") != TIME_NONE && cJSON_IsTrue(member(member(step, "origin"), "software"));
}

static int describe_hop_calls(struct request *request, const struct found *found)
{
    int64_t hop = 0;
    const cJSON *steps = member(found->journey, "steps");
    if (request_integer(request, "hop", 0, cJSON_GetArraySize(steps) - 2, &hop))
        return -1;
    const cJSON *from = cJSON_GetArrayItem(steps, (int)hop), *to = from->next;
    struct error why_not;
    cJSON_AddArrayToObject(request->json, "calls");
    cJSON_AddArrayToObject(request->json, "notes");
    int failure = error_set(&why_not, "Only a hop between two tap marks has calls");
    if (is_mark(from) && is_mark(to)) {
        struct marked_interval interval = {instant_member(from, "time") - step_offset_ns(from),
                                           instant_member(to, "time") - step_offset_ns(to), step_offset_ns(from)};
        failure = evidence_calls_between(request->web->content.evidence, interval, request->json, &why_not);
    }
    json_add_text(request->json, "problem", failure ? why_not.text : NULL);
    return 0;
}

int api_hop_calls(struct request *request)
{
    struct found found;
    int result = find(request, &found) ? describe_hop_calls(request, &found) : -1;
    cJSON_Delete(found.together);
    return result;
}

static int describe_state(struct request *request, struct histories *histories, int64_t time_ns)
{
    struct buffer values = {0};
    struct error err;
    cJSON *params = cJSON_CreateObject();
    json_add_instant(params, "time", time_ns);
    json_add_text(params, "attributes", request_parameter(request, "attributes"));
    int code = rpc_call(histories, "state.get", params, &values, &err);
    cJSON_Delete(params);
    if (!code)
        cJSON_AddRawToObject(request->json, "values", buffer_text(&values));
    buffer_free(&values);
    unsigned status = code == RPC_AGED_OUT    ? MHD_HTTP_GONE
                      : code == RPC_TOO_LARGE ? MHD_HTTP_UNPROCESSABLE_CONTENT
                                              : MHD_HTTP_INTERNAL_SERVER_ERROR;
    return code ? refuse(request, status, "%s", err.text) : 0;
}

int api_journey_state(struct request *request)
{
    struct histories *histories = request->web->content.histories;
    struct found found;
    int64_t time_ns = find(request, &found) ? instant_member(found.journey, "time") : TIME_NONE;
    cJSON_Delete(found.together);
    if (time_ns == TIME_NONE)
        return -1;
    json_add_instant(request->json, "time", time_ns);
    if (histories)
        return describe_state(request, histories, time_ns);
    json_add_object(request->json, "values");
    return 0;
}
