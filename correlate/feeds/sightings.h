/* The sequence numbers that were seen lately, with when and on which lines, so that their copies can be told. */
#pragma once

#include <stdint.h>

#include "base/array.h"
#include "base/limits.h"

enum { MAX_SIGHTINGS = 1 << 21 };

struct sighting {
    uint64_t first;
    int64_t time_ns; /* the earliest */
    uint32_t count;
    uint8_t winner, lines;       /* the line of that time; a bit for each line that brought them */
    int32_t after_ns[MAX_LINES]; /* each line's time, less the earliest */
};

/* Ascending, and apart. Starts as `{0}`. */
struct sightings {
    ARRAY_OF(struct sighting) all;
};

/* Forgets those from before `before_ns`, and leaves room for more. */
void sightings_trim(struct sightings *sightings, int64_t before_ns);
void sightings_free(struct sightings *sightings);
/* The first that ends after `number`, or `all.count`. */
size_t sightings_find(const struct sightings *sightings, uint64_t number);
/* The index of a sighting that holds just [first, end), which lie within the one at `index`. */
size_t sightings_isolate(struct sightings *sightings, size_t index, uint64_t first, uint64_t end);

static inline void sighting_set(struct sighting *sighting, uint64_t first, uint64_t end, int64_t time_ns, uint8_t line)
{
    sighting->first = first;
    sighting->time_ns = time_ns;
    sighting->count = end - first;
    sighting->winner = line;
    sighting->lines = 1U << line;
    for (size_t i = 0; i < MAX_LINES; i++)
        sighting->after_ns[i] = 0;
}
