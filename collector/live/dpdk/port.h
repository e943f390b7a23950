/* An open DPDK port, as its queues see it. */
#pragma once

#include <rte_ethdev.h>
#undef NS_PER_S /* ours has 64 bits */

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

    size_t open_queues;
};

void port_close(struct port *port);
struct source *port_queue_open(struct port *port, uint16_t number);
