/* The latest results, in bounded memory, so that the screens need no database for them. Thread-safe. */
#pragma once

#include "correlate/results/config_change.h"
#include "correlate/results/results.h"
#include "web/history/shelf.h"

enum { LIVE_SECONDS = 10 };

/* The payloads, and their tags. */
enum shelf_kind {
    SHELF_INTERVALS, /* struct interval; the path's index. A late one's record ends with the second in which it came */
    SHELF_JOURNEYS,  /* struct picked_journey; the path's index */
    SHELF_INCIDENTS, /* struct incident; 0 */
    SHELF_CLOCKS,    /* struct clock_health; 0 */
    SHELVES
};

/* Octave 0 has the negative latencies, 1 those below 2^FIRST_OCTAVE_BITS ns, each later one up to twice as much. */
enum { FIRST_OCTAVE_BITS = 7, OCTAVES = 30 };

static inline size_t octave_of(int bucket)
{
    /* Buckets 0 to 127 hold 0 to 127 ns, and each further 128 of them hold one doubling. */
    size_t octave = bucket < 0 ? 0 : 1 + (size_t)bucket / 128;
    return octave < OCTAVES ? octave : OCTAVES - 1;
}

/* Since the start. */
struct hop_totals {
    uint64_t count;
    double sum_ns;
    uint64_t octaves[OCTAVES]; /* the last has all the rest */
};

/* How things stood at the engine's latest report. */
struct glance {
    struct health health;
    int64_t settled_ns;        /* the seconds that end by then lack only late journeys */
    int64_t first_ns, last_ns; /* the first and last seconds in which a journey started, or TIME_NONE */
    int64_t began_ns;          /* the event time of the first report, or TIME_NONE */
    int64_t stepped_ns;        /* that of the first since the clock last stepped, or TIME_NONE */
    size_t clock_steps;
    int64_t ahead_ns; /* how far the system's clock was set back with no traffic to make event time follow */
    int64_t heard_ns; /* by the steady clock */
    double packet_rate, *message_rates; /* over the last LIVE_SECONDS; for each stream */
    const struct hop_totals **totals;   /* for each path: its hops, and then the total */
};

struct recent;

struct recent *recent_create(const struct stream_list *streams, const struct path_list *paths, int64_t limit_bytes);
/* Takes NULL. */
void recent_free(struct recent *recent);
struct results_sink recent_sink(struct recent *recent);
/* While no other thread uses it. */
void recent_follow(struct recent *recent, const struct config_change *change);

/* A record that holds a glance, for the caller to release. Before the first report it has counted nothing. */
struct record *recent_glance(struct recent *recent);
/* The end of the newest second that any path has given, which can be before a glance tells of it. */
int64_t recent_newest_ns(struct recent *recent);
struct shelf *recent_shelf(struct recent *recent, enum shelf_kind kind);
/* Up to this instant, the path may have had intervals that memory lacks: for room, or before a reload brought it. */
int64_t recent_dropped_until(struct recent *recent, size_t path_index);
