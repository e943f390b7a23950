#include "store/ingest/clock_errors.h"

#include <string.h>

#include "base/json.h"
#include "correlate/results/interval.h"
#include "store/ingest/rows.h"

enum { CLOCK_ERROR_COLUMNS = 4 };

struct claim {
    const char *host;
    int64_t error_ns;
};

static cJSON *add_clock(cJSON *clocks, const char *kind, const char *name, int64_t claimed_ns)
{
    cJSON *clock = json_add_object(clocks, NULL);
    json_add_text(clock, "kind", kind);
    json_add_text(clock, "name", name);
    if (claimed_ns != ERROR_UNKNOWN)
        json_add_integer(clock, "claimed_ns", claimed_ns);
    return clock;
}

static int by_host(const void *a, const void *b)
{
    return strcmp(((const struct claim *)a)->host, ((const struct claim *)b)->host);
}

static void add_bounds(cJSON *clock, const struct health *health, const char *host)
{
    for (const struct clock_health *proof = health->clocks; proof < health->clocks + health->clock_count; proof++) {
        if (strcmp(proof->host, host) != 0)
            continue;
        if (proof->recent_low_ns != INT64_MIN)
            json_add_integer(clock, "low_ns", proof->recent_low_ns);
        if (proof->recent_high_ns != INT64_MAX)
            json_add_integer(clock, "high_ns", proof->recent_high_ns);
        return;
    }
}

/* A host claims the worst that its processes do. A heartbeat may fall just before the second. */
static void add_hosts(cJSON *clocks, const struct health *health, int64_t second)
{
    struct claim *claims = must_calloc(health->sender_count + 1, sizeof *claims);
    size_t count = 0;
    for (size_t i = 0; i < health->sender_count; i++) {
        const struct sender_health *sender = &health->senders[i];
        const int64_t stated_ns = health->stream_settings->items[sender->stream].clock_error_ns;
        if (sender->host[0] && sender->last_heard_ns >= (second - 1) * NS_PER_S)
            claims[count++] = (struct claim){
                sender->host, sender->clock_error_ns == ERROR_UNKNOWN ? stated_ns : sender->clock_error_ns};
    }
    qsort(claims, count, sizeof *claims, by_host);
    for (size_t i = 0; i < count;) {
        struct claim worst = claims[i];
        for (; i < count && strcmp(claims[i].host, worst.host) == 0; i++)
            worst.error_ns = larger_error_ns(worst.error_ns, claims[i].error_ns);
        add_bounds(add_clock(clocks, "host", worst.host, worst.error_ns), health, worst.host);
    }
    free(claims);
}

static bool has_own_clock(const struct stream_settings *stream)
{
    bool is_stamped = false;
    for (size_t line = 0; line < stream->line_count; line++)
        is_stamped |= stream->lines[line].selector.timestamps != 0;
    return !stream->is_tap && (is_stamped || stream->clock || stream->clock_error_ns != ERROR_UNKNOWN);
}

void clock_errors_add(struct draft *draft, const struct health *health, int64_t second)
{
    const struct stream_list *streams = health->stream_settings;
    cJSON *clocks = cJSON_CreateArray();
    add_hosts(clocks, health, second);
    for (size_t i = 0; i < health->source_count; i++)
        add_clock(clocks, "source", draft->run.from_capture ? "capture" : health->sources[i].name,
                  health->sources[i].error_ns);
    for (const struct stream_settings *stream = streams->items; stream < streams->items + streams->count; stream++)
        if (has_own_clock(stream))
            add_clock(clocks, "stream", stream->name, stream->clock_error_ns);
    char *text = cJSON_PrintUnformatted(clocks);
    struct buffer *out = draft_begin_record(draft);
    row_begin(out, CLOCK_ERROR_COLUMNS);
    row_second(out, second);
    row_bigint(out, second * NS_PER_S);
    row_text(out, draft->run.appliance);
    row_jsonb(out, text);
    draft_end_record(draft, (struct record){TABLE_CLOCK_ERRORS, second});
    free(text);
    cJSON_Delete(clocks);
}
