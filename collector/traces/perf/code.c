#include "collector/traces/perf/code.h"

/* Sections that stay mapped keep libipt's cache of their blocks. Only the pages that are used take memory. */
#define MAPPED_SECTION_BYTES (UINT64_C(4) << 30)

void code_free(struct code *code)
{
    block_cache_free(&code->blocks);
    for (size_t i = 0; i < CACHED_IMAGES; i++)
        pt_image_free(code->images[i].image);
    pt_iscache_free(code->sections);
}

struct pt_image *code_image(struct code *code, const struct space *space)
{
    size_t slot = space->number % CACHED_IMAGES;
    if (code->images[slot].space == space)
        return code->images[slot].image;
    if (!code->sections) {
        code->sections = pt_iscache_alloc(NULL);
        pt_iscache_set_limit(code->sections, MAPPED_SECTION_BYTES);
    }
    struct pt_image *image = pt_image_alloc(NULL);
    for (size_t i = 0; i < space->mappings.count; i++) {
        const struct mapping *mapping = &space->mappings.items[i];
        const char *file = mapped_binaries_find_file(code->binaries, mapping->binary);
        int section = file ? pt_iscache_add_file(code->sections, file, mapping->offset, mapping->end - mapping->start,
                                                 mapping->start)
                           : 0;
        if (section > 0)
            pt_image_add_cached(image, code->sections, section, NULL);
    }
    pt_image_free(code->images[slot].image);
    code->images[slot].space = space;
    code->images[slot].image = image;
    return image;
}

void code_fill_place(struct code *code, const struct space *space, uint64_t address, struct place *place)
{
    const struct mapping *mapping = space_find(space, address);
    *place = (struct place){address, space->number, {.start = address, .size = 1, .function = NO_FUNCTION}};
    if (!mapping)
        return;
    uint64_t bias = mapping->start - mapping->offset;
    place->extent = mapped_binaries_function(code->binaries, mapping->binary, address - bias);
    place->extent.start += bias;
    /* The last function of a file may have no known end. */
    if (place->extent.size > mapping->end - place->extent.start)
        place->extent.size = mapping->end - place->extent.start;
}
