/* A path's journeys in bounded memory: all of them at first; later the slowest, and a uniform sample of the others. */
#pragma once

#include "correlate/stitch/journey.h"

enum { SAMPLE_ROWS = 1 << 16 };

/* A row is a journey's times, one for each step, and then its dimension values as text words. */
struct tail_rows {
    int64_t *words;
    size_t count, capacity;
    struct buffer text; /* of the long values */
};

struct tail_sample {
    size_t step_count, dimension_count;
    size_t limit; /* on either set of rows; a power of two. `slowest` is cut back to half of it */
    uint64_t journeys;
    /* `uniform` has one journey, chosen at random, out of each run of `stride` of them. They are numbered from 0. */
    uint64_t stride, next_chosen;
    uint64_t draws;
    int64_t floor_ns; /* `slowest` has every journey whose total is above this */
    struct tail_rows uniform, slowest;
};

void tail_sample_init(struct tail_sample *sample, const struct path_settings *path, size_t limit);
void tail_sample_free(struct tail_sample *sample);
/* Takes the journeys that reached the last step. The outcome does not depend on where batches end. */
void tail_sample_add(struct tail_sample *sample, const struct journey_batch *batch);

static inline size_t tail_row_words(const struct tail_sample *sample)
{
    return sample->step_count + sample->dimension_count;
}

static inline int64_t *tail_row_at(const struct tail_sample *sample, const struct tail_rows *rows, size_t index)
{
    return rows->words + index * tail_row_words(sample);
}

static inline int64_t tail_row_total_ns(const struct tail_sample *sample, const int64_t *row)
{
    return row[sample->step_count - 1] - row[0];
}

static inline const text_word *tail_row_values(const struct tail_sample *sample, const int64_t *row)
{
    return (const text_word *)row + sample->step_count;
}
