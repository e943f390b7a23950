#include "analyze/discover/joins.h"

#include <stdio.h>
#include <string.h>
#include <xxhash.h>

#include "base/memory.h"
#include "base/text.h"

enum { ANCHOR_SLOTS = 1 << 18, NAME_SLOTS = 1 << 12, MAX_PAIRS = 4096 };

struct anchor {
    uint64_t value; /* its hash; 0 for a free slot */
    int64_t time_ns;
    uint16_t column, number;
};

struct nearest {
    int64_t difference_ns;
    uint16_t type;
    bool found;
};

struct name_slot {
    uint64_t hash;
    size_t index;
};

struct join_tables {
    size_t anchored_count, pair_count;
    struct anchor anchors[ANCHOR_SLOTS];
    struct name_slot column_slots[NAME_SLOTS], type_slots[NAME_SLOTS];
    struct nearest *pairs[MAX_COLUMNS][MAX_COLUMNS]; /* each NULL, or one for each anchor */
};

struct visit {
    struct joins *joins;
    const struct sighting *sighting;
    int type;
};

struct joins *joins_create(void)
{
    struct joins *joins = must_calloc(1, sizeof *joins);
    joins->tables = must_calloc(1, sizeof *joins->tables);
    return joins;
}

void joins_free(struct joins *joins)
{
    for (size_t from = 0; from < joins->column_count; from++)
        for (size_t to = 0; to < joins->column_count; to++)
            free(joins->tables->pairs[from][to]);
    free(joins->tables);
    free(joins);
}

/* The slot that has this name, or the free one where it belongs. */
static struct name_slot *slot_of(struct name_slot *slots, const char *name, uint64_t seed, uint64_t *hash)
{
    *hash = XXH3_64bits_withSeed(name, strlen(name), seed) | 1;
    size_t at = (*hash >> 1) % NAME_SLOTS;
    while (slots[at].hash && slots[at].hash != *hash)
        at = (at + 1) % NAME_SLOTS;
    return &slots[at];
}

/* A config could not name it otherwise. */
static bool is_printable(const char *name)
{
    struct buffer shown = {0};
    text_append_printable(&shown, name, strlen(name));
    bool unchanged = *name && strcmp(buffer_text(&shown), name) == 0;
    buffer_free(&shown);
    return unchanged;
}

static int type_of(struct joins *joins, const struct sighting *sighting)
{
    uint64_t hash;
    struct name_slot *slot = slot_of(joins->tables->type_slots, sighting->type, sighting->stream, &hash);
    if (slot->hash)
        return (int)slot->index;
    joins->overflowed |= joins->type_count == MAX_JOINED_TYPES;
    if (joins->type_count == MAX_JOINED_TYPES || !is_printable(sighting->type))
        return -1;
    *slot = (struct name_slot){hash, joins->type_count++};
    joins->types[slot->index].stream = sighting->stream;
    snprintf(joins->types[slot->index].name, TYPE_NAME_BYTES, "%s", sighting->type);
    return (int)slot->index;
}

static int column_of(const struct visit *visit, const char *field)
{
    struct joins *joins = visit->joins;
    int point = visit->sighting->is_mark ? visit->type : -1;
    uint64_t hash;
    struct name_slot *slot = slot_of(joins->tables->column_slots, field,
                                     (uint64_t)(point + 1) * MAX_STREAMS + visit->sighting->stream, &hash);
    if (slot->hash)
        return (int)slot->index;
    if (joins->column_count == MAX_COLUMNS) {
        joins->overflowed = true;
        return -1;
    }
    *slot = (struct name_slot){hash, joins->column_count++};
    joins->columns[slot->index] = (struct column){.stream = visit->sighting->stream, .point = point};
    snprintf(joins->columns[slot->index].field, NAME_BYTES, "%s", field);
    return (int)slot->index;
}

static uint64_t hash_of(const struct value *value)
{
    char scratch[VALUE_SCRATCH_BYTES];
    size_t length;
    const char *text = value_spell(value, scratch, &length);
    return XXH3_64bits(text, length) | 1;
}

static bool is_mark_id(const char *field)
{
    return strcmp(field, "id") == 0 || strcmp(field, "link") == 0;
}

static void add_anchor(void *context, const char *field, const struct value *value)
{
    const struct visit *visit = context;
    struct join_tables *tables = visit->joins->tables;
    int index = is_mark_id(field) ? column_of(visit, field) : -1;
    if (index < 0)
        return;
    struct column *column = &visit->joins->columns[index];
    column->sightings++;
    bool has_no_room = !column->anchor_count && tables->anchored_count == MAX_ANCHORED;
    visit->joins->overflowed |= has_no_room;
    if (column->anchor_count == MAX_ANCHORS || has_no_room)
        return;
    uint64_t hash = hash_of(value);
    size_t at = (hash >> 1) % ANCHOR_SLOTS;
    for (; tables->anchors[at].value; at = (at + 1) % ANCHOR_SLOTS)
        if (tables->anchors[at].value == hash && tables->anchors[at].column == index)
            return;
    tables->anchored_count += !column->anchor_count;
    tables->anchors[at] = (struct anchor){hash, visit->sighting->time_ns, index, column->anchor_count++};
}

void joins_add_anchors(struct joins *joins, const struct sighting *mark)
{
    struct visit visit = {joins, mark, type_of(joins, mark)};
    if (visit.type >= 0)
        mark->codec->each_field(mark->codec, mark->message, add_anchor, &visit);
}

/* A sighting 37 s away is as near as one beside the anchor: one of the clocks may keep TAI. */
static int64_t distance_ns(int64_t difference_ns)
{
    int64_t size_ns = llabs(difference_ns);
    return is_near_tai_lead(size_ns) ? llabs(size_ns - TAI_AHEAD_NS) : size_ns;
}

static void note_sighting(const struct visit *visit, const struct anchor *anchor, const char *field)
{
    struct join_tables *tables = visit->joins->tables;
    int64_t difference_ns = visit->sighting->time_ns - anchor->time_ns;
    int to = distance_ns(difference_ns) <= NS_PER_S ? column_of(visit, field) : -1;
    if (to < 0 || to == anchor->column)
        return;
    struct nearest **pair = &tables->pairs[anchor->column][to];
    if (!*pair && tables->pair_count == MAX_PAIRS) {
        visit->joins->overflowed = true;
        return;
    }
    if (!*pair) {
        *pair = must_calloc(MAX_ANCHORS, sizeof **pair);
        tables->pair_count++;
    }
    struct nearest *nearest = &(*pair)[anchor->number];
    if (!nearest->found || distance_ns(difference_ns) < distance_ns(nearest->difference_ns))
        *nearest = (struct nearest){difference_ns, visit->type, true};
}

static void look_up_field(void *context, const char *field, const struct value *value)
{
    const struct visit *visit = context;
    const struct anchor *anchors = visit->joins->tables->anchors;
    if (visit->sighting->is_mark ? !is_mark_id(field) : strchr(field, '[') != NULL) /* a step reads first occurrences */
        return;
    uint64_t hash = hash_of(value);
    for (size_t at = (hash >> 1) % ANCHOR_SLOTS; anchors[at].value; at = (at + 1) % ANCHOR_SLOTS)
        if (anchors[at].value == hash)
            note_sighting(visit, &anchors[at], field);
}

void joins_look_up(struct joins *joins, const struct sighting *sighting)
{
    struct visit visit = {joins, sighting, type_of(joins, sighting)};
    if (visit.type < 0)
        return;
    joins->types[visit.type].count++;
    sighting->codec->each_field(sighting->codec, sighting->message, look_up_field, &visit);
}

static int compare_times(const void *one, const void *other)
{
    int64_t a = *(const int64_t *)one, b = *(const int64_t *)other;
    return (a > b) - (a < b);
}

bool joins_get(const struct joins *joins, size_t from, size_t to, struct join *join)
{
    const struct nearest *pair = joins->tables->pairs[from][to];
    int64_t differences_ns[MAX_ANCHORS];
    size_t found = 0;
    *join = (struct join){0};
    for (size_t i = 0; pair && i < MAX_ANCHORS; i++) {
        if (!pair[i].found)
            continue;
        differences_ns[found++] = pair[i].difference_ns;
        join->longest_ns = max_ns(join->longest_ns, distance_ns(pair[i].difference_ns));
        join->types[pair[i].type] = true;
    }
    if (!found)
        return false;
    qsort(differences_ns, found, sizeof *differences_ns, compare_times);
    join->share = (double)found / (double)joins->columns[from].anchor_count;
    join->median_ns = differences_ns[found / 2];
    return true;
}
