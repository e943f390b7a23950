/* Names for the addresses that instrumented programs report. */
#pragma once

#include "base/array.h"
#include "collector/traces/calls.h"
#include "collector/traces/symbols.h"

/* The binaries of one trace, each opened once. */
struct binaries;

struct binaries *binaries_create(const struct trace_request *request, struct trace_facts *facts, struct error *err);
void binaries_free(struct binaries *binaries);

struct loaded_file {
    uint64_t start, size;
    uint64_t base;        /* where `start` is in the file */
    bool base_is_address; /* an ELF virtual address, and no offset */
    char *path;
    struct build_id id;
};

struct named_address {
    uint64_t address;
    uint32_t function;
    bool used;
};

/* One process. Starts zeroed but for `binaries`. */
struct address_space {
    struct binaries *binaries;
    ARRAY_OF(struct loaded_file) files;
    struct named_address *named[2]; /* functions' entries; places that calls return to */
};

/* Takes the place of any file that it overlaps. Copies the path. */
void address_space_load(struct address_space *space, const struct loaded_file *file);
bool address_space_holds(const struct address_space *space, uint64_t address);
void address_space_free(struct address_space *space);
uint32_t address_space_look_up(struct address_space *space, uint64_t address, bool is_call_site);

enum { NAMED_ADDRESS_BITS = 13 };

static inline size_t named_address_place(uint64_t address)
{
    return address * UINT64_C(0x9E3779B97F4A7C15) >> (64 - NAMED_ADDRESS_BITS);
}

/* NULL unless the address has been looked up lately. `table` is one of a space's, and not NULL. */
static inline const struct named_address *named_address_find(const struct named_address *table, uint64_t address)
{
    const struct named_address *named = &table[named_address_place(address)];
    return named->address == address && named->used ? named : NULL;
}

/* A function without a symbol is named by its place. A call site without one gives NO_FUNCTION. */
static inline uint32_t address_space_function(struct address_space *space, uint64_t address, bool is_call_site)
{
    const struct named_address *table = space->named[is_call_site];
    const struct named_address *named = table ? named_address_find(table, address) : NULL;
    return named ? named->function : address_space_look_up(space, address, is_call_site);
}
