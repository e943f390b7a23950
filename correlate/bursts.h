/* One line's peaks of packets, messages and bits in sliding windows, and its microbursts. */
#pragma once

#include "correlate/feed.h"

/* A packet, and what all those before it add up to. The sums may wrap. */
struct burst_entry {
    int64_t time_ns;
    uint32_t messages_before, bytes_before;
};

/* Sums since the start. They may wrap. */
struct burst_sums {
    uint32_t packets, messages, bytes;
};

struct burst_window {
    uint32_t tail;           /* no later than the window's first packet: it is moved only when that matters */
    struct burst_sums quiet; /* until the meter's sums pass these, it cannot hold more than is known */
    struct burst_peak recent;
};

struct burst_meter {
    struct burst_entry *ring;
    uint32_t mask, head, oldest; /* `oldest` is no later than any tail */
    uint32_t messages, bytes;
    struct burst_sums quiet; /* the least of the windows' */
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
void burst_meter_insert(struct burst_meter *meter, int64_t time_ns, uint32_t messages, uint32_t bytes);
void burst_meter_measure(struct burst_meter *meter, struct feed *feed);

static inline bool burst_meter_has_passed(const struct burst_meter *meter, const struct burst_sums *quiet)
{
    return (int32_t)((quiet->packets - meter->head) | (quiet->messages - meter->messages) |
                     (quiet->bytes - meter->bytes)) < 0;
}

static inline void burst_meter_add(struct burst_meter *meter, struct feed *feed, int64_t time_ns, uint32_t messages,
                                   uint32_t bytes)
{
    if (UNLIKELY(time_ns < meter->ring[(meter->head - 1) & meter->mask].time_ns ||
                 meter->head - meter->oldest >= meter->mask)) {
        burst_meter_insert(meter, time_ns, messages, bytes);
    } else {
        struct burst_entry *entry = &meter->ring[meter->head & meter->mask];
        entry->time_ns = time_ns;
        entry->messages_before = meter->messages;
        entry->bytes_before = meter->bytes;
    }
    meter->head++;
    meter->messages += messages;
    meter->bytes += bytes;
    if (burst_meter_has_passed(meter, &meter->quiet))
        burst_meter_measure(meter, feed);
}
