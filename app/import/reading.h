/* The capture files of one import: which of their packets are to be decoded, and which have been. */
#pragma once

#include "app/import/samples.h"
#include "app/runtime/config.h"
#include "collector/files/files.h"

struct file_reading {
    const char *path;
    bool can_read_again;
    int64_t first_ns; /* of the file; TIME_NONE if it has no packet */
    int64_t bias_ns;
    uint64_t first, end; /* the numbers of the packets that are wanted */
    uint64_t seen;
    struct packet_tally taken;
    sample_list samples;
};

struct reading {
    struct file_sieve sieve; /* for the files' source */
    size_t count;
    struct file_reading *files;
    bool has_traces;
    uint64_t taken, most_packets;
    int64_t latest_ns, silence_ns; /* of the packets taken: the longest time without any */
};

/* Wants every packet. The paths must outlive it. */
void reading_init(struct reading *reading, const char *const *paths, size_t count);
void reading_free(struct reading *reading);
