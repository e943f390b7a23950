/* A look-up's rows from the config or a file. Once it is finished, any thread may read it. */
#pragma once

#include <stdbool.h>

#include "base/array.h"
#include "base/buffer.h"
#include "base/endpoint.h"
#include "base/error.h"
#include "base/value.h"

enum { MAX_FIXED_ROWS = 1 << 23 };

enum key_match { MATCH_EXACT, MATCH_SUBNET, MATCH_RANGE };

/* Every key is a range of numbers: a subnet is its addresses, and an exact key is its hash alone. */
struct fixed_row {
    unsigned __int128 low, high;
    uint32_t around; /* the narrowest row that holds this one, plus one */
    uint32_t line, key_at, value_at;
    uint8_t value_length;
    bool is_ipv6;
};

/* Starts zeroed, but for `match`. */
struct fixed_table {
    enum key_match match;
    ARRAY_OF(struct fixed_row) rows;
    struct buffer text;
};

/* `cells` has the key's parts, and then the value. A row with an empty value is left out. */
int fixed_table_add(struct fixed_table *table, const char *const *cells, size_t part_count, size_t line,
                    struct error *err);
/* Refuses rows that contradict each other. */
int fixed_table_finish(struct fixed_table *table, const char *file, struct error *err);
/* Adds a CSV file's rows, and finishes. `columns` is in the order of `cells` above. */
int fixed_table_read_csv(struct fixed_table *table, const char *file, const struct buffer *bytes,
                         const char *const *columns, size_t part_count, struct error *err);
void fixed_table_free(struct fixed_table *table);

/* By the narrowest row that has it. `number` is a key.h key, or a number in a range. */
bool fixed_table_find(const struct fixed_table *table, uint64_t number, struct value *value);
bool fixed_table_find_address(const struct fixed_table *table, const struct ip_endpoint *address, struct value *value);
/* An address with no port or brackets. */
bool parse_bare_address(const char *text, size_t length, struct ip_endpoint *address);
