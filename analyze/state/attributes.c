#include "analyze/state/attributes.h"

#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

static uint32_t hash_of(const char *name)
{
    return (uint32_t)XXH3_64bits(name, strlen(name));
}

struct attribute *attributes_find(const struct attributes *attributes, const char *name)
{
    if (!attributes->slot_count)
        return NULL;
    uint32_t hash = hash_of(name);
    for (size_t mask = attributes->slot_count - 1, at = hash & mask; attributes->slots[at].number;
         at = (at + 1) & mask) {
        if (attributes->slots[at].hash != hash)
            continue;
        struct attribute *attribute = attributes->all.items[attributes->slots[at].number - 1];
        if (strcmp(attribute->name, name) == 0)
            return attribute;
    }
    return NULL;
}

static void place(struct attributes *attributes, struct attribute_slot slot)
{
    size_t mask = attributes->slot_count - 1, at = slot.hash & mask;
    while (attributes->slots[at].number)
        at = (at + 1) & mask;
    attributes->slots[at] = slot;
}

static void grow(struct attributes *attributes)
{
    struct attribute_slot *old = attributes->slots;
    size_t old_count = attributes->slot_count;
    attributes->slot_count = old_count ? 2 * old_count : 256;
    attributes->slots = must_calloc(attributes->slot_count, sizeof *old);
    for (size_t i = 0; i < old_count; i++)
        if (old[i].number)
            place(attributes, old[i]);
    free(old);
}

/* Most attributes of a large state change only a few times, and a buffer's usual start would double their size. */
static struct buffer small_buffer(size_t capacity)
{
    return (struct buffer){must_realloc(NULL, capacity, 1), 0, capacity};
}

struct attribute *attributes_add(struct attributes *attributes, const char *name)
{
    if (2 * attributes->all.count >= attributes->slot_count)
        grow(attributes);
    size_t name_bytes = strlen(name) + 1;
    struct attribute *attribute = must_calloc(1, sizeof *attribute + name_bytes);
    memcpy(attribute->name, name, name_bytes);
    attribute->value = small_buffer(24);
    attribute->recorded = small_buffer(24);
    attribute->changes.leaf = small_buffer(40);
    *ARRAY_PUSH(attributes->all) = attribute; /* NOLINT(bugprone-sizeof-expression): the items are pointers */
    place(attributes, (struct attribute_slot){hash_of(name), attributes->all.count});
    return attribute;
}

void attributes_free(struct attributes *attributes)
{
    for (size_t i = 0; i < attributes->all.count; i++) {
        struct attribute *attribute = attributes->all.items[i];
        buffer_free(&attribute->value);
        buffer_free(&attribute->recorded);
        series_free(&attribute->changes);
        free(attribute);
    }
    free(attributes->all.items);
    free(attributes->slots);
}
