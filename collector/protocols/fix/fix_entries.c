#include "collector/protocols/fix/fix_entries.h"

#include "collector/protocols/fix/fix_groups.h"

/* An entry has at most one for each slot, so its list is short. */
struct entry_value {
    struct fix_span span;
    uint32_t entry, next; /* in the entry's list; 0 ends it */
    uint8_t slot;
    bool is_also_within; /* an entry within this one has the field too */
};

struct entry {
    uint32_t parent;
    uint32_t values;
    uint32_t first_only, next_only; /* the entries within it that are alone in their groups; 0 ends them */
};

struct fix_entries {
    struct entry *entries;
    size_t value_count;
    struct entry_value values[]; /* from 1, in wire order */
};

/* 0 if the entry has none of its own. */
static uint32_t own_value(const struct fix_entries *entries, size_t entry, size_t slot)
{
    uint32_t at = entries->entries[entry].values;
    while (at && entries->values[at].slot != slot)
        at = entries->values[at].next;
    return at;
}

static void add_value(struct fix_entries *entries, const struct fix_placed_field *field, size_t slot)
{
    struct entry *entry = &entries->entries[field->entry];
    entries->values[++entries->value_count] =
        (struct entry_value){{field->start, field->end}, field->entry, entry->values, slot};
    entry->values = entries->value_count;
}

static void mark_outer_values(struct fix_entries *entries)
{
    for (size_t i = 1; i <= entries->value_count; i++) {
        const struct entry_value *value = &entries->values[i];
        for (uint32_t entry = value->entry; (entry = entries->entries[entry].parent);)
            entries->values[own_value(entries, entry, value->slot)].is_also_within = true;
    }
}

struct fix_entries *fix_entries_create(const struct fix_index *index, const struct message *message)
{
    struct fix_groups groups;
    fix_groups_find(&groups, message->data, message->length - FIX_TRAILER_BYTES);
    size_t most_values = 1 + groups.fields.count;
    struct fix_entries *entries = must_realloc(
        NULL, 1, sizeof *entries + most_values * sizeof *entries->values + groups.entries.count * sizeof(struct entry));
    *entries = (struct fix_entries){(struct entry *)(entries->values + most_values)};
    for (uint32_t i = 0; i < groups.entries.count; i++)
        entries->entries[i] = (struct entry){groups.entries.items[i].parent};
    for (uint32_t i = groups.entries.count; --i;) {
        struct entry *entry = &entries->entries[i], *parent = &entries->entries[entry->parent];
        if (groups.entries.items[i].is_only) {
            entry->next_only = parent->first_only;
            parent->first_only = i;
        }
    }
    for (size_t i = 0; i < groups.fields.count; i++) {
        const struct fix_placed_field *field = &groups.fields.items[i];
        size_t slot = fix_index_slot_at(index, message->data + field->tag_start);
        if (slot && !own_value(entries, field->entry, slot))
            add_value(entries, field, slot);
    }
    mark_outer_values(entries);
    fix_groups_free(&groups);
    return entries;
}

size_t fix_entries_list(const struct fix_entries *entries, const struct message *message, size_t slot,
                        struct message *copies)
{
    size_t count = 0;
    for (size_t i = 1; i <= entries->value_count && count < MAX_UNIT_MESSAGES; i++) {
        const struct entry_value *value = &entries->values[i];
        if (value->slot != slot || !value->entry || value->is_also_within)
            continue;
        copies[count] = *message;
        copies[count].flags |= MESSAGE_IS_ENTRY;
        copies[count++].entry = value->entry;
    }
    return count;
}

static uint32_t value_within(const struct fix_entries *entries, size_t entry, size_t slot)
{
    uint32_t found = own_value(entries, entry, slot);
    for (uint32_t only = entries->entries[entry].first_only; !found && only; only = entries->entries[only].next_only)
        found = value_within(entries, only, slot);
    return found;
}

struct fix_span fix_entries_get(const struct fix_entries *entries, size_t entry, size_t slot)
{
    uint32_t found = value_within(entries, entry, slot);
    while (!found && entry) {
        entry = entries->entries[entry].parent;
        found = own_value(entries, entry, slot);
    }
    return found ? entries->values[found].span : (struct fix_span){0};
}
