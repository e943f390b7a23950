#include "web/rpc/methods.h"

#include <inttypes.h>

#include "analyze/state/answers.h"
#include "base/clock.h"
#include "base/json_text.h"
#include "base/units.h"

enum { MAX_PARAMS = 4, DEFAULT_EVENTS = 1000, MAX_EVENTS = 10000, MAX_NAMES = 100000, MAX_PATTERNS = 1000 };
enum { SPANS_BESIDE_VALUES = 16 };

struct call {
    struct histories *histories;
    const char *const *names;        /* of the method's parameters, in their order */
    const cJSON *params[MAX_PARAMS]; /* NULL if absent or null */
    struct name_list attributes;
    struct buffer *out, *missed;
    struct error *err;
};

#define FAIL(call, code, ...) (error_set((call)->err, __VA_ARGS__), code)

static const char *text_of(const cJSON *param)
{
    return cJSON_IsString(param) || cJSON_IsNumber(param) ? param->valuestring : "";
}

/* Leaves the number alone if the parameter is absent. */
static int read_integer(struct call *call, size_t index, int64_t min, int64_t max, int64_t *number)
{
    const cJSON *param = call->params[index];
    if (!param || (parse_integer(text_of(param), number) && *number >= min && *number <= max))
        return 0;
    return FAIL(call, RPC_INVALID_PARAMS,
                "%s must be a whole number from %" PRId64 " to %" PRId64 ", or a string of its digits",
                call->names[index], min, max);
}

/* Times outside those that an event can have all mean "before everything" or "after everything". */
static int read_time(struct call *call, size_t index, bool required, int64_t *time_ns)
{
    const cJSON *param = call->params[index];
    if (param ? !parse_integer(text_of(param), time_ns) : required)
        return FAIL(call, RPC_INVALID_PARAMS, "%s must be whole UTC nanoseconds, as a string or a number",
                    call->names[index]);
    *time_ns = max_ns(-1, min_ns(*time_ns, TIME_LIMIT));
    return 0;
}

/* The first two parameters. Either may be left out. */
static int read_period(struct call *call, int64_t *begin_ns, int64_t *end_ns)
{
    int code = read_time(call, 0, false, begin_ns) ?: read_time(call, 1, false, end_ns);
    if (!code && call->params[0] && call->params[1] && *end_ns < *begin_ns)
        return FAIL(call, RPC_INVALID_PARAMS, "end must not be before begin");
    if (!call->params[0])
        *begin_ns = min_ns(*begin_ns, *end_ns);
    *end_ns = max_ns(*begin_ns, *end_ns);
    return code;
}

static int read_text(struct call *call, size_t index, const char **text)
{
    const cJSON *param = call->params[index];
    *text = cJSON_GetStringValue(param) ?: "";
    return param && !cJSON_IsString(param) ? FAIL(call, RPC_INVALID_PARAMS, "%s must be a string", call->names[index])
                                           : 0;
}

static int match(struct call *call, const char *pattern)
{
    if (!pattern)
        return FAIL(call, RPC_INVALID_PARAMS, "attributes must be a name or a glob, or a list of up to %d of them",
                    MAX_PATTERNS);
    if (histories_match(call->histories, pattern, &call->attributes, call->err))
        return RPC_INTERNAL_ERROR;
    return call->attributes.cut ? FAIL(call, RPC_TOO_LARGE, "more than %d attributes match", MAX_NAMES) : 0;
}

static int read_attributes(struct call *call, size_t index)
{
    const cJSON *param = call->params[index];
    if (!cJSON_IsArray(param) || cJSON_GetArraySize(param) > MAX_PATTERNS)
        return match(call, param ? cJSON_GetStringValue(param) : "*");
    int code = 0;
    for (const cJSON *item = param->child; item && !code; item = item->next)
        code = match(call, cJSON_GetStringValue(item));
    return code;
}

static int check_kept(struct call *call, int64_t time_ns)
{
    int64_t kept_ns = call->histories->kept_from_ns;
    if (time_ns >= kept_ns)
        return 0;
    return FAIL(call, RPC_AGED_OUT, "the state before %s has aged out; state.size sets how much is kept",
                format_instant(kept_ns).text);
}

static int outcome(int status)
{
    return status ? RPC_INTERNAL_ERROR : 0;
}

static int traces_info(struct call *call)
{
    answer_info(call->out, call->histories);
    return 0;
}

/* The last member of an object, and its end. */
static void end_with_aged_out(struct buffer *out, int64_t until_ns)
{
    if (until_ns == TIME_NONE)
        buffer_printf(out, ",\"aged_out_until\":null}");
    else
        buffer_printf(out, ",\"aged_out_until\":\"%" PRId64 "\"}", until_ns);
}

static int events_next(struct call *call)
{
    struct event_page page = {.end_ns = INT64_MAX, .limit = 1};
    int code = read_time(call, 0, true, &page.from.time_ns);
    page.from.time_ns++;
    code = code ?: outcome(answer_events(call->out, call->histories, &page, call->err));
    buffer_printf(call->out, "%s", page.count ? "" : "null");
    int64_t until_ns = histories_aged_out_until(call->histories, page.from.time_ns, page.end_ns);
    if (!code && page.count && until_ns != TIME_NONE) {
        call->out->length--; /* the event's closing brace */
        end_with_aged_out(call->out, until_ns);
    }
    return code;
}

static bool parse_cursor(const char *text, struct event_place *place)
{
    char *copy = must_strdup(text), *rest = copy;
    int64_t parts[3] = {0};
    bool valid = true;
    for (size_t i = 0; i < COUNT_OF(parts) && valid; i++)
        valid = rest && parse_integer(strsep(&rest, "."), &parts[i]) && parts[i] >= 0;
    *place = (struct event_place){parts[0], parts[1], parts[2]};
    valid &= !rest;
    free(copy);
    return valid;
}

static int events_range(struct call *call)
{
    struct event_page page = {.end_ns = TIME_LIMIT};
    int64_t limit = DEFAULT_EVENTS;
    int code = read_period(call, &page.from.time_ns, &page.end_ns) ?: read_integer(call, 2, 1, MAX_EVENTS, &limit);
    if (code)
        return code;
    struct event_place cursor;
    if (call->params[3] && !parse_cursor(cJSON_GetStringValue(call->params[3]) ?: "", &cursor))
        return FAIL(call, RPC_INVALID_PARAMS, "cursor must be one that events.range has given");
    if (call->params[3] && cursor.time_ns >= page.from.time_ns)
        page.from = cursor;
    page.limit = limit;
    buffer_printf(call->out, "{\"events\":[");
    code = outcome(answer_events(call->out, call->histories, &page, call->err));
    if (page.more)
        buffer_printf(call->out, "],\"cursor\":\"%" PRId64 ".%" PRIu64 ".%" PRIu64 "\"", page.next.time_ns,
                      page.next.history, page.next.tie);
    else
        buffer_printf(call->out, "],\"cursor\":null");
    end_with_aged_out(call->out, histories_aged_out_until(call->histories, page.from.time_ns, page.end_ns));
    return code;
}

static int state_get(struct call *call)
{
    int64_t time_ns = 0;
    int code = read_time(call, 0, true, &time_ns) ?: check_kept(call, time_ns) ?: read_attributes(call, 1);
    missed_write_json(&call->histories->missed, time_ns, SPANS_BESIDE_VALUES, call->missed);
    return code ?: outcome(answer_values(call->out, call->histories, &call->attributes, time_ns, call->err));
}

static int state_intervals(struct call *call)
{
    struct history_summary whole = histories_summary(call->histories);
    struct interval_query query = {max_ns(whole.begin_ns, 0), max_ns(whole.end_ns, 0)};
    int code = read_period(call, &query.begin_ns, &query.end_ns) ?: check_kept(call, query.begin_ns);
    code = code ?: read_attributes(call, 2) ?: read_integer(call, 3, 0, INT64_MAX, &query.resolution_ns);
    query.resolution_ns = max_ns(query.resolution_ns, 1);
    missed_write_json(&call->histories->missed, query.end_ns, SPANS_BESIDE_VALUES, call->missed);
    return code ?: outcome(answer_intervals(call->out, call->histories, &call->attributes, query, call->err));
}

static int state_attributes(struct call *call)
{
    const char *prefix, *after;
    int64_t limit = MAX_NAMES;
    struct name_list *list = &call->attributes;
    int code = read_text(call, 0, &prefix) ?: read_integer(call, 1, 1, MAX_NAMES, &limit);
    if (code || (code = read_text(call, 2, &after)))
        return code;
    list->limit = limit;
    if (histories_list(call->histories, prefix, after, list, call->err))
        return RPC_INTERNAL_ERROR;
    if (list->cut && !call->params[1])
        return FAIL(call, RPC_TOO_LARGE, "more than %d attributes match; page with limit and after", MAX_NAMES);
    buffer_printf(call->out, "[");
    for (size_t i = 0; i < list->names.count; i++) {
        buffer_append(call->out, ",", i > 0);
        json_append_string(call->out, list->names.items[i], strlen(list->names.items[i]));
    }
    buffer_printf(call->out, "]");
    return 0;
}

static const struct method {
    const char *name;
    int (*run)(struct call *call);
    const char *params[MAX_PARAMS + 1];
} methods[] = {
    {"traces.info", traces_info, {NULL}},
    {"events.next", events_next, {"time"}},
    {"events.range", events_range, {"begin", "end", "limit", "cursor"}},
    {"state.get", state_get, {"time", "attributes"}},
    {"state.intervals", state_intervals, {"begin", "end", "attributes", "resolution"}},
    {"state.attributes", state_attributes, {"prefix", "limit", "after"}},
};

static int refuse_param(struct call *call, const struct method *method, const char *name)
{
    struct buffer allowed = {0};
    for (size_t i = 0; method->params[i]; i++)
        buffer_printf(&allowed, "%s%s", i ? ", " : "", method->params[i]);
    error_set(call->err, "%s does not take '%.80s'; it takes %s", method->name, name ?: "so many parameters",
              allowed.length ? buffer_text(&allowed) : "none");
    buffer_free(&allowed);
    return RPC_INVALID_PARAMS;
}

static int sort_params(struct call *call, const struct method *method, const cJSON *params)
{
    size_t position = 0;
    for (const cJSON *param = params ? params->child : NULL; param; param = param->next) {
        size_t index = param->string ? 0 : position++;
        while (param->string && method->params[index] && strcmp(method->params[index], param->string) != 0)
            index++;
        if (!method->params[index])
            return refuse_param(call, method, param->string);
        call->params[index] = cJSON_IsNull(param) ? NULL : param;
    }
    return 0;
}

int rpc_call(struct histories *histories, const char *name, const cJSON *params, struct buffer *out,
             struct buffer *missed, struct error *err)
{
    const struct method *method = methods;
    while (method < methods + COUNT_OF(methods) && strcmp(method->name, name) != 0)
        method++;
    struct call call = {histories, .attributes = {MAX_NAMES}, .out = out, .missed = missed, .err = err};
    if (method == methods + COUNT_OF(methods))
        return FAIL(&call, RPC_METHOD_NOT_FOUND,
                    "there is no method '%.80s'; there are traces.info, events.next, events.range, state.get, "
                    "state.intervals and state.attributes",
                    name);
    call.names = method->params;
    histories_begin_reading(histories);
    int code = sort_params(&call, method, params) ?: method->run(&call);
    histories_end_reading(histories);
    name_list_free(&call.attributes);
    if (!code && out->length > MAX_ANSWER_BYTES)
        return FAIL(&call, RPC_TOO_LARGE, "the response would pass %d MiB; ask for less, or give a larger resolution",
                    MAX_ANSWER_BYTES >> 20);
    return code;
}
