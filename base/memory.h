/* Allocation that cannot fail: every table is bounded, so running out of memory ends the process with status 2. */
#pragma once

#include <stddef.h>
#include <stdlib.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

enum { CACHE_LINE = 64 };

/* Asks for all of them at once, which is far quicker than missing the cache at each in turn. */
static inline void prefetch_bytes(const void *bytes, size_t length)
{
    enum { MOST_BYTES = 32 << 10 }; /* past this, the processor sees for itself what is coming */
    for (size_t at = 0; at < length && at < MOST_BYTES; at += CACHE_LINE)
        __builtin_prefetch((const char *)bytes + at, 0, 2);
}

/* Takes the line from any other core that has it. Compilers ask only to read unless they are told the processor. */
static inline void prefetch_for_writing(const void *bytes)
{
#ifdef __x86_64__
    __asm__("prefetchw (%0)" : : "r"(bytes));
#else
    __builtin_prefetch(bytes, 1);
#endif
}

/* For the writer of a list that another core last read: asks for it back this far ahead. */
enum { WRITE_AHEAD_BYTES = 2048 };

/* After appending `length` bytes at `bytes`. */
static inline void prefetch_write_ahead(const void *bytes, size_t length)
{
    for (size_t at = 0; at < length; at += CACHE_LINE)
        prefetch_for_writing((const char *)bytes + WRITE_AHEAD_BYTES + at);
}

/* Zeroed. All three are released with free(). */
void *must_calloc(size_t count, size_t size) __attribute__((returns_nonnull, malloc));
void *must_realloc(void *memory, size_t count, size_t size) __attribute__((returns_nonnull));
char *must_strdup(const char *text) __attribute__((returns_nonnull, malloc));
/*
 * Asks for the next 30 MB of the calling thread's heap in huge pages, which spares the engine a tenth of its time. The
 * process then keeps more of what it frees, so this is for work that ends.
 */
void memory_prefer_huge_pages(void);
