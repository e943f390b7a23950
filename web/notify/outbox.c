#include "web/notify/outbox.h"

#include "base/memory.h"

/* Keeps `firing` up to date. News is the first firing outside a silence, and the end of an alert that was news. */
static bool is_news(struct outbox *outbox, const struct alert *alert)
{
    for (size_t i = 0; i < outbox->firing_count; i++) {
        struct alert *known = &outbox->firing[i];
        if (known->id != alert->id)
            continue;
        *known = alert_is_firing(alert) ? *alert : outbox->firing[--outbox->firing_count];
        return !alert_is_firing(alert);
    }
    if (!alert_is_firing(alert) || alert->silenced)
        return false;
    outbox->firing = must_realloc(outbox->firing, outbox->firing_count + 1, sizeof *alert);
    outbox->firing[outbox->firing_count++] = *alert;
    return true;
}

/* Returns whether the oldest message had to make room. */
static bool enqueue(struct outbox *outbox, const struct alert *alert)
{
    bool full = outbox_length(outbox) == OUTBOX_CAPACITY;
    outbox->head += full;
    outbox->queue[outbox->tail++ % OUTBOX_CAPACITY] = *alert;
    return full;
}

bool outbox_offer(struct outbox *outbox, const struct alert *alert)
{
    return is_news(outbox, alert) && enqueue(outbox, alert);
}

bool outbox_knows(const struct outbox *outbox, const struct alert *alert)
{
    for (size_t i = 0; i < outbox->firing_count; i++)
        if (outbox->firing[i].id == alert->id)
            return true;
    return false;
}

void outbox_repeat_firing(struct outbox *outbox, uint64_t except_id)
{
    for (size_t i = 0; i < outbox->firing_count && outbox_length(outbox) < OUTBOX_CAPACITY; i++) {
        uint64_t at = outbox->head;
        while (at < outbox->tail && outbox->queue[at % OUTBOX_CAPACITY].id != outbox->firing[i].id)
            at++;
        if (at == outbox->tail && !outbox->firing[i].silenced && outbox->firing[i].id != except_id)
            outbox->queue[outbox->tail++ % OUTBOX_CAPACITY] = outbox->firing[i];
    }
}

bool outbox_take(struct outbox *outbox, struct alert *alert)
{
    if (!outbox_length(outbox))
        return false;
    *alert = outbox->queue[outbox->head++ % OUTBOX_CAPACITY];
    return true;
}

void outbox_put_back(struct outbox *outbox, const struct alert *alert)
{
    if (outbox_length(outbox) < OUTBOX_CAPACITY)
        outbox->queue[--outbox->head % OUTBOX_CAPACITY] = *alert;
}

void outbox_save(struct outbox *outbox, const struct alert *carried, struct snapshot *snapshot)
{
    snapshot_number(snapshot, (int64_t)outbox_length(outbox) + (carried != NULL));
    snapshot_number(snapshot, (int64_t)outbox->firing_count);
    if (carried) {
        struct alert copy = *carried;
        alert_snapshot(&copy, snapshot);
    }
    for (uint64_t at = outbox->head; at < outbox->tail; at++)
        alert_snapshot(&outbox->queue[at % OUTBOX_CAPACITY], snapshot);
    for (size_t i = 0; i < outbox->firing_count; i++)
        alert_snapshot(&outbox->firing[i], snapshot);
}

size_t outbox_load(struct outbox *outbox, struct snapshot *snapshot, int64_t stopped_ns)
{
    const size_t queued = snapshot_bounded(snapshot, 0, OUTBOX_CAPACITY + 1);
    const size_t firing = snapshot_bounded(snapshot, 0, UINT32_MAX);
    size_t dropped = 0;
    for (size_t i = 0; i < queued + firing; i++) {
        struct alert alert = {0};
        alert_snapshot(&alert, snapshot);
        if (snapshot->failed)
            break;
        if (i >= queued) {
            alert.cause = CAUSE_STOPPED;
            alert.resolved_ns = max_ns(stopped_ns, alert.fired_ns);
        }
        dropped += enqueue(outbox, &alert);
    }
    return dropped;
}

void outbox_free(struct outbox *outbox)
{
    free(outbox->firing);
}
