/* Reads the fields of a FIX message one by one. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { FIX_DELIMITER = 1, FIX_TRAILER_BYTES = 7 };

struct fix_field {
    uint32_t tag;
    const uint8_t *value;
    size_t length;
    const uint8_t *start; /* of its tag */
};

/* Starts as `{.at = message, .end = its end}`. */
struct fix_cursor {
    const uint8_t *at, *end;
    uint32_t data_tag; /* announced by the field before */
    uint64_t data_length;
};

/* Passes over anything that is not `tag=value`. */
bool fix_cursor_next(struct fix_cursor *cursor, struct fix_field *field);

/* Digits only. Leading zeros are allowed, as FIX allows them. */
static inline bool fix_read_number(const uint8_t *digits, size_t length, uint64_t *number)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < length; i++) {
        unsigned digit = digits[i] - '0';
        if (digit > 9 || sum >= UINT64_MAX / 10)
            return false;
        sum = sum * 10 + digit;
    }
    *number = sum;
    return length > 0;
}

/* YYYYMMDD-HH:MM:SS, and any fraction of a second. */
bool fix_read_timestamp(const uint8_t *text, size_t length, int64_t *time_ns);
