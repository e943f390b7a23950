#include "store/values/value_sums.h"

#include "store/ingest/rows.h"

enum { HOP, PACKED };
enum { COUNT, WIDTH, OFFSETS, VARIANTS, FIRST_OWN_STEPS, ERRORS, COARSE, VALUE_TEXTS, VALUE_PLACES, STATUS, REASON };

size_t value_sums_hop_of(const PGresult *rows, int row)
{
    const int16_t stored = (int16_t)load_be16(PQgetvalue(rows, row, HOP));
    return stored == STORED_OUTCOMES_HOP ? OUTCOMES_HOP : stored - 1;
}

void value_sums_add_row(struct dimension_values *sums, const PGresult *rows, int row)
{
    struct value_histograms *histograms = &sums->hops[value_sums_hop_of(rows, row)];
    struct packed_values values = packed_values_open(rows, row, PACKED);
    value_histograms_make_room(histograms, sums->table.places.count + values.count, values.entries);
    while (packed_values_next(&values)) {
        const uint32_t value = value_table_add(&sums->table, values.text, values.length);
        value_histograms_add_totals(histograms, value, values.totals);
        for (size_t at = values.totals.first; at < values.totals.first + values.totals.entries; at++)
            value_histograms_add_bucket(histograms, value, (int)packed_at(values.buckets, at),
                                        packed_at(values.counts, at));
    }
}

static uint32_t add_value_at(struct value_table *table, const char *texts, size_t length, size_t place)
{
    if (!place)
        return NO_VALUE;
    const char *text = texts + place - 1, *end = memchr(text, VALUE_SEPARATOR, length - place + 1);
    return value_table_add(table, text, end - text);
}

void value_sums_add_chunk(struct dimension_values *sums, size_t step_count, size_t dimension, const PGresult *rows,
                          int row)
{
    const char *fields[REASON + 1];
    for (int column = 0; column <= REASON; column++)
        fields[column] = PQgetisnull(rows, row, column) ? NULL : PQgetvalue(rows, row, column);
    const size_t count = field_bigint(rows, row, COUNT), width = field_bigint(rows, row, WIDTH);
    uint32_t *values = must_calloc(count, sizeof *values);
    struct hop_sample *samples = must_calloc(count, sizeof *samples);
    for (size_t n = 0; n < count; n++) {
        values[n] = add_value_at(&sums->table, fields[VALUE_TEXTS], PQgetlength(rows, row, VALUE_TEXTS),
                                 packed_at(fields[VALUE_PLACES], dimension * count + n));
        const size_t variant = fields[VARIANTS] ? (uint8_t)fields[VARIANTS][n] : 0;
        dimension_values_count(sums, values[n], array_smallint_at(fields[STATUS], variant),
                               array_smallint_at(fields[REASON], variant), 1);
    }
    for (size_t hop = 0; hop < value_rows_hops(step_count); hop++) {
        const size_t from = hop + 1 < step_count ? hop : 0, to = hop + 1 < step_count ? hop + 1 : hop;
        if (to >= width)
            break;
        size_t found = 0;
        for (size_t n = 0; n < count; n++) {
            const size_t variant = fields[VARIANTS] ? (uint8_t)fields[VARIANTS][n] : 0;
            const int64_t from_ns = from ? packed_at(fields[OFFSETS], n * (width - 1) + from - 1) : 0;
            const int64_t to_ns = packed_at(fields[OFFSETS], n * (width - 1) + to - 1);
            if (from_ns == TIME_NONE || to_ns == TIME_NONE ||
                to < (size_t)array_smallint_at(fields[FIRST_OWN_STEPS], variant))
                continue;
            const size_t at = variant * width + hop;
            samples[found++] =
                (struct hop_sample){n, *array_element(fields[COARSE], 1, at), to_ns - from_ns,
                                    (int64_t)load_be64(array_element(fields[ERRORS], sizeof(int64_t), at))};
        }
        value_histograms_make_room(&sums->hops[hop], sums->table.places.count, found);
        value_histograms_add_samples(&sums->hops[hop], samples, found, values);
    }
    free(samples);
    free(values);
}
