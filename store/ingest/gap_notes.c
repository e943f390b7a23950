#include "store/ingest/gap_notes.h"

#include "base/json.h"

/* Older ones are then only in the batches that were sealed meanwhile. */
enum { REPEATED_GAPS = 256 };

void gap_notes_add(struct gap_notes *notes, const struct draft *draft, const struct gap *gap)
{
    cJSON *json = cJSON_CreateObject();
    json_add_text(json, "cause", gap->cause);
    json_add_text(json, "subject", gap->subject);
    json_add_instant(json, "begin_ns", gap->begin_ns);
    json_add_instant(json, "end_ns", gap->end_ns);
    if (gap->journeys)
        json_add_count(json, "journeys", gap->journeys);
    if (gap->hops)
        json_add_count(json, "hops", gap->hops);
    *ARRAY_PUSH(notes->list) = (struct gap_note){draft->number, json};
}

bool gap_notes_have_news(const struct gap_notes *notes, const struct draft *draft)
{
    return notes->list.count && notes->list.items[notes->list.count - 1].first_batch == draft->number;
}

void gap_notes_write(struct gap_notes *notes, struct draft *draft, uint64_t confirmed)
{
    size_t done = 0;
    for (struct gap_note *note = notes->list.items; done < notes->list.count; done++, note++) {
        bool is_surplus = notes->list.count - done > REPEATED_GAPS && note->first_batch < draft->number;
        if (note->first_batch > confirmed && !is_surplus)
            break;
        cJSON_Delete(note->json);
    }
    ARRAY_REMOVE(notes->list, 0, done);
    cJSON *list = cJSON_AddArrayToObject(draft->notes, "gaps");
    for (size_t i = 0; i < notes->list.count; i++)
        cJSON_AddItemToArray(list, cJSON_Duplicate(notes->list.items[i].json, true));
}

void gap_notes_free(struct gap_notes *notes)
{
    for (size_t i = 0; i < notes->list.count; i++)
        cJSON_Delete(notes->list.items[i].json);
    free(notes->list.items);
}
