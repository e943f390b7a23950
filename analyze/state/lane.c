#include "analyze/state/lane.h"

#include <stdio.h>

#include "analyze/state/packing.h"
#include "base/clock.h"
#include "base/log.h"

enum { BATCH_EVENTS = 256 };

static int explain(struct lane *lane, const struct trace_event *event)
{
    struct buffer report = {0};
    provider_explain(lane->provider, event, &report, &lane->failure);
    fputs(buffer_text(&report), stderr);
    buffer_free(&report);
    return -1;
}

static int call(struct lane *lane, int (*hook)(struct provider *provider))
{
    provider_enter(lane->provider);
    int status = hook(lane->provider);
    provider_leave(lane->provider);
    return status ? explain(lane, NULL) : 0;
}

/* What on_init wrote counts from the first event, even if the provider does not want that one. */
static void move_to(struct lane *lane, int64_t time_ns)
{
    struct history *history = lane->provider->history;
    if (history->now_ns == TIME_NONE && lane->clock->begin_ns != TIME_NONE)
        rolling_history_begin(lane->history, lane->clock->begin_ns);
    if (history->now_ns != TIME_NONE)
        history_move_to(history, time_ns);
}

/* 1 if the queue may hold more, 0 if it is empty, or -1. */
static int take_batch(struct lane *lane, struct field_list *room)
{
    size_t length, left = BATCH_EVENTS;
    const int64_t *record = ring_read(&lane->events, &length);
    if (!record)
        return 0;
    int status = 0;
    provider_enter(lane->provider);
    do {
        struct trace_event event = {*record};
        unpack_event((const uint8_t *)(record + 1), length - sizeof *record, room, &event);
        move_to(lane, event.time_ns);
        status = lane->provider->event(lane->provider, &event) ? explain(lane, &event) : 0;
        ring_release(&lane->events);
    } while (status == 0 && --left && !lane->clock->hurried && (record = ring_read(&lane->events, &length)));
    provider_leave(lane->provider);
    return status ?: record != NULL;
}

static int follow_events(struct lane *lane, struct field_list *room)
{
    for (bool done = false; !done;) {
        bool ended = lane->clock->ended;
        int64_t settled_ns = lane->clock->settled_ns;
        int status = take_batch(lane, room);
        if (status == 0)
            move_to(lane, settled_ns);
        /* At the end, no event is left of the last instant either. */
        const int64_t until_ns = lane->provider->history->now_ns + (ended && status == 0);
        if (status < 0 || rolling_history_check(lane->history, until_ns, &lane->failure))
            return -1;
        struct history *history = lane->provider->history = lane->history->current.history;
        if (history->now_ns != TIME_NONE)
            history->known_ns = history->now_ns;
        done = lane->clock->hurried || (ended && status == 0);
        if (status == 0 && !done)
            clock_sleep_ns(2 * NS_PER_MS);
    }
    return 0;
}

/* on_init sees the attributes of the last run, and may add to them, but does not undo them. */
static int start(struct lane *lane)
{
    if (call(lane, lane->provider->init))
        return -1;
    rolling_history_restore(lane->history);
    return 0;
}

/* The next run goes on from before on_fini. */
static void close_history(struct lane *lane)
{
    rolling_history_close(lane->history);
    lane->provider->history = lane->history->current.history;
}

/* Values that nothing keeps up would soon be wrong. */
static void forget_values(struct history *history)
{
    for (size_t i = 0; i < history->attributes.all.count; i++)
        history_remove(history, history->attributes.all.items[i]->name);
}

void *lane_run(void *context)
{
    struct lane *lane = context;
    struct provider *provider = lane->provider;
    struct field_list room = {0};
    provider->history = lane->history->current.history;
    const bool failed = start(lane) || follow_events(lane, &room);
    if (!failed)
        close_history(lane);
    if (failed || call(lane, provider->fini)) {
        forget_values(provider->history);
        close_history(lane);
        error_prefix(&lane->failure, "the state provider %s has stopped", lane->name);
        log_warning("%s", lane->failure.text);
        lane->failed = true;
    }
    history_record_writes(provider->history);
    provider->history->known_ns = INT64_MAX;
    free(room.fields.items);
    return NULL;
}
