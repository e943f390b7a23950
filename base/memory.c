#include "base/memory.h"

#include <malloc.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static void *checked(void *memory)
{
    if (!memory) {
        fputs("hopstitch: out of memory\n", stderr);
        _exit(2);
    }
    return memory;
}

void *must_calloc(size_t count, size_t size)
{
    return checked(calloc(count ? count : 1, size ? size : 1));
}

void *must_realloc(void *memory, size_t count, size_t size)
{
    return checked(reallocarray(memory, count ? count : 1, size ? size : 1));
}

char *must_strdup(const char *text)
{
    return checked(strdup(text));
}

void memory_prefer_huge_pages(void)
{
    enum { BYTES = 30 << 20, HUGE_PAGE = 2 << 20, LARGEST_IN_HEAP = 1 << 20 };
    /* The heap grows for one large block, and keeps the advice and the room when that is freed. */
    mallopt(M_TRIM_THRESHOLD, 2 * BYTES);
    mallopt(M_MMAP_THRESHOLD, BYTES + HUGE_PAGE);
    char *block = checked(malloc(BYTES));
    madvise(block + -(uintptr_t)block % HUGE_PAGE, BYTES - HUGE_PAGE, MADV_HUGEPAGE);
    free(block);
    mallopt(M_MMAP_THRESHOLD, LARGEST_IN_HEAP);
}
