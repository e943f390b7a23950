/* Which selectors take each flow that a classifier has met. Only selector.c fills it. */
#pragma once

#include "collector/net/layers.h"

enum {
    PLAIN_IPV4 = 0x45, /* the first byte of a header with no options: only such packets are cached */
    FLAGS_AT = 6,      /* fragment flags, TTL and protocol */
    ADDRESSES_AT = 12,
    KEYED_BYTES = IPV4_BYTES + 4, /* to the end of the ports */
};

/* A selector that took a packet. */
struct selector_match {
    uint16_t selector;
    uint16_t channel; /* or NO_CHANNEL */
};

struct flow_key {
    uint64_t addresses;
    uint64_t ports_and_flags;
    uint64_t place; /* source, interface and VLAN */
};

struct flow_entry {
    struct flow_key key; /* its place is 0 if the entry is unused */
    uint32_t count;
    union {
        struct selector_match only;
        uint32_t first; /* of several, in the classifier's list */
    };
};

struct flow_cache {
    struct flow_key mask; /* the bytes that any filter reads */
    struct flow_entry *entries;
    size_t last; /* the number of entries, a power of two, less one */
    size_t count;
    bool is_final; /* no selector looks at anything but the key */
};

static inline struct flow_key flow_key_of(const uint8_t *ip, const struct packet *packet, uint16_t vlan)
{
    return (struct flow_key){
        .addresses = load_le64(ip + ADDRESSES_AT),
        .ports_and_flags = (uint64_t)load_le32(ip + IPV4_BYTES) << 32 | load_le32(ip + FLAGS_AT),
        /* All from `link_type` on, with the VLAN in its place, and never 0. */
        .place = (load_le64(&packet->link_type) & ~(uint64_t)UINT16_MAX) | 0x8000 | vlan,
    };
}

static inline bool flow_has_key(const struct layers *layers)
{
    return layers->ip[0] == PLAIN_IPV4 && layers->ip_length >= KEYED_BYTES;
}

static inline struct flow_key flow_cache_key(const struct flow_cache *cache, const struct packet *packet,
                                             const struct layers *layers)
{
    struct flow_key key = flow_key_of(layers->ip, packet, layers->vlan);
    key.addresses &= cache->mask.addresses;
    key.ports_and_flags &= cache->mask.ports_and_flags;
    return key;
}

static inline size_t flow_key_hash(struct flow_key key)
{
    const unsigned __int128 product = (unsigned __int128)(key.addresses ^ UINT64_C(0xBF58476D1CE4E5B9)) *
                                      ((key.ports_and_flags + key.place * 9) ^ UINT64_C(0x9E3779B97F4A7C15));
    return ((uint64_t)product ^ (uint64_t)(product >> 64)) >> 32;
}

/* With many flows, their entries leave the processor's cache. */
static inline void flow_cache_prefetch(const struct flow_cache *cache, const struct packet *packets, size_t count)
{
    enum { MANY_FLOWS = 1500 };
    for (size_t i = 0; cache->count > MANY_FLOWS && i < count; i++) {
        struct layers layers;
        if (layers_peel_quickly(&packets[i], &layers))
            __builtin_prefetch(
                &cache->entries[flow_key_hash(flow_cache_key(cache, &packets[i], &layers)) & cache->last]);
    }
}

/* The key's entry, or else the unused one that it would get. */
static inline struct flow_entry *flow_cache_find(const struct flow_cache *cache, struct flow_key key)
{
    for (size_t at = flow_key_hash(key);; at++) {
        struct flow_entry *entry = &cache->entries[at & cache->last];
        if (LIKELY(entry->key.addresses == key.addresses && entry->key.ports_and_flags == key.ports_and_flags &&
                   entry->key.place == key.place) ||
            !entry->key.place)
            return entry;
    }
}
