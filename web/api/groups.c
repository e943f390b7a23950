#include "web/api/groups.h"

#include <string.h>
#include <xxhash.h>

enum { MAX_VALUES = 1 << 20 };

static uint64_t key_of(const char *value)
{
    return value ? XXH3_64bits(value, strlen(value)) : 0;
}

struct group *groups_find(struct groups *groups, const char *value)
{
    int slot = slot_table_find(&groups->slots, key_of(value));
    return slot == NO_SLOT ? NULL : &groups->list.items[slot];
}

struct group *groups_add(struct groups *groups, const char *value)
{
    if (!paging_matches(&groups->paging, value))
        return NULL;
    struct group *group = groups_find(groups, value);
    groups->too_many |= !group && groups->list.count == MAX_VALUES;
    if (group || groups->too_many)
        return group;
    bool reused;
    slot_table_claim(&groups->slots, key_of(value), &reused);
    group = ARRAY_PUSH(groups->list);
    *group = (struct group){.value = value ? must_strdup(value) : NULL};
    return group;
}

int groups_read(struct request *request, struct scope *scope, struct part_reader reader, struct groups *groups)
{
    if (!groups->has_slots)
        slot_table_init(&groups->slots, MAX_VALUES);
    groups->has_slots = reader.grouped = true;
    reader.context = groups;
    if (parts_read(request, scope, &reader))
        return -1;
    if (groups->too_many)
        return refuse(request, MHD_HTTP_UNPROCESSABLE_CONTENT,
                      "%s took more than %d values; search among them, or ask about a shorter period",
                      scope->path->dimensions[reader.by], MAX_VALUES);
    return 0;
}

int groups_compare_values(const struct group *a, const struct group *b)
{
    return a->value && b->value ? strcmp(a->value, b->value) : !!a->value - !!b->value;
}

void groups_free(struct groups *groups)
{
    for (size_t i = 0; i < groups->list.count; i++) {
        free(groups->list.items[i].value);
        tally_free(&groups->list.items[i].tally);
        tally_free(&groups->list.items[i].before);
    }
    free(groups->list.items);
    if (groups->has_slots)
        slot_table_free(&groups->slots);
}
