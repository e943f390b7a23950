#include "correlate/stitch/stitcher.h"

#include <stdio.h>

#include "correlate/stitch/joining.h"

static void start_clock(struct stitcher *stitcher)
{
    stitcher->watermark_ns = 0;
    for (size_t i = 0; i < stitcher->path->step_count; i++)
        stitcher->steps[i].done_ns = stitcher->steps[i].queue.floor_ns = 0;
}

/* A time that a message carries is on its sender's clock, of which nothing is known. */
static uint16_t own_time_origin(const struct step_match *match, const struct stream_list *streams,
                                struct origin_table *origins)
{
    char clock[2 * NAME_BYTES];
    snprintf(clock, sizeof clock, "%s.%s", streams->items[match->stream].name, match->time->text);
    struct origin origin = {.error_ns = ERROR_UNKNOWN};
    struct value name = value_text(clock, strlen(clock));
    origin_set_name(origin.clock, &name);
    return origin_table_add(origins, &origin);
}

struct stitcher *stitcher_create(size_t path_index, const struct path_settings *path, const struct stream_list *streams,
                                 struct origin_table *origins)
{
    struct stitcher *stitcher = must_calloc(1, sizeof *stitcher);
    stitcher->path = path;
    open_journeys_init(&stitcher->open, path_index, path, origins);
    for (size_t i = 0; i < path->step_count; i++) {
        event_queue_init(&stitcher->steps[i].queue);
        if (path->steps[i].match.time)
            stitcher->steps[i].own_time_origin = own_time_origin(&path->steps[i].match, streams, origins);
    }
    return stitcher;
}

void stitcher_free(struct stitcher *stitcher)
{
    if (!stitcher)
        return;
    for (size_t i = 0; i < stitcher->path->step_count; i++)
        event_queue_free(&stitcher->steps[i].queue);
    open_journeys_free(&stitcher->open);
    free(stitcher);
}

static uint64_t keep_id(struct stitcher *stitcher, size_t writer, uint64_t id, bool is_text, const uint8_t *text)
{
    return is_text ? id_pool_add(&stitcher->open.ids, writer, text + text_ref_offset(id), text_ref_length(id)) : id;
}

void stitcher_add(struct stitcher *stitcher, const union event_slot *slot, const uint8_t *text)
{
    const struct event *event = &slot->event;
    const size_t index = event_step(event);
    struct step_state *step = &stitcher->steps[index];
    if (event->flags & EVENT_WITHOUT_ID) {
        stitcher->counters.without_id++;
        return;
    }
    dimension_set values = 0;
    for (size_t i = 0; event->flags & EVENT_HAS_DIMENSIONS && i < stitcher->path->dimension_count; i++) {
        uint64_t ref = slot[1].dimensions[i];
        if (ref != NO_TEXT)
            values |= group_table_value(stitcher->open.groups, i, text + text_ref_offset(ref), text_ref_length(ref));
    }
    struct event waiting;
    waiting.time_ns = event->time_ns;
    waiting.id = keep_id(stitcher, index, event->id, event->flags & EVENT_TEXT_ID, text);
    waiting.link = keep_id(stitcher, MAX_STEPS + index, event->link, event->flags & EVENT_TEXT_LINK, text);
    waiting.details = (event->flags & EVENT_OWN_TIME ? step->own_time_origin : event->origin) |
                      (uint64_t)event->flags << EVENT_FLAGS_SHIFT | values << WAITING_DIMENSIONS_SHIFT;
    bool is_late = event->flags & EVENT_LATE || event->time_ns < stitcher->watermark_ns;
    if (is_late || event_queue_count(&step->queue) >= MAX_WAITING) {
        step->left++;
        stitcher_drop_event(stitcher, index, &waiting,
                            is_late ? &stitcher->counters.late : &stitcher->counters.evicted);
    } else if (!event_queue_append(&step->queue, &waiting)) {
        event_queue_insert(&step->queue, &waiting);
    }
}

struct original {
    const struct id_pool *ids;
    uint64_t id;
    bool is_text;
};

static bool is_original(const struct event *event, const void *context)
{
    const struct original *wanted = context;
    return (event->flags & EVENT_TEXT_ID) == wanted->is_text &&
           (wanted->is_text ? id_pool_same(wanted->ids, event->id, wanted->id) : event->id == wanted->id);
}

void stitcher_retime(struct stitcher *stitcher, const struct event *copy, const uint8_t *text, int64_t from_ns)
{
    if (copy->time_ns < stitcher->watermark_ns)
        return;
    bool is_text = copy->flags & EVENT_TEXT_ID;
    struct original wanted = {&stitcher->open.ids, keep_id(stitcher, event_step(copy), copy->id, is_text, text),
                              is_text};
    struct event_queue *queue = &stitcher->steps[event_step(copy)].queue;
    struct event event;
    if (event_queue_remove(queue, from_ns, is_original, &wanted, &event)) {
        event.time_ns = copy->time_ns;
        event.origin = copy->origin;
        event_queue_insert(queue, &event);
    }
    if (is_text)
        id_pool_remove(&stitcher->open.ids, wanted.id);
}

/* Journeys that started before this can get no more events. */
static int64_t expired_before_ns(const struct stitcher *stitcher)
{
    int64_t done_ns = INT64_MAX;
    for (size_t i = 0; i < stitcher->path->step_count; i++)
        done_ns = min_ns(done_ns, stitcher->steps[i].done_ns);
    return done_ns - stitcher->path->timeout_ns;
}

static void limit_open(struct stitcher *stitcher, struct finished *finished)
{
    struct open_journeys *open = &stitcher->open;
    for (uint64_t count; (count = open_journeys_count(open)) > (uint64_t)stitcher->path->max_open;) {
        bool early = open_journeys_oldest_ns(open) >= expired_before_ns(stitcher);
        open_journeys_close(open, INT64_MAX, 1, early ? REASON_OWN_DROP : REASON_NONE, finished);
        stitcher->counters.closed_early += early ? count - open_journeys_count(open) : 0;
    }
}

void stitcher_advance(struct stitcher *stitcher, int64_t watermark_ns, size_t most, struct finished *finished,
                      struct findings *findings)
{
    stitcher->watermark_ns = max_ns(stitcher->watermark_ns, watermark_ns);
    struct step_state *steps = stitcher->steps;
    stitcher->offsets.strays_are_few = true;
    for (size_t step = 0; step < stitcher->path->step_count; step++) {
        steps[step].queue.floor_ns = max_ns(steps[step].queue.floor_ns, stitcher->watermark_ns);
        stitcher->offsets.strays_are_few &= steps[step].strays < steps[step].left / 4;
    }
    do {
        steps[0].done_ns = stitcher_open_slice(stitcher, stitcher->watermark_ns);
        for (size_t step = 1; step < stitcher->path->step_count; step++)
            stitcher_take_step(stitcher, step);
        most -= open_journeys_close(&stitcher->open, expired_before_ns(stitcher), most, REASON_NONE, finished);
        limit_open(stitcher, finished);
    } while (most && steps[0].done_ns < stitcher->watermark_ns);

    for (size_t step = 0; step < stitcher->path->step_count; step++) {
        if (steps[step].loss.reason)
            *ARRAY_PUSH(findings->losses) = steps[step].loss;
        steps[step].loss.reason = REASON_NONE;
    }
}

void stitcher_start_afresh(struct stitcher *stitcher, struct finished *finished, struct findings *findings)
{
    stitcher_advance(stitcher, INT64_MAX, SIZE_MAX, finished, findings);
    start_clock(stitcher);
    /* A batch is in order of time, so the new clock's journeys begin another. */
    finished_add_batch(finished, &stitcher->open.like);
}

int64_t stitcher_settled_ns(const struct stitcher *stitcher)
{
    return min_ns(open_journeys_oldest_ns(&stitcher->open), stitcher->steps[0].done_ns);
}

void stitcher_read(const struct stitcher *stitcher, struct path_health *health)
{
    struct path_counters *counters = &health->counters;
    *counters = stitcher->counters;
    health->waiting = 0;
    health->dimensions_seen = group_table_dimensions_seen(stitcher->open.groups);
    health->open = open_journeys_count(&stitcher->open);
    for (size_t i = 0; i < stitcher->path->step_count; i++) {
        const struct step_state *step = &stitcher->steps[i];
        const struct offset_vote *vote = &stitcher->offsets.votes[i];
        size_t waiting = event_queue_count(&step->queue);
        uint16_t origin = event_queue_at(&step->queue, step->queue.head - 1)->origin;
        health->steps[i] = (struct step_health){
            step->left + waiting, *origin_table_get(stitcher->open.like.origins, step->left + waiting ? origin : 0),
            step->strays, vote->margin ? vote->offset_ns : 0};
        health->waiting += waiting;
        counters->events += step->left + waiting;
        counters->joined += step->left - step->strays;
    }
    counters->joined -= counters->duplicates;
}
