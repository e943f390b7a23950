/* The histograms by value of one second of one path, made from its journeys. For the sink's thread alone. */
#pragma once

#include "store/values/outcomes.h"
#include "store/values/value_rows.h"

struct status_counts {
    uint64_t of[STATUSES];
};

struct dimension_values {
    struct value_table table;
    struct value_histograms hops[OUTCOMES_HOP + 1];
    ARRAY_OF(struct status_counts) statuses; /* by value: the journeys without a reason, which are nearly all */
};

void dimension_values_count(struct dimension_values *dimension, uint32_t value, int status, int reason, uint64_t count);

/* Starts as `{0}`, and holds no memory between seconds. */
struct second_values {
    size_t journeys, dimension_count, hop_count;
    struct dimension_values *dimensions;
};

void second_values_add(struct second_values *values, const struct journey_batch *batch);
/*
 * Appends the second's rows. `rows` need not name a dimension. `chunk_parts` are of the chunks that hold exactly these
 * journeys, if there are any such; a dimension whose histograms would only repeat the journeys then refers to those.
 */
void second_values_write(struct second_values *values, struct value_rows rows, const int64_t *chunk_parts,
                         size_t chunk_count, struct buffer *out);
/* They are empty afterwards. */
void second_values_free(struct second_values *values);
