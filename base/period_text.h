/* A period as a command's --from and --to give it. */
#pragma once

#include "base/units.h"
#include "base/zone.h"

/*
 * Each is NULL, a time of day (`09:30`, `09:30:00.25`), a date, a date and a time (`2026-05-28 09:30`, or RFC 3339),
 * or UTC nanoseconds. A date as `to` includes its whole day.
 */
struct period_text {
    const char *from, *to;
    const struct zone *zone; /* of those that give no offset. NULL: the local one */
    /* A time of day is on the other end's day, or else on this instant's. A period may cross midnight. */
    int64_t usual_day_ns;
};

/* `to_ns` is not included. An end that is NULL gives 0, or TIME_LIMIT. */
int period_text_read(const struct period_text *text, int64_t *from_ns, int64_t *to_ns, struct error *err);
/* `2026-05-28 09:30:00.123456789+01:00`. NULL is the local zone. */
struct short_text format_local_instant(int64_t time_ns, const struct zone *zone);
