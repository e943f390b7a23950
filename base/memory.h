/* Allocation that cannot fail: every table is bounded, so running out of memory ends the process with status 2. */
#pragma once

#include <stddef.h>
#include <stdlib.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

/* Zeroed. All three are released with free(). */
void *must_calloc(size_t count, size_t size) __attribute__((returns_nonnull, malloc));
void *must_realloc(void *memory, size_t count, size_t size) __attribute__((returns_nonnull));
char *must_strdup(const char *text) __attribute__((returns_nonnull, malloc));
