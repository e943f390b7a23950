/* JSON as text, for answers too large to build as a tree, and for numbers that a double would round. */
#pragma once

#include <cJSON.h>

#include "base/buffer.h"

/* Text from anywhere, made valid, with its quotes. */
void json_append_string(struct buffer *out, const void *bytes, size_t length);
/* Always with a point or an exponent; null if it is not finite. */
void json_append_real(struct buffer *out, double real);
/* Copies valid JSON, with each number turned into a string. */
void json_append_quoting_numbers(struct buffer *out, const char *json, size_t length);
/* One whole value, or NULL. Each number has its own digits in `valuestring`. */
cJSON *json_parse_exactly(const char *json, size_t length);
