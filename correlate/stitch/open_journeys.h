/*
 * One shard's open journeys of one path, and the giving of them. A path falls into parts, one for each ID that its
 * journeys have in turn. The first part's entries are the journeys, in order of their start. Each `becomes` adds a
 * branch to the next part, which points at its parent.
 *
 * Journeys close from the ring's tail, at their timeout. Where that is long, a sweep goes ahead and gives those that
 * are complete. They stay in the ring, for their duplicates and further branches to find. What the sweep has passed
 * over is given late, and so out of order.
 */
#pragma once

#include "base/heap.h"
#include "correlate/stitch/entries.h"
#include "correlate/stitch/finished.h"

struct open_journeys {
    const struct path_settings *path;
    const struct event_layout *layouts; /* by step */
    struct path_part *parts;            /* one for each of the path's id_count */
    uint16_t cell_at[MAX_STEPS];        /* in the entries of its part. A part's first is right after the entry */
    uint64_t branches;                  /* journeys that fan-out has added to those in the ring */
    uint64_t given;                     /* of all those, the ones that have been given */
    uint32_t swept;                     /* how many of the oldest the sweep has passed */
    uint32_t known_given;               /* how many of the oldest are known to have been given */
    struct heap due;                    /* the numbers of the entries with ENTRY_DUE, by their last event's slot */
    uint32_t all_steps, filtered_ends;  /* a bit for each step; for those that a filtered journey ends at */
    struct journey_batch like;
};

struct journey_outlets {
    struct finished in_order, late;
};

void open_journeys_init(struct open_journeys *open, const struct journey_batch *like,
                        const struct event_layout *layouts);
void open_journeys_free(struct open_journeys *open);
/* Closes, oldest first, up to `most` that started before `before_ns`, with their branches. Returns how many. */
size_t open_journeys_close(struct open_journeys *open, int64_t before_ns, size_t most, enum journey_reason reason,
                           struct journey_outlets *outlets);
/*
 * All events before `applied_ns` have joined. Sweeps up to `most` that started `prompt_ns` before it, and gives those
 * that were complete within that time. Returns how many it passed.
 */
size_t open_journeys_sweep(struct open_journeys *open, int64_t applied_ns, int64_t prompt_ns, size_t most,
                           struct finished *in_order);
/* After a change to an entry with ENTRY_SWEPT, which may have completed journeys. */
void open_journeys_see_change(struct open_journeys *open, size_t part, uint32_t number);
/* Gives those of them whose last event came before `applied_ns`. */
void open_journeys_give_due(struct open_journeys *open, int64_t applied_ns, struct finished *late);
/* Whether the journey has been given, with all its branches. */
bool open_journeys_is_given(struct open_journeys *open, uint32_t number);
/* The start of the oldest that the sweep has passed and that has not been given; or INT64_MAX. */
int64_t open_journeys_late_since_ns(struct open_journeys *open);
/* For a journey that has been given: takes it off the counts, and flags it and its branches with ENTRY_CLOSED. */
void open_journeys_forget(struct open_journeys *open, uint32_t number);

static inline uint64_t open_journeys_count(const struct open_journeys *open)
{
    return ring_count(&open->parts->ring) + open->branches - open->given;
}

/* The start of the one that has `older` before it in the ring, or INT64_MAX. */
static inline int64_t open_journeys_start_ns(const struct open_journeys *open, uint32_t older)
{
    const struct indexed_ring *ring = &open->parts->ring;
    return older < ring_count(ring) ? entry_time_ns(ring_at(ring, ring->tail + older)) : INT64_MAX;
}

/* The heap holds pointers. */
static inline void *due_item(uint32_t number)
{
    return (void *)(uintptr_t)number; /* NOLINT(performance-no-int-to-ptr) */
}

static inline uint32_t due_number(const void *item)
{
    return (uintptr_t)item;
}
