/* The likeliest reason for a lost or partial journey: a known loss where and when its missing event was due. */
#pragma once

#include "correlate/feeds/findings.h"

enum { REMEMBERED_LOSSES = 1 << 16 };

struct known_loss {
    struct loss loss;
    uint64_t process;      /* see process_bit; all ones for a loss that is no tap's */
    int64_t latest_end_ns; /* of this loss and all before it */
};

/* Starts as `{0}`. */
struct known_losses {
    ARRAY_OF(struct known_loss) list; /* in the order found */
    int64_t forgotten_end_ns;         /* the latest end of those that no longer are in it, or 0 */
};

/* What a path's journeys have shown so far. */
struct path_habits {
    uint64_t processes[MAX_STEPS]; /* the process_bits of each step's marks */
    int64_t slowest_ns[MAX_STEPS]; /* each hop's maximum, or TIME_NONE */
};

/* One of 64 bits, by the host and process. */
uint64_t process_bit(const struct origin *origin);

void known_losses_add(struct known_losses *losses, const struct loss *loss, const struct origin_table *origins);
/* REASON_NONE if no known loss explains it. Sets `doubtful` if one that was forgotten or passed over might. */
enum journey_reason known_losses_explain(const struct known_losses *losses, const struct path_settings *path,
                                         const struct path_habits *habits, const int64_t *times_ns, bool *doubtful);
