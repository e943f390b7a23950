#include "tests/fuzz/shortcuts.h"

#include <babeltrace2/babeltrace.h>
#include <sys/mman.h>
#include <unistd.h>

#include "analyze/discover/recognise.h"
#include "collector/protocols/layout.h"
#include "tests/fuzz/fuzz.h"

enum { LEAST_TABLE_BYTES = 64 << 10, MAX_TABLES = 256, ALIGNMENT = 16 };

struct table {
    char *memory, *mapping;
    size_t bytes, mapped_bytes;
};

bool without_checksums;
static __thread bool is_taken;
static struct table tables[MAX_TABLES];
static size_t table_count;
static struct node *layouts[MAX_SHIPPED];

void shortcuts_begin(void)
{
    is_taken = true;
}

void shortcuts_end(void)
{
    is_taken = false;
    REQUIRE(!table_count);
}

static void *map_table(size_t bytes)
{
    size_t page = getpagesize(), room = (bytes + page - 1) / page * page;
    char *mapping = mmap(NULL, room + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(mapping != MAP_FAILED && !mprotect(mapping + room, page, PROT_NONE));
    tables[table_count] = (struct table){mapping + (room - bytes) / ALIGNMENT * ALIGNMENT, mapping, bytes, room + page};
    return tables[table_count++].memory;
}

/* Without coverage, since the order of the tables says nothing about an input. */
#ifdef __clang__
__attribute__((no_sanitize("coverage")))
#endif
static struct table *
find_table(const void *memory)
{
    for (size_t i = 0; is_taken && i < table_count; i++)
        if (tables[i].memory == memory)
            return &tables[i];
    return NULL;
}

static void unmap_table(struct table *table)
{
    munmap(table->mapping, table->mapped_bytes);
    *table = tables[--table_count];
}

/* NOLINTBEGIN: the linker's names */
#define WRAP(type, name, ...)        \
    type __real_##name(__VA_ARGS__); \
    type __wrap_##name(__VA_ARGS__); \
    type __wrap_##name(__VA_ARGS__)

WRAP(uint64_t, XXH3_64bits, const void *data, size_t length)
{
    return without_checksums ? 0 : __real_XXH3_64bits(data, length);
}

WRAP(uint64_t, XXH3_64bits_withSeed, const void *data, size_t length, uint64_t seed)
{
    return without_checksums ? 0 : __real_XXH3_64bits_withSeed(data, length, seed);
}

WRAP(void *, must_calloc, size_t count, size_t size)
{
    size_t bytes;
    bool is_table = is_taken && !__builtin_mul_overflow(count, size, &bytes) && bytes >= LEAST_TABLE_BYTES;
    return is_table && table_count < MAX_TABLES ? map_table(bytes) : __real_must_calloc(count, size);
}

WRAP(void *, must_realloc, void *memory, size_t count, size_t size)
{
    struct table *table = find_table(memory);
    if (!table)
        return __real_must_realloc(memory, count, size);
    void *moved = __real_must_realloc(NULL, count, size);
    memcpy(moved, memory, count * size < table->bytes ? count * size : table->bytes);
    unmap_table(table);
    return moved;
}

WRAP(void, free, void *memory)
{
    struct table *table = memory ? find_table(memory) : NULL;
    if (table)
        unmap_table(table);
    else
        __real_free(memory);
}

WRAP(struct node *, document_parse, const char *name, const char *text, size_t length, struct error *err)
{
    size_t index = 0;
    while (shipped_layouts[index].name && shipped_layouts[index].text != text)
        index++;
    if (!is_taken || !shipped_layouts[index].name)
        return __real_document_parse(name, text, length, err);
    if (!layouts[index])
        layouts[index] = __real_document_parse(name, text, length, err);
    return layouts[index];
}

WRAP(void, document_free, struct node *root)
{
    for (size_t i = 0; i < MAX_SHIPPED; i++)
        if (layouts[i] == root)
            return;
    __real_document_free(root);
}

WRAP(struct recogniser *, recogniser_create, struct error *err)
{
    static struct recogniser *kept;
    bool was_taken = is_taken;
    is_taken = false;
    kept = kept ? kept : __real_recogniser_create(err);
    is_taken = was_taken;
    return kept;
}

WRAP(void, recogniser_free, struct recogniser *recogniser __attribute__((unused)))
{
}

/* It loads every plugin, which takes far longer than a short trace. Only one is ever asked for. */
WRAP(bt_plugin_find_status, bt_plugin_find, const char *name, bt_bool environment, bt_bool user, bt_bool system,
     bt_bool built_in, bt_bool strict, const bt_plugin **plugin)
{
    static const bt_plugin *kept;
    REQUIRE(kept || !__real_bt_plugin_find(name, environment, user, system, built_in, strict, &kept));
    bt_plugin_get_ref(*plugin = kept);
    return BT_PLUGIN_FIND_STATUS_OK;
}
/* NOLINTEND */
