#include "collector/protocols/fix_index.h"

#include "base/bytes.h"
#include "base/memory.h"
#include "base/text.h"
#include "collector/protocols/fix_tags.h"

enum { SLOT_UNWANTED, SLOT_DATA_FIELD, SLOT_FIRST_WANTED };

bool fix_read_number(const uint8_t *digits, size_t length, uint64_t *number)
{
    *number = 0;
    for (size_t i = 0; i < length; i++) {
        unsigned digit = digits[i] - '0';
        if (digit > 9 || *number >= UINT64_MAX / 10)
            return false;
        *number = *number * 10 + digit;
    }
    return length > 0;
}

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
        index->entries[count++] = (struct fix_entry){key_of(index->tags[slot]), slot};
    for (size_t i = 0; i < fix_data_tag_count; i++) /* last, so that they win over a wanted data tag */
        index->entries[count++] = (struct fix_entry){key_of(fix_data_tags[i].data_tag), SLOT_DATA_FIELD};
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
    if (slot == MAX_FIX_SLOTS)
        return -1;
    if (slot == index->slot_count) {
        index->tags[index->slot_count++] = tag;
        build_hash(index);
    }
    return (int)slot;
}

static void read_in_order(struct fix_index *index, const uint8_t *data, size_t length)
{
    memset(index->spans, 0, sizeof index->spans);
    struct fix_cursor cursor = {.at = data, .end = data + length};
    for (struct fix_field field; fix_cursor_next(&cursor, &field);) {
        size_t slot = slot_of(index, field.tag);
        if (slot < index->slot_count && !index->spans[slot].end)
            index->spans[slot] = (struct fix_span){field.value - data, field.value - data + field.length};
    }
}

/* Has no branch, since tags cannot be predicted. A trailer follows every field, so eight bytes can be read. */
static inline void note_field(struct fix_index *index, const uint8_t *data, uint32_t start, uint32_t end)
{
    const uint64_t ones = UINT64_C(0x0101010101010101), last_byte = UINT64_C(1) << 63;
    uint64_t bytes = load_le64(data + start), others = bytes ^ ones * '=';
    uint64_t equals = ((others - ones) & ~others & ones << 7) | last_byte;
    uint64_t key = bytes & (equals ^ (equals - 1));
    const struct fix_entry *entry = &index->entries[index->entry_of_hash[hash_of(index, key)]];
    size_t slot = entry->slot & -(uint64_t)(entry->key == key);
    index->spans[slot] = (struct fix_span){start + __builtin_ctzll(equals) / 8 + 1, end};
}

uint8_t fix_index_read(struct fix_index *index, const uint8_t *data, size_t length)
{
    size_t summed = length - FIX_TRAILER_BYTES;
    uint8_t checksum = index->scan(data, summed, index->delimiters);
    memset(index->spans, 0, index->slot_count * sizeof *index->spans);

    /* Backwards, so that a tag's first occurrence is the one that stays. */
    uint32_t end = summed - 1;
    index->delimiters[end / 64] &= ~(UINT64_C(1) << end % 64);
    for (size_t word = end / 64 + 1; word--;) {
        for (uint64_t bits = index->delimiters[word]; bits;) {
            unsigned bit = 63 ^ __builtin_clzll(bits);
            bits ^= UINT64_C(1) << bit;
            note_field(index, data, word * 64 + bit + 1, end);
            end = word * 64 + bit;
        }
    }
    note_field(index, data, 0, end);
    if (UNLIKELY(index->spans[SLOT_DATA_FIELD].end))
        read_in_order(index, data, summed);
    return checksum;
}
