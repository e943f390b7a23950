/* The functions of one binary, or of one `nm` listing. An object is for one thread at a time, unless it says otherwise.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

enum { BUILD_ID_BYTES = 20, BUILD_ID_TEXT_BYTES = 2 * BUILD_ID_BYTES + 1 };

struct build_id {
    uint8_t bytes[BUILD_ID_BYTES];
    size_t length; /* 0: unknown */
};

struct symbol {
    uint64_t start, end; /* ELF virtual addresses. Symbols do not overlap */
    bool is_cold_part;   /* it has the name of its function, but its start is no entry */
    char *raw_name, *name;
    int rank; /* among aliases, the lowest names the function */
};

struct symbols;

/* A longer ID is cut, as perf cuts it. */
struct build_id build_id_from_bytes(const void *bytes, size_t length);
/* Older versions of perf pad a short ID with zeros, as ours are. */
bool build_ids_match(const struct build_id *a, const struct build_id *b);
/* In hexadecimal, or "unknown". Returns `text`. */
const char *build_id_text(const struct build_id *id, char text[BUILD_ID_TEXT_BYTES]);

/*
 * Looks under `sysroot`, or else at `path` itself, and then in perf's cache of binaries. With an `id`, only that build
 * will do. `id` and `sysroot` may be NULL. The error names the path and the build ID.
 */
struct symbols *symbols_open(const char *path, const struct build_id *id, const char *sysroot, struct error *err);
/* One given `file`, for a binary that is known as `path`. NULL unless it is that build. */
struct symbols *symbols_open_as(const char *file, const char *path, const struct build_id *id);
/* The output of `nm`, with or without -C and -S. */
struct symbols *symbols_open_listing(const char *path, struct error *err);
void symbols_free(struct symbols *symbols);

/* NULL where there is no function. Both are safe from any thread. */
struct symbol *symbols_at_address(const struct symbols *symbols, uint64_t address);
struct symbol *symbols_at_offset(const struct symbols *symbols, uint64_t file_offset);
/* False if no segment holds the offset. Safe from any thread. */
bool symbols_address_of_offset(const struct symbols *symbols, uint64_t file_offset, uint64_t *address);
/* Demangled. A PLT stub is `name@plt`, and a function that was stripped is `[file+0xADDRESS]`. */
const char *symbol_name(struct symbol *symbol);

/* A jump out of a stub goes on with the same call, wherever it lands. */
bool name_is_of_stub(const char *name);

/* The file that was found. */
const char *symbols_file(const struct symbols *symbols);
