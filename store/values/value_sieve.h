/*
 * A Bloom filter of a table's values, with which a search passes over a chunk without reading its texts. Each value
 * sets four bits of one 32-bit word. sieve_may_have() in sql/definitions/searching.sql reads it.
 */
#pragma once

#include "store/values/value_table.h"

/* As a field of a row, which is null if the table is empty. */
void value_sieve_write(const struct value_table *table, struct buffer *out);
