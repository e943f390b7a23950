/*
 * One shard's share of one path: events to journeys. Events wait until none can come before them. Each step then takes
 * its own, behind the step that gives it its IDs, so that the order of arrival makes no difference.
 */
#pragma once

#include "base/lull.h"
#include "correlate/feeds/findings.h"
#include "correlate/results/health.h"
#include "correlate/stitch/event_queue.h"
#include "correlate/stitch/latest_entries.h"
#include "correlate/stitch/mail.h"
#include "correlate/stitch/offset_finder.h"
#include "correlate/stitch/open_journeys.h"

struct step_state {
    struct event_queue queue;
    struct event_queue overdue; /* the round's events from before the horizon */
    struct indexed_ring parked; /* see parked_events.h */
    size_t part;                /* whose ID its events have */
    struct step_progress progress;
    uint64_t events, left, strays; /* all; those that no longer wait; those of them that joined nothing */
    uint64_t unmatched;            /* with `match: last_before`: the strays that had nothing to follow */
    struct latest_entries latest;  /* the same */
    struct loss loss;              /* of the events that it has dropped in this pass; its reason is none if none */
    int64_t latest_ns;
    struct origin origin; /* of its latest event */
};

/* The branches, from any shard, that have got an ID of this shard's in one part. */
struct stubs {
    struct event_queue queue;
    struct path_part part;
    uint16_t steps; /* a bit for each that joins the part */
    uint64_t done;  /* how many stubs have matched them all */
};

static inline bool stub_is_done(const struct stubs *stubs, const struct journey_entry *stub)
{
    return (stub->seen & stubs->steps) == stubs->steps;
}

struct stitcher {
    const struct path_settings *path;
    uint32_t first_route;          /* its steps' follow */
    uint64_t max_open;             /* its share */
    int64_t horizon_ns;            /* events before this are late */
    int64_t joinable_ns;           /* no shard had closed a journey that started after this when the round began */
    size_t joined_parts;           /* how many of its parts any step joins, or is the first */
    struct path_counters counters; /* but for `events` and `joined`, which follow from the rest */
    bool is_hurrying;              /* no more events will come before a restart, so nothing waits that need not */
    int64_t restarted_ns;          /* until the first pass after a restart: the horizon before it. Otherwise 0 */
    uint64_t given_limit;          /* of the journeys in the ring that have been given, before it is compacted */
    int64_t forgotten_ns;          /* compaction may have dropped entries that got their ID up to this time */
    ARRAY_OF(uint32_t) retried;
    struct lull lull;
    struct open_journeys open;
    struct stubs *stubs; /* by part; the first is unused */
    struct offset_finder offsets;
    struct step_state steps[];
};

/* Where one pass of a shard puts what it makes. */
struct stitching {
    const struct post *post;
    struct journey_outlets *outlets;
    struct findings *findings;
};

/* `like` has the path and the origins. It, the steps' layouts and the sorter must outlive the stitcher. */
struct stitcher *stitcher_create(const struct journey_batch *like, const struct event_layout *layouts,
                                 uint32_t first_route, size_t shard_count, struct slot_sorter *sorter);
void stitcher_free(struct stitcher *stitcher);
/* A run of one step's events, which go with `text`. */
void stitcher_add(struct stitcher *stitcher, size_t step, const uint64_t *events, const uint64_t *end,
                  const uint8_t *text);
/*
 * After the pass's mail has been taken. Promises that no more events come before `watermark_ns`, which may be
 * TIME_NONE, and does a bounded amount of work. Returns true if it needs another pass.
 */
bool stitcher_advance(struct stitcher *stitcher, int64_t watermark_ns, const struct stitching *stitching);
/* Between passes. Frees the room that a burst needed, once that is over. Returns how many records it holds. */
size_t stitcher_fit_room(struct stitcher *stitcher);
/* Once it has come to INT64_MAX: event time may then be anything. */
void stitcher_start_afresh(struct stitcher *stitcher);
/* No more journeys that started before this will be given in order. */
int64_t stitcher_settled_ns(const struct stitcher *stitcher);
/* Saves what the shards' stitchers of one path hold, or loads it into any number of new ones, which need their posts.
 */
void stitchers_carry(struct stitcher *const *stitchers, const struct post *posts, size_t count,
                     struct snapshot *snapshot);
/* Adds its share of the counters but `kept`, of what is waiting and open, and of the steps. */
void stitcher_read(struct stitcher *stitcher, struct path_health *health);
