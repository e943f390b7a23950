/*
 * A group is a count and then its entries, which all start with the same tag. So each entry ends where the next starts,
 * and only the end of the last has to be inferred: from the tags of the other entries, and from the standard.
 */
#include "collector/protocols/fix/fix_groups.h"

#include "base/slot_table.h"
#include "collector/protocols/fix/fix_standard_groups.h"
#include "collector/protocols/fix/fix_tags.h"

enum { LOOK_AHEAD_FIELDS = 16, NEAR_TAGS = 3 };

#define NO_ENTRY UINT32_MAX

/* What the message shows about one tag. */
struct tag_facts {
    uint32_t first, total; /* of its fields */
    uint32_t last_entry;   /* that it was put in */
    uint32_t member_of;    /* the count tag of a group that surely has it, or 0 */
    uint32_t first_tag;    /* of the venue's own group that it counts, or 0 */
    bool is_standard_count, was_in_doubt;
};

struct field_links {
    struct tag_facts *facts;
    uint32_t next, later;   /* the next field with this tag, and how many follow */
    uint32_t next_standard; /* the next field that counts a standard group */
};

struct finder {
    const uint8_t *data;
    struct fix_groups *groups;
    struct fix_placed_field *fields;
    struct field_links *links;
    uint32_t at;
    bool learnt_late; /* something that would have settled an earlier doubt */
};

/* The entry that is being read, in its group. */
struct open_entry {
    const struct open_entry *outer;
    const struct fix_standard_group *standard;
    uint32_t number, depth, count_tag, first_tag;
    uint32_t highest_tag; /* of the group so far */
    bool is_last;
};

/* Returns the facts of all tags, which the links point into. */
static struct tag_facts *link_fields(struct finder *finder, uint32_t count)
{
    struct slot_table tags;
    slot_table_init(&tags, 2U << (31 - __builtin_clz(count | 1)));
    struct tag_facts *all = must_realloc(NULL, count + 1, sizeof *all);
    for (uint32_t i = count, next_standard = count; i--;) {
        uint32_t tag = finder->fields[i].tag;
        int slot = slot_table_find(&tags, tag);
        if (slot == NO_SLOT) {
            bool reused;
            slot = slot_table_claim(&tags, tag, &reused);
            all[slot] = (struct tag_facts){count, 0, NO_ENTRY, .is_standard_count = fix_standard_group_find(tag, 0)};
        }
        struct tag_facts *facts = &all[slot];
        finder->links[i] = (struct field_links){facts, facts->first, facts->total++, next_standard};
        facts->first = i;
        next_standard = facts->is_standard_count ? i : next_standard;
    }
    slot_table_free(&tags);
    return all;
}

/* A venue's own count shows by the tag after it, which comes that many times. */
static __attribute__((noinline)) bool looks_like_count(const struct finder *finder, uint32_t at, uint64_t count,
                                                       uint32_t limit)
{
    const struct field_links *first = &finder->links[at + 1];
    if (count < 2 || first->next >= limit || first->later < count - 1 || finder->links[at].next < first->next ||
        first->facts->is_standard_count || fix_tag_name(finder->fields[at].tag))
        return false;
    /* The tag may also repeat because a standard group further on has it. */
    return first->next_standard > first->next ||
           !fix_standard_group_holds(fix_standard_group_find(finder->fields[first->next_standard].tag, 0),
                                     finder->fields[at + 1].tag);
}

/* How many entries follow the field; 0 if it starts no group. */
static inline uint64_t entries_counted(const struct finder *finder, uint32_t at, uint32_t limit)
{
    const struct fix_placed_field *field = &finder->fields[at];
    const struct tag_facts *facts = finder->links[at].facts;
    if (at + 1 >= limit)
        return 0;
    bool is_known = facts->is_standard_count || facts->first_tag == field[1].tag;
    uint64_t count;
    if (LIKELY(!is_known && finder->links[at + 1].next >= limit) ||
        !fix_read_number(finder->data + field->start, field->end - field->start, &count))
        return 0;
    return is_known || looks_like_count(finder, at, count, limit) ? count : 0;
}

static bool is_listed(const struct open_entry *entry, uint32_t tag)
{
    return entry->standard && fix_standard_group_lists(entry->standard, tag);
}

/* The entries around this one each have a tag once, so one that they already have cannot be theirs again. */
static bool is_taken_outside(const struct open_entry *entry, const struct tag_facts *facts)
{
    while ((entry = entry->outer))
        if (facts->last_entry == entry->number)
            return true;
    return false;
}

static bool is_expected_outside(const struct open_entry *entry, uint32_t tag, const struct tag_facts *facts)
{
    while ((entry = entry->outer) && entry->depth)
        if (facts->member_of == entry->count_tag || is_listed(entry, tag))
            return true;
    return false;
}

/* Whether the entry plainly goes on after the field at `at`. */
static bool goes_on_after(const struct finder *finder, const struct open_entry *entry, uint32_t at, uint32_t limit)
{
    bool passed_named = false;
    for (uint32_t i = at; i < limit && i <= at + LOOK_AHEAD_FIELDS; i++) {
        const struct tag_facts *facts = finder->links[i].facts;
        uint32_t tag = finder->fields[i].tag;
        if (facts->last_entry == entry->number)
            return false;
        if (facts->member_of == entry->count_tag || (!passed_named && is_listed(entry, tag)))
            return true;
        if (is_expected_outside(entry, tag, facts) || entries_counted(finder, i, limit) ||
            fix_tag_follows_last_group(tag))
            return false;
        passed_named = passed_named || fix_tag_name(tag);
    }
    return false;
}

/* Whether the next field is still in the last entry of a group. */
static bool is_in_last_entry(struct finder *finder, const struct open_entry *entry, uint32_t limit)
{
    uint32_t at = finder->at, tag = finder->fields[at].tag;
    struct tag_facts *facts = finder->links[at].facts;
    if (facts->last_entry == entry->number)
        return false;
    if (facts->member_of == entry->count_tag || is_listed(entry, tag) || is_taken_outside(entry, facts))
        return true;
    facts->was_in_doubt = true;
    if (goes_on_after(finder, entry, at, limit))
        return true;
    if (fix_tag_name(tag) || is_expected_outside(entry, tag, facts) || entries_counted(finder, at, limit))
        return false;
    if (entry->standard)
        return entry->standard->ends_message && !fix_tag_follows_last_group(tag);
    return tag > entry->count_tag && tag <= entry->highest_tag + NEAR_TAGS; /* venues number a group's tags in a row */
}

static void read_entry(struct finder *finder, struct open_entry *entry, uint32_t limit);

/* The field before `finder->at` is its count. */
static void read_group(struct finder *finder, const struct open_entry *outer, uint64_t count, uint32_t limit)
{
    struct fix_groups *groups = finder->groups;
    uint32_t count_tag = finder->fields[finder->at - 1].tag, first_tag = finder->fields[finder->at].tag;
    struct open_entry entry = {
        outer, fix_standard_group_find(count_tag, first_tag), 0, outer->depth + 1, count_tag, first_tag, count_tag};
    /* A count that is too low does not hide the entries after it. */
    for (uint64_t read = 1; finder->at < limit && finder->fields[finder->at].tag == first_tag; read++) {
        uint32_t next = finder->links[finder->at].next;
        entry.number = groups->entries.count;
        entry.is_last = read >= count || next >= limit;
        *ARRAY_PUSH(groups->entries) = (struct fix_group_entry){outer->number};
        read_entry(finder, &entry, next < limit ? next : limit);
        bool has_next = finder->at == next && next < limit;
        groups->entries.items[entry.number].is_only = read == 1 && !has_next;
    }
}

static void place_field(struct finder *finder, struct open_entry *entry)
{
    struct fix_placed_field *field = &finder->fields[finder->at];
    struct tag_facts *facts = finder->links[finder->at++].facts;
    field->entry = facts->last_entry = entry->number;
    if (entry->highest_tag < field->tag)
        entry->highest_tag = field->tag;
    if (entry->depth && !entry->is_last) {
        finder->learnt_late |= facts->was_in_doubt && facts->member_of != entry->count_tag;
        facts->member_of = entry->count_tag;
    }
}

static void read_entry(struct finder *finder, struct open_entry *entry, uint32_t limit)
{
    for (uint32_t start = finder->at, at; (at = finder->at) < limit;) {
        if (entry->is_last && at > start && !is_in_last_entry(finder, entry, limit))
            return;
        place_field(finder, entry);
        uint64_t count = entry->depth < MAX_FIX_GROUP_DEPTH ? entries_counted(finder, at, limit) : 0;
        if (!count)
            continue;
        struct tag_facts *facts = finder->links[at].facts;
        if (!facts->is_standard_count && !facts->first_tag) {
            finder->learnt_late |= facts->first < at; /* there it may have counted a single entry */
            facts->first_tag = finder->fields[at + 1].tag;
        }
        read_group(finder, entry, count, limit);
    }
}

static void read_message(struct finder *finder, uint32_t count)
{
    finder->at = 0;
    finder->groups->entries.count = 0;
    *ARRAY_PUSH(finder->groups->entries) = (struct fix_group_entry){0};
    read_entry(finder, &(struct open_entry){0}, count);
}

void fix_groups_find(struct fix_groups *groups, const uint8_t *data, size_t length)
{
    *groups = (struct fix_groups){0};
    ARRAY_RESERVE(groups->fields, length / 12);
    ARRAY_RESERVE(groups->entries, 16);
    struct fix_cursor cursor = {.at = data, .end = data + length};
    for (struct fix_field field; fix_cursor_next(&cursor, &field);)
        *ARRAY_PUSH(groups->fields) = (struct fix_placed_field){field.tag, field.start - data, field.value - data,
                                                                field.value - data + field.length};
    uint32_t count = groups->fields.count;
    struct finder finder = {data, groups, groups->fields.items, must_realloc(NULL, count + 1, sizeof *finder.links)};
    struct tag_facts *facts = link_fields(&finder, count);
    read_message(&finder, count);
    if (finder.learnt_late) {
        for (uint32_t i = 0; i < count; i++)
            finder.links[i].facts->last_entry = NO_ENTRY;
        read_message(&finder, count);
    }
    free(facts);
    free(finder.links);
}

void fix_groups_free(struct fix_groups *groups)
{
    free(groups->fields.items);
    free(groups->entries.items);
}
