/* A time zone from the system's database. The C library can hold only one, for the whole process. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

enum { MAX_ZONE_CHANGES = 512 };

/* A day such as the second Sunday of March, and the local time of the change on it. */
struct yearly_change {
    int32_t month, week, weekday, time_s;
};

/* All zeroes is UTC. */
struct zone {
    size_t change_count;
    int64_t changes_s[MAX_ZONE_CHANGES];
    int32_t offsets_s[MAX_ZONE_CHANGES]; /* before each change */
    /* After the last change */
    int32_t standard_s, summer_s;
    struct yearly_change to_summer, to_standard; /* month 0: there is no summer time */
};

/* `name` is like Europe/London. `zone` must be zeroed. */
int zone_load(const char *name, struct zone *zone, struct error *err);
/* Local time minus UTC. */
int32_t zone_offset_s(const struct zone *zone, int64_t second);
