/* Puts fragmented IPv4 and IPv6 packets together again, in a table of fixed size. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/clock.h"
#include "base/snapshot.h"

enum { MAX_FRAGMENTED_PACKETS = 256 };
#define FRAGMENT_TIMEOUT_NS NS_PER_S

/* Has no padding, so that it compares as bytes. The same packet seen at two places is put together twice. */
struct fragment_key {
    uint8_t addresses[32];
    uint32_t id;
    uint16_t vlan, interface;
    uint8_t source, protocol, version, tunnel_depth;
};

struct fragment {
    struct fragment_key key;
    const uint8_t *header; /* IPv4's with its options, or IPv6's fixed 40 bytes */
    const uint8_t *data;
    uint32_t header_bytes, offset, length;
    bool is_last;
    int64_t time_ns;
};

struct fragment_table;

struct fragment_table *fragment_table_create(void);
void fragment_table_free(struct fragment_table *table);
/* Loads into an empty table. */
void fragment_table_carry(struct fragment_table *table, struct snapshot *snapshot);
/* False for a fragment that no packet could be cut into. */
bool fragment_is_possible(const struct fragment *fragment);
/*
 * Returns the whole IP packet if this possible fragment completed it, else NULL. The packet outlives the next
 * MAX_FRAGMENTED_PACKETS - 1 calls, unless they have its key.
 */
const uint8_t *fragment_table_add(struct fragment_table *table, const struct fragment *fragment, size_t *length);
