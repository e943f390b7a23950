#include "analyze/discover/joins.h"

#include <stdio.h>
#include <string.h>
#include <xxhash.h>

#include "base/array.h"
#include "base/slot_table.h"
#include "base/text.h"

enum { ANCHOR_SLOTS = 1 << 18, NAME_SLOTS = 1 << 12, MAX_PAIRS = 4096, MAX_PLACES = 1 << 15, MAX_PARTS = 48 };

struct anchor {
    uint64_t value; /* its hash; 0 for a free slot */
    int64_t time_ns;
    uint16_t column, number;
};

struct nearest {
    int64_t difference_ns;
    uint16_t type, place; /* the place is from 1; 0 for none */
    bool found, is_shared;
};

struct name_slot {
    uint64_t hash;
    size_t index;
};

struct join_tables {
    size_t anchored_count, pair_count;
    int64_t first_ns, last_ns; /* of the anchors */
    struct anchor anchors[ANCHOR_SLOTS];
    struct slot_table prefixes; /* of the anchors, up to each `|` */
    struct slot_table place_slots;
    ARRAY_OF(struct join_place) places;
    ARRAY_OF(uint64_t) place_counts[MAX_JOINED_TYPES]; /* of messages, by place */
    struct name_slot column_slots[NAME_SLOTS], type_slots[NAME_SLOTS];
    struct nearest *pairs[MAX_COLUMNS][MAX_COLUMNS]; /* each NULL, or one for each anchor */
};

struct visit {
    struct joins *joins;
    const struct sighting *sighting;
    int type;
    uint16_t place;
    /* The message's first fields, if there are prefixes to try them against. */
    size_t part_count;
    struct part {
        char name[NAME_BYTES], text[MAX_ID_BYTES];
        size_t length;
    } * parts;
};

static bool is_mark(const struct sighting *sighting)
{
    return sighting->candidate->role == ROLE_TAP;
}

struct joins *joins_create(void)
{
    struct joins *joins = must_calloc(1, sizeof *joins);
    joins->tables = must_calloc(1, sizeof *joins->tables);
    joins->tables->first_ns = TIME_LIMIT;
    slot_table_init(&joins->tables->prefixes, ANCHOR_SLOTS);
    slot_table_init(&joins->tables->place_slots, MAX_PLACES);
    return joins;
}

void joins_free(struct joins *joins)
{
    for (size_t from = 0; from < joins->column_count; from++)
        for (size_t to = 0; to < joins->column_count; to++)
            free(joins->tables->pairs[from][to]);
    for (size_t type = 0; type < joins->type_count; type++)
        free(joins->tables->place_counts[type].items);
    slot_table_free(&joins->tables->prefixes);
    slot_table_free(&joins->tables->place_slots);
    free(joins->tables->places.items);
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
    struct name_slot *slot =
        slot_of(joins->tables->type_slots, sighting->type, sighting->candidate - candidates, &hash);
    if (slot->hash)
        return (int)slot->index;
    joins->overflowed |= joins->type_count == MAX_JOINED_TYPES;
    if (joins->type_count == MAX_JOINED_TYPES || !is_printable(sighting->type))
        return -1;
    *slot = (struct name_slot){hash, joins->type_count++};
    joins->types[slot->index] = (struct message_type){sighting->candidate, sighting->stream};
    snprintf(joins->types[slot->index].name, TYPE_NAME_BYTES, "%s", sighting->type);
    return (int)slot->index;
}

static int column_of(const struct visit *visit, const char *field)
{
    struct joins *joins = visit->joins;
    int point = is_mark(visit->sighting) ? visit->type : -1;
    uint64_t hash;
    struct name_slot *slot = slot_of(joins->tables->column_slots, field,
                                     (point + 1) * CANDIDATE_COUNT + (visit->sighting->candidate - candidates), &hash);
    if (slot->hash)
        return (int)slot->index;
    if (joins->column_count == MAX_COLUMNS) {
        joins->overflowed = true;
        return -1;
    }
    *slot = (struct name_slot){hash, joins->column_count++};
    joins->columns[slot->index] = (struct join_column){visit->sighting->candidate, point};
    snprintf(joins->columns[slot->index].field, sizeof joins->columns->field, "%s", field);
    return (int)slot->index;
}

static uint64_t hash_of(const struct value *value)
{
    char scratch[VALUE_SCRATCH_BYTES];
    size_t length;
    const char *text = value_spell(value, scratch, &length);
    return XXH3_64bits(text, length) | 1;
}

static void add_prefixes(struct join_tables *tables, const struct value *value)
{
    for (size_t length = 1, parts = 1; value->kind == VALUE_TEXT && length < value->text.length; length++) {
        if (value->text.bytes[length] != '|' || parts++ >= MAX_ID_FIELDS)
            continue;
        uint64_t key = XXH3_64bits(value->text.bytes, length);
        if (slot_table_find(&tables->prefixes, key) == NO_SLOT)
            slot_table_claim(&tables->prefixes, key, &(bool){false});
    }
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
    struct join_column *column = &visit->joins->columns[index];
    column->sightings++;
    bool has_no_room = !column->anchor_count && tables->anchored_count == MAX_ANCHORED;
    visit->joins->overflowed |= has_no_room;
    if (column->anchor_count == MAX_ANCHORS || has_no_room)
        return;
    uint64_t hash = hash_of(value);
    size_t at = (hash >> 1) % ANCHOR_SLOTS;
    for (; tables->anchors[at].value; at = (at + 1) % ANCHOR_SLOTS) {
        if (tables->anchors[at].value == hash && tables->anchors[at].column == index) {
            column->repeats++;
            return;
        }
    }
    add_prefixes(tables, value);
    tables->first_ns = min_ns(tables->first_ns, visit->sighting->time_ns);
    tables->last_ns = max_ns(tables->last_ns, visit->sighting->time_ns);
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

/* From 1; 0 for a mark, or if there is no room. */
static uint16_t place_of(struct join_tables *tables, const struct sighting *sighting)
{
    if (is_mark(sighting))
        return 0;
    struct join_place place;
    memset(&place, 0, sizeof place); /* its padding is hashed */
    place.stream = sighting->stream;
    if (sighting->route->channel) {
        memcpy(place.channel, sighting->route->channel, strnlen(sighting->route->channel, NAME_BYTES - 1));
    } else {
        place.route.source = sighting->route->source;
        place.route.destination = sighting->route->destination;
        (sighting->candidate->role == ROLE_ORDERS ? &place.route.source : &place.route.destination)->port = 0;
    }
    uint64_t key = XXH3_64bits(&place, sizeof place);
    int slot = slot_table_find(&tables->place_slots, key);
    if (slot == NO_SLOT && tables->places.count < MAX_PLACES) {
        slot = slot_table_claim(&tables->place_slots, key, &(bool){false});
        *ARRAY_PUSH(tables->places) = place;
    }
    return slot + 1;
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
    nearest->is_shared |= nearest->found && nearest->place != visit->place;
    if (!nearest->found || distance_ns(difference_ns) < distance_ns(nearest->difference_ns))
        *nearest = (struct nearest){difference_ns, visit->type, visit->place, true, nearest->is_shared};
}

static void look_up_hash(const struct visit *visit, const char *field, uint64_t hash)
{
    const struct anchor *anchors = visit->joins->tables->anchors;
    for (size_t at = (hash >> 1) % ANCHOR_SLOTS; anchors[at].value; at = (at + 1) % ANCHOR_SLOTS)
        if (anchors[at].value == hash)
            note_sighting(visit, &anchors[at], field);
}

static void add_part(struct visit *visit, const char *field, const struct value *value)
{
    char scratch[VALUE_SCRATCH_BYTES];
    size_t length;
    const char *text = value_spell(value, scratch, &length);
    if (visit->part_count == MAX_PARTS || length > MAX_ID_BYTES)
        return;
    struct part *part = &visit->parts[visit->part_count++];
    *stpncpy(part->name, field, NAME_BYTES - 1) = '\0';
    memcpy(part->text, text, part->length = length);
}

static void look_up_field(void *context, const char *field, const struct value *value)
{
    struct visit *visit = context;
    if (is_mark(visit->sighting) && !is_mark_id(field))
        return;
    const char *occurrence = strchr(field, '['); /* a step has an event for each entry, so any occurrence will do */
    char name[NAME_BYTES];
    if (occurrence)
        snprintf(name, sizeof name, "%.*s", (int)(occurrence - field), field);
    look_up_hash(visit, occurrence ? name : field, hash_of(value));
    if (visit->parts && !occurrence)
        add_part(visit, field, value);
}

/* Fields joined by `|`, as far as they have been tried. */
struct joined {
    size_t count, length;
    const struct part *parts[MAX_ID_FIELDS];
    char text[MAX_ID_BYTES + 1];
    int tries_left; /* many fields with one value could be joined in very many ways */
};

static void look_up_joined_name(const struct visit *visit, const struct joined *joined, uint64_t hash)
{
    char field[sizeof visit->joins->columns->field], *end = field;
    for (size_t i = 0; i < joined->count; i++)
        end = stpcpy(stpcpy(end, i ? ", " : "["), joined->parts[i]->name);
    stpcpy(end, "]");
    look_up_hash(visit, field, hash);
}

static void look_up_joined(const struct visit *visit, struct joined *joined)
{
    struct join_tables *tables = visit->joins->tables;
    size_t start = joined->length;
    for (const struct part *part = visit->parts; part < visit->parts + visit->part_count; part++) {
        if (start + part->length > MAX_ID_BYTES || joined->tries_left-- <= 0)
            continue;
        memcpy(joined->text + start, part->text, part->length);
        joined->parts[joined->count++] = part;
        uint64_t hash = XXH3_64bits(joined->text, start + part->length);
        if (start)
            look_up_joined_name(visit, joined, hash | 1);
        if (joined->count < MAX_ID_FIELDS && slot_table_find(&tables->prefixes, hash) != NO_SLOT) {
            joined->text[start + part->length] = '|';
            joined->length = start + part->length + 1;
            look_up_joined(visit, joined);
        }
        joined->count--;
    }
}

static void count_message(struct visit *visit)
{
    struct join_tables *tables = visit->joins->tables;
    visit->joins->types[visit->type].count++;
    if (!(visit->place = place_of(tables, visit->sighting)))
        return;
    while (tables->place_counts[visit->type].count < visit->place)
        *ARRAY_PUSH(tables->place_counts[visit->type]) = 0;
    tables->place_counts[visit->type].items[visit->place - 1]++;
}

uint64_t joins_count(const struct joins *joins, size_t type, const struct join_place *place)
{
    const struct join_tables *tables = joins->tables;
    if (!place)
        return joins->types[type].count;
    size_t index = place - tables->places.items;
    return index < tables->place_counts[type].count ? tables->place_counts[type].items[index] : 0;
}

void joins_look_up(struct joins *joins, const struct sighting *sighting)
{
    struct visit visit = {joins, sighting, type_of(joins, sighting)};
    if (visit.type < 0)
        return;
    count_message(&visit);
    int64_t outside_ns =
        max_ns(joins->tables->first_ns - sighting->time_ns, sighting->time_ns - joins->tables->last_ns);
    if (outside_ns > TAI_AHEAD_NS + NS_PER_S)
        return;
    struct part parts[MAX_PARTS];
    visit.parts = joins->tables->prefixes.count && sighting->candidate->role == ROLE_ORDERS ? parts : NULL;
    sighting->codec->each_field(sighting->codec, sighting->message, look_up_field, &visit);
    if (visit.parts)
        look_up_joined(&visit, &(struct joined){.tries_left = MAX_PARTS * MAX_PARTS});
}

static void find_place(const struct join_tables *tables, const struct nearest *pair, size_t found, struct join *join)
{
    uint16_t *counts = must_calloc(tables->places.count + 1, sizeof *counts), commonest = 0;
    size_t shared = 0;
    for (const struct nearest *nearest = pair; nearest < pair + MAX_ANCHORS; nearest++) {
        shared += nearest->is_shared;
        if (nearest->place && ++counts[nearest->place] > counts[commonest])
            commonest = nearest->place;
    }
    join->place = commonest ? &tables->places.items[commonest - 1] : NULL;
    join->place_share = (double)counts[commonest] / (double)found;
    join->shared_share = (double)shared / (double)found;
    free(counts);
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
    find_place(joins->tables, pair, found, join);
    join->median_ns = differences_ns[found / 2];
    return true;
}
