#include "web/metrics/exposition.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"

enum { METRIC_NAME_BYTES = 128 };

struct family {
    char name[METRIC_NAME_BYTES];
    struct buffer lines;
};

static void append_label_value(struct buffer *out, const char *value)
{
    struct buffer valid = {0};
    text_append_printable_lines(&valid, value, strlen(value));
    for (const char *letter = buffer_text(&valid); *letter; letter++) {
        if (strchr("\\\"\n", *letter))
            buffer_append(out, "\\", 1);
        buffer_append(out, *letter == '\n' ? "n" : letter, 1);
    }
    buffer_free(&valid);
}

void exposition_labels(struct exposition *page, ...)
{
    va_list arguments;
    va_start(arguments, page);
    page->labels.length = 0;
    for (const char *name; (name = va_arg(arguments, const char *));) {
        buffer_printf(&page->labels, "%s%s=\"", page->labels.length ? "," : "", name);
        append_label_value(&page->labels, va_arg(arguments, const char *));
        buffer_append(&page->labels, "\"", 1);
    }
    va_end(arguments);
}

static struct buffer *lines_of(struct exposition *page, struct metric_kind kind)
{
    for (size_t i = page->count; i--;)
        if (strcmp(page->families[i].name, kind.name) == 0)
            return &page->families[i].lines;
    page->families = must_realloc(page->families, page->count + 1, sizeof *page->families);
    struct family *family = &page->families[page->count++];
    *family = (struct family){0};
    snprintf(family->name, sizeof family->name, "%s", kind.name);
    buffer_printf(&family->lines, "# HELP hopstitch_%s %s\n# TYPE hopstitch_%s %s\n", kind.name, kind.help, kind.name,
                  kind.type);
    return &family->lines;
}

void exposition_sample(struct exposition *page, struct metric_kind kind, const char *suffix, const char *label,
                       const char *value)
{
    struct buffer *lines = lines_of(page, kind);
    buffer_printf(lines, "hopstitch_%s%s", kind.name, suffix);
    if (page->labels.length || label[0])
        buffer_printf(lines, "{%s%s%s}", buffer_text(&page->labels), page->labels.length && label[0] ? "," : "", label);
    buffer_printf(lines, " %s\n", value);
}

void exposition_counter(struct exposition *page, const char *name, const char *help, uint64_t count)
{
    char digits[DECIMAL_BYTES + 1] = "";
    text_from_number(digits, count);
    exposition_sample(page, (struct metric_kind){name, "counter", help}, "", "", digits);
}

void exposition_gauge(struct exposition *page, const char *name, const char *help, int64_t value)
{
    char digits[DECIMAL_BYTES + 2];
    snprintf(digits, sizeof digits, "%" PRId64, value);
    exposition_sample(page, (struct metric_kind){name, "gauge", help}, "", "", digits);
}

struct seconds_text format_seconds(int64_t value_ns)
{
    struct seconds_text out;
    snprintf(out.text, sizeof out.text, "%s%" PRId64 ".%09" PRId64, value_ns < 0 ? "-" : "",
             imaxabs(value_ns / NS_PER_S), imaxabs(value_ns % NS_PER_S));
    return out;
}

void exposition_seconds(struct exposition *page, const char *name, const char *help, int64_t value_ns)
{
    exposition_sample(page, (struct metric_kind){name, "gauge", help}, "", "", format_seconds(value_ns).text);
}

/* Each bound is the greatest latency of an octave, so that the counts are exact. */
void exposition_histogram(struct exposition *page, struct metric_kind kind, const struct hop_totals *totals)
{
    char label[48], sum[48], digits[DECIMAL_BYTES + 2];
    int64_t count = 0;
    for (int octave = 0; octave < OCTAVES; octave++) {
        int64_t bound_ns = octave ? (INT64_C(1) << (FIRST_OCTAVE_BITS + octave - 1)) - 1 : -1;
        snprintf(label, sizeof label, "le=\"%s\"", octave + 1 < OCTAVES ? format_seconds(bound_ns).text : "+Inf");
        count += (int64_t)totals->octaves[octave];
        snprintf(digits, sizeof digits, "%" PRId64, count);
        exposition_sample(page, kind, "_bucket", label, digits);
    }
    snprintf(sum, sizeof sum, "%.9f", totals->sum_ns / NS_PER_S);
    exposition_sample(page, kind, "_sum", "", sum);
    exposition_sample(page, kind, "_count", "", digits);
}

void exposition_counters(struct exposition *page, const char *prefix, struct counter_set set, const void *counters)
{
    for (size_t i = 0; i < set.count; i++) {
        char name[METRIC_NAME_BYTES];
        snprintf(name, sizeof name, "%s_%s_total", prefix, set.names[i].name);
        exposition_counter(page, name, set.names[i].meaning, counter_value(counters, i));
    }
}

void exposition_finish(struct exposition *page, struct buffer *out)
{
    for (size_t i = 0; i < page->count; i++) {
        buffer_append(out, page->families[i].lines.data, page->families[i].lines.length);
        buffer_free(&page->families[i].lines);
    }
    free(page->families);
    buffer_free(&page->labels);
    *page = (struct exposition){0};
}
