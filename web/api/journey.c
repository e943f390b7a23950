/* One journey: its neighbours, its messages and its packets. */
#include <string.h>

#include "evidence/evidence.h"
#include "web/api/api.h"
#include "web/api/incidents.h"
#include "web/api/journey_lookup.h"
#include "web/api/shapes.h"

#define TYPICAL_STEP_NS (60 * NS_PER_S)

enum { MAX_SIBLINGS = 1000, MAX_JOURNEY_INCIDENTS = 100 };

static void add_siblings(cJSON *answer, const struct found_journey *found)
{
    cJSON *siblings = cJSON_AddArrayToObject(answer, "siblings");
    size_t count = 0;
    for (const cJSON *other = found->together->child; other; other = other->next) {
        if (other == found->journey || !cJSON_Compare(member(other, "id"), member(found->journey, "id"), true))
            continue;
        if (count++ < MAX_SIBLINGS)
            cJSON_AddItemToArray(siblings, cJSON_Duplicate(other, true));
    }
    json_add_count(answer, "sibling_count", count);
}

static int add_incidents(struct request *request, const struct found_journey *found)
{
    const struct path_settings *path = found->scope.path;
    int64_t start_ns = instant_member(found->journey, "time");
    struct incident_filter filter = {.from_ns = start_ns, .to_ns = start_ns + 1, .limit = MAX_JOURNEY_INCIDENTS + 1};
    for (const cJSON *step = first_item(found->journey, "steps"); step; step = step->next)
        filter.to_ns = max_ns(filter.to_ns, instant_member(step, "time") + 1);
    if (strcmp(text_member(found->journey, "status"), journey_status_name(STATUS_LOST)) == 0)
        filter.to_ns = max_ns(filter.to_ns, start_ns + path->timeout_ns + 1);
    struct stream_set streams = {0};
    for (size_t i = 0; i < path->step_count; i++)
        EACH_STREAM(stream, &path->steps[i].match.streams)
            stream_set_add(&streams, stream);
    filter.streams = &streams;
    cJSON *incidents = cJSON_AddArrayToObject(request->json, "incidents");
    uint64_t total;
    if (incidents_read(request, &filter, incidents, &total) < 0)
        return -1;
    json_add_count(request->json, "incident_count", total);
    cJSON_AddBoolToObject(request->json, "more_incidents", cJSON_GetArraySize(incidents) > MAX_JOURNEY_INCIDENTS);
    cJSON_DeleteItemFromArray(incidents, MAX_JOURNEY_INCIDENTS);
    return 0;
}

static int describe(struct request *request, struct found_journey *found)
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
    struct found_journey found;
    int result = journey_look_up(request, &found) ? describe(request, &found) : -1;
    cJSON_Delete(found.together);
    return result;
}

static void set_id(struct evidence_id *id, const char *text)
{
    if (text && !id->length)
        memcpy(id->bytes, text, id->length = strnlen(text, sizeof id->bytes));
}

/* False if the journey was stored with other steps than its path now has. */
static bool fill_query(const struct found_journey *found, struct evidence_query *query)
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
    struct found_journey found;
    int result = journey_look_up(request, &found) ? 0 : -1;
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
