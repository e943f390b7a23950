/* One line's peaks of packets, messages and bits in sliding windows, and its microbursts. */
#pragma once

#include "correlate/feeds/feed.h"

/* Bytes in the high half and messages in the low, so that one subtraction serves both. */
typedef uint64_t burst_sums;

struct burst_entry {
    int64_t time_ns;
    burst_sums sums; /* of this packet and all before it. They may wrap */
};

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
    struct burst_entry *ring;    /* the latest packets, in order of time */
    uint32_t mask, newest, gone; /* the packets up to `gone` are in no window */
    struct burst_window windows[BURST_WINDOWS];
    uint32_t limit_bytes; /* in the middle window */
    uint8_t line;
    struct incident burst; /* the one going on, while its count is not 0 */
};

void burst_meter_init(struct burst_meter *meter, const struct stream_settings *stream, uint8_t line);
void burst_meter_free(struct burst_meter *meter);
/* Raises `peaks` to those since the last call. */
void burst_meter_read(struct burst_meter *meter, struct burst_peak peaks[BURST_WINDOWS]);
/* Reports a microburst that ended before `before_ns`. */
void burst_meter_sweep(struct burst_meter *meter, struct feed *feed, int64_t before_ns);

void burst_peak_raise(struct burst_peak *peak, const struct burst_peak *other);

/* The rare parts of burst_meter_add. */
void burst_meter_insert(struct burst_meter *meter, struct feed *feed, int64_t time_ns, burst_sums packet);
void burst_meter_measure(struct burst_meter *meter, struct feed *feed, uint32_t last);

static inline burst_sums burst_sums_of(uint32_t messages, uint32_t bytes)
{
    return (uint64_t)bytes << 32 | messages;
}

/* Whether one of the windows in [first, end) that ends with `entry`, which is packet `last`, has to be measured. */
static inline bool burst_meter_doubts(const struct burst_meter *meter, size_t first, size_t end, uint32_t last,
                                      struct burst_entry entry)
{
    int64_t spare_ns = 0;
    burst_sums spare = 0;
#pragma GCC unroll 3
    for (size_t i = first; i < end; i++) {
        const struct burst_entry *before = &meter->ring[(last - meter->windows[i].lookback) & meter->mask];
        spare_ns |= entry.time_ns - burst_window_ns(i) - before->time_ns;
        spare |= meter->windows[i].quiet - entry.sums + before->sums;
    }
    return (spare_ns | (int64_t)spare) < 0 || (int32_t)spare < 0;
}

static inline __attribute__((always_inline)) void burst_meter_add(struct burst_meter *meter, struct feed *feed,
                                                                  int64_t time_ns, uint32_t messages, uint32_t bytes)
{
    const struct burst_entry *previous = &meter->ring[meter->newest & meter->mask];
    if (UNLIKELY(time_ns < previous->time_ns)) {
        burst_meter_insert(meter, feed, time_ns, burst_sums_of(messages, bytes));
        return;
    }
    const struct burst_entry entry = {time_ns, previous->sums + burst_sums_of(messages, bytes)};
    const uint32_t last = ++meter->newest;
    meter->ring[last & meter->mask] = entry;
    if (UNLIKELY(burst_meter_doubts(meter, 0, BURST_WINDOWS, last, entry)))
        burst_meter_measure(meter, feed, last);
}
