#include "base/origin.h"

#include <pthread.h>
#include <string.h>
#include <xxhash.h>

#include "base/limits.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"

enum { SLOTS = 2 * MAX_ORIGINS };

struct origin_table {
    pthread_mutex_t lock;
    size_t count;
    uint16_t slots[SLOTS];
    struct origin entries[MAX_ORIGINS];
};

void origin_set_name(char name[NAME_BYTES], const struct value *value)
{
    char scratch[VALUE_SCRATCH_BYTES];
    size_t length = 0;
    const char *spelled = value_spell(value, scratch, &length);
    struct buffer valid = {0};
    text_append_utf8(&valid, spelled, length);
    const char *text = buffer_text(&valid);
    length = valid.length < NAME_BYTES ? valid.length : NAME_BYTES - 1;
    while ((text[length] & 0xC0) == 0x80) /* never inside a character */
        length--;
    memcpy(name, text, length);
    buffer_free(&valid);
}

int64_t origin_round_error(int64_t error_ns)
{
    if (error_ns <= 0 || error_ns > INT64_MAX / 100)
        return error_ns;
    int64_t scale = 1;
    while (5 * scale < error_ns)
        scale *= 10;
    return error_ns <= scale ? scale : error_ns <= 2 * scale ? 2 * scale : 5 * scale;
}

struct origin_table *origin_table_create(void)
{
    struct origin_table *table = must_calloc(1, sizeof *table);
    pthread_mutex_init(&table->lock, NULL);
    table->entries[ORIGIN_UNKNOWN].error_ns = ERROR_UNKNOWN;
    table->count = 1;
    return table;
}

void origin_table_free(struct origin_table *table)
{
    if (table)
        pthread_mutex_destroy(&table->lock);
    free(table);
}

static bool same_origin(const struct origin *a, const struct origin *b)
{
    return memcmp(a->clock, b->clock, NAME_BYTES) == 0 && memcmp(a->host, b->host, NAME_BYTES) == 0 &&
           memcmp(a->process, b->process, NAME_BYTES) == 0 && memcmp(a->thread, b->thread, NAME_BYTES) == 0 &&
           memcmp(a->build, b->build, NAME_BYTES) == 0 && a->software == b->software && a->coarse == b->coarse &&
           a->error_ns == b->error_ns && a->offset_ns == b->offset_ns;
}

uint16_t origin_table_add(struct origin_table *table, const struct origin *origin)
{
    size_t slot = XXH3_64bits_withSeed(origin, offsetof(struct origin, software), origin->error_ns) % SLOTS;
    pthread_mutex_lock(&table->lock);
    while (table->slots[slot] && !same_origin(&table->entries[table->slots[slot]], origin))
        slot = (slot + 1) % SLOTS;
    if (!table->slots[slot] && table->count < MAX_ORIGINS) {
        table->entries[table->count] = *origin;
        table->entries[table->count].serial = table->count;
        table->slots[slot] = table->count++;
        if (table->count == MAX_ORIGINS)
            log_warning("events have come from %d combinations of host, process, thread, build and clock error; until "
                        "a restart, those from further ones have no such names and no error bar",
                        MAX_ORIGINS - 1);
    }
    uint16_t index = table->slots[slot];
    pthread_mutex_unlock(&table->lock);
    return index;
}

const struct origin *origin_table_get(const struct origin_table *table, uint16_t index)
{
    return &table->entries[index];
}

int64_t origin_hop_error_ns(const struct origin *from, const struct origin *to)
{
    if (from->clock[0] && strcmp(from->clock, to->clock) == 0)
        return 0;
    if (from->error_ns == ERROR_UNKNOWN || to->error_ns == ERROR_UNKNOWN)
        return ERROR_UNKNOWN;
    return from->error_ns + to->error_ns;
}
