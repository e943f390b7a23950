/* One decoding thread's view of the traced code: its bytes for libipt, its blocks and its functions. */
#pragma once

#include "collector/traces/perf/block_cache.h"
#include "collector/traces/perf/history.h"

enum { CACHED_IMAGES = 64, CACHED_PLACE_BITS = 13 };

struct place {
    uint64_t address;
    uint32_t space;
    struct function_extent extent; /* in addresses */
};

/* Starts zeroed but for `binaries`. */
struct code {
    struct mapped_binaries *binaries;
    struct pt_image_section_cache *sections;
    struct {
        const struct space *space;
        struct pt_image *image;
    } images[CACHED_IMAGES];
    struct place places[1 << CACHED_PLACE_BITS];
    struct block_cache blocks;
};

void code_free(struct code *code);
/* Holds only the binaries whose right build was found. Valid until the next call. */
struct pt_image *code_image(struct code *code, const struct space *space);
void code_fill_place(struct code *code, const struct space *space, uint64_t address, struct place *place);

static inline struct function_extent code_function(struct code *code, const struct space *space, uint64_t address)
{
    struct place *place =
        &code->places[(address + space->number) * UINT64_C(0x9E3779B97F4A7C15) >> (64 - CACHED_PLACE_BITS)];
    if (UNLIKELY(place->address != address || place->space != space->number))
        code_fill_place(code, space, address, place);
    return place->extent;
}
