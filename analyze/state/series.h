/*
 * Entries in time order, as a tree that grows only at its right edge: an attribute's changes, or all the events. Full
 * nodes go to the file at once, and only that edge stays in memory.
 */
#pragma once

#include "analyze/state/blocks.h"
#include "base/array.h"

/* Stored as it is, little-endian. A leaf holds entries, and any other node holds these. */
struct node_link {
    int64_t first_ns;
    uint64_t count;   /* of the entries below it */
    double low, high; /* of those that are numbers; low > high if none is */
    uint64_t offset, checksum;
    uint32_t length;
    uint16_t height; /* 0: a leaf */
    uint16_t compressed;
};

/* Starts as `{0}`. */
struct series {
    ARRAY_OF(struct node_link) edge; /* written nodes that have no parent yet, oldest first */
    struct node_link open;           /* describes `leaf` */
    struct buffer leaf;
    int64_t last_ns;
};

struct series_entry {
    int64_t time_ns;
    const uint8_t *bytes;
    size_t length;
};

/* `number` is the entry's value for `low` and `high`, or NaN. Leaves of events are larger, and compressed. */
void series_add_change(struct series *series, struct blocks *blocks, struct series_entry entry, double number);
void series_add_event(struct series *series, struct blocks *blocks, struct series_entry entry);
/* Writes what is left, and returns the root. That of an empty series has a count of 0. It works on a copy in `room`. */
struct node_link series_finish(const struct series *series, struct series *room, struct blocks *blocks);
void series_free(struct series *series);

struct series_visitor {
    /* False ends the walk. The bytes last only for the call. */
    bool (*entry)(struct series_visitor *visitor, const struct series_entry *entry);
    /* May be NULL. True takes a node as a whole, in place of its entries. The entry after it is at `next_ns`. */
    bool (*node)(struct series_visitor *visitor, const struct node_link *node, int64_t next_ns);
};

/* Both visit the last entry at or before `from_ns`, if there is one, and then all later ones. */
int series_walk(const struct series *series, const struct blocks *blocks, int64_t from_ns,
                struct series_visitor *visitor, struct error *err);
int series_walk_root(const struct node_link *root, const struct blocks *blocks, int64_t from_ns,
                     struct series_visitor *visitor, struct error *err);
