#include "collector/protocols/fix/fix_index.h"

#include "base/bytes.h"
#include "base/memory.h"
#include "base/text.h"
#include "collector/protocols/fix/fix_tags.h"

enum { SLOT_DATA_FIELD, SLOT_FIRST_WANTED };

/* Moves past `tag=` and returns the tag, or returns 0. */
static uint32_t read_tag(const uint8_t **at, const uint8_t *end)
{
    uint32_t tag = 0;
    const uint8_t *digit = *at;
    for (; digit < end && *digit >= '0' && *digit <= '9' && tag <= MAX_FIX_TAG; digit++)
        tag = tag * 10 + (*digit - '0');
    if (digit == end || *digit != '=' || **at == '0' || tag > MAX_FIX_TAG || !tag)
        return 0;
    *at = digit + 1;
    return tag;
}

bool fix_cursor_next(struct fix_cursor *cursor, struct fix_field *field)
{
    while (cursor->at < cursor->end) {
        uint32_t tag = read_tag(&cursor->at, cursor->end);
        const uint8_t *value = cursor->at;
        size_t left = cursor->end - value;
        bool is_data =
            tag && tag == cursor->data_tag && cursor->data_length < left && value[cursor->data_length] == FIX_DELIMITER;
        const uint8_t *stop = is_data ? value + cursor->data_length : memchr(value, FIX_DELIMITER, left);
        if (!stop)
            return false;
        cursor->at = stop + 1;
        cursor->data_tag = fix_data_tag_after(tag);
        if (cursor->data_tag && !fix_read_number(value, stop - value, &cursor->data_length))
            cursor->data_tag = 0;
        *field = (struct fix_field){tag, value, stop - value};
        if (tag)
            return true;
    }
    return false;
}

static uint64_t key_of(uint32_t tag)
{
    char text[DECIMAL_BYTES] = {0};
    text[text_from_number(text, tag)] = '=';
    return load_le64(text);
}

static size_t hash_of(const struct fix_index *index, uint64_t key)
{
    return key * index->multiplier >> (64 - FIX_HASH_BITS);
}

static size_t sieve_hash(uint32_t first_bytes)
{
    return first_bytes * (UINT32_C(0x9E3779) << 8) >> (32 - FIX_HASH_BITS); /* the shift drops the fourth byte */
}

static void add_to_sieve(struct fix_index *index, uint64_t key)
{
    bool takes_in_value = key <= UINT16_MAX;
    for (uint32_t third = 0; third <= (takes_in_value ? UINT8_MAX : 0); third++)
        index->may_be_wanted[sieve_hash(key | third << 16)] = true;
}

static bool place_entries(struct fix_index *index, size_t count)
{
    memset(index->entry_of_hash, 0, sizeof index->entry_of_hash);
    for (size_t i = 1; i < count; i++) {
        uint8_t *place = &index->entry_of_hash[hash_of(index, index->entries[i].key)];
        if (*place && index->entries[*place].key != index->entries[i].key)
            return false;
        *place = i;
    }
    return true;
}

static void build_hash(struct fix_index *index)
{
    size_t count = 1;
    for (size_t slot = SLOT_FIRST_WANTED; slot < index->slot_count; slot++)
        index->entries[count++] = (struct fix_entry){key_of(index->tags[slot]), UINT64_C(1) << slot};
    for (size_t i = 0; i < fix_data_tag_count; i++) /* last, so that they win over a wanted data tag */
        index->entries[count++] = (struct fix_entry){key_of(fix_data_tags[i].data_tag), 1 << SLOT_DATA_FIELD};
    for (size_t i = 1; i < count; i++)
        add_to_sieve(index, index->entries[i].key);
    do
        index->multiplier = index->multiplier * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    while (!place_entries(index, count));
}

void fix_index_init(struct fix_index *index, fix_scanner *scan)
{
    index->scan = scan;
    index->slot_count = SLOT_FIRST_WANTED;
    build_hash(index);
}

static size_t slot_of(const struct fix_index *index, uint32_t tag)
{
    size_t slot = SLOT_FIRST_WANTED;
    while (slot < index->slot_count && index->tags[slot] != tag)
        slot++;
    return slot;
}

int fix_index_want(struct fix_index *index, uint32_t tag)
{
    size_t slot = slot_of(index, tag);
    if (slot >= MAX_FIX_SLOTS)
        return -1;
    if (slot == index->slot_count) {
        char digits[DECIMAL_BYTES];
        index->tag_bytes[slot] = text_from_number(digits, tag) + 1;
        index->tags[index->slot_count++] = tag;
        build_hash(index);
    }
    return (int)slot;
}

static void read_in_order(struct fix_index *index, const uint8_t *data, size_t length)
{
    index->found = 0;
    struct fix_cursor cursor = {.at = data, .end = data + length};
    for (struct fix_field field; fix_cursor_next(&cursor, &field);) {
        size_t slot = slot_of(index, field.tag), value = field.value - data;
        if (slot < index->slot_count && !fix_index_has(index, slot)) {
            index->found |= UINT64_C(1) << slot;
            index->spans[slot] = (struct fix_span){value - index->tag_bytes[slot], value + field.length};
        }
    }
}

/* The bit of the slot for the field that starts here, or 0. A trailer follows every field, so 8 bytes can be read. */
static inline uint64_t slot_bit_at(const struct fix_index *index, const uint8_t *field)
{
    const uint64_t ones = UINT64_C(0x0101010101010101);
    uint64_t bytes = load_le64(field), others = bytes ^ ones * '=';
    uint64_t equals = (others - ones) & ~others & ones << 7;
    uint64_t key = bytes & (equals ^ (equals - 1));
    const struct fix_entry *entry = &index->entries[index->entry_of_hash[hash_of(index, key)]];
    return entry->key == key ? entry->slot_bit : 0;
}

uint8_t fix_index_read(struct fix_index *index, const uint8_t *data, size_t length)
{
    size_t summed = length - FIX_TRAILER_BYTES, start = 0;
    uint8_t checksum = index->scan(data, summed, index->delimiters);
    uint64_t found = 0;
    for (size_t base = 0; base < summed; base += 64) {
        for (uint64_t bits = index->delimiters[base / 64]; bits; bits &= bits - 1) {
            size_t end = base + (unsigned)__builtin_ctzll(bits);
            uint64_t fresh = index->may_be_wanted[sieve_hash(load_le32(data + start))]
                                 ? slot_bit_at(index, data + start) & ~found
                                 : 0;
            if (fresh)
                index->spans[__builtin_ctzll(fresh)] = (struct fix_span){start, end};
            found |= fresh;
            start = end + 1;
        }
    }
    index->found = found;
    if (UNLIKELY(fix_index_has(index, SLOT_DATA_FIELD)))
        read_in_order(index, data, summed);
    return checksum;
}
