/*
 * One shard's open journeys of one path, and the closing of them. A path falls into parts, one for each ID that its
 * journeys have in turn. The first part's entries are the journeys, in order of their start. Each `becomes` adds a
 * branch to the next part, which points at its parent.
 */
#pragma once

#include "base/indexed_ring.h"
#include "collector/decode/event.h"
#include "correlate/stitch/finished.h"

enum entry_flag { ENTRY_HAS_CHILD = 1, ENTRY_FANS_OUT = 2, ENTRY_CLOSED = 4 };

/* A journey, a branch, or the stub of a branch on another shard. Its steps' cells follow. */
struct journey_entry {
    struct ring_link link; /* its key is the id_key */
    uint8_t kind, flags;   /* the ID's word_kind */
    uint16_t seen;         /* a bit for each step of the path that it holds. The others' cells are unset */
    uint32_t text_at;      /* of a long ID, in its block's text */
    uint32_t last_child;
};

/* An event, less its IDs. */
struct step_cell {
    int64_t time_ns;
    union {
        struct {
            uint16_t flags, origin;
            uint32_t order;
        };
        uint64_t details;
    };
    text_word values[]; /* as its step's layout has them, with its entry's block's text */
};

/* The end of a branch or a stub. */
struct lineage {
    int64_t start_ns; /* the journey's */
    uint32_t parent;  /* a stub's is its branch */
    union {
        uint32_t next_sibling; /* a ring: the last child's is the first */
        uint32_t home;         /* a stub's */
    };
};

struct path_part {
    struct indexed_ring ring;
    size_t first_step, end_step; /* the first gives the ID */
    size_t start_at;             /* where an entry has its journey's start */
};

struct open_journeys {
    const struct path_settings *path;
    const struct event_layout *layouts; /* by step */
    struct path_part *parts;            /* one for each of the path's id_count */
    uint16_t cell_at[MAX_STEPS];        /* in the entries of its part. A part's first is right after the entry */
    uint64_t branches;                  /* journeys that fan-out has added to the open ones */
    uint32_t all_steps, filtered_ends;  /* a bit for each step; for those that a filtered journey ends at */
    struct journey_batch like;
};

void open_journeys_init(struct open_journeys *open, const struct journey_batch *like,
                        const struct event_layout *layouts);
void open_journeys_free(struct open_journeys *open);
/* Closes, oldest first, up to `most` that started before `before_ns`, with their branches. Returns how many. */
size_t open_journeys_close(struct open_journeys *open, int64_t before_ns, size_t most, enum journey_reason reason,
                           struct finished *finished);

static inline struct step_cell *entry_cell(const struct journey_entry *entry, size_t at)
{
    return (struct step_cell *)((const uint8_t *)entry + at);
}

/* When it got its ID. */
static inline int64_t entry_time_ns(const struct journey_entry *entry)
{
    return entry_cell(entry, sizeof *entry)->time_ns;
}

static inline int64_t entry_start_ns(const struct path_part *part, const struct journey_entry *entry)
{
    return *(const int64_t *)((const uint8_t *)entry + part->start_at);
}

/* Not in the first part. */
static inline struct lineage *entry_lineage(const struct path_part *part, const struct journey_entry *entry)
{
    return (struct lineage *)((const uint8_t *)entry + part->start_at);
}

static inline uint64_t open_journeys_count(const struct open_journeys *open)
{
    return ring_count(&open->parts->ring) + open->branches;
}

/* The start of the oldest, or INT64_MAX. */
static inline int64_t open_journeys_oldest_ns(const struct open_journeys *open)
{
    const struct indexed_ring *ring = &open->parts->ring;
    return ring_count(ring) ? entry_time_ns(ring_at(ring, ring->tail)) : INT64_MAX;
}
