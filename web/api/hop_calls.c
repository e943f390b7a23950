/* The calls that a thread made during one hop of a journey. */
#include "evidence/calls.h"
#include "web/api/api.h"
#include "web/api/journey_lookup.h"
#include "web/api/shapes.h"

static int64_t config_offset_ns(const cJSON *step)
{
    return integer_member(member(step, "origin"), "offset_ns");
}

static int64_t step_offset_ns(const cJSON *step)
{
    return config_offset_ns(step) + integer_member(step, "correction_ns");
}

static bool is_mark(const cJSON *step)
{
    return instant_member(step, "time") != TIME_NONE && cJSON_IsTrue(member(member(step, "origin"), "software"));
}

static int describe_hop_calls(struct request *request, const struct found_journey *found)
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
                                           instant_member(to, "time") - step_offset_ns(to), config_offset_ns(from)};
        failure = evidence_calls_between(request->web->content.evidence, interval, request->json, &why_not);
    }
    json_add_text(request->json, "problem", failure ? why_not.text : NULL);
    return 0;
}

int api_hop_calls(struct request *request)
{
    struct found_journey found;
    int result = journey_look_up(request, &found) ? describe_hop_calls(request, &found) : -1;
    cJSON_Delete(found.together);
    return result;
}
