#include "base/origin.h"

#include <pthread.h>
#include <string.h>
#include <xxhash.h>

#include "base/limits.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/slot_table.h"
#include "base/text.h"

/* A small table is not searched for room. */
enum { SLOTS = 1 << 16, SMALL_TABLE = 1024, SEARCHED_FOR_ROOM = 16 };

struct origin_table {
    pthread_mutex_t lock;
    struct slot_table slots;
    uint64_t serial;
    uint32_t hand;
    int64_t released_ns;
    int64_t full_at_ns; /* `released_ns` when the whole table was last searched in vain */
    bool has_warned;
    int64_t until_ns[MAX_ORIGINS];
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
    slot_table_init(&table->slots, SLOTS);
    slot_table_claim(&table->slots, 0, &(bool){false});
    table->entries[ORIGIN_UNKNOWN].error_ns = ERROR_UNKNOWN;
    table->until_ns[ORIGIN_UNKNOWN] = ORIGIN_FOR_EVER;
    table->released_ns = table->full_at_ns = INT64_MIN;
    return table;
}

void origin_table_free(struct origin_table *table)
{
    if (table) {
        pthread_mutex_destroy(&table->lock);
        slot_table_free(&table->slots);
    }
    free(table);
}

static uint64_t key_of(const struct origin *origin)
{
    const int64_t numbers[] = {origin->software, origin->coarse, origin->error_ns, origin->offset_ns};
    return XXH3_64bits_withSeed(origin, offsetof(struct origin, software), XXH3_64bits(numbers, sizeof numbers));
}

void origin_carry(struct origin *origin, struct snapshot *snapshot)
{
    char *const names[] = {origin->clock, origin->host, origin->process, origin->thread, origin->build};
    for (size_t name = 0; name < COUNT_OF(names); name++)
        snapshot_text(snapshot, names[name], NAME_BYTES);
    SNAPSHOT(snapshot, origin->software);
    SNAPSHOT(snapshot, origin->coarse);
    SNAPSHOT(snapshot, origin->error_ns);
    SNAPSHOT(snapshot, origin->offset_ns);
    SNAPSHOT(snapshot, origin->serial);
}

void origin_table_carry(struct origin_table *table, struct snapshot *snapshot, int64_t until_ns)
{
    SNAPSHOT(snapshot, table->serial);
    const size_t count = snapshot_bounded(snapshot, table->slots.count, MAX_ORIGINS);
    for (size_t i = ORIGIN_UNKNOWN + 1; i < count && !snapshot->failed; i++) {
        struct origin *origin = &table->entries[i];
        origin_carry(origin, snapshot);
        const int64_t good_ns = table->until_ns[i] == ORIGIN_FOR_EVER ? until_ns : table->until_ns[i];
        const int64_t loaded_ns = snapshot_number(snapshot, good_ns);
        if (snapshot->is_loading) {
            table->until_ns[i] = loaded_ns;
            snapshot->failed |= slot_table_claim(&table->slots, key_of(origin), &(bool){false}) != (int)i;
        }
    }
}

/* That of an origin which has gone quiet, or else a new one; or NO_SLOT. */
static int find_room(struct origin_table *table, uint64_t key)
{
    const uint32_t count = table->slots.count;
    const bool is_full = count == MAX_ORIGINS;
    uint32_t tries = count < SMALL_TABLE ? 0 : SEARCHED_FOR_ROOM;
    if (is_full)
        tries = table->full_at_ns == table->released_ns ? 0 : count;
    for (; tries; tries--) {
        table->hand = (table->hand + 1) % count;
        if (table->until_ns[table->hand] < table->released_ns)
            return slot_table_rekey(&table->slots, (int)table->hand, key);
    }
    if (!is_full)
        return slot_table_claim(&table->slots, key, &(bool){false});
    table->full_at_ns = table->released_ns;
    if (!table->has_warned)
        log_warning("events are coming from more than %d combinations of host, process, thread, build and clock error "
                    "at once; until some go quiet, those from further ones have no such names and no error bar",
                    MAX_ORIGINS - 1);
    table->has_warned = true;
    return NO_SLOT;
}

uint16_t origin_table_add(struct origin_table *table, const struct origin *origin, int64_t until_ns)
{
    const uint64_t key = key_of(origin);
    pthread_mutex_lock(&table->lock);
    int slot = slot_table_find(&table->slots, key);
    if (slot == NO_SLOT && (slot = find_room(table, key)) != NO_SLOT) {
        table->entries[slot] = *origin;
        table->entries[slot].serial = ++table->serial;
        table->until_ns[slot] = until_ns;
    }
    if (slot != NO_SLOT && table->until_ns[slot] < until_ns)
        table->until_ns[slot] = until_ns;
    pthread_mutex_unlock(&table->lock);
    return slot == NO_SLOT ? ORIGIN_UNKNOWN : slot;
}

void origin_table_extend(struct origin_table *table, uint16_t index, int64_t until_ns)
{
    pthread_mutex_lock(&table->lock);
    if (table->until_ns[index] < until_ns)
        table->until_ns[index] = until_ns;
    pthread_mutex_unlock(&table->lock);
}

void origin_table_release(struct origin_table *table, int64_t before_ns)
{
    pthread_mutex_lock(&table->lock);
    table->released_ns = before_ns;
    pthread_mutex_unlock(&table->lock);
}

const struct origin *origin_table_get(const struct origin_table *table, uint16_t index)
{
    return &table->entries[index];
}

uint64_t process_bit(const struct origin *origin)
{
    uint64_t hash = XXH3_64bits_withSeed(origin->process, NAME_BYTES, XXH3_64bits(origin->host, NAME_BYTES));
    return origin->serial ? UINT64_C(1) << hash % 64 : UINT64_MAX;
}

int64_t origin_hop_error_ns(const struct origin *from, const struct origin *to)
{
    if (from->clock[0] && strcmp(from->clock, to->clock) == 0)
        return 0;
    if (from->error_ns == ERROR_UNKNOWN || to->error_ns == ERROR_UNKNOWN)
        return ERROR_UNKNOWN;
    return from->error_ns + to->error_ns;
}
