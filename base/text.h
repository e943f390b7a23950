/* Text from outside, made safe to show, and whole numbers as text. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"

enum { DECIMAL_BYTES = 20 };

/* For JSON and SQL: NUL and bytes that are not UTF-8 become `\xNN`. */
void text_append_utf8(struct buffer *out, const void *bytes, size_t length);
/* For terminals and logs: so do control characters. */
void text_append_printable(struct buffer *out, const void *bytes, size_t length);

/* Writes at most DECIMAL_BYTES digits, unterminated, and returns how many. */
size_t text_from_number(char *out, uint64_t number);
/* True only for the text that text_from_number writes: `42`, but not `042`, `+42` or 2^64. */
bool text_to_number(const void *bytes, size_t length, uint64_t *number);
