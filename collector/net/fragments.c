#include "collector/net/fragments.h"

#include "base/bytes.h"
#include "base/memory.h"

enum { UNIT_BYTES = 8, MAX_UNITS = 8192, MAX_HEADER_BYTES = 60 };

struct assembly {
    int64_t touched_ns;
    uint32_t header_bytes, extent; /* how far the fragments so far reach */
    uint32_t units_held;
    bool has_end;
    /*
     * `bytes` still holds a completed packet, and every fragment since was the same as part of it. Such fragments are
     * probably a mirror's copies, and must not become part of the next packet to use this ID.
     */
    uint32_t completed_bytes;
    uint8_t held[MAX_UNITS / 8];
    uint8_t bytes[MAX_HEADER_BYTES + MAX_UNITS * UNIT_BYTES]; /* the header ends where the data begins */
};

struct fragment_table {
    uint64_t uses, last_use[MAX_FRAGMENTED_PACKETS];
    struct fragment_key keys[MAX_FRAGMENTED_PACKETS];
    struct assembly assemblies[MAX_FRAGMENTED_PACKETS]; /* takes up memory only where it is touched */
};

struct fragment_table *fragment_table_create(void)
{
    return must_calloc(1, sizeof(struct fragment_table));
}

void fragment_table_free(struct fragment_table *table)
{
    free(table);
}

bool fragment_is_possible(const struct fragment *fragment)
{
    return fragment->length && (fragment->is_last || fragment->length % UNIT_BYTES == 0) &&
           fragment->offset + fragment->length <= UINT16_MAX;
}

/* How much of `held` is in use. */
static size_t held_bytes(const struct assembly *assembly)
{
    return (assembly->extent + 8 * UNIT_BYTES - 1) / (8 * UNIT_BYTES);
}

static void forget_fragments(struct assembly *assembly)
{
    memset(assembly->held, 0, held_bytes(assembly));
    assembly->extent = assembly->units_held = assembly->completed_bytes = 0;
    assembly->has_end = false;
}

static bool has_expired(const struct assembly *assembly, int64_t now_ns)
{
    if (now_ns == TIME_NONE || assembly->touched_ns == TIME_NONE)
        return false;
    return llabs(now_ns - assembly->touched_ns) > FRAGMENT_TIMEOUT_NS;
}

/* A new packet takes the place of the one that has gone longest without a fragment. */
static struct assembly *find_assembly(struct fragment_table *table, const struct fragment *fragment)
{
    size_t at = 0;
    bool found = false;
    for (size_t i = 0; i < MAX_FRAGMENTED_PACKETS && !found; i++) {
        found =
            table->keys[i].id == fragment->key.id && memcmp(&table->keys[i], &fragment->key, sizeof fragment->key) == 0;
        if (found || table->last_use[i] < table->last_use[at])
            at = i;
    }
    struct assembly *assembly = &table->assemblies[at];
    if (!found || has_expired(assembly, fragment->time_ns))
        forget_fragments(assembly);
    table->keys[at] = fragment->key;
    table->last_use[at] = ++table->uses;
    assembly->touched_ns = fragment->time_ns;
    return assembly;
}

static bool holds_unit(const struct assembly *assembly, uint32_t unit)
{
    return assembly->held[unit / 8] >> unit % 8 & 1;
}

/* If so, the fragment belongs to a later packet with the same ID. */
static bool contradicts(const struct assembly *assembly, const struct fragment *fragment)
{
    const uint8_t *data = assembly->bytes + MAX_HEADER_BYTES;
    uint32_t end = fragment->offset + fragment->length;
    if (assembly->completed_bytes)
        return end > assembly->completed_bytes || fragment->is_last != (end == assembly->completed_bytes) ||
               memcmp(data + fragment->offset, fragment->data, fragment->length) != 0;
    if ((assembly->has_end && end > assembly->extent) || (fragment->is_last && end < assembly->extent))
        return true;
    for (uint32_t at = fragment->offset; at < end; at += UNIT_BYTES) {
        size_t length = end - at < UNIT_BYTES ? end - at : UNIT_BYTES;
        if (holds_unit(assembly, at / UNIT_BYTES) &&
            memcmp(data + at, fragment->data + (at - fragment->offset), length) != 0)
            return true;
    }
    return false;
}

static void hold(struct assembly *assembly, const struct fragment *fragment)
{
    uint8_t *data = assembly->bytes + MAX_HEADER_BYTES;
    uint32_t end = fragment->offset + fragment->length;
    memcpy(data + fragment->offset, fragment->data, fragment->length);
    if (fragment->offset == 0) {
        assembly->header_bytes = fragment->header_bytes;
        memcpy(data - fragment->header_bytes, fragment->header, fragment->header_bytes);
    }
    for (uint32_t unit = fragment->offset / UNIT_BYTES; unit * UNIT_BYTES < end; unit++) {
        assembly->units_held += !holds_unit(assembly, unit);
        assembly->held[unit / 8] |= 1 << unit % 8;
    }
    if (end > assembly->extent)
        assembly->extent = end;
    assembly->has_end |= fragment->is_last;
}

const uint8_t *fragment_table_add(struct fragment_table *table, const struct fragment *fragment, size_t *length)
{
    struct assembly *assembly = find_assembly(table, fragment);
    if (contradicts(assembly, fragment))
        forget_fragments(assembly);
    hold(assembly, fragment);
    if (!assembly->has_end || assembly->units_held * UNIT_BYTES < assembly->extent)
        return NULL;

    uint32_t data_bytes = assembly->extent;
    forget_fragments(assembly);
    assembly->completed_bytes = data_bytes;
    uint8_t *header = assembly->bytes + MAX_HEADER_BYTES - assembly->header_bytes;
    *length = assembly->header_bytes + data_bytes;
    if (fragment->key.version == 6) {
        store_be16(header + 4, data_bytes);
        header[6] = fragment->key.protocol;
        return header;
    }
    store_be16(header + 2, *length);
    store_be16(header + 6, 0);
    return *length <= UINT16_MAX ? header : NULL;
}

static void carry_key(struct fragment_key *key, struct snapshot *snapshot)
{
    snapshot_bytes(snapshot, key->addresses, sizeof key->addresses);
    SNAPSHOT(snapshot, key->id);
    SNAPSHOT(snapshot, key->vlan);
    SNAPSHOT(snapshot, key->interface);
    SNAPSHOT(snapshot, key->source);
    SNAPSHOT(snapshot, key->protocol);
    SNAPSHOT(snapshot, key->version);
    SNAPSHOT(snapshot, key->tunnel_depth);
}

static void carry_assembly(struct assembly *assembly, struct snapshot *snapshot)
{
    snapshot_time_or(snapshot, &assembly->touched_ns, TIME_NONE);
    assembly->header_bytes = snapshot_bounded(snapshot, assembly->header_bytes, MAX_HEADER_BYTES);
    assembly->extent = snapshot_bounded(snapshot, assembly->extent, UINT16_MAX);
    assembly->units_held = snapshot_bounded(snapshot, assembly->units_held, MAX_UNITS);
    assembly->completed_bytes = snapshot_bounded(snapshot, assembly->completed_bytes, UINT16_MAX);
    SNAPSHOT(snapshot, assembly->has_end);
    snapshot_bytes(snapshot, assembly->held, held_bytes(assembly));
    snapshot_bytes(snapshot, assembly->bytes + MAX_HEADER_BYTES - assembly->header_bytes,
                   assembly->header_bytes + (assembly->completed_bytes ?: assembly->extent));
}

void fragment_table_carry(struct fragment_table *table, struct snapshot *snapshot)
{
    SNAPSHOT(snapshot, table->uses);
    for (size_t i = 0; i < MAX_FRAGMENTED_PACKETS; i++) {
        if (!SNAPSHOT(snapshot, table->last_use[i]))
            continue;
        carry_key(&table->keys[i], snapshot);
        carry_assembly(&table->assemblies[i], snapshot);
    }
}
