#include "analyze/state/lane.h"

#include <stdio.h>

#include "analyze/state/packing.h"
#include "base/clock.h"
#include "base/log.h"

enum { BATCH_EVENTS = 256, SPARE_ATTRIBUTES = 100000 };

int rolling_open(struct rolling_history *rolling, const char *folder, struct error *err)
{
    static atomic_uint count;
    struct buffer path = {0};
    buffer_printf(&path, "%s/state-%u", folder, count++);
    rolling->generations[0] = history_create(buffer_text(&path), true, err);
    buffer_free(&path);
    if (rolling->generations[0])
        histories_add(rolling->shown_in, rolling->generations[0]);
    return rolling->generations[0] ? 0 : -1;
}

int rolling_check(struct rolling_history *rolling, struct error *err)
{
    struct history *current = rolling->generations[0], *oldest = rolling->generations[GENERATIONS - 1];
    if (blocks_check(&current->blocks, err))
        return -1;
    /* Attributes that were removed take memory until their history is forgotten. */
    bool crowded = current->attributes.all.count > 2 * current->present_count + SPARE_ATTRIBUTES;
    if (current->blocks.length < rolling->size / GENERATIONS && !crowded)
        return 0;
    struct history *next = history_continue(current, err);
    if (!next)
        return -1;
    histories_hand_over(rolling->shown_in, current, next);
    if (oldest)
        histories_retire(rolling->shown_in, oldest);
    memmove(rolling->generations + 1, rolling->generations, (GENERATIONS - 1) * sizeof(struct history *));
    rolling->generations[0] = next;
    return 0;
}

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
    if (history->now_ns == TIME_NONE)
        history_move_to(history, lane->clock->begin_ns);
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
        if (status < 0 || rolling_check(&lane->history, &lane->failure))
            return -1;
        struct history *history = lane->provider->history = lane->history.generations[0];
        history->known_ns = history->now_ns;
        done = lane->clock->hurried || (ended && status == 0);
        if (status == 0 && !done)
            clock_sleep_ns(2 * NS_PER_MS);
    }
    return 0;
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
    provider->history = lane->history.generations[0];
    if (call(lane, provider->init) || follow_events(lane, &room) || call(lane, provider->fini)) {
        forget_values(provider->history);
        error_prefix(&lane->failure, "the state provider %s has stopped", lane->name);
        log_warning("%s", lane->failure.text);
        lane->failed = true;
    }
    history_record_writes(provider->history);
    provider->history->known_ns = INT64_MAX;
    free(room.fields.items);
    return NULL;
}
