/*
 * The first stage: peels each packet, finds its streams and channels, reads its time, and gives it to the decode agent
 * that its channel, connection or tap run belongs to. It keeps event time for its sources. One thread.
 *
 * Later stages hear of event time only at checkpoints, which depend on the packets alone. That is why the results are
 * the same however the work is spread.
 */
#pragma once

#include "base/array.h"
#include "base/buffer.h"
#include "base/incident.h"
#include "base/origin.h"
#include "collector/decode/stream_settings.h"
#include "collector/source.h"

enum arrival_flag {
    ARRIVAL_COARSE = 1, /* stamped at poll time */
    ARRIVAL_UNTIMED = 2,
    ARRIVAL_WRONG_TRANSPORT = 4,
    ARRIVAL_SHED = 8, /* there is no room for its events */
};

/* One packet of one stream. */
struct arrival {
    struct layers layers;
    int64_t time_ns;      /* of the packet, after `offset`. TIME_LIMIT if it is untimed, which no maximum hides */
    int64_t watermark_ns; /* an event before this is late */
    int64_t now_ns;       /* for a tap datagram: the freshest event time known before it, or 0 */
    int64_t heard_ns;     /* for a tap datagram: when it came, in event time; or 0 */
    uint64_t packet;      /* its number, from 0, in the order received */
    uint32_t wire_bytes;
    uint16_t stream, channel; /* an index in the stream's `channels`, or NO_CHANNEL */
    uint16_t origin;
    uint8_t line, flags;
    uint8_t lead; /* for a tap datagram: its tap_lead */
};

/* Starts as `{0}`. */
struct arrivals {
    ARRAY_OF(struct arrival) list;
    struct buffer bytes; /* their IP packets, one after the other, if they were copied for another thread */
};

/* Points arrivals that were copied at their copies. */
void arrivals_find_bytes(struct arrivals *arrivals);

/* received = the sum of the layer counters + unmatched + matched. */
#define PACKET_COUNTERS(X)                                                                  \
    X(received, "Packets handed to decoding")                                               \
    X(unmatched, "IP packets that no stream took")                                          \
    X(matched, "Packets that at least one stream took")                                     \
    X(shed_packets, "Matched packets that were dropped because decoding could not keep up") \
    X(clock_steps, "Times that event time went back for good, which closes all journeys")
DECLARE_COUNTERS(packet, PACKET_COUNTERS)

/* A stretch of time in which a stream was never silent for half of its `stale_after`. */
struct heard_span {
    int64_t first_ns, last_ns;
    int64_t progress_ns; /* when it began */
    uint16_t stream;
    bool repeated; /* it has more than one packet */
};

/* How far from a span's last packet another may be, and still be of that span. */
static inline int64_t heard_reach_ns(const struct stream_settings *stream)
{
    return (stream->stale_after_ns ?: 60 * NS_PER_S) / 2 + 1;
}

/* What a receiver has learnt since it was last read. Starts as `{0}`. */
struct reception {
    int64_t progress_ns;   /* at the latest checkpoint, or TIME_NONE */
    bool progress_is_sure; /* it rests on more than a few packets */
    bool ends_clock;       /* event time starts afresh after this */
    ARRAY_OF(struct heard_span) heard;
    ARRAY_OF(struct incident) own_drops; /* that have ended */
    struct incident growing_drop;        /* while its count is not 0 */
    /* Since the start. */
    int64_t first_packet_ns, last_packet_ns; /* when they were captured; 0 before any */
    struct packet_counters packets;
    struct layer_counters layers;
};

void reception_free(struct reception *reception);

/* What the receiver has to know of a stream's codec. */
struct stream_traits {
    bool runs_on_tcp, per_packet;
    bool spans_connections; /* so all of the stream has to meet one codec */
};

struct receiver_options {
    const struct stream_list *streams;
    const struct stream_traits *traits; /* for each stream; copied */
    int64_t lateness_ns;
    struct origin_table *origins;
    size_t agent_count;
    size_t own_agent; /* the one on the receiver's thread, whose packets are not copied; or `agent_count` */
    bool second_agent_has_tcp;
    bool has_minor_checkpoints;
};

/*
 * Where packets are sparse, a round for every checkpoint would cost more than they do. Within a second, such
 * checkpoints are minor: only the agents hear of them.
 */
struct minor_checkpoint {
    uint64_t packets; /* how many came before it */
    int64_t progress_ns;
};

struct receiver;

struct receiver *receiver_create(const struct receiver_options *options, struct error *err);
/* Takes NULL. */
void receiver_free(struct receiver *receiver);
/* Which agent has an entry of a stream's `channels`. */
size_t channel_agent(const struct stream_traits *traits, size_t stream, size_t channel, size_t agent_count,
                     bool second_agent_has_tcp);

/* Where agents share out a stream, this much of a run, or of a connection's or a destination's key, chooses one. */
static inline uint16_t agent_share(uint64_t key)
{
    return key * UINT64_C(0x9E3779B97F4A7C15) >> 48;
}

/* The same in both directions. */
static inline uint64_t connection_key(const struct layers *layers)
{
    const uint8_t *ends = layers->addresses + layers->address_bytes - 4;
    return (uint64_t)(load_le32(ends) ^ load_le32(ends + layers->address_bytes)) << 16 |
           (layers->source_port ^ layers->destination_port);
}

/* Which agent gets the TCP segments, or else the datagrams, of that share of a stream. Not for an entry of `channels`.
 */
size_t receiver_agent_of(const struct receiver *receiver, size_t stream, bool of_segments, uint16_t share);
/* Between a receiver_read and the next packet. Loads into a new receiver. */
void receiver_carry(struct receiver *receiver, struct snapshot *snapshot);

/*
 * Returns how many of the packets it took: none past a checkpoint, and else at least one. `to` has a list for each
 * agent. What goes to the receiver's own agent is valid until the next call. With `is_shedding`, that is flagged, and
 * what would go to other agents is dropped.
 */
size_t receiver_take(struct receiver *receiver, const struct packet *packets, size_t count, struct arrivals *to,
                     bool is_shedding);
/* After each receiver_take, with `has_minor_checkpoints`. If it is at one, it gives that and goes on. */
bool receiver_pass_minor(struct receiver *receiver, struct minor_checkpoint *checkpoint);
/* Whether it has reached a checkpoint since it was last read. */
bool receiver_is_at_checkpoint(const struct receiver *receiver);
/* At the end of input, before the last read. */
void receiver_finish(struct receiver *receiver);
void receiver_read(struct receiver *receiver, struct reception *reception);
/* How far event time has come, or TIME_NONE. */
int64_t receiver_progress_ns(const struct receiver *receiver);
/* The same, but before that is known, what the first packets say. Evidence files packets under it. */
int64_t receiver_likely_time_ns(const struct receiver *receiver);

/* For live capture. */

/* When a source's status was read. */
struct source_look {
    int64_t steady_ns;
    int64_t position_ns; /* on the steady clock: the receiver has had all that arrived before this */
    /* The other receivers' event time, or TIME_NONE. A port counts the drops of all its queues, even on a silent one.
     */
    int64_t others_ns;
};

/* Names a source's clock and its error, and notices the packets that it has dropped. Call it often. */
void receiver_see_source(struct receiver *receiver, size_t source, const struct source_status *status,
                         struct source_look look);
/* Lets event time follow the position, as in a source_look, while no packet advances it. */
void receiver_pass_time(struct receiver *receiver, int64_t position_ns);
/*
 * For packets that waited through a stall and were only then stamped. Their order is unknown, so event time stands
 * still while `any_are_left`. The next packets waited for up to `waited_ns`, which is our own loss if that stamp is
 * their time.
 */
void receiver_expect_stale_stamps(struct receiver *receiver, bool any_are_left, int64_t waited_ns);
/* The time of the last packet or mark, or 0. */
int64_t receiver_latest_ns(const struct receiver *receiver);
