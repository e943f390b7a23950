#include "correlate/feeds/bursts.h"

/* A ring is twice the fullest window, which leaves room for the packets that overtake. */
enum { FIRST_RING = 512, LARGEST_RING = 1 << 18, MOST_OVERTAKEN = 64, JUDGED_WINDOW = 1 };

void burst_meter_init(struct burst_meter *meter, const struct stream_settings *stream, uint8_t line)
{
    int64_t limit_bytes = stream->microburst_mbps * burst_window_ns(JUDGED_WINDOW) / 8000;
    *meter = (struct burst_meter){.ring = must_calloc(FIRST_RING, sizeof *meter->ring),
                                  .mask = FIRST_RING - 1,
                                  .limit_bytes = stream->microburst_mbps ? limit_bytes : UINT32_MAX,
                                  .line = stream->has_lines ? line : EVERY_LINE};
}

void burst_meter_free(struct burst_meter *meter)
{
    free(meter->ring);
}

static struct burst_entry *entry_at(const struct burst_meter *meter, uint32_t index)
{
    return &meter->ring[index & meter->mask];
}

static void grow(struct burst_meter *meter)
{
    uint32_t size = meter->mask + 1;
    meter->ring = must_realloc(meter->ring, 2 * (size_t)size, sizeof *meter->ring);
    memcpy(meter->ring + size, meter->ring, size * sizeof *meter->ring);
    meter->mask = 2 * size - 1;
}

static void end_burst(struct burst_meter *meter, struct feed *feed)
{
    if (meter->burst.count)
        feed_report(feed, meter->burst);
    meter->burst.count = 0;
}

static void extend_burst(struct burst_meter *meter, struct feed *feed, int64_t begin_ns, int64_t end_ns, uint64_t bits)
{
    if (begin_ns > meter->burst.end_ns || end_ns - meter->burst.begin_ns > NS_PER_S || end_ns < meter->burst.begin_ns)
        end_burst(meter, feed);
    if (!meter->burst.count) {
        meter->burst = (struct incident){INCIDENT_MICROBURST, 0, meter->line, begin_ns, end_ns, TIME_NONE};
        feed->counters.microbursts++;
    }
    uint64_t rate = bits * (NS_PER_S / burst_window_ns(JUDGED_WINDOW));
    meter->burst.end_ns = max_ns(meter->burst.end_ns, end_ns);
    meter->burst.count = rate > meter->burst.count ? rate : meter->burst.count;
}

void burst_peak_raise(struct burst_peak *peak, const struct burst_peak *other)
{
    peak->packets = other->packets > peak->packets ? other->packets : peak->packets;
    peak->messages = other->messages > peak->messages ? other->messages : peak->messages;
    peak->bits = other->bits > peak->bits ? other->bits : peak->bits;
}

/* How many packets, up to `last`, are after `from_ns`. The search starts at `count`. */
static uint32_t count_since(const struct burst_meter *meter, uint32_t last, int64_t from_ns, uint32_t count)
{
    uint32_t most = last - meter->gone < LARGEST_RING / 2 ? last - meter->gone : LARGEST_RING / 2;
    for (count = count < most ? count : most; count > 1 && entry_at(meter, last - count + 1)->time_ns <= from_ns;)
        count--;
    while (count < most && entry_at(meter, last - count)->time_ns > from_ns)
        count++;
    return count;
}

static void measure_window(struct burst_meter *meter, struct feed *feed, size_t index, uint32_t last)
{
    struct burst_window *window = &meter->windows[index];
    const struct burst_entry end = *entry_at(meter, last);
    uint32_t count = count_since(meter, last, end.time_ns - burst_window_ns(index), window->lookback);
    feed->counters.capped_peaks += count == LARGEST_RING / 2;
    burst_sums sums = end.sums - entry_at(meter, last - count)->sums;
    uint32_t bytes = sums >> 32;
    burst_peak_raise(&window->recent, &(struct burst_peak){count, (uint32_t)sums, 8 * (uint64_t)bytes});
    uint32_t most_bytes = window->recent.bits / 8;
    if (index == JUDGED_WINDOW && most_bytes > meter->limit_bytes) {
        most_bytes = meter->limit_bytes;
        /* A window that was overtaken must not end a later burst. */
        if (bytes > most_bytes &&
            (last == meter->newest || !meter->burst.count || end.time_ns >= meter->burst.begin_ns))
            extend_burst(meter, feed, entry_at(meter, last - count + 1)->time_ns, end.time_ns, 8 * (uint64_t)bytes);
    }
    window->quiet = burst_sums_of(window->recent.messages, most_bytes);
    window->lookback = count >= window->lookback ? count : window->lookback - 1 - (window->lookback - count) / 4;
    if (count > meter->mask / 2 && meter->mask + 1 < LARGEST_RING)
        grow(meter);
}

void burst_meter_measure(struct burst_meter *meter, struct feed *feed, uint32_t last)
{
    for (size_t i = 0; i < BURST_WINDOWS; i++)
        if (burst_meter_doubts(meter, i, i + 1, last, *entry_at(meter, last)))
            measure_window(meter, feed, i, last);
}

/* Puts a packet that was overtaken in its place, and measures each window that it is in. */
void burst_meter_insert(struct burst_meter *meter, struct feed *feed, int64_t time_ns, burst_sums packet)
{
    uint32_t before = meter->newest;
    while (before != meter->gone && meter->newest - before < MOST_OVERTAKEN &&
           entry_at(meter, before)->time_ns > time_ns)
        before--;
    /* Starting afresh may understate a peak, but can never invent one. It also leaves a wild time behind. */
    if (meter->newest - before == MOST_OVERTAKEN || entry_at(meter, meter->newest)->time_ns - time_ns > NS_PER_S)
        before = meter->gone = meter->newest;
    for (uint32_t i = meter->newest++; i != before; i--)
        *entry_at(meter, i + 1) = (struct burst_entry){entry_at(meter, i)->time_ns, entry_at(meter, i)->sums + packet};
    *entry_at(meter, before + 1) = (struct burst_entry){time_ns, entry_at(meter, before)->sums + packet};
    while (before != meter->newest)
        burst_meter_measure(meter, feed, ++before);
}

void burst_meter_read(struct burst_meter *meter, struct burst_peak peaks[BURST_WINDOWS])
{
    for (size_t i = 0; i < BURST_WINDOWS; i++) {
        burst_peak_raise(&peaks[i], &meter->windows[i].recent);
        meter->windows[i] = (struct burst_window){0};
    }
}

void burst_meter_sweep(struct burst_meter *meter, struct feed *feed, int64_t before_ns)
{
    if (meter->burst.end_ns < before_ns)
        end_burst(meter, feed);
}
