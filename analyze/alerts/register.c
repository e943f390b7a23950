#include "analyze/alerts/register.h"

#include <string.h>
#include <xxhash.h>

#include "base/json.h"
#include "base/memory.h"

static void tell(struct alert_register *book, enum alert_change change, const struct alert *alert)
{
    book->has_told = true;
    if (book->listener.changed)
        book->listener.changed(book->listener.context, change, alert);
}

void register_tell_done(struct alert_register *book)
{
    if (book->has_told && book->listener.done)
        book->listener.done(book->listener.context);
    book->has_told = false;
}

bool register_is_silenced(const struct alert_register *book, const char *name, const char *subject, const char *path)
{
    const int64_t now_ns = clock_utc_ns();
    return book->silences && (silences_cover(book->silences, name, subject, now_ns) ||
                              (path[0] && silences_cover(book->silences, name, path, now_ns)));
}

static uint64_t make_id(const struct alert *alert, uint64_t seed)
{
    uint64_t hash = XXH64(alert->name, strlen(alert->name), (uint64_t)alert->fired_ns ^ seed);
    return XXH64(alert->subject, strlen(alert->subject), hash + alert->kind) >> 1;
}

struct alert *register_fire(struct alert_register *book, const struct alert *draft)
{
    struct alert *alert = must_calloc(1, sizeof *alert);
    *alert = *draft;
    alert->id = make_id(alert, book->listener.id_seed);
    alert->resolved_ns = TIME_NONE;
    alert->silenced = register_is_silenced(book, alert->name, alert->subject, alert->path);
    alert->announced = !alert->silenced;
    book->firing = must_realloc(book->firing, book->firing_count + 1, sizeof(struct alert *));
    book->firing[book->firing_count++] = alert;
    book->counters.fired += alert->kind == ALERT_RULE;
    book->counters.no_data += alert->kind == ALERT_NO_DATA;
    book->counters.conditions += alert->kind == ALERT_CONDITION;
    tell(book, CHANGE_FIRED, alert);
    return alert;
}

static int compare_ids(const void *first, const void *second)
{
    const struct loaded_alert *a = first, *b = second;
    return (a->id > b->id) - (a->id < b->id);
}

void register_snapshot(struct alert_register *book, struct snapshot *snapshot)
{
    for (size_t i = 0; !snapshot->is_loading && i < book->firing_count; i++)
        if (book->firing[i]->kind != ALERT_CONDITION)
            alert_snapshot(book->firing[i], snapshot);
    while (snapshot->is_loading && snapshot_has_more(snapshot)) {
        struct alert *alert = must_calloc(1, sizeof *alert);
        alert_snapshot(alert, snapshot);
        book->firing = must_realloc(book->firing, book->firing_count + 1, sizeof(struct alert *));
        book->firing[book->firing_count++] = alert;
        tell(book, CHANGE_WORSENED, alert); /* so that it is stored as firing again, and nobody is paged */
        *ARRAY_PUSH(book->loaded) = (struct loaded_alert){alert->id, alert};
    }
    if (book->loaded.count)
        qsort(book->loaded.items, book->loaded.count, sizeof *book->loaded.items, compare_ids);
}

struct alert *register_claim(struct alert_register *book, uint64_t id)
{
    const struct loaded_alert wanted = {id};
    struct loaded_alert *found =
        book->loaded.count ? bsearch(&wanted, book->loaded.items, book->loaded.count, sizeof wanted, compare_ids)
                           : NULL;
    if (!found)
        return NULL;
    struct alert *alert = found->unclaimed;
    found->unclaimed = NULL;
    return alert;
}

void register_end_unclaimed(struct alert_register *book, int64_t now_ns)
{
    for (size_t i = 0; i < book->loaded.count; i++)
        register_resolve(book, &book->loaded.items[i].unclaimed, CAUSE_RULE_CHANGED, now_ns);
    book->loaded.count = 0;
}

void register_tell_worse(struct alert_register *book, const struct alert *alert)
{
    tell(book, CHANGE_WORSENED, alert);
}

void register_resolve(struct alert_register *book, struct alert **alert, enum alert_cause cause, int64_t now_ns)
{
    struct alert *ended = *alert;
    if (!ended)
        return;
    *alert = NULL;
    size_t index = 0;
    while (book->firing[index] != ended)
        index++;
    memmove(&book->firing[index], &book->firing[index + 1], (--book->firing_count - index) * sizeof(struct alert *));
    ended->cause = cause;
    ended->resolved_ns = max_ns(now_ns, ended->fired_ns); /* the clock may have been set back */

    book->counters.forgotten += book->counters.resolved >= ALERT_HISTORY;
    book->history[book->counters.resolved++ % ALERT_HISTORY] = *ended;
    tell(book, CHANGE_RESOLVED, ended);
    free(ended);
}

void register_apply_silences(struct alert_register *book)
{
    for (size_t i = 0; book->silences && i < book->firing_count; i++) {
        struct alert *alert = book->firing[i];
        if (alert->silenced == register_is_silenced(book, alert->name, alert->subject, alert->path))
            continue;
        alert->silenced = !alert->silenced;
        alert->announced |= !alert->silenced;
        tell(book, alert->silenced ? CHANGE_SILENCED : CHANGE_UNSILENCED, alert);
    }
}

struct alert *register_list(const struct alert_register *book, size_t history, size_t *count)
{
    size_t held = book->counters.resolved - book->counters.forgotten;
    history = history < held ? history : held;
    struct alert *list = must_calloc(book->firing_count + history + 1, sizeof *list);
    *count = 0;
    for (size_t i = book->firing_count; i-- > 0;)
        list[(*count)++] = *book->firing[i];
    for (size_t i = 1; i <= history; i++)
        list[(*count)++] = book->history[(book->counters.resolved - i) % ALERT_HISTORY];
    return list;
}

static int compare_for_listing(const void *first, const void *second)
{
    const struct alert *a = *(struct alert *const *)first, *b = *(struct alert *const *)second;
    return strcmp(a->name, b->name) ?: a->silenced - b->silenced ?: alert_compare(a, b);
}

cJSON *register_describe_firing(const struct alert_register *book, struct alert_choice choice, cJSON *unlisted)
{
    cJSON *firing = cJSON_CreateArray();
    ARRAY_OF(const struct alert *) by_value = {0};
    for (size_t i = book->firing_count; i-- > 0;) {
        if (book->firing[i]->dimension[0])
            *ARRAY_PUSH(by_value) = book->firing[i];
        else
            cJSON_AddItemToArray(firing, alert_to_json(book->firing[i]));
    }
    if (by_value.count)
        qsort(by_value.items, by_value.count, sizeof(struct alert *), compare_for_listing);
    uint64_t left_out[2] = {0};
    for (size_t i = 0, place = 0; i < by_value.count; i++) {
        const struct alert *alert = by_value.items[i];
        place = i && strcmp(alert->name, by_value.items[i - 1]->name) == 0 ? place + 1 : 0;
        if (place < choice.values || alert->id == choice.id)
            cJSON_AddItemToArray(firing, alert_to_json(alert));
        else
            left_out[alert->silenced]++;
    }
    free(by_value.items);
    json_add_count(unlisted, "unsilenced", left_out[false]);
    json_add_count(unlisted, "silenced", left_out[true]);
    return firing;
}

void register_free(struct alert_register *book)
{
    free(book->loaded.items);
    for (size_t i = 0; i < book->firing_count; i++)
        free(book->firing[i]);
    free(book->firing);
}
