#include "web/history/picks.h"

#include <string.h>

#include "base/memory.h"

enum { SLOTS = (MAX_STEPS + 1) * PICKS };

static void *copy_row(unsigned char **room, const void *rows, size_t index, size_t row_bytes)
{
    *room += row_bytes;
    return row_bytes ? memcpy(*room - row_bytes, (const unsigned char *)rows + index * row_bytes, row_bytes) : *room;
}

static size_t text_bytes(const struct journey_batch *batch, size_t index)
{
    const struct path_settings *path = batch->path;
    size_t bytes = 0, length;
    for (const struct journey_id *id = batch->ids + index * path->id_count, *end = id + path->id_count; id < end; id++)
        bytes += id->kind == ID_TEXT ? id->length : 0;
    for (size_t i = 0; i < path_value_count(path); i++)
        if (journey_value_text(batch, index, i, &length))
            bytes += 1 + length;
    return bytes;
}

/* `one` has the journey's IDs and values, which still point into `from`, and room for their text. */
static void copy_text(struct journey_batch *one, const uint8_t *from)
{
    for (struct journey_id *id = one->ids; id < one->ids + one->path->id_count; id++) {
        if (id->kind != ID_TEXT || !id->length)
            continue;
        const uint8_t *text = from + id->value;
        id->value = one->text.length;
        buffer_append(&one->text, text, id->length);
    }
    for (size_t i = 0; i < path_value_count(one->path); i++)
        one->values[i] = text_word_move(one->values[i], from, &one->text);
}

/* The arrays follow the batch, those with the widest items first, so that all are aligned. */
static struct record *copy_journey(const struct journey_batch *batch, size_t index)
{
    const struct path_settings *path = batch->path;
    const size_t steps = path->step_count;
    /* The buffer must not grow, so it needs room for the slack behind a value, and for a terminator. */
    size_t text_room = text_bytes(batch, index) + TEXT_WORD_SLACK + 1;
    size_t bytes = sizeof(struct picked_journey) + sizeof(struct journey) + path->id_count * sizeof(struct journey_id) +
                   path_value_count(path) * sizeof(text_word) + text_room +
                   steps * (sizeof(struct origin) + sizeof(int64_t) + sizeof(int32_t));
    const int64_t *times_ns = journey_times(batch, index);
    struct record *record = record_create(bytes, batch->path_index, times_ns[0], times_ns[0]);
    struct picked_journey *picked = (struct picked_journey *)record->payload;
    for (size_t step = 0; step < steps; step++)
        if (times_ns[step] != TIME_NONE)
            picked->origins[step] = *origin_table_get(batch->origins, batch->step_origins[index * steps + step]);
    for (size_t i = 0; i < path->field_count; i++)
        picked->field_places[i] = (int8_t)i;
    unsigned char *room = (unsigned char *)(picked->origins + steps);
    struct journey_batch *one = &picked->one;
    *one = (struct journey_batch){.path_index = batch->path_index, .path = path, .count = 1};
    one->times_ns = copy_row(&room, batch->times_ns, index, steps * sizeof(int64_t));
    one->ids = copy_row(&room, batch->ids, index, path->id_count * sizeof(struct journey_id));
    one->values = copy_row(&room, batch->values, index, path_value_count(path) * sizeof(text_word));
    if (batch->corrections_ns)
        one->corrections_ns = copy_row(&room, batch->corrections_ns, index, steps * sizeof(int32_t));
    one->journeys = copy_row(&room, batch->journeys, index, sizeof(struct journey));
    one->text = (struct buffer){.data = room, .capacity = text_room};
    copy_text(one, batch->text.data);
    return record;
}

const char *picked_value_text(const struct picked_journey *picked, size_t which, size_t *length)
{
    const size_t dimensions = picked->one.path->dimension_count;
    *length = 0;
    if (which >= dimensions && picked->field_places[which - dimensions] < 0)
        return NULL;
    return journey_value_text(
        &picked->one, 0, which < dimensions ? which : dimensions + picked->field_places[which - dimensions], length);
}

void picked_follow_fields(struct picked_journey *picked, const struct path_settings *old)
{
    int8_t places[MAX_PATH_FIELDS] = {0};
    for (size_t i = 0; i < picked->one.path->field_count; i++) {
        const int was = path_find_field(old, picked->one.path->fields[i]);
        places[i] = (int8_t)(was < 0 ? -1 : picked->field_places[was]);
    }
    memcpy(picked->field_places, places, sizeof places);
}

static void place_among_best(struct contest *contest, int64_t score, size_t index)
{
    if (contest->count == PICKS)
        record_release(contest->best[--contest->count].record);
    size_t place = contest->count++;
    for (; place && contest->best[place - 1].score < score; place--)
        contest->best[place] = contest->best[place - 1];
    contest->best[place] = (struct pick){.score = score, .index = index};
}

static inline void enter(struct contest *contest, int64_t score, size_t index)
{
    if (UNLIKELY(contest->count < PICKS || score > contest->best[PICKS - 1].score))
        place_among_best(contest, score, index);
}

static struct pick *pick_at(struct picks *picks, size_t slot)
{
    struct contest *contest = &picks->contests[slot / PICKS];
    return slot % PICKS < contest->count ? &contest->best[slot % PICKS] : NULL;
}

/* Only a batch's winners are copied, so that rising latencies cost no more than others. */
static void copy_winners(struct picks *picks, const struct journey_batch *batch)
{
    struct pick *copied[SLOTS];
    size_t count = 0;
    for (size_t slot = 0; slot < SLOTS; slot++) {
        struct pick *pick = pick_at(picks, slot);
        if (!pick || pick->record)
            continue;
        size_t same = 0;
        while (same < count && copied[same]->index != pick->index)
            same++;
        pick->record = same < count ? record_share(copied[same]->record) : copy_journey(batch, pick->index);
        copied[count++] = pick;
    }
}

void picks_offer(struct picks *picks, const struct journey_batch *batch, struct shelf *shelf)
{
    const struct journey_batch rows = *batch; /* a copy, which the compiler can keep in registers */
    const size_t steps = rows.path->step_count, filtered_hops = path_last_filtered_step(rows.path);
    for (size_t i = 0; i < rows.count; i++) {
        const int64_t *times_ns = journey_times(&rows, i);
        if (UNLIKELY((uint64_t)(times_ns[0] - picks->second * NS_PER_S) >= NS_PER_S)) {
            copy_winners(picks, batch);
            picks_shelve(picks, shelf);
            picks->second = times_ns[0] / NS_PER_S;
        }
        const uint8_t status = rows.journeys[i].status;
        const size_t hops = status == STATUS_FILTERED ? filtered_hops : steps;
        int64_t latency_ns;
        for (size_t hop = 0; hop < hops; hop++)
            if (journey_hop_ns(&rows, i, hop, &latency_ns))
                enter(&picks->contests[hop], latency_ns, i);
        if (status == STATUS_LOST || status == STATUS_PARTIAL)
            enter(&picks->contests[MAX_STEPS], 0, i);
    }
    copy_winners(picks, batch);
}

void picks_shelve(struct picks *picks, struct shelf *shelf)
{
    /* A journey that won several contests is shelved by the last of them to let go. */
    for (size_t slot = 0; slot < SLOTS; slot++) {
        const struct pick *pick = pick_at(picks, slot);
        if (pick && atomic_load(&pick->record->references) == 1)
            shelf_add(shelf, pick->record);
        else if (pick)
            record_release(pick->record);
    }
    for (size_t i = 0; i < COUNT_OF(picks->contests); i++)
        picks->contests[i].count = 0;
}
