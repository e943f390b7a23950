/* The values that one entry of a step's `where` lets through. */
#pragma once

#include "base/array.h"
#include "base/document.h"
#include "base/slot_table.h"
#include "collector/protocols/codec.h"

struct allowed_value {
    uint64_t word;
    enum word_kind kind;
};

struct allowed_values {
    struct slot_table slots;
    ARRAY_OF(struct allowed_value) values; /* by slot */
    struct buffer text;
};

/* `node` is a value or a list of them. `allowed` must be zeroed, and needs freeing after a failure too. */
int allowed_values_read(struct allowed_values *allowed, const struct node *node, struct error *err);
void allowed_values_free(struct allowed_values *allowed);
/* Keeps, in their order, the messages whose value in the column is allowed. Returns how many. */
size_t allowed_values_filter(struct allowed_values *allowed, const struct field_column *column,
                             const struct message **messages, size_t count);
