/* Prometheus's text format 0.0.4. Samples may be added in any order: each family's come out together. */
#pragma once

#include "base/buffer.h"
#include "base/counters.h"
#include "web/history/recent.h"

/* Starts as `{0}`. Names are given without their prefix `hopstitch_`. */
struct exposition {
    size_t count;
    struct family *families;
    struct buffer labels; /* of the samples that follow */
};

/* Takes names and values in turn, and then NULL. A value may be any text. */
void exposition_labels(struct exposition *page, ...) __attribute__((sentinel));

struct metric_kind {
    const char *name, *type, *help;
};

/* `suffix`, such as _bucket, and `label`, such as le="1", may be empty. */
void exposition_sample(struct exposition *page, struct metric_kind kind, const char *suffix, const char *label,
                       const char *value);
void exposition_counter(struct exposition *page, const char *name, const char *help, uint64_t count);
void exposition_gauge(struct exposition *page, const char *name, const char *help, int64_t value);
/* A gauge in seconds. */
void exposition_seconds(struct exposition *page, const char *name, const char *help, int64_t value_ns);
void exposition_histogram(struct exposition *page, struct metric_kind kind, const struct hop_totals *totals);
/* Each as PREFIX_NAME_total. */
void exposition_counters(struct exposition *page, const char *prefix, struct counter_set set, const void *counters);

struct seconds_text {
    char text[32];
};

/* With all nine decimals. */
struct seconds_text format_seconds(int64_t value_ns);

/* Writes the page and frees it. */
void exposition_finish(struct exposition *page, struct buffer *out);
