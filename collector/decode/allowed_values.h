/* The values that one entry of a step's `where` lets through. */
#pragma once

#include "base/document.h"
#include "collector/protocols/codec.h"

struct allowed_value {
    uint64_t key;       /* the word, or a hash of long text */
    uint32_t text_at;   /* of long text */
    uint8_t kind;       /* a word_kind, or WORD_CUT_TEXT + 1 if the entry is unused */
    bool is_overflowed; /* a value that belongs here or before is further on */
};

struct allowed_values {
    struct allowed_value *table; /* hashed, with room after its end for what overflows */
    unsigned shift;
    struct buffer text;
};

/* `node` is a value or a list of them, and `also` one more or NULL. `allowed` must be zeroed, and needs freeing after a
 * failure too. */
int allowed_values_read(struct allowed_values *allowed, const struct node *node, const char *also, struct error *err);
void allowed_values_free(struct allowed_values *allowed);
/* Keeps, in their order, the messages whose value in the column is allowed. Returns how many. */
size_t allowed_values_filter(const struct allowed_values *allowed, const struct field_column *column,
                             const struct message **messages, size_t count);
