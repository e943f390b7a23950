/* One path's dimension values and their combinations. One thread adds; group_value reads from any. */
#pragma once

#include "correlate/stitch/journey.h"

enum { VALUE_BITS = 10, VALUE_MASK = (1 << VALUE_BITS) - 1 };

/* VALUE_BITS for each dimension: the number of its value, or 0 where there is none. */
typedef uint64_t dimension_set;

struct group_table *group_table_create(void);
void group_table_free(struct group_table *groups);
/* The set that holds just this value. */
dimension_set group_table_value(struct group_table *groups, size_t dimension, const uint8_t *text, size_t length);
/* A bit for each dimension that has had a value. */
unsigned group_table_dimensions_seen(const struct group_table *groups);
uint16_t group_table_group(struct group_table *groups, dimension_set values);
