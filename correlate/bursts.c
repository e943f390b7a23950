#include "correlate/bursts.h"

enum { FIRST_RING = 256, LARGEST_RING = 1 << 17, MOST_OVERTAKEN = 64, JUDGED_WINDOW = 1 };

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

static void forget_before(struct burst_meter *meter, uint32_t index)
{
    for (size_t i = 0; i < BURST_WINDOWS; i++)
        if (meter->head - meter->windows[i].tail > meter->head - index)
            meter->windows[i].tail = index;
    meter->oldest = index;
}

static void make_room(struct burst_meter *meter)
{
    int64_t from_ns = entry_at(meter, meter->head - 1)->time_ns - burst_window_ns(BURST_WINDOWS - 1);
    uint32_t oldest = meter->oldest, size = meter->mask + 1;
    while (entry_at(meter, oldest)->time_ns <= from_ns)
        oldest++;
    bool crowded = meter->head - oldest > size / 2;
    forget_before(meter, crowded && size == LARGEST_RING ? meter->head - size / 2 : oldest);
    if (!crowded || size == LARGEST_RING)
        return;
    struct burst_entry *ring = must_calloc(2 * size, sizeof *ring);
    for (uint32_t i = oldest; i != meter->head; i++)
        ring[i & (2 * size - 1)] = *entry_at(meter, i);
    free(meter->ring);
    meter->ring = ring;
    meter->mask = 2 * size - 1;
}

/* Puts a packet in its place, which is not at the head if it was overtaken. */
void burst_meter_insert(struct burst_meter *meter, int64_t time_ns, uint32_t messages, uint32_t bytes)
{
    if (meter->head - meter->oldest >= meter->mask)
        make_room(meter);
    uint32_t place = meter->head;
    while (place != meter->oldest && meter->head - place < MOST_OVERTAKEN &&
           entry_at(meter, place - 1)->time_ns > time_ns)
        place--;
    /* Starting afresh may understate a peak, but can never invent one. */
    if (meter->head - place == MOST_OVERTAKEN)
        forget_before(meter, place = meter->head);
    *entry_at(meter, meter->head) = (struct burst_entry){time_ns, meter->messages, meter->bytes};
    for (uint32_t i = meter->head; i != place; i--) {
        const struct burst_entry *moved = entry_at(meter, i - 1);
        *entry_at(meter, i) =
            (struct burst_entry){moved->time_ns, moved->messages_before + messages, moved->bytes_before + bytes};
    }
    entry_at(meter, place)->time_ns = time_ns;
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

static inline __attribute__((always_inline)) void measure_window(struct burst_meter *meter, struct feed *feed,
                                                                 size_t index)
{
    struct burst_window *window = &meter->windows[index];
    const struct burst_entry *ring = meter->ring;
    const uint32_t mask = meter->mask;
    int64_t now_ns = ring[(meter->head - 1) & mask].time_ns, from_ns = now_ns - burst_window_ns(index);
    uint32_t first = window->tail;
    while (ring[first & mask].time_ns <= from_ns)
        first++;
    window->tail = first;
    const struct burst_entry *tail = &ring[first & mask];
    uint32_t bytes = meter->bytes - tail->bytes_before;
    struct burst_peak held = {meter->head - first, meter->messages - tail->messages_before, 8 * (uint64_t)bytes};
    if (UNLIKELY(held.packets > window->recent.packets || held.messages > window->recent.messages ||
                 held.bits > window->recent.bits))
        burst_peak_raise(&window->recent, &held);
    uint32_t most_bytes = window->recent.bits / 8;
    if (index == JUDGED_WINDOW && most_bytes > meter->limit_bytes) {
        most_bytes = meter->limit_bytes;
        if (bytes > most_bytes)
            extend_burst(meter, feed, tail->time_ns, now_ns, held.bits);
    }
    window->quiet.packets = first + window->recent.packets;
    window->quiet.messages = tail->messages_before + window->recent.messages;
    window->quiet.bytes = tail->bytes_before + most_bytes;
}

static inline uint32_t sooner(uint32_t a, uint32_t b)
{
    return (int32_t)(a - b) < 0 ? a : b;
}

void burst_meter_measure(struct burst_meter *meter, struct feed *feed)
{
    const struct burst_window *windows = meter->windows;
#pragma GCC unroll 3
    for (size_t i = 0; i < BURST_WINDOWS; i++)
        if (burst_meter_has_passed(meter, &windows[i].quiet))
            measure_window(meter, feed, i);
    meter->quiet.packets = sooner(windows[0].quiet.packets, sooner(windows[1].quiet.packets, windows[2].quiet.packets));
    meter->quiet.messages =
        sooner(windows[0].quiet.messages, sooner(windows[1].quiet.messages, windows[2].quiet.messages));
    meter->quiet.bytes = sooner(windows[0].quiet.bytes, sooner(windows[1].quiet.bytes, windows[2].quiet.bytes));
}

void burst_meter_read(struct burst_meter *meter, struct burst_peak peaks[BURST_WINDOWS])
{
    for (size_t i = 0; i < BURST_WINDOWS; i++) {
        burst_peak_raise(&peaks[i], &meter->windows[i].recent);
        meter->quiet = (struct burst_sums){meter->head, meter->messages, meter->bytes};
        meter->windows[i] = (struct burst_window){meter->windows[i].tail, meter->quiet};
    }
}

void burst_meter_sweep(struct burst_meter *meter, struct feed *feed, int64_t before_ns)
{
    if (meter->burst.end_ns < before_ns)
        end_burst(meter, feed);
}
