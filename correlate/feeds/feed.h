/* One stream's health while it is being counted. */
#pragma once

#include "base/histogram.h"
#include "correlate/feeds/findings.h"
#include "correlate/results/health.h"

enum { OWN_DROPS_REMEMBERED = 64 };

/* What all feeds share. */
struct feed_context {
    int64_t lateness_ns;
    struct findings *findings; /* of the batch in hand */
    int64_t first_ns;          /* of event time, or TIME_NONE */
    int64_t second;            /* of event time */
    struct incident own_drops[OWN_DROPS_REMEMBERED];
    size_t own_drop_count;
};

struct feed {
    struct feed_context *context;
    const struct stream_settings *settings;
    uint8_t index;
    struct feed_counters counters;
    struct line_counters lines[MAX_LINES];
    struct histogram *leads[MAX_LINES], *time_to_fill; /* NULL until there is a value */
    int64_t listed_second;
    uint32_t listed[INCIDENT_KINDS]; /* incidents in that second */
};

/* Adds it to the findings, unless this second has had too many of its kind. */
void feed_report(struct feed *feed, struct incident incident);
void feed_measure(struct histogram **histogram, int64_t value_ns);
/* Whether this appliance was dropping packets at some time in the span. */
bool feed_dropped_between(const struct feed *feed, int64_t begin_ns, int64_t end_ns);
