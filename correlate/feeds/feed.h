/* One decode agent's share of a stream's health, and of its channels', while it is being counted. */
#pragma once

#include "base/histogram.h"
#include "correlate/feeds/findings.h"
#include "correlate/feeds/route_log.h"
#include "correlate/results/health.h"

enum { OWN_DROPS_REMEMBERED = 64 };

/* What all the feeds of one agent share. */
struct feed_context {
    int64_t lateness_ns;
    struct findings *findings; /* of the round in hand */
    int64_t first_ns;          /* of event time, or TIME_NONE */
    int64_t head_until_ns;     /* `lateness` after that, or INT64_MAX */
    int64_t swept_ns;          /* when the channels last were */
    struct incident own_drops[OWN_DROPS_REMEMBERED];
    size_t own_drop_count;
    int64_t dropping_since_ns[MAX_AGENTS]; /* by receiver, while a drop of its own still grows; else INT64_MAX */
    size_t receiver_count;
};

struct channel_line {
    uint64_t packets;
    struct line_counters counters;
    uint64_t lead_count;
    int64_t lead_min_ns, lead_max_ns, lead_sum_ns;
};

/* The evidence that a channel is the same as one on another line. */
struct pairing_vote {
    struct channel *with;
    uint64_t serial; /* that `with` had */
    uint32_t count;
    int64_t since_ns;
};

struct channel {
    struct feed *feed;
    struct sequence *sequence; /* of its latest datagram. NULL while anything about the two is undecided */
    uint64_t serial;
    uint8_t line_bits;     /* the lines that it is known on */
    uint8_t expected_bits; /* those that its gaps are counted for */
    bool is_pairing;       /* other lines' destinations may yet prove to be this channel */
    bool is_settled;       /* its numbers go to its sequences, and no longer to `waiting` */
    bool is_listed, stale;
    int64_t last_ns;
    struct channel_counters counters;
    struct channel_line lines[MAX_LINES];

    char name[NAME_BYTES]; /* empty until it is settled */
    struct ip_endpoint destinations[MAX_LINES];
    struct route_log routes;       /* only where a step reads them */
    int64_t watched_ns;            /* when a new config added it, or TIME_NONE */
    int64_t paused_ns, resumed_ns; /* a silence that ended before a sweep could notice it, or both 0 */

    /* For pairing. */
    struct channel *same_as; /* once it has become part of another, which then had the serial below */
    uint64_t same_as_serial;
    int64_t began_ns, first_message_ns;
    uint8_t own_line; /* of the destination that it was made for */
    bool is_watched, has_matched;
    bool is_assumed;      /* to be part of `same_as`, with no evidence in their bytes */
    bool was_assumed;     /* to have such a part, until that was undone */
    uint8_t looks;        /* how often it has looked around */
    uint8_t vacated_bits; /* lines that are out of `line_bits` for now, since they may have moved */
    int64_t looked_ns, vacated_ns;
    struct pairing_vote votes[MAX_LINES];
    ARRAY_OF(struct waiting_numbers) waiting;
};

struct feed {
    struct feed_context *context;
    const struct stream_settings *settings;
    uint16_t index;
    uint64_t silence_ns; /* its `stale_after`, or else longer than any */
    struct feed_counters counters;
    struct line_counters lines[MAX_LINES];
    struct histogram *leads[MAX_LINES], *time_to_fill; /* since they were last read; NULL until there is a value */
    struct channel **named;                            /* for `channels`; NULL for those of other agents */
    struct channel unnamed; /* takes what is of no channel: a tap's runs, raw packets, and forgotten channels' gaps */
    size_t listed_count;    /* of the channels that were found, not named */
    bool pairs;             /* it has several lines, and no `channels` */
    /* For pairing: how many destinations each line has shown, and its first. */
    uint32_t destination_counts[MAX_LINES];
    struct channel *first_destinations[MAX_LINES];
};

/* Adds to a counter that both a channel and its feed have. */
#define CHANNEL_COUNT(channel, counter, amount)       \
    do {                                              \
        const uint64_t amount_ = (amount);            \
        (channel)->counters.counter += amount_;       \
        (channel)->feed->counters.counter += amount_; \
    } while (0)

#define CHANNEL_LINE_COUNT(channel, line, counter, amount)  \
    do {                                                    \
        const uint64_t amount_ = (amount);                  \
        (channel)->lines[line].counters.counter += amount_; \
        (channel)->feed->lines[line].counter += amount_;    \
    } while (0)

/* Gives the incident its stream and channel, and adds it to the findings. */
void channel_report(const struct channel *channel, struct incident incident);
/* For a time that is before the channel's last, or long after it. */
void channel_hear_out_of_step(struct channel *channel, int64_t time_ns);
/* Whether this appliance was dropping packets at some time in the span. */
bool feed_dropped_between(const struct feed_context *context, int64_t begin_ns, int64_t end_ns);

static inline void feed_context_set_start(struct feed_context *context, int64_t first_ns)
{
    context->first_ns = first_ns;
    context->head_until_ns = first_ns == TIME_NONE ? INT64_MAX : first_ns + context->lateness_ns;
}

static inline void feed_measure(struct histogram **histogram, int64_t value_ns)
{
    if (UNLIKELY(!*histogram))
        *histogram = must_calloc(1, sizeof **histogram);
    histogram_add(*histogram, value_ns);
}

/* `b` may be NULL. Two that have each vacated a line were whole channels before, and stay apart. */
static inline bool channel_can_pair(const struct channel *a, const struct channel *b)
{
    return b && a != b && a->is_pairing && b->is_pairing && a->feed == b->feed && !(a->line_bits & b->line_bits) &&
           !(a->vacated_bits && b->vacated_bits);
}

/* The channel that it has become part of, or itself. NULL if that one has been forgotten. */
static inline struct channel *channel_resolve(struct channel *channel)
{
    while (channel && UNLIKELY(channel->same_as))
        channel = channel->same_as->serial == channel->same_as_serial ? channel->same_as : NULL;
    return channel;
}

static inline void channel_measure_lead(struct channel *channel, size_t line, int64_t lead_ns)
{
    struct channel_line *figures = &channel->lines[line];
    figures->lead_count++;
    figures->lead_min_ns = min_ns(figures->lead_min_ns, lead_ns);
    figures->lead_max_ns = max_ns(figures->lead_max_ns, lead_ns);
    figures->lead_sum_ns = (int64_t)((uint64_t)figures->lead_sum_ns + (uint64_t)lead_ns);
    feed_measure(&channel->feed->leads[line], lead_ns);
}

static inline void channel_hear(struct channel *channel, int64_t time_ns)
{
    if (LIKELY((uint64_t)time_ns - channel->last_ns <= channel->feed->silence_ns))
        channel->last_ns = time_ns;
    else
        channel_hear_out_of_step(channel, time_ns);
}
