/* The one place where datagrams are judged to be copies or not. It keeps their channels' health. One agent's. */
#pragma once

#include "collector/protocols/codec.h"
#include "correlate/feeds/contents.h"
#include "correlate/feeds/pairing.h"
#include "correlate/feeds/senders.h"

struct arbiter {
    struct feed_context context;
    struct channels channels;
    struct sequences sequences;
    struct contents contents;
    struct pairing pairing;
    struct senders senders;
    verdict_list verdicts; /* on the latest datagram. They end at messages, and there is at least one */
    verdict_list by_number;
    size_t feed_count;
    struct feed *feeds; /* by stream */
};

/* A datagram that is being judged. */
struct datagram {
    const struct arrival *arrival;
    struct feed *feed;
    struct codec *codec;
    struct unit *unit; /* ready to be split. It is left whole if it is plainly all copies */
    bool is_split;
    struct channel *channel; /* from arbiter_find_channel. The arbiter may find that it is part of another */
    uint32_t messages;       /* set by the arbiter */
};

/* It has none of the streams' named channels until they are added to its `channels`. */
void arbiter_init(struct arbiter *arbiter, const struct stream_list *streams, int64_t lateness_ns, size_t agent,
                  size_t receiver_count, const struct origin_table *origins);
void arbiter_free(struct arbiter *arbiter);
/* For a destination that has none. */
struct channel *arbiter_add_channel(struct arbiter *arbiter, struct feed *feed, const struct arrival *arrival);
/* For a datagram that has a time, or a tap's. */
void arbiter_judge(struct arbiter *arbiter, struct datagram *datagram);
/* Learns of the packets that a receiver has dropped. */
void arbiter_see_drops(struct arbiter *arbiter, size_t receiver, const struct reception *reception);
/* Event time has come to a checkpoint. */
void arbiter_advance(struct arbiter *arbiter, int64_t now_ns);
/* At the end of input, or of a clock. `now_ns` may be TIME_NONE. */
void arbiter_end_clock(struct arbiter *arbiter, int64_t now_ns);

static inline struct channel *arbiter_find_channel(struct arbiter *arbiter, struct feed *feed,
                                                   const struct arrival *arrival, bool has_channels)
{
    if (arrival->channel != NO_CHANNEL)
        return feed->named[arrival->channel];
    if (!has_channels)
        return &feed->unnamed;
    return channels_find(&arbiter->channels, arrival) ?: arbiter_add_channel(arbiter, feed, arrival);
}

static inline void datagram_split(struct datagram *datagram)
{
    if (!datagram->is_split)
        datagram->codec->split(datagram->codec, datagram->unit);
    datagram->is_split = true;
}
