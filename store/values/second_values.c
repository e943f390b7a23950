#include "store/values/second_values.h"

/*
 * With more values than the first, and fewer journeys for each than the second, histograms save nothing. But more
 * journeys than the third would take a query too long to read.
 */
enum { FEW_VALUES = 32, JOURNEYS_OF_A_BUSY_VALUE = 16, MOST_REFERRED_JOURNEYS = 4096 };

static void add_piece(struct second_values *values, const struct journey_batch *batch, size_t first, size_t count)
{
    const size_t stride = path_value_count(batch->path);
    uint32_t numbers[MAX_DIMENSIONS][HOP_SAMPLES];
    for (size_t i = 0; i < values->dimension_count; i++) {
        text_word words[HOP_SAMPLES];
        for (size_t row = 0; row < count; row++)
            words[row] = batch->values[(first + row) * stride + i];
        value_table_add_words(&values->dimensions[i].table, words, count, batch->text.data, numbers[i]);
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
    }
}

void second_values_free(struct second_values *values)
{
    for (size_t i = 0; i < values->dimension_count; i++) {
        value_table_free(&values->dimensions[i].table);
        for (size_t hop = 0; hop < values->hop_count; hop++)
            value_histograms_free(&values->dimensions[i].hops[hop]);
    }
    free(values->dimensions);
    *values = (struct second_values){0};
}
