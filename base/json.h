/* cJSON without its traps: it rounds large numbers and passes bad UTF-8 through. A NULL key adds to an array. */
#pragma once

#include <cJSON.h>
#include <stdbool.h>

#include "base/counters.h"

/* Counts and durations: JSON numbers with every digit. */
void json_add_integer(cJSON *parent, const char *key, int64_t number);
void json_add_count(cJSON *parent, const char *key, uint64_t count);
/* Null unless it is known. */
void json_add_maybe_integer(cJSON *parent, const char *key, bool known, int64_t number);
/* A member for each counter. Returns the object. */
cJSON *json_add_counters(cJSON *object, struct counter_set set, const void *counters);
/* A string of UTC nanoseconds, or null for TIME_NONE. */
void json_add_instant(cJSON *parent, const char *key, int64_t time_ns);
/* Text from anywhere, made valid. NULL gives null. */
void json_add_text(cJSON *parent, const char *key, const char *text);
void json_add_bytes(cJSON *parent, const char *key, const void *bytes, size_t length);
/* Adds an empty object and returns it. */
cJSON *json_add_object(cJSON *parent, const char *key);
