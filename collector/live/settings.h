/* The config's `sources` and `dpdk`. */
#pragma once

#include "base/address.h"
#include "base/limits.h"
#include "base/settings.h"

enum {
    MAX_QUEUES = 16,
    /* A block takes 256 KiB of the buffer however little is in it, so the default buffer lasts 256 times this. */
    LONGEST_HANDOVER_MS = 24,
    DEFAULT_MTU = 1900, /* a full frame with a tunnel and a trailer, in a buffer of 2 KiB */
};

enum source_kind { SOURCE_DPDK, SOURCE_INTERFACE, SOURCE_UDP };

enum source_timestamps {
    SOURCE_TIMESTAMPS_AUTO,     /* DPDK: the NIC's where the driver has them. Otherwise software */
    SOURCE_TIMESTAMPS_HARDWARE, /* the NIC's, or an error */
    SOURCE_TIMESTAMPS_SOFTWARE,
};

struct source_settings {
    const struct node *node;
    const char *name;
    enum source_kind kind;
    const char *device; /* the value of `dpdk`, `interface` or `udp` */
    enum source_timestamps timestamps;
    bool promiscuous;
    int64_t buffer_bytes; /* the kernel's, for `interface` and `udp` */

    int64_t queues;            /* 1 unless it is a DPDK port */
    int64_t cores[MAX_QUEUES]; /* for the thread that polls each queue; -1 where the config names none */

    int64_t ring_packets, mtu; /* dpdk */
    struct in_addr address;    /* dpdk: the one for which it answers ARP, or 0 */

    const char *filter; /* interface: for the kernel, on the outer frame; or NULL */
    int handover_ms;    /* interface: how long the kernel may hold a block of packets that is not full */

    union socket_address endpoint; /* udp */
    const char *join_on;           /* udp: the interface for a multicast group, or NULL */
};

struct source_list {
    size_t count;
    struct source_settings items[MAX_SOURCES];
    const struct node *eal_arguments; /* may be NULL */
};

/* `root` is the whole config, which may have no sources. Opens nothing. */
int source_list_read(const struct node *root, struct source_list *list, struct error *err);
/* Keeps the time that packets wait in the kernel well within the config's `lateness`. */
void source_list_fit_lateness(struct source_list *list, int64_t lateness_ns);
/* Turns the cause in `err` into the error for a source that cannot be opened, and returns -1. */
int source_error(const struct source_settings *source, struct error *err);
