/* An open DPDK port, as its queues see it. */
#pragma once

#include <rte_ethdev.h>
#undef NS_PER_S /* ours has 64 bits */

#include <stdatomic.h>

#include "collector/live/link.h"
#include "collector/live/nic_clock.h"
#include "collector/live/packet_socket.h"
#include "collector/live/settings.h"

/* What the number in a buffer's timestamp field is. */
enum port_stamps { PORT_STAMPS_NONE, PORT_STAMPS_TICKS, PORT_STAMPS_KERNEL_US, PORT_STAMPS_FILE_US };

struct port {
    const struct source_settings *settings;
    uint8_t index; /* in the config's sources */
    uint16_t id;   /* DPDK's, or RTE_MAX_ETHPORTS until it is found */
    char driver[NAME_BYTES];
    struct rte_ether_addr mac;
    struct rte_mempool *pools[MAX_QUEUES];
    struct packet_sockets sockets; /* af_packet's, whose drops its driver does not report */

    enum port_stamps stamps;
    int stamp_offset;
    uint64_t stamp_flag;
    struct nic_clock clock;

    /* For the thread of queue 0. */
    struct rte_eth_stats last_stats;
    struct link_watch link; /* of a virtual port on a kernel interface */
    struct outage_log outages;
    int64_t link_due_ns; /* on the steady clock. Until then, it may still be waiting for its first link */

    /* The port is made again only while no queue is polled. */
    atomic_bool wants_rest;
    atomic_size_t resting_queues;

    size_t open_queues;
};

/* Whether it has been blind since the last call. May make the port again. For the thread of queue 0. */
bool port_check_link(struct port *port);
void port_close(struct port *port);
struct source *port_queue_open(struct port *port, uint16_t number);
