/*
 * The likeliest reason for a lost or partial journey: a known loss where and when its missing event was due.
 * Others are blamed only if we lost nothing in all the time that the event could have come.
 */
#pragma once

#include "correlate/feeds/findings.h"

enum { REMEMBERED_LOSSES = 1 << 16 };

struct known_loss {
    struct loss loss;
    int64_t latest_end_ns; /* of this loss and all before it */
};

struct loss_list {
    ARRAY_OF(struct known_loss) list; /* in the order found */
    int64_t forgotten_end_ns;         /* the latest end of those that no longer are in it, or 0 */
};

/* Starts as `{0}`. Our own are apart, so that no number of others can hide one. */
struct known_losses {
    struct loss_list own, others;
};

/* What a path's journeys have shown so far. */
struct path_habits {
    uint64_t processes[MAX_STEPS]; /* the process_bits of each step's marks */
    int64_t slowest_ns[MAX_STEPS]; /* each hop's maximum, or TIME_NONE */
    /* A bit for each step whose marks have been on the host of the step before; and for each whose have not. */
    unsigned stays, crosses;
};

void known_losses_free(struct known_losses *losses);
/* With the `pending` findings' losses, which have yet to be added. */
void known_losses_carry(struct known_losses *losses, struct findings *pending, const struct stream_list *streams,
                        struct snapshot *snapshot);
/* Sorts them first, so that it makes no difference which agent found which. */
void known_losses_add(struct known_losses *losses, struct loss *found, size_t count);
/*
 * For a step with `match: last_before` that the journey has: the loss that may have hidden a later journey from its
 * event, or REASON_NONE.
 */
enum journey_reason known_losses_doubt_link(const struct known_losses *losses, const struct path_settings *path,
                                            const struct path_habits *habits, const int64_t *times_ns, size_t step);
/* REASON_NONE if no known loss explains it. Sets `doubtful` if one that was forgotten or passed over might. */
enum journey_reason known_losses_explain(const struct known_losses *losses, const struct path_settings *path,
                                         const struct path_habits *habits, const int64_t *times_ns, bool *doubtful);
