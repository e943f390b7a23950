#include "collector/traces/address_space.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/log.h"

enum { MAX_BINARIES = 1024, MAX_LOADED_FILES = 1024 };

struct binary {
    char *path;
    struct build_id id;
    struct symbols *symbols; /* NULL if it is missing */
};

struct binaries {
    const struct trace_request *request;
    struct trace_facts *facts;
    struct symbols *listing;
    ARRAY_OF(struct binary) opened;
};

struct binaries *binaries_create(const struct trace_request *request, struct trace_facts *facts, struct error *err)
{
    struct symbols *listing = request->symbols ? symbols_open_listing(request->symbols, err) : NULL;
    if (request->symbols && !listing)
        return NULL;
    struct binaries *binaries = must_calloc(1, sizeof *binaries);
    *binaries = (struct binaries){request, facts, listing};
    return binaries;
}

void binaries_free(struct binaries *binaries)
{
    for (size_t i = 0; i < binaries->opened.count; i++) {
        free(binaries->opened.items[i].path);
        symbols_free(binaries->opened.items[i].symbols);
    }
    symbols_free(binaries->listing);
    free(binaries->opened.items);
    free(binaries);
}

static const struct symbols *open_binary(struct binaries *binaries, const struct loaded_file *file)
{
    for (size_t i = 0; i < binaries->opened.count; i++) {
        const struct binary *binary = &binaries->opened.items[i];
        if (strcmp(binary->path, file->path) == 0 && build_ids_match(&binary->id, &file->id))
            return binary->symbols;
    }
    if (binaries->opened.count == MAX_BINARIES) {
        error_set(&binaries->facts->missing_binary, "the trace has more than %d binaries", MAX_BINARIES);
        return NULL;
    }
    struct error err;
    struct symbols *symbols = NULL;
    if (file->id.length || !binaries->request->from_other_hosts)
        symbols = symbols_open(file->path, file->id.length ? &file->id : NULL, binaries->request->sysroot, &err);
    else
        error_set(&err, "%s was linked without a build ID", file->path);
    if (!symbols && !binaries->request->from_other_hosts)
        log_warning("%s; its functions are named by their offsets", err.text);
    if (!symbols)
        binaries->facts->missing_binary = err;
    *ARRAY_PUSH(binaries->opened) = (struct binary){must_strdup(file->path), file->id, symbols};
    return symbols;
}

static void forget_names(struct address_space *space)
{
    for (size_t i = 0; i < COUNT_OF(space->named); i++) {
        free(space->named[i]);
        space->named[i] = NULL;
    }
}

void address_space_load(struct address_space *space, const struct loaded_file *file)
{
    for (size_t i = space->files.count; i-- > 0;) {
        struct loaded_file *old = &space->files.items[i];
        if (old->start == file->start && old->size == file->size && strcmp(old->path, file->path) == 0 &&
            build_ids_match(&old->id, &file->id))
            return;
        if (old->start - file->start < file->size || file->start - old->start < old->size) {
            free(old->path);
            *old = space->files.items[--space->files.count];
        }
    }
    forget_names(space);
    if (space->files.count < MAX_LOADED_FILES) {
        struct loaded_file *added = ARRAY_PUSH(space->files);
        *added = *file;
        added->path = must_strdup(file->path);
    } else {
        error_set(&space->binaries->facts->missing_binary, "a process has more than %d files loaded", MAX_LOADED_FILES);
    }
}

void address_space_free(struct address_space *space)
{
    forget_names(space);
    for (size_t i = 0; i < space->files.count; i++)
        free(space->files.items[i].path);
    free(space->files.items);
    *space = (struct address_space){space->binaries};
}

static const struct loaded_file *find_file(const struct address_space *space, uint64_t address)
{
    for (size_t i = 0; i < space->files.count; i++)
        if (address - space->files.items[i].start < space->files.items[i].size)
            return &space->files.items[i];
    return NULL;
}

bool address_space_holds(const struct address_space *space, uint64_t address)
{
    return find_file(space, address);
}

/* Nothing says which binary a listing is of, so it is believed only where a function starts at the very address. */
static struct symbol *listed_entry(const struct binaries *binaries, uint64_t address)
{
    struct symbol *symbol = binaries->listing ? symbols_at_address(binaries->listing, address) : NULL;
    return symbol && symbol->start == address ? symbol : NULL;
}

static uint32_t name_address(struct address_space *space, uint64_t address, bool is_call_site)
{
    struct binaries *binaries = space->binaries;
    const struct loaded_file *file = find_file(space, address);
    const struct symbols *symbols = file ? open_binary(binaries, file) : NULL;
    uint64_t place = file ? address - file->start + file->base : address;
    struct symbol *symbol = NULL;
    if (symbols)
        symbol = file->base_is_address ? symbols_at_address(symbols, place) : symbols_at_offset(symbols, place);
    else if (is_call_site)
        symbol = !file && binaries->listing ? symbols_at_address(binaries->listing, address) : NULL;
    else if (!(symbol = listed_entry(binaries, address)))
        symbol = listed_entry(binaries, place);
    if (!symbol && is_call_site)
        return NO_FUNCTION;
    char unnamed[320];
    const char *slash = file ? strrchr(file->path, '/') : NULL;
    snprintf(unnamed, sizeof unnamed, "[%.255s%s0x%" PRIx64 "]",
             slash  ? slash + 1
             : file ? file->path
                    : "",
             file ? "+" : "", place);
    const char *name = symbol ? symbol_name(symbol) : unnamed;
    return function_names_add(binaries->request->names, name, strlen(name));
}

uint32_t address_space_look_up(struct address_space *space, uint64_t address, bool is_call_site)
{
    /* A call that never returns can be a function's last instruction. */
    uint32_t function = name_address(space, address - is_call_site, is_call_site);
    if (!space->named[is_call_site])
        space->named[is_call_site] = must_calloc((size_t)1 << NAMED_ADDRESS_BITS, sizeof(struct named_address));
    space->named[is_call_site][named_address_place(address)] = (struct named_address){address, function, true};
    return function;
}
