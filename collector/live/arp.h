/* The only frames that a DPDK port ever sends. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>

#include "collector/packet.h"

enum { MAC_BYTES = 6, ARP_REPLY_BYTES = 60 };

/* Fills `reply` if the Ethernet frame, with at most one tag, asks who has `address`. */
bool arp_answer(const struct packet *request, struct in_addr address, const uint8_t mac[MAC_BYTES],
                uint8_t reply[ARP_REPLY_BYTES]);
