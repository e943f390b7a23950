#include "correlate/feeds/bursts.h"

#include "base/clock.h"

enum { FULLEST_WINDOW = 1 << 17, JUDGED_WINDOW = 1, FEWEST_DROPPED = 512, FEWEST_MEASURED = 128 };

/* Before every window. */
static const struct burst_entry long_ago = {-TIME_LIMIT};

void burst_meter_init(struct burst_meter *meter, const struct stream_list *streams, size_t stream, size_t line)
{
    const struct stream_settings *settings = &streams->items[stream];
    int64_t limit_bytes = settings->microburst_mbps * burst_window_ns(JUDGED_WINDOW) / 8000;
    *meter = (struct burst_meter){.limit_bytes = settings->microburst_mbps ? limit_bytes : UINT32_MAX,
                                  .stream = stream,
                                  .line = settings->has_lines ? line : EVERY_LINE};
    *ARRAY_PUSH(meter->entries) = long_ago;
}

void burst_meter_free(struct burst_meter *meter)
{
    free(meter->entries.items);
}

static void end_burst(struct burst_meter *meter, struct findings *findings)
{
    if (meter->burst.count)
        *ARRAY_PUSH(findings->incidents) = meter->burst;
    meter->burst.count = 0;
}

static void extend_burst(struct burst_meter *meter, int64_t begin_ns, int64_t end_ns, uint64_t bits,
                         struct findings *findings)
{
    if (begin_ns > meter->burst.end_ns || end_ns - meter->burst.begin_ns > NS_PER_S || end_ns < meter->burst.begin_ns)
        end_burst(meter, findings);
    if (!meter->burst.count) {
        meter->burst = (struct incident){INCIDENT_MICROBURST, meter->stream, meter->line, begin_ns, end_ns, TIME_NONE};
        meter->microbursts++;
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
static uint32_t count_since(const struct burst_entry *last, int64_t from_ns, uint32_t count)
{
    for (count = count ?: 1; count > 1 && last[1 - (ptrdiff_t)count].time_ns <= from_ns;)
        count--;
    while (count < FULLEST_WINDOW && last[-(ptrdiff_t)count].time_ns > from_ns)
        count++;
    return count;
}

static void measure_window(struct burst_meter *meter, size_t index, const struct burst_entry *last,
                           struct findings *findings)
{
    struct burst_window *window = &meter->windows[index];
    const uint32_t count = count_since(last, last->time_ns - burst_window_ns(index), window->lookback);
    meter->capped_peaks += count == FULLEST_WINDOW;
    const burst_sums sums = last->sums - last[-(ptrdiff_t)count].sums;
    const uint32_t bytes = sums >> 32;
    burst_peak_raise(&window->recent, &(struct burst_peak){count, (uint32_t)sums, 8 * (uint64_t)bytes});
    uint32_t most_bytes = window->recent.bits / 8;
    if (index == JUDGED_WINDOW && most_bytes > meter->limit_bytes) {
        most_bytes = meter->limit_bytes;
        if (bytes > most_bytes)
            extend_burst(meter, last[1 - (ptrdiff_t)count].time_ns, last->time_ns, 8 * (uint64_t)bytes, findings);
    }
    window->quiet = burst_sums_of(window->recent.messages, most_bytes);
    window->lookback = count >= window->lookback ? count : window->lookback - 1 - (window->lookback - count) / 4;
}

/* Whether the windows that end from `first` to `last` all begin after `before`, and are quiet. */
static inline bool is_quiet(const struct burst_entry *before, const struct burst_entry *first,
                            const struct burst_entry *last, int64_t window_ns, burst_sums quiet)
{
    const uint64_t signs = UINT64_C(1) << 63 | UINT64_C(1) << 31;
    return first->time_ns - before->time_ns >= window_ns && !((quiet + before->sums - last->sums) & signs);
}

static void meter_window(struct burst_meter *meter, size_t index, const struct burst_entry *entry,
                         const struct burst_entry *end, struct findings *findings)
{
    const struct burst_window *window = &meter->windows[index];
    const int64_t window_ns = burst_window_ns(index);
    while (entry < end) {
        /* The more packets a window holds, the less it changes with one, so the more are tested at once. */
        const ptrdiff_t lookback = window->lookback, more = lookback / 32 + (lookback >= 8 ? 2 : 0);
        const burst_sums quiet = window->quiet;
        while (more && more < end - entry && is_quiet(entry + more - lookback, entry, entry + more, window_ns, quiet))
            entry += more + 1;
        for (const struct burst_entry *stop = more && more < end - entry ? entry + more + 1 : end; entry < stop;
             entry++)
            if (!is_quiet(entry - window->lookback, entry, entry, window_ns, window->quiet)) {
                measure_window(meter, index, entry++, findings);
                break;
            }
    }
}

/* Keeps all that a window can still reach, and as many as any looks back. */
static void drop_old_entries(struct burst_meter *meter, int64_t next_ns)
{
    size_t kept = 0;
    for (size_t i = 0; i < BURST_WINDOWS; i++)
        kept = meter->windows[i].lookback > kept ? meter->windows[i].lookback : kept;
    if (meter->entries.count < 4 * kept + FEWEST_DROPPED)
        return;
    struct burst_entry *entries = meter->entries.items, *last = entries + meter->entries.count - 1;
    const size_t reached = count_since(last, next_ns - burst_window_ns(BURST_WINDOWS - 1), kept);
    ARRAY_REMOVE(meter->entries, 0, meter->entries.count - 1 - (reached > kept ? reached : kept));
    entries->time_ns = long_ago.time_ns;
}

static void measure_added(struct burst_meter *meter, struct findings *findings)
{
    const struct burst_entry *end = meter->entries.items + meter->entries.count;
    for (size_t i = 0; meter->unmeasured && i < BURST_WINDOWS; i++)
        meter_window(meter, i, end - meter->unmeasured, end, findings);
    meter->unmeasured = 0;
}

void burst_meter_add(struct burst_meter *meter, const struct burst_entry *packets, size_t count,
                     struct findings *findings)
{
    if (!count)
        return;
    /* Starting afresh may understate a peak, but can never invent one. */
    if (UNLIKELY(packets->time_ns < meter->entries.items[meter->entries.count - 1].time_ns)) {
        measure_added(meter, findings);
        meter->entries.count = 1;
        for (size_t i = 0; i < BURST_WINDOWS; i++)
            meter->windows[i].lookback = 0;
    }
    if (!meter->unmeasured)
        drop_old_entries(meter, packets->time_ns);
    ARRAY_RESERVE(meter->entries, count);
    struct burst_entry *first = meter->entries.items + meter->entries.count;
    burst_sums sums = first[-1].sums;
    for (size_t i = 0; i < count; i++) {
        first[i].time_ns = packets[i].time_ns;
        first[i].sums = sums += packets[i].sums;
    }
    meter->entries.count += count;
    meter->unmeasured += count;
    if (meter->unmeasured >= FEWEST_MEASURED)
        measure_added(meter, findings);
}

void burst_meter_read(struct burst_meter *meter, struct stream_health *health)
{
    health->feed.microbursts += meter->microbursts;
    health->feed.capped_peaks += meter->capped_peaks;
    for (size_t i = 0; i < BURST_WINDOWS; i++) {
        burst_peak_raise(&health->recent_peaks[i], &meter->windows[i].recent);
        meter->windows[i] = (struct burst_window){0};
    }
}

void burst_meter_sweep(struct burst_meter *meter, int64_t before_ns, struct findings *findings)
{
    measure_added(meter, findings);
    if (meter->burst.end_ns < before_ns)
        end_burst(meter, findings);
}

void burst_meter_carry(struct burst_meter *meter, struct snapshot *snapshot)
{
    snapshot_total(snapshot, &meter->microbursts);
    snapshot_total(snapshot, &meter->capped_peaks);
    incident_carry(&meter->burst, snapshot);
    meter->burst.stream = meter->stream;
    meter->burst.line = meter->line;
    /* Only the packets that a window can still reach. */
    const struct burst_entry *last = meter->entries.items + meter->entries.count - 1;
    size_t count =
        meter->entries.count > 1 ? count_since(last, last->time_ns - burst_window_ns(BURST_WINDOWS - 1), 1) : 0;
    count = snapshot_count(snapshot, count, FULLEST_WINDOW);
    for (size_t i = 0; i < count; i++) {
        if (snapshot->is_loading)
            *ARRAY_PUSH(meter->entries) = (struct burst_entry){0};
        struct burst_entry *entry =
            meter->entries.items + meter->entries.count - (snapshot->is_loading ? 1 : count - i);
        snapshot_time(snapshot, &entry->time_ns);
        entry->sums = entry[-1].sums + snapshot_number(snapshot, (int64_t)(entry->sums - entry[-1].sums));
        snapshot->failed |= entry->time_ns < 0 || entry->time_ns >= TIME_LIMIT;
    }
}
