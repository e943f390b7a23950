/* The period is cut into steps of the resolution. Intervals that begin and end within one step are merged. */
#include <inttypes.h>
#include <math.h>

#include "analyze/state/answers.h"
#include "analyze/state/packing.h"
#include "base/clock.h"
#include "base/json_text.h"

/* One interval, or several that were merged. */
struct stretch {
    int64_t begin_ns;
    struct buffer value; /* the first one's, packed */
    uint64_t count;
    double low, high;
};

struct thinner {
    struct series_visitor visitor;
    struct interval_query query;
    struct buffer *out;
    size_t list_start;
    struct stretch merged, latest; /* a count of 0: `merged` is empty, or `latest` has gone into it */
};

static void write_stretch(struct thinner *thinner, struct stretch *stretch, int64_t end_ns)
{
    struct buffer *out = thinner->out;
    struct hopstitch_value value;
    if (!stretch->count)
        return;
    unpack_value(stretch->value.data, stretch->value.length, &value);
    buffer_printf(out, "%s{\"begin\":\"%" PRId64 "\",\"end\":\"%" PRId64 "\",\"value\":",
                  out->length > thinner->list_start ? "," : "", stretch->begin_ns, end_ns);
    answer_value(out, &value);
    if (stretch->count > 1)
        buffer_printf(out, ",\"count\":%" PRIu64, stretch->count);
    if (stretch->count > 1 && stretch->low <= stretch->high) {
        buffer_printf(out, ",\"min\":");
        json_append_real(out, stretch->low);
        buffer_printf(out, ",\"max\":");
        json_append_real(out, stretch->high);
    }
    buffer_append(out, "}", 1);
    stretch->count = 0;
}

static void write_pending(struct thinner *thinner, int64_t end_ns)
{
    write_stretch(thinner, &thinner->merged, thinner->latest.begin_ns);
    write_stretch(thinner, &thinner->latest, end_ns);
}

static void widen(struct stretch *stretch, uint64_t count, double low, double high)
{
    stretch->count += count;
    stretch->low = fmin(stretch->low, low);
    stretch->high = fmax(stretch->high, high);
}

static void merge_latest(struct thinner *thinner)
{
    struct stretch *merged = &thinner->merged, *latest = &thinner->latest;
    if (!merged->count) {
        struct buffer spare = merged->value;
        *merged = *latest;
        latest->value = spare;
    } else if (latest->count) {
        widen(merged, 1, latest->low, latest->high);
    }
    latest->count = 0;
}

static void begin_latest(struct thinner *thinner, int64_t time_ns, const uint8_t *bytes, size_t length)
{
    struct stretch *latest = &thinner->latest;
    struct hopstitch_value value;
    unpack_value(bytes, length, &value);
    *latest = (struct stretch){time_ns, latest->value, 0, INFINITY, -INFINITY};
    widen(latest, 1, value_as_real(&value), value_as_real(&value));
    latest->value.length = 0;
    buffer_append(&latest->value, bytes, length);
}

static bool in_latest_step(const struct thinner *thinner, int64_t time_ns)
{
    const struct interval_query *query = &thinner->query;
    return (time_ns - query->begin_ns) / query->resolution_ns ==
           (thinner->latest.begin_ns - query->begin_ns) / query->resolution_ns;
}

static bool take_change(struct series_visitor *visitor, const struct series_entry *entry)
{
    struct thinner *thinner = (struct thinner *)visitor;
    const struct stretch *latest = &thinner->latest;
    int64_t time_ns = max_ns(entry->time_ns, thinner->query.begin_ns);
    if (time_ns > thinner->query.end_ns)
        return false;
    /* A history that takes over from another may start with the same value. */
    if (latest->count && latest->value.length == entry->length &&
        (!entry->length || memcmp(latest->value.data, entry->bytes, entry->length) == 0))
        return true;
    if (!in_latest_step(thinner, time_ns))
        write_pending(thinner, time_ns);
    else if (time_ns > latest->begin_ns)
        merge_latest(thinner);
    begin_latest(thinner, time_ns, entry->bytes, entry->length);
    return thinner->out->length <= MAX_ANSWER_BYTES;
}

static bool take_node(struct series_visitor *visitor, const struct node_link *node, int64_t next_ns)
{
    struct thinner *thinner = (struct thinner *)visitor;
    if (node->first_ns <= thinner->latest.begin_ns || next_ns < node->first_ns || next_ns > thinner->query.end_ns ||
        !in_latest_step(thinner, next_ns))
        return false;
    merge_latest(thinner);
    widen(&thinner->merged, node->count, node->low, node->high);
    return true;
}

int answer_intervals(struct buffer *out, struct histories *histories, const struct name_list *names,
                     struct interval_query query, struct error *err)
{
    struct thinner thinner = {{take_change, take_node}, query, out};
    int status = 0;
    buffer_printf(out, "{");
    for (size_t i = 0; i < names->names.count && status == 0 && out->length <= MAX_ANSWER_BYTES; i++) {
        const char *name = names->names.items[i];
        buffer_append(out, ",", i > 0);
        json_append_string(out, name, strlen(name));
        buffer_printf(out, ":[");
        thinner.list_start = out->length;
        begin_latest(&thinner, query.begin_ns, NULL, 0);
        status = histories_walk(histories, name, query.begin_ns, &thinner.visitor, err);
        write_pending(&thinner, query.end_ns);
        buffer_printf(out, "]");
    }
    buffer_printf(out, "}");
    buffer_free(&thinner.merged.value);
    buffer_free(&thinner.latest.value);
    return status;
}
