/* Text from outside, made safe to show, and whole numbers as text. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/buffer.h"

enum { DECIMAL_BYTES = 20 };

/* For JSON and SQL: NUL and bytes that are not UTF-8 become `\xNN`. */
void text_append_utf8(struct buffer *out, const void *bytes, size_t length);
/* For terminals, logs and notifications: so do control characters, and those that reorder text or break its line. */
void text_append_printable(struct buffer *out, const void *bytes, size_t length);
/* The same, but tabs and line ends stay. */
void text_append_printable_lines(struct buffer *out, const void *bytes, size_t length);
/* A printable cell of CSV. An apostrophe keeps a spreadsheet from running it as a formula. */
void text_append_csv_cell(struct buffer *out, const char *text);
/* Copies JSON, with `\uNNNN` for the unprintable characters that JSON allows in a string. Its value is the same. */
void text_append_printable_json(struct buffer *out, const void *json, size_t length);
/* The same, to a file. */
void text_write_json(FILE *out, const void *json, size_t length);

/* Writes at most DECIMAL_BYTES digits, unterminated, and returns how many. */
size_t text_from_number(char *out, uint64_t number);
/* True only for the text that text_from_number writes: `42`, but not `042`, `+42` or 2^64. */
bool text_to_number(const void *bytes, size_t length, uint64_t *number);
