/* The packets that the archive has for some windows of time: in memory, each once, in the order of capture. */
#pragma once

#include "base/limits.h"
#include "collector/packet.h"
#include "evidence/archive.h"
#include "evidence/skew.h"

enum { MAX_EXCERPT_BYTES = 200000000 };

/* A chunk is wanted if it meets any of these, in event time or in packet time. */
struct wanted {
    size_t count;
    struct extent extents[2 * MAX_STEPS];
    const struct stream_list *streams; /* for their offsets */
};

struct excerpt_packet {
    const struct chunk_header *chunk;
    const struct record_header *record;
};

struct excerpt {
    struct buffer chunks;
    struct excerpt_packet *packets;
    size_t count;
    bool damaged; /* a wanted chunk was left out as unreadable */
};

/* The latest run before `before` with a file that is wanted, or 0. Two replays can cover the same times. */
uint64_t excerpt_find_run(struct archive *archive, const struct wanted *wanted, uint64_t before);
/* False, with nothing to free, if it would exceed MAX_EXCERPT_BYTES. */
bool excerpt_load(struct excerpt *excerpt, struct archive *archive, const struct wanted *wanted, uint64_t run);
void excerpt_free(struct excerpt *excerpt);

static inline struct packet excerpt_packet(const struct excerpt *excerpt, size_t index)
{
    const struct record_header *record = excerpt->packets[index].record;
    return (struct packet){.data = (const uint8_t *)(record + 1),
                           .time_ns = record->time_ns,
                           .length = record->length,
                           .wire_length = record->wire_length,
                           .link_type = record->link_type,
                           .interface = record->interface,
                           .source = record->source,
                           .stamp = record->stamp};
}

/* By serial, then by place in the chunk. For qsort. */
int excerpt_packet_compare(const void *left, const void *right);
