#include "store/values/packed_values.h"

#include "store/ingest/rows.h"

enum { TEXTS, SUMS, COUNTS, MINS, MAXES, ERRORS, COARSE, ENDS, BUCKETS, BUCKET_COUNTS };

struct packed_values packed_values_open(const PGresult *rows, int row, int first_column)
{
    struct packed_values values = {0};
    for (int i = 0; i < PACKED_VALUES_COLUMN_COUNT; i++)
        values.fields[i] = PQgetvalue(rows, row, first_column + i);
    values.count = array_length(values.fields[TEXTS]);
    values.entries = packed_at(values.fields[ENDS], values.count - 1);
    values.buckets = values.fields[BUCKETS];
    values.counts = values.fields[BUCKET_COUNTS];
    values.next_text = values.fields[TEXTS] + ARRAY_HEADER_BYTES;
    return values;
}

bool packed_values_next(struct packed_values *values)
{
    if (values->done == values->count)
        return false;
    const size_t i = values->done++;
    const int32_t length = (int32_t)load_be32(values->next_text);
    values->text = length < 0 ? NULL : values->next_text + ELEMENT_LENGTH_BYTES;
    values->length = max_ns(length, 0);
    values->next_text += ELEMENT_LENGTH_BYTES + values->length;
    const uint32_t first = values->totals.first + values->totals.entries;
    values->totals = (struct value_totals){.count = packed_at(values->fields[COUNTS], i),
                                           .min_ns = packed_at(values->fields[MINS], i),
                                           .max_ns = packed_at(values->fields[MAXES], i),
                                           .error_ns = packed_at(values->fields[ERRORS], i),
                                           .first = first,
                                           .entries = packed_at(values->fields[ENDS], i) - first,
                                           .coarse = packed_at(values->fields[COARSE], i)};
    const uint64_t sum_bits = load_be64(array_element(values->fields[SUMS], sizeof(double), i));
    memcpy(&values->totals.sum_ns, &sum_bits, sizeof sum_bits);
    return true;
}
