#include "store/values/second_values.h"

/*
 * With more values than the first, and fewer journeys for each than the second, histograms save nothing. But more
 * journeys than the third would take a query too long to read.
 */
enum { FEW_VALUES = 32, JOURNEYS_OF_A_BUSY_VALUE = 16, MOST_REFERRED_JOURNEYS = 4096 };

void dimension_values_count(struct dimension_values *dimension, uint32_t value, int status, int reason, uint64_t count)
{
    struct value_histograms *outcomes = &dimension->hops[OUTCOMES_HOP];
    value_histograms_make_room(outcomes, value, 3);
    value_histograms_add_totals(outcomes, value, (struct value_totals){.count = count, .max_ns = OUTCOME_BUCKETS});
    value_histograms_add_bucket(outcomes, value, status, count);
    if (reason)
        value_histograms_add_bucket(outcomes, value, FIRST_REASON_BUCKET + reason, count);
    if (outcome_is_unjudged(status, reason))
        value_histograms_add_bucket(outcomes, value, UNJUDGED_BUCKET, count);
}

static void count_journeys(struct dimension_values *dimension, const struct journey *journeys, size_t count,
                           const uint32_t *numbers)
{
    while (dimension->statuses.count <= dimension->table.places.count)
        *ARRAY_PUSH(dimension->statuses) = (struct status_counts){0};
    for (size_t row = 0; row < count; row++) {
        if (LIKELY(!journeys[row].reason))
            dimension->statuses.items[numbers[row]].of[journeys[row].status]++;
        else
            dimension_values_count(dimension, numbers[row], journeys[row].status, journeys[row].reason, 1);
    }
}

static void write_outcomes(struct dimension_values *dimension, const struct value_rows *rows, struct buffer *out)
{
    for (size_t value = 0; value < dimension->statuses.count; value++)
        for (int status = 0; status < STATUSES; status++)
            if (dimension->statuses.items[value].of[status])
                dimension_values_count(dimension, value, status, REASON_NONE,
                                       dimension->statuses.items[value].of[status]);
    dimension->statuses.count = 0;
    value_rows_write(rows, OUTCOMES_HOP, &dimension->table, &dimension->hops[OUTCOMES_HOP], out);
}

static void add_piece(struct second_values *values, const struct journey_batch *batch, size_t first, size_t count)
{
    const size_t stride = path_value_count(batch->path);
    uint32_t numbers[MAX_DIMENSIONS][HOP_SAMPLES];
    for (size_t i = 0; i < values->dimension_count; i++) {
        text_word words[HOP_SAMPLES];
        for (size_t row = 0; row < count; row++)
            words[row] = batch->values[(first + row) * stride + i];
        value_table_add_words(&values->dimensions[i].table, words, count, batch->text.data, numbers[i]);
        count_journeys(&values->dimensions[i], batch->journeys + first, count, numbers[i]);
    }
    for (size_t hop = 0; hop < values->hop_count; hop++) {
        struct hop_sample samples[HOP_SAMPLES];
        const size_t found = hop_samples_take(batch, hop, first, count, samples);
        for (size_t i = 0; found && i < values->dimension_count; i++) {
            struct dimension_values *dimension = &values->dimensions[i];
            value_histograms_make_room(&dimension->hops[hop], dimension->table.places.count, found);
            value_histograms_add_samples(&dimension->hops[hop], samples, found, numbers[i]);
        }
    }
}

void second_values_add(struct second_values *values, const struct journey_batch *batch)
{
    if (!batch->path->dimension_count)
        return;
    if (!values->dimension_count) {
        values->dimension_count = batch->path->dimension_count;
        values->hop_count = value_rows_hops(batch->path->step_count);
        values->dimensions = must_calloc(values->dimension_count, sizeof *values->dimensions);
    }
    values->journeys += batch->count;
    for (size_t first = 0; first < batch->count; first += HOP_SAMPLES)
        add_piece(values, batch, first, min_ns(HOP_SAMPLES, (int64_t)(batch->count - first)));
}

void second_values_write(struct second_values *values, struct value_rows rows, const int64_t *chunk_parts,
                         size_t chunk_count, struct buffer *out)
{
    for (rows.dimension = 0; rows.dimension < values->dimension_count; rows.dimension++) {
        struct dimension_values *dimension = &values->dimensions[rows.dimension];
        size_t distinct = dimension->table.places.count;
        if (chunk_count && distinct > FEW_VALUES && values->journeys < distinct * JOURNEYS_OF_A_BUSY_VALUE &&
            values->journeys <= MOST_REFERRED_JOURNEYS) {
            value_rows_refer(&rows, chunk_parts, chunk_count, out);
            continue;
        }
        for (size_t hop = 0; hop < values->hop_count; hop++)
            value_rows_write(&rows, hop, &dimension->table, &dimension->hops[hop], out);
        write_outcomes(dimension, &rows, out);
    }
}

void second_values_free(struct second_values *values)
{
    for (size_t i = 0; i < values->dimension_count; i++) {
        value_table_free(&values->dimensions[i].table);
        free(values->dimensions[i].statuses.items);
        for (size_t hop = 0; hop <= OUTCOMES_HOP; hop++)
            value_histograms_free(&values->dimensions[i].hops[hop]);
    }
    free(values->dimensions);
    *values = (struct second_values){0};
}
