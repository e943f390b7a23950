/*
 * One thread's receive queues, read as one in order of arrival. After a stall each has a backlog, and to read them in
 * turn would put a quiet queue seconds ahead of a busy one. All times here are on the steady clock.
 */
#pragma once

#include "base/array.h"
#include "base/clock.h"
#include "collector/live/live.h"

/* Packets that were received together and have not all been taken. */
struct burst {
    struct burst *next;
    const struct packet *packets;
    size_t count, taken;
    size_t copied_bytes; /* 0 while its bytes are still the source's */
    int64_t polled_ns;
    int64_t utc_ahead_ns; /* of the steady clock, at that time */
    bool is_timed;        /* its stamps say when its packets arrived */
    int64_t waited_ns;    /* if it was stamped when polled, and that was after a stall: how long that was. Else 0 */
};

struct merged_queue {
    struct live_queue queue;
    struct source_status status; /* the caller's */
    bool failing, was_empty;
    bool is_held;           /* by merge_hold, until what was copied has been taken */
    int64_t taken_until_ns; /* nothing that is still to be taken arrived before this */
    int64_t polled_ns;
    int64_t stall_ns;            /* while it may have packets from that stall */
    size_t stalled_packets_left; /* at most */

    /* What has been copied is older than what is in hand. */
    struct burst *first_copy, *last_copy;
    size_t copied_bytes;
    struct burst in_hand;
    struct packet packets[SOURCE_BURST];
};

/* Starts as `{0}`. */
struct queue_merge {
    ARRAY_OF(struct merged_queue) queues;
    int64_t now_ns; /* when the clock was last read */
    int64_t utc_ahead_ns;
    int64_t ends_ns;       /* once it is set, what arrives later is left out */
    size_t stalled_bursts; /* those with a `waited_ns` */
    bool is_ending;        /* set it once nothing more will be received, so that no queue waits for an empty one */
};

/* Packets of one queue that come next. */
struct packet_run {
    struct merged_queue *from;
    const struct packet *packets;
    size_t count;
    int64_t waited_ns; /* as in their burst */
};

/* How far one queue may be ahead of another. Finer turns would cost the packet path its batches. */
#define MERGE_SLACK_NS (2 * NS_PER_MS)

/* Before the first merge_receive. */
void merge_add_queue(struct queue_merge *merge, const struct live_queue *queue);
/* Leaves the sources open. */
void merge_free(struct queue_merge *merge);
/* Reads both clocks. Call it a few times a second, to follow a step of the system's. */
void merge_read_clocks(struct queue_merge *merge);

/*
 * A burst from each queue whose last one has been taken. A queue with a small ring is read even so, and what waits is
 * copied. Returns how many packets came.
 */
size_t merge_receive(struct queue_merge *merge);
/* In its place while nothing is being taken. It reads and copies from every queue, with more room than otherwise. */
size_t merge_hold(struct queue_merge *merge);
/* False if the next packet arrived after `until_ns`, or an older one may still be in a source. */
bool merge_next(struct queue_merge *merge, int64_t until_ns, struct packet_run *run);
/* Takes the first `count` of the run, whose packets are then gone. */
void merge_take(struct queue_merge *merge, const struct packet_run *run, size_t count);
/* After a run with a `waited_ns`: a switch's stamp or a mark in it had this UTC time, so its queue has come that far.
 */
void merge_place(struct queue_merge *merge, struct merged_queue *queue, int64_t event_ns);

/* All that arrived before this has been taken. */
int64_t merge_position_ns(const struct queue_merge *merge);
bool merge_has_packets(const struct queue_merge *merge);
/* Whether a queue with a small ring can no longer be read, for all that has been copied from it. */
bool merge_is_full(const struct queue_merge *merge);
