/* How badly a channel fares, so that the screens and `analyze` rank channels alike. */
#pragma once

#include "correlate/results/health.h"

enum { CHANNEL_TROUBLES = 7 };

/* The gravest kind comes first, and any amount of one outweighs all that follow. */
struct channel_trouble {
    uint64_t amounts[CHANNEL_TROUBLES];
};

/* `line_missing` is the sum over its lines. */
static inline struct channel_trouble channel_trouble_of(bool stale, const struct channel_counters *counters,
                                                        uint64_t line_missing)
{
    return (struct channel_trouble){{stale, counters->missing + counters->own_missing, !counters->packets,
                                     counters->stale_periods, counters->filled_gaps, line_missing, counters->restarts}};
}

/* Above 0 if `a` is worse. */
static inline int channel_trouble_compare(const struct channel_trouble *a, const struct channel_trouble *b)
{
    for (size_t i = 0; i < CHANNEL_TROUBLES; i++)
        if (a->amounts[i] != b->amounts[i])
            return a->amounts[i] > b->amounts[i] ? 1 : -1;
    return 0;
}

static inline bool channel_has_trouble(const struct channel_trouble *trouble)
{
    return channel_trouble_compare(trouble, &(struct channel_trouble){0}) > 0;
}
