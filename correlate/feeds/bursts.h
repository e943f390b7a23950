/*
 * One line's peaks of packets, messages and bits in sliding windows, and its microbursts. A line's packets come from
 * all agents, so one shard puts them in order of time and meters them.
 */
#pragma once

#include "correlate/feeds/findings.h"
#include "correlate/results/health.h"

/* Bytes in the high half and messages in the low, so that one subtraction serves both. */
typedef uint64_t burst_sums;

/* A packet on its way to the meter; there, with the sums of itself and all before it, which may wrap. */
struct burst_entry {
    int64_t time_ns;
    burst_sums sums;
};

enum { BURST_ENTRY_WORDS = sizeof(struct burst_entry) / sizeof(uint64_t) };

/*
 * A window that holds no more than the last `lookback` packets, where those add up to no more than `quiet`, has nothing
 * new to show. That test needs no search, and `lookback` adapts until it nearly always passes.
 */
struct burst_window {
    uint32_t lookback; /* at most `recent.packets` */
    burst_sums quiet;
    struct burst_peak recent;
};

struct burst_meter {
    ARRAY_OF(struct burst_entry) entries; /* in order of time. The first is in no window */
    size_t unmeasured;                    /* of the last entries */
    struct burst_window windows[BURST_WINDOWS];
    uint32_t limit_bytes; /* in the middle window */
    uint16_t stream;
    uint8_t line;
    uint64_t microbursts, capped_peaks;
    struct incident burst; /* the one going on, while its count is not 0 */
};

void burst_meter_init(struct burst_meter *meter, const struct stream_list *streams, size_t stream, size_t line);
void burst_meter_free(struct burst_meter *meter);
/* After a sweep and a read. Loads into a new meter. */
void burst_meter_carry(struct burst_meter *meter, struct snapshot *snapshot);
/* The packets are in order of time. If they are before the last ones, the windows start afresh. */
void burst_meter_add(struct burst_meter *meter, const struct burst_entry *packets, size_t count,
                     struct findings *findings);
/* Measures all that has been added, and reports a microburst that ended before `before_ns`. */
void burst_meter_sweep(struct burst_meter *meter, int64_t before_ns, struct findings *findings);
/* Adds its counters, and raises the `recent_peaks` to those since the last call. */
void burst_meter_read(struct burst_meter *meter, struct stream_health *health);
void burst_peak_raise(struct burst_peak *peak, const struct burst_peak *other);

static inline burst_sums burst_sums_of(uint32_t messages, uint32_t bytes)
{
    return (uint64_t)bytes << 32 | messages;
}
