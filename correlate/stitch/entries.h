/* How open journeys, their branches and the branches' stubs lie in their rings. */
#pragma once

#include "base/indexed_ring.h"
#include "collector/decode/event.h"

enum entry_flag {
    ENTRY_HAS_CHILD = 1,
    ENTRY_FANS_OUT = 2,
    ENTRY_CLOSED = 4,
    ENTRY_SWEPT = 8, /* its turn among the journeys in order of start has passed */
    ENTRY_DUE = 16,  /* it ends a complete journey, which is final once its last event's slot has been taken */
    ENTRY_GIVEN = 32 /* a journey through it has been given, so its hops have been counted */
};

/* A journey, a branch, or the stub of a branch on another shard. Its steps' cells follow. */
struct journey_entry {
    struct ring_link link; /* its key is the id_key */
    uint8_t kind, flags;   /* the ID's word_kind */
    uint16_t seen;         /* a bit for each step that it holds, or that a stub has matched. Other cells are unset */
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
    uint32_t moved;              /* how many of the oldest entries have lost their first number to compaction */
};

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

static inline struct journey_entry *part_entry(const struct path_part *part, uint32_t number)
{
    return ring_at(&part->ring, number);
}

static inline void part_remove_oldest(struct path_part *part, uint32_t count)
{
    ring_remove_oldest(&part->ring, count);
    part->moved -= count < part->moved ? count : part->moved;
}

static __attribute__((noinline, unused)) void move_values(struct step_cell *cell, size_t count, const uint8_t *text,
                                                          struct buffer *to)
{
    for (size_t i = 0; i < count; i++)
        if (text_word_is_long(cell->values[i]))
            cell->values[i] = event_move_word(cell->values[i], text, to);
}

/* Events with no long text come with NULL for `text`. Their loops are compiled apart, and so test no flags for it. */
static inline uint64_t key_of(uint64_t id, enum word_kind kind, const uint8_t *text)
{
    return text ? id_key(id, kind) : id;
}

static inline void fill_cell(struct step_cell *cell, const struct event *event, const struct event_layout layout,
                             const uint8_t *text, const struct indexed_ring *ring, uint32_t number)
{
    cell->time_ns = event->time_ns;
    cell->details = event->details;
    for (size_t i = 0; i < layout.value_count; i++)
        cell->values[i] = event->more[layout.has_link + i];
    if (text && event->flags & EVENT_HAS_TEXT && layout.value_count)
        move_values(cell, layout.value_count, text, &ring_block_of(ring, number)->text);
}

/* For an entry that has been linked. */
static inline void begin_entry(struct journey_entry *entry, const struct indexed_ring *ring, uint32_t number,
                               uint64_t id, enum word_kind kind, size_t step, const uint8_t *text)
{
    entry->kind = kind;
    entry->flags = 0;
    entry->seen = 1U << step;
    if (text && kind == WORD_LONG_TEXT)
        entry->text_at = text_word_store_again(&ring_block_of(ring, number)->text, text + (uint32_t)id);
}

static inline bool has_id(const struct journey_entry *entry, const struct indexed_ring *ring, uint32_t number,
                          uint64_t id, enum word_kind kind, const uint8_t *text)
{
    return entry->link.key == key_of(id, kind, text) && entry->kind == kind &&
           (!text || kind != WORD_LONG_TEXT ||
            same_stored_text(ring_block_of(ring, number)->text.data + entry->text_at, text + (uint32_t)id));
}

/*
 * Of the entries with the event's ID whose journey started within the timeout: the last to get it at or before the
 * event, or else the first.
 */
static inline __attribute__((always_inline)) struct journey_entry *find_entry(const struct path_part *part,
                                                                              const struct event *event,
                                                                              const uint8_t *text, int64_t timeout_ns,
                                                                              uint32_t *number)
{
    const enum word_kind kind = event_id_kind(event);
    struct journey_entry *found = NULL;
    struct ring_walk walk = ring_walk(&part->ring, key_of(event->id, kind, text));
    for (struct journey_entry *entry; (entry = ring_walk_on(&part->ring, &walk));) {
        if (LIKELY(has_id(entry, &part->ring, walk.number, event->id, kind, text) &&
                   (uint64_t)(event->time_ns - entry_start_ns(part, entry) + timeout_ns) <= 2 * (uint64_t)timeout_ns)) {
            found = entry;
            *number = walk.number;
            if (LIKELY(entry_time_ns(entry) <= event->time_ns))
                break;
        } else if (entry_time_ns(entry) < event->time_ns - 2 * timeout_ns) {
            break;
        }
    }
    return found;
}
