/* Everything counted since the start, as the engine reports it each second. Arrays follow the config's order. */
#pragma once

#include <cJSON.h>

#include "base/histogram.h"
#include "collector/decode/receiver.h"
#include "collector/source.h"
#include "collector/stream_counters.h"
#include "correlate/stitch/journey.h"

struct latency_summary {
    uint64_t count; /* the rest means nothing when this is 0 */
    int64_t min_ns, p50_ns, p90_ns, p99_ns, p999_ns, max_ns;
};

/* Of two histograms together. `b` may be NULL, or both. */
struct latency_summary latency_summary_of(const struct histogram *a, const struct histogram *b);
/* Adds its members to the object. */
void latency_summary_to_json(cJSON *object, const struct latency_summary *latency);

/* A stream's decoded = messages + copies + shed. */
#define FEED_COUNTERS(X)                                                                                   \
    X(messages, "Messages, without copies")                                                                \
    X(copies, "Messages dropped as copies")                                                                \
    X(shed, "Messages dropped because correlation could not keep up")                                      \
    X(heartbeats, "Datagrams with no message")                                                             \
    X(gaps, "Gaps in the sequence that no line filled")                                                    \
    X(missing, "Sequence numbers that no line brought")                                                    \
    X(filled_gaps, "Gaps that were filled later")                                                          \
    X(restarts, "Times that the sequence started again")                                                   \
    X(resends, "Times that old numbers came again and the sequence then went on")                          \
    X(stale_periods, "Silences longer than stale_after")                                                   \
    X(microbursts, "Bursts above the stream's microburst rate")                                            \
    X(ring_drops, "Marks that tapped threads dropped at a full ring")                                      \
    X(own_missing, "Sequence numbers that went missing while this appliance was dropping packets")         \
    X(unlisted_channels, "Destinations that have no health of their own, because the stream has too many") \
    X(evicted_channels, "Destinations forgotten because their table was full")                             \
    X(forgotten_contents,                                                                                  \
      "Datagrams or messages forgotten while they could still have copies, because their table was full")  \
    X(evicted_sequences, "Sequences forgotten because their table was full")                               \
    X(unlisted_incidents, "Incidents that were summarised, because their second had too many")             \
    X(evicted_senders, "Senders that left the list because it was full")                                   \
    X(evicted_threads, "Tapped threads forgotten because their table was full")                            \
    X(capped_peaks, "Times that a burst window held more packets than can be metered")
DECLARE_COUNTERS(feed, FEED_COUNTERS)

#define LINE_COUNTERS(X)                                      \
    X(first, "Sequence numbers that this line brought first") \
    X(gaps, "Gaps on this line")                              \
    X(missing, "Sequence numbers that this line did not bring")
DECLARE_COUNTERS(line, LINE_COUNTERS)

/* In a series of files, earlier copies may take away more of `first` than this file gave. The stored sum needs that. */
static inline struct line_counters line_counters_to_show(struct line_counters counters)
{
    counters.first = (int64_t)counters.first < 0 ? 0 : counters.first;
    return counters;
}

struct line_health {
    struct line_counters counters;
    struct latency_summary lead; /* the first line's time minus its own, for every datagram that both brought */
};

enum { BURST_WINDOWS = 3 };

static inline int64_t burst_window_ns(size_t window)
{
    return window == 0 ? 10 * NS_PER_US : window == 1 ? 100 * NS_PER_US : NS_PER_MS;
}

/* The most that any one sliding window held. All zero where the stamps are too coarse to show that window. */
struct burst_peak {
    uint64_t packets, messages, bits;
};

struct stream_health {
    struct stream_counters decoding;
    struct feed_counters feed;
    struct line_health lines[MAX_LINES];
    struct latency_summary time_to_fill;
    struct burst_peak peaks[BURST_WINDOWS];        /* since the start */
    struct burst_peak recent_peaks[BURST_WINDOWS]; /* since the previous `health` */
    int64_t last_ns;                               /* its latest event or heartbeat, or TIME_NONE */
    bool stale, coarse;
};

#define CHANNEL_COUNTERS(X)                                                       \
    X(packets, "Datagrams, on all lines")                                         \
    X(messages, "Messages, without copies")                                       \
    X(copies, "Messages dropped as copies")                                       \
    X(gaps, "Gaps in the sequence that no line filled")                           \
    X(missing, "Sequence numbers that no line brought")                           \
    X(filled_gaps, "Gaps that were filled later")                                 \
    X(restarts, "Times that the sequence started again")                          \
    X(resends, "Times that old numbers came again and the sequence then went on") \
    X(stale_periods, "Silences longer than stale_after")                          \
    X(own_missing, "Sequence numbers that went missing while this appliance was dropping packets")
DECLARE_COUNTERS(channel, CHANNEL_COUNTERS)

struct channel_line_health {
    char address[NAME_BYTES]; /* its destination, as ADDRESS:PORT. Empty if the channel is not known on this line */
    uint64_t packets;
    struct line_counters counters;
    /* As a line's `lead`. The last three mean nothing while the count is 0. */
    uint64_t lead_count;
    int64_t lead_min_ns, lead_max_ns, lead_sum_ns;
};

/*
 * One channel of a stream of datagrams: an entry of `channels`, or else a destination with those that it was paired
 * with. A channel's name and stream tell it apart from one health to the next. Its counters only rise, but for a
 * line's `first`, which an earlier copy can take away. One that is forgotten and comes back starts from 0 with a new
 * `serial`.
 */
struct channel_health {
    char name[NAME_BYTES]; /* from the config, or else its address on its first line */
    uint64_t serial;
    uint16_t stream;
    bool stale;
    int64_t last_ns; /* its latest datagram, or TIME_NONE */
    struct channel_counters counters;
    struct channel_line_health lines[MAX_LINES]; /* as many as the stream's line_count */
};

/* events = joined + duplicates + orphans + late + evicted + waiting. */
#define PATH_COUNTERS(X)                                                                               \
    X(events, "Messages that matched a step")                                                          \
    X(joined, "Events that opened or joined a journey")                                                \
    X(duplicates, "Events at a step that their journey had already passed")                            \
    X(orphans, "Events that joined no journey")                                                        \
    X(late, "Events that came more than lateness behind the others, and could not be joined")          \
    X(missed, "Events that a journey lacks because they came too late, or their sender was not heard") \
    X(evicted, "Events dropped because too many were waiting")                                         \
    X(without_id, "Messages of a step's type whose ID was absent or too long")                         \
    X(closed_early, "Journeys closed before their timeout because too many were open")                 \
    X(forgotten, "Complete journeys forgotten before their timeout, so that later events are orphans") \
    X(kept, "Journeys chosen for storing")                                                             \
    X(doubtful_reasons, "Journeys that read no_reply, though a limit may have hidden the loss that explains them")
DECLARE_COUNTERS(path, PATH_COUNTERS)

struct hop_health {
    struct latency_summary latency;
    bool coarse;
    int64_t error_ns; /* the largest error bar, or ERROR_UNKNOWN */
    uint64_t negative_on_one_clock;
};

struct step_health {
    uint64_t events;
    int64_t latest_ns;       /* about when its latest event was */
    struct origin origin;    /* of its latest event */
    uint64_t strays;         /* events that were orphans, late or evicted */
    uint64_t matched;        /* events that opened or joined a journey, or were duplicates */
    uint64_t unmatched;      /* with `match: last_before`: the orphans that had nothing to follow */
    int64_t stray_offset_ns; /* how long after their ID was given most of those came; 0 if that is unknown */
};

/* Of a `last_before` step's events that have had their turn. */
static inline double step_unmatched_share(const struct step_health *step)
{
    return step->unmatched ? (double)step->unmatched / (double)(step->matched + step->unmatched) : 0;
}

struct path_health {
    struct path_counters counters;
    uint64_t waiting, open; /* events and journeys, now */
    int64_t open_since_ns;  /* no journey that is still to come late started before this; 0 if there is none */
    bool has_odd_marks;     /* lately, from a host whose clock is wrong or whose marks are delayed */
    unsigned values_seen;   /* a bit for each dimension or field that has had a value */
    uint64_t statuses[STATUSES], reasons[REASONS];
    struct step_health steps[MAX_STEPS];
    struct hop_health hops[MAX_STEPS]; /* then the total */
};

/* Takes in the start of a journey that is still to come late, or INT64_MAX. */
static inline void path_health_see_late(struct path_health *health, int64_t start_ns)
{
    if (start_ns != INT64_MAX && (!health->open_since_ns || start_ns < health->open_since_ns))
        health->open_since_ns = start_ns;
}

/* One run of one tapped process. */
struct sender_health {
    char host[NAME_BYTES], process[NAME_BYTES], build[NAME_BYTES];
    uint64_t run;
    uint64_t first_packet; /* its number among its receiver's */
    uint32_t pid;
    uint16_t stream;
    bool system_counter;           /* its marks are timed with clock_gettime, for want of a usable TSC */
    bool ended;                    /* the process has exited, so its silence is no fault */
    int64_t clock_error_ns;        /* or ERROR_UNKNOWN */
    int64_t last_heard_ns;         /* on the same scale as the health's time_ns */
    int64_t paused_ns, resumed_ns; /* its latest silence of over a second that has ended; both 0 if none */
    uint64_t datagrams, marks, ring_drops, lost_datagrams;
};

/* What causality says of a tap host's clock minus the wire's. */
struct clock_health {
    char host[NAME_BYTES];
    bool has_low, has_high;
    int64_t low_ns, high_ns; /* over the last ten seconds that had any bound */
    bool fault;              /* that interval excludes zero or is empty, or the clock is plainly wrong */
    uint64_t faults;         /* how often a fault began */
    int64_t correction_ns;   /* now being added to its marks */
    int64_t apparent_ns;     /* its offset, if the latest fault was large enough to show it; or 0 */
    /* The bounds from the ten seconds just past, however quiet those were. INT64_MIN and INT64_MAX: none. */
    int64_t recent_low_ns, recent_high_ns;
};

struct health {
    int64_t time_ns; /* how far event time has come. Live, before any event: the system's time */
    int64_t first_packet_ns, last_packet_ns; /* when this engine's were captured; 0 before any */
    const struct stream_list *stream_settings;
    const struct path_list *path_settings;
    const struct origin_table *origins; /* not for a copy that outlives the call to the sink */
    size_t source_count, sender_count, clock_count, channel_count;
    struct source_status sources[MAX_SOURCES];
    struct packet_counters packets;
    struct layer_counters layers;
    struct stream_health *streams;
    struct path_health *paths;
    struct sender_health *senders;   /* room for MAX_SENDERS, but in a copy */
    struct clock_health *clocks;     /* room for MAX_HOSTS, but in a copy */
    struct channel_health *channels; /* by stream, and then by name */
};

/* With nothing counted. The settings must outlive it. */
void health_init(struct health *health, const struct stream_list *streams, const struct path_list *paths);
/* Not for a copy. */
void health_free(struct health *health);
/* The room that a copy's arrays need. */
size_t health_copy_bytes(const struct health *health);
/* `room` is aligned as malloc's is, and the copy lasts as long as it does. */
struct health health_copy(const struct health *health, void *room);

/* Adds `matched`, `unmatched` and `unmatched_share`, which are null but for a step with `match: last_before`. */
void step_matches_to_json(cJSON *object, const struct step_settings *settings, const struct step_health *step);
/* The share of all sequence numbers that the line brought first. */
double line_win_rate(const struct stream_health *stream, size_t line);
/* The body of `analyze --json` and of /api/v1/summary. */
cJSON *health_to_json(const struct health *health);
