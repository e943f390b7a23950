/* The TCP connections of one decode agent: their flags, copies and trouble, and a reassembly for each direction. */
#pragma once

#include "collector/tcp/reassembly.h"

struct tcp_segment {
    const struct reassembly_hooks *hooks; /* its stream's */
    const struct layers *layers;
    uint64_t key;    /* its tcp_direction_key */
    int64_t time_ns; /* TIME_LIMIT if it has none */
    uint64_t packet;
    uint16_t origin;
    uint8_t line;
};

struct tcp_table;

/* `watermark_ns` is the owner's: no segment from before it is awaited any more. */
struct tcp_table *tcp_table_create(const int64_t *watermark_ns);
void tcp_table_free(struct tcp_table *table);

/* Both return a time before which no hole that is still open began, or INT64_MAX. */
int64_t tcp_table_feed(struct tcp_table *table, const struct tcp_segment *segment);
/* Gives up the holes that have been open since before `before_ns`. */
int64_t tcp_table_release(struct tcp_table *table, int64_t before_ns);
/* At the end of input. */
void tcp_table_finish(struct tcp_table *table);

/* The directions have the numbers from 0 to this, whether or not their reassemblies have been begun. */
size_t tcp_table_count(const struct tcp_table *table);
/* For its hooks, source and destination. */
const struct reassembly *tcp_table_at(const struct tcp_table *table, size_t direction);
/*
 * Saves or loads the direction that such a segment would be of; only its hooks, key and the flow of its layers are
 * read. Returns as tcp_table_feed does.
 */
int64_t tcp_table_carry(struct tcp_table *table, const struct tcp_segment *segment, struct snapshot *snapshot);

uint64_t flow_hash(const struct layers *layers, bool reversed);

static inline uint64_t tcp_direction_key(const struct layers *layers, uint16_t stream, bool reversed)
{
    return flow_hash(layers, reversed) + stream;
}
