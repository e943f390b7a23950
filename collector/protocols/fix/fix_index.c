#include "collector/protocols/fix/fix_index.h"

#include "base/bytes.h"
#include "base/memory.h"
#include "base/text.h"
#include "collector/protocols/fix/fix_scan.h"
#include "collector/protocols/fix/fix_standard_groups.h"
#include "collector/protocols/fix/fix_tags.h"

enum { PREFIX_BITS = 12 };

#define DATA_TAG(length, data) data,
static const uint16_t data_tags[] = {FIX_DATA_TAGS(DATA_TAG)};

_Static_assert(MAX_FIX_SLOTS + COUNT_OF(data_tags) + 2 * MAX_FIX_STANDARD_GROUPS <= 256, "a byte numbers the rules");

/* What to do with a field whose first eight bytes, masked, are `key`. */
struct rule {
    uint64_t key, mask, marks;
    uint8_t tag_bytes; /* of `tag=` */
    uint8_t slot, repeat_bit;
    uint8_t next; /* to try if this one does not fit; 0 for none */
};

struct fix_rules {
    uint8_t first_of_prefix[1 << PREFIX_BITS];
    size_t count, span_count;
    struct rule items[];
};

/* The low halves of a field's first three bytes, side by side. They tell apart all digits and `=`. */
static inline uint32_t prefix_of(uint32_t first_bytes)
{
    return (first_bytes & 0x0F0F0F) * (1 << 24 | 1 << 12) >> (32 - PREFIX_BITS);
}

static size_t slot_of(const struct fix_index *index, uint32_t tag)
{
    for (size_t slot = FIX_FIRST_SLOT; slot < FIX_FIRST_SLOT + index->wanted_count; slot++)
        if (index->tags[slot] == tag)
            return slot;
    return 0;
}

static unsigned repeat_bit_of(size_t slot)
{
    return slot ? FIX_FIRST_REPEAT_MARK + slot % (63 - FIX_FIRST_REPEAT_MARK) : 63;
}

static uint64_t group_mark_of(size_t group)
{
    return UINT64_C(1) << (FIX_FIRST_GROUP_MARK + group % (FIX_FIRST_REPEAT_MARK - FIX_FIRST_GROUP_MARK));
}

/* A tag that occurs once can still be in one of several entries. A venue's own can be so in any group. */
static uint64_t entry_marks_of(uint32_t tag, size_t slot)
{
    const uint64_t any_repeat = (UINT64_C(1) << 63) - (UINT64_C(1) << FIX_FIRST_REPEAT_MARK);
    bool is_named = fix_tag_name(tag);
    uint64_t marks = is_named ? UINT64_C(1) << repeat_bit_of(slot) : any_repeat;
    for (size_t i = 0; i < fix_standard_group_count; i++)
        if ((!is_named && fix_standard_groups[i].ends_message) ||
            fix_standard_group_holds(&fix_standard_groups[i], tag))
            marks |= group_mark_of(i);
    return marks;
}

int fix_index_want(struct fix_index *index, uint32_t tag)
{
    size_t slot = slot_of(index, tag);
    if (slot)
        return (int)slot;
    if (FIX_FIRST_SLOT + index->wanted_count == MAX_FIX_SLOTS)
        return -1;
    slot = FIX_FIRST_SLOT + index->wanted_count++;
    index->tags[slot] = tag;
    index->entry_marks[slot] = entry_marks_of(tag, slot);
    fix_index_free(index);
    return (int)slot;
}

/* The rule for fields that start with `tag=` and then `value`. A later rule is tried before an earlier one. */
static struct rule *rule_for(struct fix_index *index, uint32_t tag, const char *value)
{
    struct fix_rules *rules = index->rules;
    char text[DECIMAL_BYTES] = {0};
    size_t tag_bytes = text_from_number(text, tag) + 1;
    text[tag_bytes - 1] = '=';
    size_t length = stpcpy(text + tag_bytes, value) - text, slot = slot_of(index, tag);
    uint64_t key = load_le64(text);
    uint8_t first = rules->first_of_prefix[prefix_of(key)];
    for (size_t i = first; i; i = rules->items[i].next)
        if (rules->items[i].key == key)
            return &rules->items[i];
    for (uint32_t third = 0; third < (length < 3 ? 16 : 1); third++)
        rules->first_of_prefix[prefix_of(key | third << 16)] = rules->count;
    rules->items[rules->count] =
        (struct rule){key, UINT64_MAX >> (64 - 8 * length), 0, tag_bytes, slot, repeat_bit_of(slot), first};
    return &rules->items[rules->count++];
}

static void add_rules(struct fix_index *index)
{
    uint64_t entry_marks = 0;
    for (size_t slot = FIX_FIRST_SLOT; slot < FIX_FIRST_SLOT + index->wanted_count; slot++) {
        rule_for(index, index->tags[slot], "")->marks = fix_tag_is_sub_id(index->tags[slot]) ? FIX_MARK_SUB_ID : 0;
        entry_marks |= index->entry_marks[slot];
    }
    for (size_t i = 0; i < COUNT_OF(data_tags); i++)
        rule_for(index, data_tags[i], "")->marks |= FIX_MARK_DATA;
    for (size_t i = 0; i < fix_standard_group_count; i++) {
        if (entry_marks & group_mark_of(i)) {
            rule_for(index, fix_standard_groups[i].count_tag, "")->marks |= group_mark_of(i);
            rule_for(index, fix_standard_groups[i].count_tag, "1\001"); /* one entry needs no telling apart */
        }
    }
}

/* A trailer follows every field, so eight bytes can be read at its start. */
static inline __attribute__((always_inline)) void note_field(const struct fix_rules *rules, const uint8_t *data,
                                                             size_t start, size_t end, struct fix_span *spans,
                                                             uint64_t *marks)
{
    uint64_t bytes = load_le64(data + start);
    for (size_t i = rules->first_of_prefix[prefix_of(bytes)]; i; i = rules->items[i].next) {
        const struct rule *rule = &rules->items[i];
        if (UNLIKELY((bytes & rule->mask) != rule->key))
            continue;
        struct fix_span *span = &spans[rule->slot];
        *marks |= rule->marks;
        if (UNLIKELY(span->start)) {
            *marks |= UINT64_C(1) << rule->repeat_bit;
        } else {
            span->start = start + rule->tag_bytes;
            span->end = end;
        }
        return;
    }
}

size_t fix_index_slot_at(const struct fix_index *index, const uint8_t *field)
{
    const struct fix_rules *rules = index->rules;
    uint64_t bytes = load_le64(field);
    size_t i = rules->first_of_prefix[prefix_of(bytes)];
    while (i && (bytes & rules->items[i].mask) != rules->items[i].key)
        i = rules->items[i].next;
    return rules->items[i].slot;
}

/* For a message with a data field, in which a delimiter may be data. */
static __attribute__((noinline)) void read_in_order(const struct fix_rules *rules, size_t length,
                                                    struct fix_record *record)
{
    const uint8_t *data = record->data;
    memset(record->spans, 0, rules->span_count * sizeof *record->spans);
    record->marks = 0;
    struct fix_cursor cursor = {.at = data, .end = data + length};
    for (struct fix_field field; fix_cursor_next(&cursor, &field);)
        note_field(rules, data, field.start - data, field.value + field.length - data, record->spans, &record->marks);
}

static inline __attribute__((always_inline)) uint8_t read_with(fix_block_scanner *scan, fix_sums_adder *add_up,
                                                               const struct fix_rules *rules, const uint8_t *data,
                                                               size_t length, struct fix_record *record)
{
    struct fix_span *spans = record->spans;
    for (uint8_t *at = (uint8_t *)spans, *end = (uint8_t *)(spans + rules->span_count); at != end; at += 32) {
        memset(at, 0, 32);
        __asm__("" : "+r"(at)); /* or the loop becomes a call */
    }
    record->data = data;
    fix_sums sums = {0};
    uint64_t marks = 0;
    size_t summed = length - FIX_TRAILER_BYTES, start = 0;
    for (size_t base = 0; base < summed; base += FIX_BLOCK_BYTES) {
        uint64_t delimiters = summed - base >= FIX_BLOCK_BYTES
                                  ? scan(data + base + FIX_BLOCK_BYTES, FIX_BLOCK_BYTES, &sums)
                                  : scan(data + summed, summed - base, &sums);
        for (; delimiters; delimiters &= delimiters - 1) {
            size_t end = base + (unsigned)__builtin_ctzll(delimiters);
            note_field(rules, data, start, end, spans, &marks);
            start = end + 1;
        }
    }
    record->marks = marks;
    uint8_t checksum = add_up(&sums);
    if (UNLIKELY(marks & FIX_MARK_DATA))
        read_in_order(rules, summed, record);
    return checksum;
}

uint8_t fix_index_read_portable(const struct fix_index *index, const uint8_t *data, size_t length,
                                struct fix_record *record)
{
    return read_with(fix_scan_portable, fix_add_up_portable, index->rules, data, length, record);
}

#ifdef __x86_64__
FIX_AVX2 static uint8_t read_avx2(const struct fix_index *index, const uint8_t *data, size_t length,
                                  struct fix_record *record)
{
    if (UNLIKELY(length < FIX_BLOCK_BYTES + FIX_TRAILER_BYTES))
        return fix_index_read_portable(index, data, length, record);
    return read_with(fix_scan_avx2, fix_add_up_avx2, index->rules, data, length, record);
}
#endif

void fix_index_prepare(struct fix_index *index)
{
    size_t most = 1 + index->wanted_count + COUNT_OF(data_tags) + 2 * fix_standard_group_count;
    index->rules = must_calloc(1, sizeof *index->rules + most * sizeof(struct rule));
    index->rules->count = 1;
    index->rules->span_count = fix_index_span_count(index);
    add_rules(index);
    index->read = fix_index_read_portable;
#ifdef __x86_64__
    if (fix_has_avx2())
        index->read = read_avx2;
#endif
}

void fix_index_free(struct fix_index *index)
{
    free(index->rules);
    index->rules = NULL;
    index->read = NULL;
}
