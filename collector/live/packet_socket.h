/* The kernel's packet sockets, which libpcap and DPDK's af_packet driver open for themselves. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { MAX_PACKET_SOCKETS = 512 };

struct packet_sockets {
    size_t count;
    int descriptors[MAX_PACKET_SOCKETS];
};

/* Those that this process has open, less any in `known`, which may be NULL. */
void packet_sockets_find(const struct packet_sockets *known, struct packet_sockets *found);
/* Keeps it from child processes, and from seeing each frame on a loopback interface twice. */
void packet_socket_adopt(int descriptor);
/* Lasts only as long as the socket, unlike the interface's own flag. */
void packet_socket_make_promiscuous(int descriptor);
/* The packets that found its ring full since the last call. */
uint64_t packet_socket_take_drops(int descriptor);
