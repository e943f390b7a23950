/* The providers' state: JSON-RPC for browsers, and the values at a journey's start. */
#include "base/units.h"
#include "web/api/api.h"
#include "web/api/journey_lookup.h"
#include "web/api/shapes.h"
#include "web/rpc/methods.h"
#include "web/rpc/rpc.h"

int api_rpc(struct request *request)
{
    struct histories *histories = request->web->content.histories;
    if (!histories)
        return refuse(request, MHD_HTTP_NOT_FOUND, "no state is kept: the config has no state.providers");
    if (request_require_json_type(request))
        return -1;
    request->content_type = "application/json";
    rpc_answer(histories, (const char *)request->body.data, request->body.length, &request->bytes);
    if (!request->bytes.length)
        request->status = MHD_HTTP_NO_CONTENT;
    return 0;
}

/* The database also has the journeys of other runs, at whose times every attribute would read as null or as the last.
 */
static int check_coverage(struct request *request, struct histories *histories, int64_t time_ns)
{
    const struct web *web = request->web;
    bool ended = web->replay_ended;
    histories_begin_reading(histories);
    struct history_summary kept = histories_summary(histories);
    bool settled = histories_known_ns(histories) > time_ns;
    histories_end_reading(histories);
    if (ended && (!kept.events || time_ns < kept.begin_ns || time_ns - NS_PER_S > kept.end_ns))
        return refuse(request, MHD_HTTP_GONE, "the state that is kept of this replay does not cover that time");
    int64_t begin_ns = kept.events ? kept.begin_ns : web->content.replay ? 0 : web->started_ns;
    if (time_ns < begin_ns)
        return refuse(request, MHD_HTTP_GONE, "the state reaches back only to %s; state.size sets how much is kept",
                      format_instant(begin_ns).text);
    cJSON_AddBoolToObject(request->json, "settled", settled);
    return 0;
}

static int describe_state(struct request *request, struct histories *histories, int64_t time_ns)
{
    struct buffer values = {0}, missed = {0};
    struct error err;
    cJSON *params = cJSON_CreateObject();
    json_add_instant(params, "time", time_ns);
    json_add_text(params, "attributes", request_parameter(request, "attributes"));
    int code = rpc_call(histories, "state.get", params, &values, &missed, &err);
    cJSON_Delete(params);
    if (!code)
        cJSON_AddRawToObject(request->json, "values", buffer_text(&values));
    if (!code)
        cJSON_AddRawToObject(request->json, "missed", missed.length ? buffer_text(&missed) : "[]");
    buffer_free(&missed);
    buffer_free(&values);
    unsigned status = code == RPC_AGED_OUT    ? MHD_HTTP_GONE
                      : code == RPC_TOO_LARGE ? MHD_HTTP_UNPROCESSABLE_CONTENT
                                              : MHD_HTTP_INTERNAL_SERVER_ERROR;
    return code ? refuse(request, status, "%s", err.text) : 0;
}

int api_journey_state(struct request *request)
{
    struct histories *histories = request->web->content.histories;
    struct found_journey found;
    int64_t time_ns = journey_look_up(request, &found) ? instant_member(found.journey, "time") : TIME_NONE;
    cJSON_Delete(found.together);
    if (time_ns == TIME_NONE)
        return -1;
    json_add_instant(request->json, "time", time_ns);
    if (histories)
        return check_coverage(request, histories, time_ns) ?: describe_state(request, histories, time_ns);
    cJSON_AddTrueToObject(request->json, "settled");
    json_add_object(request->json, "values");
    cJSON_AddArrayToObject(request->json, "missed");
    return 0;
}
