/*
 * Notices a clock that is off by more than a path's timeout, such as TAI against UTC: events then join no journey,
 * although one has their ID. It compares the first strays with the first IDs given, and either with what comes later.
 */
#pragma once

#include "base/array.h"
#include "base/clock.h"
#include "base/slot_table.h"
#include "correlate/stitch/path_settings.h"

enum { OFFSET_SAMPLES = 2048 };

struct offset_sample {
    int64_t time_ns;
    uint8_t step;
};

struct offset_samples {
    struct slot_table slots; /* made with the first */
    ARRAY_OF(struct offset_sample) all;
};

/* The commonest difference, found as a running majority. */
struct offset_vote {
    int64_t offset_ns;
    uint64_t margin;
};

struct offset_finder {
    size_t id_count;
    struct offset_samples *given, strays; /* `given` by the number of the ID */
    int64_t last_stray_ns;
    bool strays_are_few; /* then no warning is due, and looking up every new ID would only cost time */
    struct offset_vote votes[MAX_STEPS];
};

void offset_finder_init(struct offset_finder *finder, const struct path_settings *path);
void offset_finder_free(struct offset_finder *finder);
/* `which` is the number of the ID, of the journey's id_count. `key` is the same for equal IDs. */
void offset_finder_see_given(struct offset_finder *finder, size_t which, uint64_t key, int64_t time_ns);
void offset_finder_see_stray(struct offset_finder *finder, size_t which, size_t step, uint64_t key, int64_t time_ns);

/* Strays are compared with the IDs that are given for this long after them. */
#define OFFSET_REACH_NS (100 * NS_PER_S)

static inline bool offset_finder_wants(const struct offset_finder *finder, size_t which, int64_t time_ns)
{
    return finder->given[which].all.count < OFFSET_SAMPLES ||
           (!finder->strays_are_few && finder->strays.all.count && time_ns - finder->last_stray_ns < OFFSET_REACH_NS);
}
