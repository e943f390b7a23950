#include "web/notify/outbox.h"

#include <string.h>

static struct alert *copy_of(const struct alert *alert)
{
    return memcpy(must_realloc(NULL, 1, sizeof *alert), alert, sizeof *alert);
}

/* Where that ID is among the firing, or belongs. */
static size_t place_of(const struct outbox *outbox, uint64_t id)
{
    size_t low = 0, high = outbox->firing.count;
    while (low < high) {
        const size_t middle = (low + high) / 2;
        if (outbox->firing.items[middle].id < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct known_alert *find_known(const struct outbox *outbox, uint64_t id)
{
    const size_t place = place_of(outbox, id);
    return place < outbox->firing.count && outbox->firing.items[place].id == id ? &outbox->firing.items[place] : NULL;
}

bool outbox_knows(const struct outbox *outbox, const struct alert *alert)
{
    return find_known(outbox, alert->id) != NULL;
}

bool outbox_take(struct outbox *outbox, struct notice *notice)
{
    if (!outbox_length(outbox))
        return false;
    *notice = outbox->queue[outbox->head++ % OUTBOX_CAPACITY];
    outbox->queued_alerts -= notice->count;
    return true;
}

void outbox_put_back(struct outbox *outbox, struct notice notice)
{
    if (outbox_length(outbox) == OUTBOX_CAPACITY) {
        free(notice.alerts);
        return;
    }
    outbox->queue[--outbox->head % OUTBOX_CAPACITY] = notice;
    outbox->queued_alerts += notice.count;
}

static size_t enqueue(struct outbox *outbox, struct notice notice)
{
    size_t dropped = 0;
    struct notice oldest;
    while ((outbox_length(outbox) == OUTBOX_CAPACITY || outbox->queued_alerts + notice.count > MOST_QUEUED_ALERTS) &&
           outbox_take(outbox, &oldest)) {
        free(oldest.alerts);
        dropped++;
    }
    outbox->queue[outbox->tail++ % OUTBOX_CAPACITY] = notice;
    outbox->queued_alerts += notice.count;
    return dropped;
}

static size_t announce(struct outbox *outbox, const struct alert *alert)
{
    if (!alert->dimension[0])
        return enqueue(outbox, (struct notice){copy_of(alert), 1});
    *ARRAY_PUSH(outbox->held) = copy_of(alert);
    return 0;
}

/* Ends come first, since a value's next alert may be among those that fire. */
static int compare_storms(const struct alert *a, const struct alert *b)
{
    return (int)b->cause - (int)a->cause ?: strcmp(a->name, b->name);
}

static int compare_held(const void *first, const void *second)
{
    const struct alert *a = *(struct alert *const *)first, *b = *(struct alert *const *)second;
    return compare_storms(a, b) ?: alert_compare(a, b);
}

static size_t enqueue_together(struct outbox *outbox, struct alert *const *alerts, size_t count)
{
    struct notice notice = {must_calloc(count, sizeof(struct alert)), count};
    for (size_t i = 0; i < count; i++)
        notice.alerts[i] = *alerts[i];
    for (size_t i = 0; count > 1 && i < outbox->firing.count; i++) {
        const struct alert *known = outbox->firing.items[i].latest;
        notice.firing += known->dimension[0] && strcmp(known->name, alerts[0]->name) == 0;
    }
    return enqueue(outbox, notice);
}

size_t outbox_flush(struct outbox *outbox)
{
    struct alert **held = outbox->held.items;
    const size_t count = outbox->held.count;
    size_t dropped = 0;
    if (count)
        qsort(held, count, sizeof(struct alert *), compare_held);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && compare_storms(held[first], held[end]) == 0)
            end++;
        const size_t together = end - first > MOST_TOLD_SINGLY ? end - first : 1;
        for (size_t i = first; i < end; i += together)
            dropped += enqueue_together(outbox, held + i, together);
    }
    for (size_t i = 0; i < count; i++) {
        struct known_alert *known = find_known(outbox, held[i]->id);
        if (known)
            known->is_held = false;
        free(held[i]);
    }
    outbox->held.count = 0;
    return dropped;
}

/* News is the first firing outside a silence, and the end of an alert that was news. */
size_t outbox_offer(struct outbox *outbox, const struct alert *alert)
{
    struct known_alert *known = find_known(outbox, alert->id);
    if (known && alert_is_firing(alert)) {
        *known->latest = *alert;
        return 0;
    }
    if (known) {
        const size_t dropped = known->is_held ? outbox_flush(outbox) : 0; /* or its end would overtake its firing */
        free(known->latest);
        ARRAY_REMOVE(outbox->firing, known - outbox->firing.items, 1);
        return dropped + announce(outbox, alert);
    }
    if (!alert_is_firing(alert) || alert->silenced)
        return 0;
    *ARRAY_INSERT(outbox->firing, place_of(outbox, alert->id)) =
        (struct known_alert){alert->id, alert->dimension[0], copy_of(alert)};
    return announce(outbox, alert);
}

static size_t announce_end(struct outbox *outbox, struct alert *alert, enum alert_cause cause, int64_t now_ns)
{
    alert->cause = cause;
    alert->resolved_ns = max_ns(now_ns, alert->fired_ns);
    return announce(outbox, alert);
}

size_t outbox_end_firing(struct outbox *outbox, enum alert_cause cause, int64_t now_ns)
{
    size_t dropped = outbox_flush(outbox);
    for (size_t i = 0; i < outbox->firing.count; i++) {
        dropped += announce_end(outbox, outbox->firing.items[i].latest, cause, now_ns);
        free(outbox->firing.items[i].latest);
    }
    outbox->firing.count = 0;
    return dropped + outbox_flush(outbox);
}

static void mark_coming(const struct outbox *outbox, const struct notice *notice, bool *is_coming)
{
    for (size_t i = 0; notice && i < notice->count; i++)
        if (outbox_knows(outbox, &notice->alerts[i]))
            is_coming[place_of(outbox, notice->alerts[i].id)] = true;
}

size_t outbox_repeat_firing(struct outbox *outbox, const struct notice *carried)
{
    size_t dropped = outbox_flush(outbox);
    bool *is_coming = must_calloc(outbox->firing.count + 1, sizeof(bool));
    mark_coming(outbox, carried, is_coming);
    for (uint64_t at = outbox->head; at < outbox->tail; at++)
        mark_coming(outbox, &outbox->queue[at % OUTBOX_CAPACITY], is_coming);
    for (size_t i = 0; i < outbox->firing.count && outbox_length(outbox) < OUTBOX_CAPACITY; i++)
        if (!is_coming[i] && !outbox->firing.items[i].latest->silenced)
            dropped += announce(outbox, outbox->firing.items[i].latest);
    free(is_coming);
    return dropped + outbox_flush(outbox);
}

/* Of copies, since saving writes each field back, and the courier may be reading these. */
static void save_notice(const struct notice *notice, struct snapshot *snapshot)
{
    snapshot_number(snapshot, (int64_t)notice->count);
    snapshot_number(snapshot, (int64_t)notice->firing);
    for (size_t i = 0; i < notice->count; i++) {
        struct alert copy = notice->alerts[i];
        alert_snapshot(&copy, snapshot);
    }
}

/* Of what is held, a firing has reached nobody, but an end is owed. */
void outbox_save(struct outbox *outbox, const struct notice *carried, struct snapshot *snapshot)
{
    snapshot_number(snapshot, (int64_t)outbox_length(outbox) + (carried != NULL));
    if (carried)
        save_notice(carried, snapshot);
    for (uint64_t at = outbox->head; at < outbox->tail; at++)
        save_notice(&outbox->queue[at % OUTBOX_CAPACITY], snapshot);
    for (size_t i = 0; i < outbox->held.count; i++)
        if (!alert_is_firing(outbox->held.items[i]))
            alert_snapshot(outbox->held.items[i], snapshot);
    for (size_t i = 0; i < outbox->firing.count; i++)
        if (!outbox->firing.items[i].is_held)
            alert_snapshot(outbox->firing.items[i].latest, snapshot);
}

static size_t load_notice(struct outbox *outbox, struct snapshot *snapshot)
{
    struct notice notice = {.count = snapshot_count(snapshot, 0, MOST_QUEUED_ALERTS)};
    notice.firing = snapshot_bounded(snapshot, 0, UINT32_MAX);
    notice.alerts = must_calloc(notice.count ?: 1, sizeof *notice.alerts);
    for (size_t i = 0; i < notice.count && !snapshot->failed; i++)
        alert_snapshot(&notice.alerts[i], snapshot);
    if (notice.count && !snapshot->failed)
        return enqueue(outbox, notice);
    free(notice.alerts);
    return 0;
}

size_t outbox_load(struct outbox *outbox, struct snapshot *snapshot, int64_t stopped_ns)
{
    size_t dropped = 0;
    for (size_t queued = snapshot_bounded(snapshot, 0, OUTBOX_CAPACITY + 1); queued; queued--)
        dropped += load_notice(outbox, snapshot);
    while (snapshot_has_more(snapshot)) {
        struct alert alert = {0};
        alert_snapshot(&alert, snapshot);
        if (snapshot->failed)
            break;
        dropped += alert_is_firing(&alert) ? announce_end(outbox, &alert, CAUSE_STOPPED, stopped_ns)
                                           : announce(outbox, &alert);
    }
    return dropped + outbox_flush(outbox);
}

void outbox_free(struct outbox *outbox)
{
    for (struct notice notice; outbox_take(outbox, &notice);)
        free(notice.alerts);
    for (size_t i = 0; i < outbox->firing.count; i++)
        free(outbox->firing.items[i].latest);
    for (size_t i = 0; i < outbox->held.count; i++)
        free(outbox->held.items[i]);
    free(outbox->firing.items);
    free(outbox->held.items);
}
