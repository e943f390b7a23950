/* What the trader and the venue decide, and when they misbehave. The live programs and the simulator both follow it. */
#pragma once

#include <stdlib.h>
#include <string.h>

#include "examples/demo/demo.h"
#include "examples/demo/market.h"

enum { FIRST_ORDER_ID = 500000001, STALL_NS = 200000 };

static inline bool worth_trading(const struct quote *quote)
{
    return quote->shares >= 900;
}

/* For a fifth of each period, from a tenth of the way in, the risk check is slow for one symbol. */
static inline bool risk_check_stalls(const struct quote *quote, int64_t running_ns, int64_t period_ns)
{
    int64_t phase_ns = period_ns ? running_ns % period_ns : 0;
    return phase_ns > period_ns / 10 && phase_ns < 3 * period_ns / 10 && strcmp(quote->symbol, "DLTA") == 0;
}

/* How long the venue takes over an order, or -1 for the rare one that it never answers. */
static inline int64_t venue_delay_ns(uint64_t *seed)
{
    uint32_t luck = chance_below(seed, 2000);
    if (luck == 0)
        return -1;
    return 25000 + chance_below(seed, 10000) + (luck < 60 ? chance_below(seed, 120000) : 0);
}

static inline int64_t positive_ns(const char *text)
{
    char *end;
    long long duration_ns = strtoll(text, &end, 10);
    if (*end || duration_ns <= 0)
        errx(2, "'%s' is not a number of nanoseconds", text);
    return duration_ns;
}
