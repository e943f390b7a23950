/* Made-up results of one five-step path, given to a sink as the engine would give them. */
#pragma once

#include <stdio.h>

#include "correlate/results/results.h"

struct planted_options {
    bool wild;         /* every kind of journey, ID and origin; otherwise mostly filtered ticks, numbered in order */
    size_t dimensions; /* up to two: Symbol and build */
    size_t symbols;    /* so many plain ones, in place of a few awkward ones */
    bool fields;       /* Account, OrderQty, Price and Reference, which no two journeys share */
    enum keep keep;
    size_t channels; /* of the stream, which then has the lines a and b */
    uint64_t seed, first_id;
    FILE *truth; /* a line of JSON for each journey, or NULL */
};

struct planted;

struct planted *planted_create(const struct planted_options *options);
void planted_free(struct planted *planted);
const struct stream_list *planted_streams(const struct planted *planted);
const struct path_list *planted_paths(const struct planted *planted);
/* Journeys alone, as in a second that is not over. */
void planted_journeys(struct planted *planted, const struct results_sink *sink, int64_t second, size_t count);
/* A health alone, as that second begins. */
void planted_idle(struct planted *planted, const struct results_sink *sink, int64_t second);
/* More of an old second: its journeys and interval. */
void planted_late(struct planted *planted, const struct results_sink *sink, int64_t second, size_t count);
/* One second's journeys, interval and health. */
void planted_second(struct planted *planted, const struct results_sink *sink, int64_t second, size_t count);
