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

bool outbox_offer(struct outbox *outbox, const struct alert *alert)
{
    if (!is_news(outbox, alert))
        return false;
    bool full = outbox_length(outbox) == OUTBOX_CAPACITY;
    outbox->head += full;
    outbox->queue[outbox->tail++ % OUTBOX_CAPACITY] = *alert;
    return full;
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

void outbox_free(struct outbox *outbox)
{
    free(outbox->firing);
}
