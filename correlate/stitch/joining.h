/* The stitcher's inner half: takes the events whose turn has come, and opens, joins or branches journeys with them. */
#pragma once

#include "correlate/stitch/stitcher.h"

enum { MAX_WAITING = (1 << 22) - 1 }; /* events of one step, on one shard */

/* Each takes all of a slot of the first step, or of a part's stubs. */
void stitcher_open_journeys(struct stitcher *stitcher, const struct time_slot *slot, const struct post *post);
void stitcher_open_stubs(struct stitcher *stitcher, size_t part, const struct time_slot *slot, const struct post *post);
/* Takes a later step's events, given that all entries from before `given_ns` are there. Returns how far it came. */
int64_t stitcher_take_step(struct stitcher *stitcher, size_t step, int64_t given_ns, const struct post *post);
/* An event that matched the stub of one of this shard's branches. */
void stitcher_take_match(struct stitcher *stitcher, size_t step, uint32_t branch, const struct event *event,
                         const uint8_t *text, const struct post *post);
/* Adds the branch that an event of a `becomes` step makes, and returns its number. */
uint32_t stitcher_link_branch(struct stitcher *stitcher, size_t step, uint32_t parent, const struct event *event,
                              const uint8_t *text);
/* Tells the shard of the branch's ID about it, if later steps join it. `seen` has those that already have. */
void stitcher_send_stub(const struct stitcher *stitcher, size_t step, uint32_t branch, uint16_t seen,
                        const struct event *event, const uint8_t *text, const struct post *post);
/* Counts it in `counter`, and notes the loss, so that the journey that it belonged to does not blame the customer. */
void stitcher_drop_event(struct stitcher *stitcher, size_t step, const struct event *event, uint64_t *counter);
/* These two are for an event that has left its queue. */
void stitcher_drop_late(struct stitcher *stitcher, size_t step, const struct event *event);
void stitcher_count_orphan(struct stitcher *stitcher, size_t step, const struct event *event);
/* At the start of a round's first pass: joins the events that came after their turn to journeys that are still open. */
void stitcher_take_overdue(struct stitcher *stitcher, const struct post *post);
