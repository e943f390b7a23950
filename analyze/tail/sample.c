#include "analyze/tail/sample.h"

#include <string.h>

#include "base/memory.h"

/* SplitMix64's finaliser. Lots come from a journey's position, so that the same input gives the same report. */
static uint32_t draw_lot(uint64_t position)
{
    uint64_t mixed = position * UINT64_C(0x9E3779B97F4A7C15);
    mixed = (mixed ^ mixed >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    return (mixed ^ mixed >> 27) * UINT64_C(0x94D049BB133111EB) >> 32;
}

/* Moves the values below `limit` to the front, with no branch to mispredict, and returns how many there are. */
static size_t partition_below(int64_t *values, size_t count, int64_t limit)
{
    size_t below = 0;
    for (size_t i = 0; i < count; i++) {
        int64_t value = values[i];
        values[i] = values[below];
        values[below] = value;
        below += value < limit;
    }
    return below;
}

int64_t select_in_order(int64_t *values, size_t count, size_t index)
{
    for (uint64_t round = 1;; round++) {
        int64_t pivot = values[(uint64_t)draw_lot(round) * count >> 32];
        size_t below = partition_below(values, count, pivot);
        if (index < below) {
            count = below;
            continue;
        }
        size_t passed = below + partition_below(values + below, count - below, pivot + 1);
        if (index < passed)
            return pivot;
        values += passed;
        count -= passed;
        index -= passed;
    }
}

void tail_sample_init(struct tail_sample *sample, size_t hop_count)
{
    struct tail_rows empty = {.row_size = sizeof(struct tail_row) + hop_count * sizeof(int64_t)};
    *sample = (struct tail_sample){
        .hop_count = hop_count, .last_lot = UINT32_MAX, .floor_ns = INT64_MAX, .uniform = empty, .slowest = empty};
}

void tail_sample_free(struct tail_sample *sample)
{
    buffer_free(&sample->uniform.bytes);
    buffer_free(&sample->slowest.bytes);
}

/* Makes `to` hold those of `from` that are slower than `floor_ns` and drew at most `last_lot`. They may be the same. */
static void sift(struct tail_rows *to, const struct tail_rows *from, int64_t floor_ns, uint32_t last_lot)
{
    size_t kept = 0;
    for (size_t i = 0; i < from->count; i++) {
        const struct tail_row *row = tail_row_at(from, i);
        if (row->total_ns > floor_ns && row->lot <= last_lot)
            memmove(tail_row_at(to, kept++), row, from->row_size);
    }
    to->count = kept;
    to->bytes.length = kept * to->row_size;
}

static void raise_floor(struct tail_sample *sample, const struct tail_rows *from)
{
    int64_t *totals = must_calloc(from->count, sizeof *totals);
    for (size_t i = 0; i < from->count; i++)
        totals[i] = tail_row_at(from, i)->total_ns;
    sample->floor_ns = select_in_order(totals, from->count, from->count - SLOWEST_ROWS - 1);
    free(totals);
    sift(&sample->slowest, from, sample->floor_ns, UINT32_MAX);
}

static void thin_out(struct tail_sample *sample)
{
    if (sample->last_lot == UINT32_MAX) {
        buffer_extend(&sample->slowest.bytes, SLOWEST_ROWS * sample->slowest.row_size);
        raise_floor(sample, &sample->uniform);
    }
    sample->last_lot /= 2;
    sift(&sample->uniform, &sample->uniform, INT64_MIN, sample->last_lot);
}

static void append(struct tail_rows *rows, const int64_t *times_ns, size_t hop_count, uint32_t lot, uint16_t group)
{
    struct tail_row *row = (struct tail_row *)buffer_extend(&rows->bytes, rows->row_size);
    *row = (struct tail_row){times_ns[hop_count] - times_ns[0], times_ns[0], lot, group};
    for (size_t hop = 0; hop < hop_count; hop++) {
        bool seen = times_ns[hop] != TIME_NONE && times_ns[hop + 1] != TIME_NONE;
        row->hops_ns[hop] = seen ? times_ns[hop + 1] - times_ns[hop] : TIME_NONE;
    }
    rows->count++;
}

void tail_sample_add(struct tail_sample *sample, const int64_t *times_ns, uint16_t group)
{
    if (UNLIKELY(sample->uniform.count >= SAMPLE_ROWS))
        thin_out(sample);
    if (UNLIKELY(sample->slowest.count == 2 * SLOWEST_ROWS))
        raise_floor(sample, &sample->slowest);
    uint32_t lot = draw_lot(++sample->journeys);
    if (lot <= sample->last_lot)
        append(&sample->uniform, times_ns, sample->hop_count, lot, group);
    if (times_ns[sample->hop_count] - times_ns[0] > sample->floor_ns)
        append(&sample->slowest, times_ns, sample->hop_count, lot, group);
}
