/* A rule's active hours. */
#pragma once

#include "base/document.h"
#include "base/zone.h"

enum { MAX_HOUR_SPANS = 8 };

/* All zeroes is always active. */
struct schedule {
    size_t span_count;
    struct {
        int32_t begin_s, end_s; /* from local midnight; a span that passes the next one ends after 86,400 */
    } spans[MAX_HOUR_SPANS];
    uint8_t days; /* a bit for each day on which the spans begin, from Sunday */
    struct zone zone;
};

/* `schedule` must be zeroed. `map` may be NULL. */
int schedule_read(const struct node *map, struct schedule *schedule, struct error *err);
bool schedule_is_active(const struct schedule *schedule, int64_t second);
