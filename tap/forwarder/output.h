/* Where datagrams go: a UDP address, a capture file, or both. They leave in batches. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/socket.h>

enum { OUTPUT_BATCH = 44 /* full datagrams that fit one offloaded send */, OUTPUT_SLACK_BYTES = 32 };

struct output_options {
    const char *address, *interface, *file; /* each may be NULL */
    int ttl;                                /* 0: the system's default */
    int datagram_bytes;                     /* 0: what fits an MTU of 1,500 */
};

struct output {
    struct output_options options;
    int socket; /* or -1 */
    struct sockaddr_storage target;
    FILE *file;
    bool file_failed;
    bool can_offload;
    /*
     * Datagrams of the largest size go to the kernel as one, for it or the NIC to cut apart. That is several times
     * faster, but they leave in one burst: so it is only for when marks would otherwise be dropped.
     */
    bool offloading;
    int send_failure; /* the errno last reported */
    uint64_t datagrams, unsent;
    uint8_t *buffers;
    unsigned count;
    struct iovec pieces[OUTPUT_BATCH];
};

int output_open(struct output *output, const struct output_options *options);
/* Room for the next datagram, and OUTPUT_SLACK_BYTES beyond it that may be scribbled on. */
uint8_t *output_next(struct output *output);
void output_commit(struct output *output, size_t length);
void output_flush(struct output *output);
/* Fails if any of the file could not be written. */
int output_close(struct output *output);
