/* The tapped processes that have been heard, and the marks that their threads dropped. */
#pragma once

#include "base/slot_table.h"
#include "correlate/feeds/sequences.h"

struct sender {
    struct sender_health health; /* its names are filled in when it is read */
    uint64_t sequence;
    uint16_t origin;
    int64_t last_packet_ns;
};

struct tap_thread {
    uint64_t dropped;
    int64_t last_mark_ns;
};

struct senders {
    struct slot_table sender_slots, thread_slots;
    struct sender all[MAX_SENDERS];
    struct tap_thread *threads;
};

void senders_init(struct senders *senders);
void senders_free(struct senders *senders);
/* For a datagram that is no copy, with its reports. */
void senders_hear(struct senders *senders, struct sequences *sequences, struct feed *feed,
                  const struct arrival *arrival, const struct tap_report *reports, int64_t now_ns);
void senders_read(const struct senders *senders, struct sequences *sequences, struct health *health);
