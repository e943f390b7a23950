/*
 * What is kept of a file's packets, to know them again in any file: about ten a second, with the first and the last.
 * Each has a checksum of all packets up to it, so two files that agree at two samples agree between them.
 */
#pragma once

#include "base/array.h"
#include "base/buffer.h"
#include "base/error.h"
#include "collector/packet.h"

struct packet_sample {
    uint64_t number; /* from 0 */
    int64_t time_ns;
    uint64_t hash;
    uint32_t sum;
};

typedef ARRAY_OF(struct packet_sample) sample_list;

/* Follows a file's packets. Starts as `{0}`. */
struct packet_tally {
    uint64_t count;
    struct packet_sample latest;
    int64_t first_ns, last_ns; /* the latter is the latest time, unless the clock has leapt back. 0 without any */
};

void packet_tally_add(struct packet_tally *tally, const struct packet *packet);
/* After each packet_tally_add. */
void samples_take(sample_list *samples, const struct packet_tally *tally);
/* Adds the last packet, and appends the stored form: a snapshot, as in base/snapshot.h. */
void samples_pack(sample_list *samples, const struct packet_tally *tally, struct buffer *packed);
int samples_unpack(sample_list *samples, const struct buffer *packed, struct error *err);
