/* A path's journeys in bounded memory: all of them at first; later the slowest, and a uniform sample of the others. */
#pragma once

#include "base/buffer.h"
#include "base/clock.h"

enum { SAMPLE_ROWS = 1 << 16, SLOWEST_ROWS = 1 << 15 };

struct tail_row {
    int64_t total_ns, start_ns;
    uint32_t lot; /* random: the row stays in the uniform sample while this is small enough */
    uint16_t group;
    int64_t hops_ns[]; /* TIME_NONE where an end was not seen */
};

struct tail_rows {
    struct buffer bytes;
    size_t count, row_size;
};

struct tail_sample {
    size_t hop_count;
    uint64_t journeys;
    uint32_t last_lot;
    int64_t floor_ns; /* `slowest` has every journey whose total is above this */
    struct tail_rows uniform, slowest;
};

void tail_sample_init(struct tail_sample *sample, size_t hop_count);
void tail_sample_free(struct tail_sample *sample);
/* The first and the last of `times_ns` must have been seen. */
void tail_sample_add(struct tail_sample *sample, const int64_t *times_ns, uint16_t group);

static inline struct tail_row *tail_row_at(const struct tail_rows *rows, size_t index)
{
    return (struct tail_row *)(rows->bytes.data + index * rows->row_size);
}

/* The value that sorting would put at `index`. Reorders `values`. */
int64_t select_in_order(int64_t *values, size_t count, size_t index);
