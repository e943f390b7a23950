/* Adds up stored histograms by value, and the stored journeys that stand in for some. SQL would be too slow at it. */
#pragma once

#include "store/values/packed_values.h"
#include "store/values/second_values.h"

/* What the two functions below expect of a result, which must be binary. */
#define SUMMED_VALUE_COLUMNS "hop, " PACKED_VALUES_COLUMNS
#define SUMMED_CHUNK_COLUMNS                                                                                 \
    "count::bigint, width::bigint, offsets, variant_numbers, first_own_steps, errors, coarse, value_texts, " \
    "value_places, statuses, reasons"

/* From 0, or OUTCOMES_HOP. */
size_t value_sums_hop_of(const PGresult *rows, int row);
void value_sums_add_row(struct dimension_values *sums, const PGresult *rows, int row);
void value_sums_add_chunk(struct dimension_values *sums, size_t step_count, size_t dimension, const PGresult *rows,
                          int row);
