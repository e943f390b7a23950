#include "analyze/tail/sample.h"

#include "analyze/tail/select.h"
#include "base/memory.h"

enum { FIRST_ROWS = 16 };

void tail_sample_init(struct tail_sample *sample, const struct path_settings *path, size_t limit)
{
    *sample = (struct tail_sample){.step_count = path->step_count,
                                   .dimension_count = path->dimension_count,
                                   .limit = limit,
                                   .stride = 1,
                                   .floor_ns = INT64_MAX};
}

static void free_rows(struct tail_rows *rows)
{
    free(rows->words);
    buffer_free(&rows->text);
}

void tail_sample_free(struct tail_sample *sample)
{
    free_rows(&sample->uniform);
    free_rows(&sample->slowest);
}

static inline void append(const struct tail_sample *sample, struct tail_rows *rows, const int64_t *times_ns,
                          const text_word *values, const uint8_t *text)
{
    const size_t steps = sample->step_count, dimensions = sample->dimension_count;
    if (UNLIKELY(rows->count == rows->capacity)) {
        rows->capacity = rows->capacity ? 2 * rows->capacity : FIRST_ROWS;
        rows->words = must_realloc(rows->words, rows->capacity * (steps + dimensions), sizeof *rows->words);
    }
    int64_t *row = tail_row_at(sample, rows, rows->count++);
    for (size_t i = 0; i < steps; i++)
        row[i] = times_ns[i];
    for (size_t i = 0; i < dimensions; i++)
        row[steps + i] = (int64_t)text_word_move(values[i], text, &rows->text);
}

/* Empties the rows but leaves them their room, so that some can be appended again in their order. */
static struct tail_rows begin_sifting(struct tail_rows *rows)
{
    struct tail_rows before = *rows;
    rows->count = 0;
    rows->text = (struct buffer){0};
    return before;
}

static void copy_row(const struct tail_sample *sample, struct tail_rows *to, const struct tail_rows *from, size_t index)
{
    const int64_t *row = tail_row_at(sample, from, index);
    append(sample, to, row, tail_row_values(sample, row), from->text.data);
}

/* Appends the slower half of `from`, which is full, to `slowest`. */
static void raise_floor(struct tail_sample *sample, const struct tail_rows *from)
{
    int64_t *totals_ns = must_realloc(NULL, from->count, sizeof *totals_ns);
    for (size_t i = 0; i < from->count; i++)
        totals_ns[i] = tail_row_total_ns(sample, tail_row_at(sample, from, i));
    sample->floor_ns = select_in_order(totals_ns, from->count, from->count / 2 - 1);
    free(totals_ns);
    for (size_t i = 0; i < from->count; i++)
        if (tail_row_total_ns(sample, tail_row_at(sample, from, i)) > sample->floor_ns)
            copy_row(sample, &sample->slowest, from, i);
}

/* Of each two neighbours one stays, so that it stands for a run twice as long. */
static void thin_out(struct tail_sample *sample)
{
    if (sample->stride == 1)
        raise_floor(sample, &sample->uniform);
    struct tail_rows before = begin_sifting(&sample->uniform);
    for (size_t i = 0; i < before.count; i += 2)
        copy_row(sample, &sample->uniform, &before, i + (random_draw(++sample->draws) & 1));
    buffer_free(&before.text);
    sample->stride *= 2;
}

/* Once the sample is full, the first journey of the next run is looked at, to make room. */
static void choose_next(struct tail_sample *sample)
{
    sample->next_chosen = sample->uniform.count * sample->stride;
    if (sample->stride > 1 && sample->uniform.count < sample->limit)
        sample->next_chosen += random_draw(++sample->draws) & (sample->stride - 1);
}

/* For a journey that is chosen, or slow, or both. */
static __attribute__((noinline)) void keep(struct tail_sample *sample, const struct journey_batch *batch, size_t index,
                                           uint64_t number)
{
    const int64_t *times_ns = batch->times_ns + index * sample->step_count;
    const text_word *values = batch->values + index * sample->dimension_count;
    if (UNLIKELY(sample->uniform.count == sample->limit) && number == sample->next_chosen) {
        thin_out(sample);
        choose_next(sample);
    }
    if (number == sample->next_chosen) {
        append(sample, &sample->uniform, times_ns, values, batch->text.data);
        choose_next(sample);
    }
    if (UNLIKELY(sample->slowest.count == sample->limit)) {
        struct tail_rows before = begin_sifting(&sample->slowest);
        raise_floor(sample, &before);
        buffer_free(&before.text);
    }
    if (tail_row_total_ns(sample, times_ns) > sample->floor_ns)
        append(sample, &sample->slowest, times_ns, values, batch->text.data);
}

void tail_sample_add(struct tail_sample *sample, const struct journey_batch *batch)
{
    const size_t steps = sample->step_count;
    const int64_t *times_ns = batch->times_ns;
    uint64_t number = sample->journeys;
    for (const struct journey *journey = batch->journeys, *end = journey + batch->count; journey < end;
         journey++, times_ns += steps) {
        if (journey->status > STATUS_PARTIAL)
            continue;
        if (UNLIKELY(number == sample->next_chosen || times_ns[steps - 1] - times_ns[0] > sample->floor_ns))
            keep(sample, batch, (size_t)(journey - batch->journeys), number);
        number++;
    }
    sample->journeys = number;
}
