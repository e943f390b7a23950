#include "analyze/state/answers.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/json_text.h"

void answer_value(struct buffer *out, const struct hopstitch_value *value)
{
    if (value->kind == HOPSTITCH_NONE)
        buffer_printf(out, "null");
    else if (value->kind == HOPSTITCH_INTEGER)
        buffer_printf(out, "%" PRId64, value->integer);
    else if (value->kind == HOPSTITCH_LARGE)
        buffer_printf(out, "%" PRIu64, (uint64_t)value->integer);
    else if (value->kind == HOPSTITCH_REAL)
        json_append_real(out, value->real);
    else
        json_append_string(out, value->text, value->length);
}

void answer_info(struct buffer *out, struct histories *histories)
{
    struct history_summary summary = histories_summary(histories);
    buffer_printf(out, "{\"count\":%" PRIu64 ",", summary.traces);
    if (summary.events)
        buffer_printf(out, "\"begin\":\"%" PRId64 "\",\"end\":\"%" PRId64 "\"", summary.begin_ns, summary.end_ns);
    else
        buffer_printf(out, "\"begin\":null,\"end\":null");
    buffer_printf(out, ",\"events\":%" PRIu64 ",\"losses\":{", summary.events);
    struct counter_set set = loss_counter_set();
    for (size_t i = 0; i < set.count; i++)
        buffer_printf(out, "%s\"%s\":%" PRIu64, i ? "," : "", set.names[i].name, counter_value(&summary.losses, i));
    buffer_printf(out, "},\"missed\":");
    if (!missed_write_json(&histories->missed, INT64_MAX, MAX_MISSED_SPANS, out))
        buffer_printf(out, "[]");
    buffer_printf(out, "}");
}

int answer_values(struct buffer *out, struct histories *histories, const struct name_list *names, int64_t time_ns,
                  struct error *err)
{
    struct buffer room = {0};
    int status = 0;
    buffer_printf(out, "{");
    for (size_t i = 0; i < names->names.count && out->length <= MAX_ANSWER_BYTES; i++) {
        const char *name = names->names.items[i];
        struct hopstitch_value value;
        if ((status = histories_value_at(histories, name, time_ns, &room, &value, err)))
            break;
        buffer_append(out, ",", i > 0);
        json_append_string(out, name, strlen(name));
        buffer_append(out, ":", 1);
        answer_value(out, &value);
    }
    buffer_printf(out, "}");
    buffer_free(&room);
    return status;
}
