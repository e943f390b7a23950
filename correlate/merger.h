/* Puts the receivers' progress, totals and sources together. */
#pragma once

#include "correlate/round.h"

struct receiver_view {
    int64_t progress_ns;
    int64_t first_packet_ns, last_packet_ns; /* as its reception's */
    bool is_sure, has_ended;
    bool has_stepped; /* and has no progress on its new clock yet */
    struct packet_counters packets;
    struct layer_counters layers;
    bool has_source[MAX_SOURCES];
    struct source_status sources[MAX_SOURCES];
};

struct merger {
    size_t receiver_count, ended_count;
    int64_t progress_ns; /* never goes back, but when a clock ends */
    struct receiver_view *receivers;
};

void merger_init(struct merger *merger, size_t receiver_count);
/* Gives the round its progress, and says what it ends. */
void merger_take(struct merger *merger, struct round *round);
/* Sets the health's sources and its counts of packets. */
void merger_read(const struct merger *merger, struct health *health);
/* Loads into a new one. Receivers keep their numbers. */
void merger_carry(struct merger *merger, struct snapshot *snapshot);
