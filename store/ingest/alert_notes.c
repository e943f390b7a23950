#include "store/ingest/alert_notes.h"

#include <string.h>

static void remove_notes(struct alert_notes *notes, size_t first, size_t count)
{
    notes->count -= count;
    memmove(notes->items + first, notes->items + first + count, (notes->count - first) * sizeof *notes->items);
}

bool alert_notes_are_full(const struct alert_notes *notes, const struct draft *draft)
{
    return notes->count == UNCONFIRMED_ALERTS && notes->items[0].first_batch == draft->number;
}

void alert_notes_add(struct alert_notes *notes, const struct draft *draft, const struct alert *alert)
{
    for (size_t i = 0; i < notes->count; i++)
        if (notes->items[i].alert.id == alert->id)
            remove_notes(notes, i, 1);
    if (notes->count == UNCONFIRMED_ALERTS)
        remove_notes(notes, 0, 1);
    notes->items[notes->count++] = (struct alert_note){draft->number, *alert};
}

bool alert_notes_have_news(const struct alert_notes *notes, const struct draft *draft)
{
    return notes->count && notes->items[notes->count - 1].first_batch == draft->number;
}

static void unquote(cJSON *json, const char *key)
{
    const char *digits = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(json, key));
    cJSON_ReplaceItemInObjectCaseSensitive(json, key, cJSON_CreateRaw(digits));
}

/* As the API has it, less what would go stale. The view `alerts` gives `worst` as it is, with numbers for instants. */
static cJSON *describe(const struct alert *alert)
{
    cJSON *json = alert_to_json(alert);
    cJSON_DeleteItemFromObjectCaseSensitive(json, "state");
    cJSON_DeleteItemFromObjectCaseSensitive(json, "last_value");
    for (cJSON *worst = cJSON_GetObjectItemCaseSensitive(json, "worst")->child; worst; worst = worst->next) {
        unquote(worst, "start_ns");
        unquote(worst, "end_ns");
    }
    return json;
}

void alert_notes_write(struct alert_notes *notes, struct draft *draft, uint64_t confirmed)
{
    size_t done = 0;
    while (done < notes->count && notes->items[done].first_batch <= confirmed)
        done++;
    remove_notes(notes, 0, done);
    for (size_t i = 0; i < notes->count; i++)
        cJSON_AddItemToArray(cJSON_GetObjectItemCaseSensitive(draft->notes, "alerts"),
                             describe(&notes->items[i].alert));
}
