#include "collector/lookups/learnt_table.h"

#include "base/clock.h"

enum { PART_ENTRIES = 1 << 16, LEAST_CAPACITY = 16, EVICTED_SHARE = 16 };

void learnt_table_init(struct learnt_table *table, size_t limit, int64_t keep_ns)
{
    const size_t part_count = 1 + limit / PART_ENTRIES;
    *table = (struct learnt_table){must_calloc(part_count, sizeof *table->parts), part_count, 0, limit, keep_ns};
}

static uint8_t *long_text(text_word word)
{
    return (uint8_t *)(uintptr_t)(word & ~TEXT_WORD_LONG); /* NOLINT(performance-no-int-to-ptr) */
}

static void free_value(text_word word)
{
    if (text_word_is_long(word))
        free(long_text(word));
}

static struct value value_of(const struct learnt_entry *entry)
{
    return text_word_is_long(entry->value) ? value_text(long_text(entry->value) + 1, *long_text(entry->value))
                                           : value_text(&entry->value, text_word_short_length(entry->value));
}

void learnt_table_free(struct learnt_table *table)
{
    for (struct learnt_part *part = table->parts; part < table->parts + table->part_count; part++) {
        for (size_t i = 0; i < part->capacity; i++)
            free_value(part->entries[i].value);
        free(part->entries);
    }
    free(table->parts);
}

static struct learnt_part *part_of(const struct learnt_table *table, uint64_t key)
{
    return &table->parts[(key >> 32) * table->part_count >> 32];
}

static size_t home_of(const struct learnt_part *part, uint64_t key)
{
    return (uint64_t)(uint32_t)key * part->capacity >> 32;
}

static size_t after(const struct learnt_part *part, size_t at)
{
    return at + 1 == part->capacity ? 0 : at + 1;
}

/* The key's entry, or the unused one that it would take. */
static struct learnt_entry *probe(const struct learnt_part *part, uint64_t key)
{
    size_t at = home_of(part, key);
    while (part->entries[at].key && part->entries[at].key != key)
        at = after(part, at);
    return &part->entries[at];
}

/* Entries that were learnt before this have been kept for long enough. */
static int64_t kept_since_ns(const struct learnt_table *table, int64_t now_ns)
{
    return table->keep_ns && now_ns != TIME_NONE ? now_ns - table->keep_ns : INT64_MIN;
}

bool learnt_table_find(const struct learnt_table *table, uint64_t key, int64_t now_ns, struct value *value)
{
    const struct learnt_part *part = part_of(table, key);
    const struct learnt_entry *entry = part->count ? probe(part, key) : NULL;
    if (!entry || !entry->key || entry->learnt_ns < kept_since_ns(table, now_ns))
        return false;
    *value = value_of(entry);
    return true;
}

static int compare_ages(const void *one, const void *other)
{
    const struct learnt_entry *a = one, *b = other;
    return (a->learnt_ns > b->learnt_ns) - (a->learnt_ns < b->learnt_ns) ?: (a->key > b->key) - (a->key < b->key);
}

/* Drops what is from before `since_ns`, and then the oldest until `most` are left. Returns how many of those. */
static size_t rebuild(struct learnt_table *table, struct learnt_part *part, int64_t since_ns, size_t most, size_t room)
{
    struct learnt_entry *old = part->entries;
    size_t count = 0;
    for (size_t i = 0; i < part->capacity; i++)
        if (old[i].key && old[i].learnt_ns >= since_ns)
            old[count++] = old[i];
        else
            free_value(old[i].value);
    const size_t evicted = count > most ? count - most : 0;
    if (evicted)
        qsort(old, count, sizeof *old, compare_ages);
    table->count -= part->count - (count - evicted);
    part->count = count - evicted;
    part->capacity = LEAST_CAPACITY + 2 * (part->count + room);
    part->entries = must_calloc(part->capacity, sizeof *old);
    for (size_t i = 0; i < count; i++)
        if (i < evicted)
            free_value(old[i].value);
        else
            *probe(part, old[i].key) = old[i];
    free(old);
    return evicted;
}

static size_t make_room(struct learnt_table *table, struct learnt_part *part, int64_t now_ns)
{
    while (!part->count)
        part = part + 1 == table->parts + table->part_count ? table->parts : part + 1;
    return rebuild(table, part, kept_since_ns(table, now_ns), part->count - 1 - part->count / EVICTED_SHARE, 0);
}

size_t learnt_table_put(struct learnt_table *table, uint64_t key, const char *text, uint8_t length, int64_t now_ns)
{
    struct learnt_part *part = part_of(table, key);
    size_t evicted = 0;
    if (UNLIKELY(table->count >= table->limit) && !(part->count && probe(part, key)->key))
        evicted = make_room(table, part, now_ns);
    if (UNLIKELY(part->count >= part->capacity / 4 * 3))
        rebuild(table, part, kept_since_ns(table, now_ns), SIZE_MAX, 0);
    struct learnt_entry *entry = probe(part, key);
    const bool is_new = !entry->key && key;
    part->count += is_new;
    table->count += is_new;
    free_value(entry->value);
    *entry = (struct learnt_entry){key, 0, now_ns};
    if (!text_word_pack(text, length, &entry->value)) {
        uint8_t *stored = must_realloc(NULL, 1, 1 + length);
        *stored = length;
        memcpy(stored + 1, text, length);
        entry->value = TEXT_WORD_LONG | (uintptr_t)stored;
    }
    return evicted;
}

void learnt_table_remove(struct learnt_table *table, uint64_t key)
{
    struct learnt_part *part = part_of(table, key);
    struct learnt_entry *entry = part->count ? probe(part, key) : NULL;
    if (!entry || !entry->key)
        return;
    free_value(entry->value);
    part->count--;
    table->count--;
    /* Entries that had to pass this one move back, so that a probe can stop at any unused entry. */
    size_t hole = entry - part->entries;
    for (size_t at = after(part, hole); part->entries[at].key; at = after(part, at)) {
        const size_t home = home_of(part, part->entries[at].key);
        if (hole < at ? home <= hole || home > at : home <= hole && home > at) {
            part->entries[hole] = part->entries[at];
            hole = at;
        }
    }
    part->entries[hole] = (struct learnt_entry){0};
}

static void save(const struct learnt_table *table, struct snapshot *snapshot)
{
    for (const struct learnt_part *part = table->parts; part < table->parts + table->part_count; part++) {
        for (size_t i = 0; i < part->capacity; i++) {
            struct learnt_entry *entry = &part->entries[i];
            if (!entry->key)
                continue;
            const struct value value = value_of(entry);
            snapshot_bytes(snapshot, &entry->key, sizeof entry->key);
            snapshot_time(snapshot, &entry->learnt_ns);
            snapshot_bytes(snapshot, (char *)value.text.bytes, snapshot_number(snapshot, (int64_t)value.text.length));
        }
    }
}

size_t learnt_table_carry(struct learnt_table *table, struct snapshot *snapshot)
{
    const size_t count = snapshot_count(snapshot, table->count, SIZE_MAX);
    if (!snapshot->is_loading) {
        save(table, snapshot);
        return 0;
    }
    /* They come in the order of their places, which would crowd one end of a part that is still growing. */
    for (size_t i = 0; count && i < table->part_count; i++)
        rebuild(table, &table->parts[i], INT64_MIN, SIZE_MAX, count / table->part_count);
    const size_t limit = table->limit;
    table->limit = SIZE_MAX;
    for (size_t i = 0; i < count && !snapshot->failed; i++) {
        struct learnt_entry entry = {0};
        char text[TEXT_WORD_MAX_BYTES];
        snapshot_bytes(snapshot, &entry.key, sizeof entry.key);
        snapshot_time(snapshot, &entry.learnt_ns);
        const size_t length = snapshot_bounded(snapshot, 0, sizeof text);
        snapshot_bytes(snapshot, text, length);
        learnt_table_put(table, entry.key, text, length, entry.learnt_ns);
    }
    table->limit = limit;
    size_t evicted = 0;
    for (size_t i = 0; table->count > limit && i < table->part_count; i++)
        evicted += rebuild(table, &table->parts[i], INT64_MIN, limit / table->part_count, 0);
    return evicted;
}
