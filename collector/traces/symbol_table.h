/* What the readers of ELF files and of listings share. */
#pragma once

#include "base/array.h"
#include "collector/traces/symbols.h"

/* Names that we make up lose to any real one. */
enum { RANK_MADE_UP = 1 << 20 };

struct segment {
    uint64_t offset, address, size;
};

struct symbols {
    ARRAY_OF(struct symbol) all;
    ARRAY_OF(struct segment) segments;
    char *file;
};

/* A function without a size is given the end of its section, or UINT64_MAX: it stops at the next one. */
void symbols_add(struct symbols *symbols, const char *name, uint64_t start, uint64_t end, int rank);
/* Sorts, chooses among aliases and removes overlaps. More may be added, and sorted again. */
void symbols_sort(struct symbols *symbols);
/* The length of `name` without a trailing `.cold`, in any of the ways that compilers and demanglers write it. */
size_t length_without_cold(const char *name, size_t length);
