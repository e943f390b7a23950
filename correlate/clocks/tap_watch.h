/*
 * The results stage's watch on the taps. From each round's tap datagrams and events it learns whose clock is wrong,
 * whose marks are late and who has gone silent, and explains by that the journeys that lack a step. One thread.
 */
#pragma once

#include "collector/decode/stream_map.h"
#include "correlate/clocks/odd_marks.h"
#include "correlate/clocks/tap_processes.h"
#include "correlate/results/reasons.h"
#include "correlate/round.h"
#include "correlate/routes.h"

struct tap_watch_options {
    const struct path_list *paths;
    const struct routes *routes;
    struct clocks *clocks;
    int64_t lateness_ns;
    size_t agent_count, shard_count;
};

struct watched_path {
    struct odd_marks marks;
    unsigned tap_steps, wire_steps; /* a bit for each step that has such a stream */
    int64_t sample_second;
    size_t sampled; /* in that second: events next to odd marks */
    uint64_t missed;
};

/* An event of the round in hand that is to be kept. */
struct round_event {
    const struct event *event;
    uint32_t order, route;
    struct kept_event kept;
};

struct watched_step {
    uint64_t version; /* of the watch, when the other was worked out */
    int64_t watched_ns;
};

struct tap_watch {
    struct tap_watch_options options;
    bool has_taps; /* in any path */
    int64_t now_ns;
    uint64_t version; /* rises with each round */
    size_t kept;      /* odd marks and their neighbours, of all paths */
    struct tap_processes processes;
    struct watched_path *paths;
    struct watched_step *steps; /* by route */
    struct stream_map carried_streams;
    ARRAY_OF(struct tap_receipt) receipts;
    ARRAY_OF(struct round_event) events;
};

/* All that the options point at must outlive it. */
void tap_watch_init(struct tap_watch *watch, const struct tap_watch_options *options);
void tap_watch_free(struct tap_watch *watch);
/* Adds to the findings the losses that only it can place in time. */
void tap_watch_take_round(struct tap_watch *watch, const struct round *round, struct findings *findings);
/* Once for each batch, before any of its journeys is explained. */
void tap_watch_see_journeys(struct tap_watch *watch, const struct journey_batch *batch);
/* By the journey's own marks: REASON_CLOCK_FAULT, REASON_OWN_DROP or REASON_NONE. */
enum journey_reason tap_watch_explain(struct tap_watch *watch, const struct journey_batch *batch, size_t row,
                                      const struct path_habits *habits, bool may_wait);
/* Whether a process that could have made a missing mark has not been heard from since it was due. */
bool tap_watch_was_silent(struct tap_watch *watch, const struct journey_batch *batch, size_t row,
                          const struct path_habits *habits);
/* All the path's journeys that started before `start_ns` have been given. With INT64_MAX, no more will be. */
void tap_watch_settle(struct tap_watch *watch, size_t path, int64_t start_ns);
/* Event time starts afresh. */
void tap_watch_restart(struct tap_watch *watch);
void tap_watch_read(const struct tap_watch *watch, size_t path, struct path_health *health);
/* Each takes sections of its own, and loads into a new watch. The paths come last. */
void tap_watch_carry(struct tap_watch *watch, struct snapshot *snapshot);
void tap_watch_carry_path(struct tap_watch *watch, size_t path, struct snapshot *snapshot);
