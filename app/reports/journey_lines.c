#include "app/reports/journey_lines.h"

#include <inttypes.h>
#include <string.h>

#include "base/json_text.h"
#include "base/text.h"

int journey_lines_open(struct journey_lines *out, const char *path, struct error *err)
{
    *out = (struct journey_lines){path, strcmp(path, "-") == 0 ? stdout : fopen(path, "we")};
    return out->file ? 0 : error_set(err, "%s: cannot write the journeys: %m", path);
}

int journey_lines_close(struct journey_lines *out, struct error *err)
{
    buffer_free(&out->lines);
    if (!out->file || out->file == stdout)
        return 0;
    bool failed = ferror(out->file);
    return fclose(out->file) || failed ? error_set(err, "%s: cannot write the journeys: %m", out->path) : 0;
}

static void add(struct journey_lines *out, const char *text)
{
    buffer_append(&out->lines, text, strlen(text));
}

static void add_string(struct journey_lines *out, const char *bytes, size_t length)
{
    if (bytes)
        json_append_string(&out->lines, bytes, length);
    else
        add(out, "null");
}

static void add_id(struct journey_lines *out, const struct journey_batch *batch, size_t row, size_t which)
{
    char scratch[DECIMAL_BYTES];
    size_t length = 0;
    const char *text = journey_id_text(batch, row, which, scratch, &length);
    add_string(out, text, length);
}

static void add_key(struct journey_lines *out, const char *key)
{
    if (out->lines.data[out->lines.length - 1] != '{')
        add(out, ",");
    add_string(out, key, strlen(key));
    add(out, ":");
}

static void add_text(struct journey_lines *out, const char *key, const char *text)
{
    add_key(out, key);
    add_string(out, text, text ? strlen(text) : 0);
}

static void add_values(struct journey_lines *out, const char *opening, const struct journey_batch *batch, size_t row,
                       size_t first, size_t end)
{
    add(out, opening);
    for (size_t i = first; i < end; i++) {
        size_t length;
        const char *value = journey_value_text(batch, row, i, &length);
        add_key(out, path_value_name(batch->path, i));
        add_string(out, value, length);
    }
    add(out, "}");
}

/* The steps that it reached by `match: last_before`. */
static void add_inferred(struct journey_lines *out, const struct path_settings *path, const int64_t *times)
{
    size_t count = 0;
    for (size_t step = 0; step < path->step_count; step++) {
        if (step_is_inferred(&path->steps[step]) && times[step] != TIME_NONE) {
            add(out, count++ ? "," : ",\"inferred\":[");
            add_string(out, path->steps[step].name, strlen(path->steps[step].name));
        }
    }
    if (count)
        add(out, "]");
}

static void add_extras(struct journey_lines *out, const struct journey_batch *batch, size_t row)
{
    const struct path_settings *path = batch->path;
    const int64_t *times = journey_times(batch, row);
    if (path->id_count > 1) {
        add(out, ",\"becomes\":{");
        for (size_t step = 0; step < path->step_count; step++) {
            if (step_becomes(&path->steps[step]) && times[step] != TIME_NONE) {
                add_key(out, path->steps[step].name);
                add_id(out, batch, row, path->id_at_step[step]);
            }
        }
        add(out, "}");
        add_inferred(out, path, times);
    }
    if (path->dimension_count)
        add_values(out, ",\"dimensions\":{", batch, row, 0, path->dimension_count);
    if (path->field_count)
        add_values(out, ",\"fields\":{", batch, row, path->dimension_count, path_value_count(path));
    if (batch->corrections_ns) {
        add(out, ",\"corrections_ns\":{");
        for (size_t step = 0; step < path->step_count; step++) {
            if (batch->corrections_ns[row * path->step_count + step]) {
                add_key(out, path->steps[step].name);
                buffer_printf(&out->lines, "%" PRId32, batch->corrections_ns[row * path->step_count + step]);
            }
        }
        add(out, "}");
    }
}

static void write_journeys(void *context, const struct journey_batch *batch)
{
    struct journey_lines *out = context;
    const struct path_settings *path = batch->path;
    out->lines.length = 0;
    for (size_t row = 0; row < batch->count; row++) {
        const struct journey *journey = &batch->journeys[row];
        add(out, "{");
        add_text(out, "path", path->name);
        add_key(out, "id");
        add_id(out, batch, row, 0);
        add_text(out, "status", journey_status_name(journey->status));
        if (journey->reason)
            add_text(out, "reason", journey_reason_name(journey->reason));
        add(out, ",\"times\":{");
        for (size_t step = 0; step < path->step_count; step++) {
            char digits[DECIMAL_BYTES];
            int64_t time_ns = journey_times(batch, row)[step];
            if (time_ns != TIME_NONE) {
                add_key(out, path->steps[step].name);
                add_string(out, digits, text_from_number(digits, time_ns));
            }
        }
        add(out, "}");
        add_extras(out, batch, row);
        add(out, "}\n");
    }
    text_write_json(out->file, out->lines.data, out->lines.length);
}

struct results_sink journey_lines_sink(struct journey_lines *out)
{
    return (struct results_sink){.context = out, .journeys = write_journeys};
}
