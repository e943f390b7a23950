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

static __attribute__((noinline)) void grow(struct tail_rows *rows, size_t row_words)
{
    rows->capacity = rows->capacity ? 2 * rows->capacity : FIRST_ROWS;
    rows->words = must_realloc(rows->words, rows->capacity * row_words, sizeof *rows->words);
}

static __attribute__((noinline)) void copy_text(text_word *values, size_t count, const uint8_t *from, struct buffer *to)
{
    for (size_t i = 0; i < count; i++)
        values[i] = text_word_move(values[i], from, to);
}

static inline __attribute__((always_inline)) void append(const struct tail_sample *sample, struct tail_rows *rows,
                                                         const int64_t *times_ns, const text_word *values,
                                                         const struct buffer *text)
{
    if (UNLIKELY(rows->count == rows->capacity))
        grow(rows, tail_row_words(sample));
    const size_t steps = sample->step_count, dimensions = sample->dimension_count;
    int64_t *row = rows->words + rows->count++ * (steps + dimensions);
    for (size_t i = 0; i < steps; i++)
        row[i] = times_ns[i];
    text_word *copies = (text_word *)row + steps;
    bool any_long = false;
    for (size_t i = 0; i < dimensions; i++)
        any_long |= text_word_is_long(copies[i] = values[i]);
    if (any_long)
        copy_text(copies, dimensions, text->data, &rows->text);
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
    append(sample, to, row, tail_row_values(sample, row), &from->text);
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
static inline void choose_next(struct tail_sample *sample)
{
    sample->next_chosen = sample->uniform.count * sample->stride;
    if (sample->stride > 1 && sample->uniform.count < sample->limit)
        sample->next_chosen += random_draw(++sample->draws) & (sample->stride - 1);
}

static __attribute__((noinline)) void make_room_for_chosen(struct tail_sample *sample)
{
    thin_out(sample);
    choose_next(sample);
}

static __attribute__((noinline)) void keep_slow(struct tail_sample *sample, const struct journey_batch *batch,
                                                size_t index)
{
    const int64_t *times_ns = batch->times_ns + index * sample->step_count;
    if (sample->slowest.count == sample->limit) {
        struct tail_rows before = begin_sifting(&sample->slowest);
        raise_floor(sample, &before);
        buffer_free(&before.text);
    }
    if (tail_row_total_ns(sample, times_ns) > sample->floor_ns)
        append(sample, &sample->slowest, times_ns, journey_values(batch, index), &batch->text);
}

void tail_sample_add(struct tail_sample *sample, const struct journey_batch *batch)
{
    const struct journey *journeys = batch->journeys;
    for (size_t i = 0, count = batch->count; i < count; i++) {
        if (journeys[i].status > STATUS_PARTIAL)
            continue;
        const int64_t *times_ns = batch->times_ns + i * sample->step_count;
        if (sample->journeys == sample->next_chosen && UNLIKELY(sample->uniform.count == sample->limit))
            make_room_for_chosen(sample);
        if (sample->journeys++ == sample->next_chosen) {
            append(sample, &sample->uniform, times_ns, journey_values(batch, i), &batch->text);
            choose_next(sample);
        }
        if (UNLIKELY(tail_row_total_ns(sample, times_ns) > sample->floor_ns))
            keep_slow(sample, batch, i);
    }
}
