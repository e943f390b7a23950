/*
 * One path's events to journeys. Events wait until none can come before them. Each step then takes its own in order of
 * time, behind the step that gives it its IDs, so that the order of arrival makes no difference.
 */
#pragma once

#include "correlate/feeds/findings.h"
#include "correlate/results/health.h"
#include "correlate/stitch/event_queue.h"
#include "correlate/stitch/offset_finder.h"
#include "correlate/stitch/open_journeys.h"

struct step_state {
    struct event_queue queue;
    int64_t done_ns;          /* every event before this has been taken */
    uint64_t left, strays;    /* events that no longer wait; those of them that joined nothing */
    uint16_t own_time_origin; /* for a step with `time` */
    struct loss loss;         /* of the events that it has dropped since the last call; its reason is none if none */
};

struct stitcher {
    const struct path_settings *path;
    int64_t watermark_ns;
    struct path_counters counters; /* but for `events` and `joined`, which follow from the rest */
    struct step_state steps[MAX_STEPS];
    struct open_journeys open;
    struct offset_finder offsets;
};

struct stitcher *stitcher_create(size_t path_index, const struct path_settings *path, const struct stream_list *streams,
                                 struct origin_table *origins);
void stitcher_free(struct stitcher *stitcher);

/* `text` is its batch's. An event with no flags may be appended to its step's queue instead. */
void stitcher_add(struct stitcher *stitcher, const union event_slot *slot, const uint8_t *text);
/* Gives the waiting event that `copy` repeats the copy's time. */
void stitcher_retime(struct stitcher *stitcher, const struct event *copy, const uint8_t *text, int64_t from_ns);
/*
 * Promises that no more events come before `watermark_ns`, and closes up to `most` journeys, or more if too many are
 * open.
 */
void stitcher_advance(struct stitcher *stitcher, int64_t watermark_ns, size_t most, struct finished *finished,
                      struct findings *findings);
/* Closes every journey, after which event time may be anything. */
void stitcher_start_afresh(struct stitcher *stitcher, struct finished *finished, struct findings *findings);
/* Every journey that started before this has been closed. */
int64_t stitcher_settled_ns(const struct stitcher *stitcher);
/* Fills in the counters but `kept`, what is waiting and open, and the steps. */
void stitcher_read(const struct stitcher *stitcher, struct path_health *health);
