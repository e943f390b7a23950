/* A field's value. Text is borrowed from the message, without its padding. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum value_kind { VALUE_UNSIGNED, VALUE_SIGNED, VALUE_REAL, VALUE_TEXT };

enum { VALUE_SCRATCH_BYTES = 48 };

struct value {
    enum value_kind kind;
    uint32_t decimals; /* implied by a whole number: 1002500 with 4 reads 100.2500. At most 19 */
    union {
        uint64_t number;
        int64_t signed_number;
        double real;
        struct {
            const char *bytes;
            size_t length;
        } text;
    };
};

static inline struct value value_unsigned(uint64_t number)
{
    return (struct value){.kind = VALUE_UNSIGNED, .number = number};
}

static inline struct value value_text(const void *bytes, size_t length)
{
    return (struct value){.kind = VALUE_TEXT, .text = {bytes, length}};
}

/* The value's one spelling, by which it is shown and compared. Numbers are written into `scratch`. */
const char *value_spell(const struct value *value, char scratch[VALUE_SCRATCH_BYTES], size_t *length);
