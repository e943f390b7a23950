/* A health on its way with a round: each agent and shard adds its share, and the results stage completes it. */
#pragma once

#include <pthread.h>

#include "base/array.h"
#include "correlate/results/health.h"

/* Besides each line's lead. */
enum { TIME_TO_FILL = MAX_LINES, STREAM_LATENCIES };

/* What one agent has measured of one of those since the last health. */
struct latency_part {
    uint16_t stream;
    uint8_t which;
    size_t first; /* in the draft's buckets and counts */
    struct sparse_histogram histogram;
};

struct health_draft {
    pthread_mutex_t lock;
    struct health health;
    ARRAY_OF(struct sender_health) senders;
    size_t channel_room;
    ARRAY_OF(struct latency_part) parts;
    ARRAY_OF(int16_t) buckets;
    ARRAY_OF(uint64_t) counts;
};

struct health_draft *health_draft_create(const struct stream_list *streams, const struct path_list *paths,
                                         const struct origin_table *origins);
void health_draft_free(struct health_draft *draft);
void health_draft_clear(struct health_draft *draft);
/* Returns the new ones, unset. */
struct channel_health *health_draft_add_channels(struct health_draft *draft, size_t count);
/* Empties the histogram, which may be NULL. */
void health_draft_take_latencies(struct health_draft *draft, size_t stream, size_t which, struct histogram *histogram);
/* Puts its channels and senders in an order that does not depend on the agents. */
void health_draft_sort(struct health_draft *draft);
