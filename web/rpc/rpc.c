#include "web/rpc/rpc.h"

#include "base/json_text.h"
#include "web/rpc/methods.h"

enum { MAX_BATCH = 100 };

/* cJSON also takes `01` and `1.`, which must not be echoed. */
static bool is_plain_integer(const char *digits)
{
    digits += *digits == '-';
    return *digits && !digits[strspn(digits, "0123456789")] && (digits[0] != '0' || !digits[1]);
}

static void begin_response(struct buffer *out, const cJSON *id)
{
    buffer_printf(out, "{\"jsonrpc\":\"2.0\",\"id\":");
    if (id && cJSON_IsString(id))
        json_append_string(out, id->valuestring, strlen(id->valuestring));
    else if (!id || !cJSON_IsNumber(id))
        buffer_printf(out, "null");
    else if (is_plain_integer(id->valuestring))
        buffer_printf(out, "%s", id->valuestring);
    else
        json_append_real(out, id->valuedouble);
}

static void append_error(struct buffer *out, const cJSON *id, int code, const char *message)
{
    begin_response(out, id);
    buffer_printf(out, ",\"error\":{\"code\":%d,\"message\":", code);
    json_append_string(out, message, strlen(message));
    buffer_printf(out, "}}");
}

static const cJSON *member(const cJSON *request, const char *name)
{
    return cJSON_IsObject(request) ? cJSON_GetObjectItemCaseSensitive(request, name) : NULL;
}

/* What is wrong with it, or NULL. */
static const char *fault_of(const cJSON *request)
{
    const cJSON *id = member(request, "id"), *params = member(request, "params");
    if (!cJSON_IsObject(request))
        return "a request must be an object";
    if (strcmp(cJSON_GetStringValue(member(request, "jsonrpc")) ?: "", "2.0") != 0)
        return "a request must have \"jsonrpc\": \"2.0\"";
    if (!cJSON_IsString(member(request, "method")))
        return "a request must have a method, which is a string";
    if (id && !cJSON_IsString(id) && !cJSON_IsNumber(id) && !cJSON_IsNull(id))
        return "an id must be a string, a number or null";
    if (params && !cJSON_IsObject(params) && !cJSON_IsArray(params) && !cJSON_IsNull(params))
        return "params must be an object or an array";
    return NULL;
}

static void answer_one(struct histories *histories, const cJSON *request, struct buffer *out)
{
    const cJSON *id = member(request, "id");
    const char *fault = fault_of(request);
    if (fault)
        append_error(out, id, RPC_INVALID_REQUEST, fault);
    /* No method changes anything, so a notification has nothing to do. */
    if (fault || !id)
        return;
    size_t start = out->length;
    struct error err;
    begin_response(out, id);
    buffer_printf(out, ",\"result\":");
    struct buffer missed = {0};
    int code =
        rpc_call(histories, member(request, "method")->valuestring, member(request, "params"), out, &missed, &err);
    if (code) {
        out->length = start;
        append_error(out, id, code, err.text);
    } else {
        buffer_printf(out, "%s%s}", missed.length ? ",\"missed\":" : "", buffer_text(&missed));
    }
    buffer_free(&missed);
}

static void answer_batch(struct histories *histories, const cJSON *batch, struct buffer *out)
{
    size_t start = out->length;
    for (const cJSON *request = batch->child; request; request = request->next) {
        size_t before = out->length;
        buffer_append(out, before == start ? "[" : ",", 1);
        answer_one(histories, request, out);
        out->length -= out->length == before + 1;
    }
    buffer_append(out, "]", out->length > start);
}

void rpc_answer(struct histories *histories, const char *request, size_t length, struct buffer *response)
{
    cJSON *json = json_parse_exactly(request, length);
    if (!json)
        append_error(response, NULL, RPC_PARSE_ERROR, "the request is not JSON");
    else if (!cJSON_IsArray(json))
        answer_one(histories, json, response);
    else if (!json->child || cJSON_GetArraySize(json) > MAX_BATCH)
        append_error(response, NULL, RPC_INVALID_REQUEST, "a batch must have 1 to 100 requests");
    else
        answer_batch(histories, json, response);
    cJSON_Delete(json);
}
