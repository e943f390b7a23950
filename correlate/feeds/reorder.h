/*
 * Puts one stream's numbered datagrams in order for its look-ups. What comes behind a gap is kept until another line
 * fills that, or `lateness` is over; else a delete could be read before the order that it deletes.
 */
#pragma once

#include "base/heap.h"
#include "base/settings.h"
#include "base/slot_table.h"
#include "collector/decode/route_fields.h"
#include "collector/decode/stream_settings.h"
#include "correlate/feeds/verdict.h"

enum { MAX_REORDERED_SEQUENCES = 1 << 16, MAX_REORDERED_BYTES = 256 << 20 };

struct kept_route {
    struct message_route route;
    char channel[NAME_BYTES];
};

/* The messages of one datagram that have one verdict, with their own copy of its bytes. It is one allocation. */
struct kept_unit {
    struct unit unit;
    struct copy_verdict verdict; /* with no `original_channel` */
    struct kept_route route, original_route;
    uint64_t packet, flow;
    uint32_t first_index; /* in the datagram */
    uint8_t line;
    bool is_shed;
    struct message messages[];
};

/* One session of one channel. */
struct reordered_sequence {
    int64_t next; /* the number that is due; 0 while that is unknown */
    /* Until lines are paired: the scope of the channel whose messages it last had copies of, or 0. */
    uint64_t likely_scope;
    struct heap kept;
    bool is_listed; /* in `waiting` */
};

/* Starts as `{0}`. */
struct reorder {
    struct slot_table slots;
    ARRAY_OF(struct reordered_sequence) sequences; /* by slot */
    ARRAY_OF(int) waiting;                         /* the slots that may have kept something */
    size_t bytes;
    uint64_t arrivals;
};

typedef ARRAY_OF(struct kept_unit *) kept_units;

void reorder_free(struct reorder *reorder);
/* Valid until the next call. */
struct reordered_sequence *reorder_find(struct reorder *reorder, uint64_t scope);
/* The number after a unit's last. */
int64_t unit_end_number(const struct unit *unit);
/* Copies the messages from `first` to the end of the verdict. `details` has the unit and all that goes with it. */
void reorder_keep(struct reorder *reorder, struct reordered_sequence *sequence, const struct kept_unit *details,
                  size_t first);
/* Two destinations have proved to be lines of one channel. */
void reorder_merge(struct reorder *reorder, uint64_t to_scope, uint64_t from_scope);
/* Both add to `due`, in order, what need wait no longer. The caller frees those. */
void reorder_take_due(struct reorder *reorder, struct reordered_sequence *sequence, kept_units *due);
void reorder_give_up(struct reorder *reorder, int64_t before_ns, kept_units *due);
/* In a section of the caller's. Loading splits the datagrams again, into `room`, which is a unit's. */
void reorder_carry(struct reorder *reorder, const struct stream_settings *stream, struct codec *codec,
                   struct message *room, struct snapshot *snapshot);
