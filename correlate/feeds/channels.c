#include "correlate/feeds/channels.h"

#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "correlate/feeds/pairing.h"

_Static_assert((int)ENDPOINT_TEXT_BYTES <= (int)NAME_BYTES, "an address can be a name");

void channels_init(struct channels *channels, size_t agent)
{
    *channels = (struct channels){.serial = (uint64_t)agent << 48};
    slot_table_init(&channels->slots, MAX_DESTINATIONS);
}

static void free_parts(struct channel *channel)
{
    free(channel->waiting.items);
    free(channel->routes.spans.items);
}

void channels_free(struct channels *channels)
{
    for (size_t i = 0; i < channels->found.count; i++) {
        free_parts(channels->found.items[i]);
        free(channels->found.items[i]);
    }
    for (size_t i = 0; i < channels->named.count; i++) {
        free_parts(channels->named.items[i]);
        free(channels->named.items[i]);
    }
    free(channels->found.items);
    free(channels->named.items);
    slot_table_free(&channels->slots);
}

static uint8_t all_lines(const struct feed *feed)
{
    return (1U << feed->settings->line_count) - 1;
}

static void begin_channel(struct channels *channels, struct channel *channel, struct feed *feed)
{
    *channel = (struct channel){feed,
                                NULL,
                                ++channels->serial,
                                all_lines(feed),
                                feed->settings->has_lines ? all_lines(feed) : 0,
                                .is_settled = true,
                                .last_ns = TIME_NONE,
                                .watched_ns = TIME_NONE,
                                .is_watched = channel->is_watched};
    for (size_t line = 0; line < MAX_LINES; line++)
        channel->lines[line] = (struct channel_line){.lead_min_ns = INT64_MAX, .lead_max_ns = INT64_MIN};
}

void channels_add_feed(struct channels *channels, struct feed *feed)
{
    begin_channel(channels, &feed->unnamed, feed);
    feed->pairs = feed->settings->line_count > 1 && !feed->settings->channels;
    feed->named = feed->settings->channels ? must_calloc(feed->settings->channel_count, sizeof(void *)) : NULL;
}

void channels_add_named(struct channels *channels, struct feed *feed, size_t index)
{
    const struct channel_settings *settings = &feed->settings->channels[index];
    struct channel *channel = feed->named[index] = *ARRAY_PUSH(channels->named) = must_calloc(1, sizeof *channel);
    begin_channel(channels, channel, feed);
    snprintf(channel->name, sizeof channel->name, "%s", settings->name);
    memcpy(channel->destinations, settings->lines, sizeof channel->destinations);
    for (size_t line = 0; line < MAX_LINES; line++)
        channel->line_bits &= ~((unsigned)!settings->lines[line].address_bytes << line);
    channel->expected_bits = channel->line_bits;
    channel->is_listed = true;
}

void channel_settle(struct channel *channel)
{
    endpoint_spell(&channel->destinations[__builtin_ctz(channel->line_bits)], channel->name);
    channel->is_settled = true;
    channel->is_listed = channel->feed->listed_count < MAX_CHANNELS;
    channel->feed->listed_count += channel->is_listed;
    channel->feed->counters.unlisted_channels += !channel->is_listed;
}

static void unlist(struct channel *channel)
{
    channel->feed->listed_count -= channel->is_listed;
    channel->is_listed = false;
}

void channel_absorb(struct channel *to, struct channel *from)
{
    /* What a listed channel has counted is on record under its own name. */
    if (!from->is_settled)
        counters_add(channel_counter_set(), &to->counters, &from->counters);
    for (size_t line = 0; line < MAX_LINES; line++) {
        if (!(from->line_bits >> line & 1))
            continue;
        to->destinations[line] = from->destinations[line];
        if (!from->is_settled) {
            to->lines[line].packets += from->lines[line].packets;
            to->lines[line].counters.first += from->lines[line].counters.first;
        }
    }
    route_log_merge(&to->routes, &from->routes);
    to->last_ns = max_ns(to->last_ns, from->last_ns);
    to->line_bits |= from->line_bits;
    to->vacated_bits = (to->vacated_bits | from->vacated_bits) & ~to->line_bits;
    to->sequence = from->sequence = NULL;
    to->is_pairing = to->line_bits != all_lines(to->feed);
    unlist(from);
    from->same_as = to;
    from->same_as_serial = to->serial;
    from->is_pairing = false;
}

void channel_open_line(struct channel *channel, size_t line)
{
    channel->line_bits &= ~(1U << line);
    channel->is_pairing = true;
    channel->sequence = NULL;
}

void channel_restore_lines(struct channel *channel)
{
    channel->line_bits |= channel->vacated_bits;
    channel->vacated_bits = 0;
    channel->is_pairing = channel->line_bits != all_lines(channel->feed);
}

/* Its destination's slot goes to another. If it was part of a channel, that one can be paired on its line again. */
static void forget(struct channel *channel, size_t line)
{
    struct channel *whole = channel_resolve(channel);
    if (whole && whole != channel)
        channel_open_line(whole, line);
    unlist(channel);
    free_parts(channel);
}

struct channel *channels_claim(struct channels *channels, struct feed *feed, uint64_t key)
{
    bool evicts = false;
    int slot = slot_table_find(&channels->slots, key);
    if (slot == NO_SLOT)
        slot = slot_table_claim(&channels->slots, key, &evicts);
    if ((size_t)slot == channels->found.count)
        *ARRAY_PUSH(channels->found) = must_calloc(1, sizeof(struct channel));
    struct channel *channel = channels->found.items[slot];
    if (channel->feed) {
        channel->feed->counters.evicted_channels += evicts;
        forget(channel, channel->own_line);
    }
    begin_channel(channels, channel, feed);
    return channel;
}

struct channel *channels_add(struct channels *channels, struct feed *feed, const struct arrival *arrival)
{
    struct channel *channel =
        channels_claim(channels, feed, destination_key(&arrival->layers, arrival->stream, arrival->line));
    channel->own_line = arrival->line;
    channel->line_bits = 1U << arrival->line;
    channel->destinations[arrival->line] = layers_endpoint(&arrival->layers, true);
    channel->began_ns = TIME_NONE;
    channel->is_pairing = feed->pairs;
    channel->is_settled = false;
    if (!feed->destination_counts[arrival->line]++)
        feed->first_destinations[arrival->line] = channel;
    if (!channel->is_pairing)
        channel_settle(channel);
    return channel;
}

static int64_t silent_since_ns(const struct channel *channel)
{
    return max_ns(channel->last_ns, max_ns(channel->watched_ns, channel->feed->context->first_ns));
}

static bool is_silent(const struct channel *channel, int64_t now_ns)
{
    const int64_t after_ns = channel->feed->settings->stale_after_ns, since_ns = silent_since_ns(channel);
    return after_ns && since_ns != TIME_NONE && now_ns != TIME_NONE && now_ns - since_ns > after_ns;
}

static void report_silence(const struct channel *channel, int64_t since_ns, int64_t end_ns)
{
    /* A stream's only channel has nothing to add to the stream's own incident. */
    if (channel->feed->settings->channel_count > 1)
        channel_report(channel, (struct incident){INCIDENT_STALE, 0, EVERY_LINE, since_ns, max_ns(since_ns, end_ns),
                                                  TIME_NONE, 0, 1});
}

/* For one that a later time has confirmed. One that the last sweep should have noticed began with a wild time. */
static void count_pause(struct channel *channel)
{
    const struct feed *feed = channel->feed;
    if (channel->resumed_ns && feed->named &&
        channel->paused_ns >= feed->context->swept_ns - feed->settings->stale_after_ns) {
        channel->counters.stale_periods++;
        report_silence(channel, channel->paused_ns, channel->resumed_ns);
    }
    channel->paused_ns = channel->resumed_ns = 0;
}

void channel_hear_out_of_step(struct channel *channel, int64_t time_ns)
{
    const int64_t last_ns = channel->last_ns;
    if (last_ns != TIME_NONE && time_ns > last_ns) {
        count_pause(channel);
        channel->paused_ns = last_ns;
        channel->resumed_ns = time_ns;
    } else if (last_ns != TIME_NONE && last_ns - time_ns > channel->feed->context->lateness_ns) {
        /* The last time was a wild one. */
        channel->paused_ns = channel->resumed_ns = 0;
    } else {
        time_ns = max_ns(time_ns, last_ns);
    }
    channel->last_ns = time_ns;
}

void channels_sweep(struct channels *channels, int64_t now_ns)
{
    for (size_t i = 0; i < channels->named.count; i++) {
        struct channel *channel = channels->named.items[i];
        /* Where all was silent, event time stood still until the packets that ended the silence. */
        if (channel->resumed_ns && now_ns >= channel->resumed_ns - channel->feed->context->lateness_ns)
            count_pause(channel);
        if (!channel->stale && is_silent(channel, now_ns)) {
            channel->stale = true;
            channel->sequence = NULL;
            channel->counters.stale_periods++;
        }
    }
}

void channel_end_silence(struct channel *channel, int64_t end_ns)
{
    report_silence(channel, silent_since_ns(channel), end_ns);
    channel->stale = false;
}

void channels_end_clock(struct channels *channels, int64_t now_ns)
{
    for (size_t i = 0; i < channels->named.count; i++) {
        if (channels->named.items[i]->stale)
            channel_end_silence(channels->named.items[i], now_ns);
        channels->named.items[i]->watched_ns = TIME_NONE;
    }
}

static void read_channel(const struct channel *channel, int64_t now_ns, struct channel_health *health)
{
    *health = (struct channel_health){.serial = channel->serial,
                                      .stream = channel->feed->index,
                                      .stale = is_silent(channel, now_ns),
                                      .last_ns = channel->last_ns,
                                      .counters = channel->counters};
    memcpy(health->name, channel->name, sizeof health->name);
    for (size_t i = 0; i < channel->feed->settings->line_count; i++) {
        const struct channel_line *line = &channel->lines[i];
        health->lines[i] = (struct channel_line_health){"",
                                                        line->packets,
                                                        line->counters,
                                                        line->lead_count,
                                                        line->lead_count ? line->lead_min_ns : 0,
                                                        line->lead_count ? line->lead_max_ns : 0,
                                                        line->lead_sum_ns};
        health->counters.packets += line->packets;
        if ((channel->line_bits | channel->vacated_bits) >> i & 1)
            endpoint_spell(&channel->destinations[i], health->lines[i].address);
    }
}

size_t channels_read(const struct channels *channels, int64_t now_ns, struct channel_health *health)
{
    size_t count = 0;
    for (size_t i = 0; i < channels->named.count + channels->found.count; i++) {
        const struct channel *channel =
            i < channels->named.count ? channels->named.items[i] : channels->found.items[i - channels->named.count];
        if (channel->is_listed && health)
            read_channel(channel, now_ns, &health[count]);
        count += channel->is_listed;
    }
    return count;
}

/* One that is not settled has been in no health yet, so what it has counted is still to be shown. */
static void carry_counts(struct channel *channel, struct snapshot *snapshot)
{
    const enum resumption resumption = snapshot->resumption;
    snapshot->resumption = channel->is_settled ? resumption : RESUME_RELOAD;
    snapshot_totals(snapshot, channel_counter_set(), &channel->counters);
    for (size_t i = 0, count = snapshot_count(snapshot, MAX_LINES, MAX_LINES); i < count; i++) {
        struct channel_line line = channel->lines[i];
        SNAPSHOT(snapshot, line.packets);
        snapshot_totals(snapshot, line_counter_set(), &line.counters);
        SNAPSHOT(snapshot, line.lead_count);
        SNAPSHOT(snapshot, line.lead_min_ns);
        SNAPSHOT(snapshot, line.lead_max_ns);
        SNAPSHOT(snapshot, line.lead_sum_ns);
        if (snapshot_keeps_totals(snapshot))
            channel->lines[i] = line;
    }
    snapshot->resumption = resumption;
}

static void carry_waiting(struct channel *channel, struct snapshot *snapshot)
{
    SNAPSHOT_LENGTH(snapshot, channel->waiting, SIZE_MAX);
    for (size_t i = 0; i < channel->waiting.count; i++) {
        struct waiting_numbers *waiting = &channel->waiting.items[i];
        struct numbers *numbers = &waiting->numbers;
        SNAPSHOT(snapshot, waiting->packet);
        SNAPSHOT(snapshot, waiting->session);
        SNAPSHOT(snapshot, numbers->first);
        numbers->end = numbers->first + snapshot_bounded(snapshot, numbers->end - numbers->first, MAX_UNIT_MESSAGES);
        snapshot->failed |= numbers->end < numbers->first;
        snapshot_time(snapshot, &numbers->time_ns);
        numbers->from_ns = numbers->until_ns = numbers->time_ns;
        SNAPSHOT(snapshot, numbers->bytes);
        SNAPSHOT(snapshot, numbers->messages);
        SNAPSHOT(snapshot, numbers->fingerprint);
        numbers->line = snapshot_bounded(snapshot, numbers->line, channel->feed->settings->line_count - 1);
    }
}

/* What the config would say of a named channel, and how far pairing has come. */
static void carry_found(struct channel *channel, struct snapshot *snapshot)
{
    struct feed *feed = channel->feed;
    snapshot_text(snapshot, channel->name, sizeof channel->name);
    for (size_t line = 0; line < feed->settings->line_count; line++)
        endpoint_carry(&channel->destinations[line], snapshot);
    channel->line_bits = snapshot_bounded(snapshot, channel->line_bits, all_lines(feed));
    channel->vacated_bits = snapshot_bounded(snapshot, channel->vacated_bits, all_lines(feed));
    SNAPSHOT(snapshot, channel->is_pairing);
    SNAPSHOT(snapshot, channel->is_settled);
    snapshot->failed |= !channel->is_settled && !channel->line_bits;
    if (snapshot_number(snapshot, channel->is_listed) && snapshot->is_loading)
        feed->listed_count += channel->is_listed = feed->listed_count < MAX_CHANNELS;
    snapshot_time(snapshot, &channel->began_ns);
    snapshot_time(snapshot, &channel->first_message_ns);
    SNAPSHOT(snapshot, channel->has_matched);
    SNAPSHOT(snapshot, channel->is_assumed);
    SNAPSHOT(snapshot, channel->was_assumed);
    SNAPSHOT(snapshot, channel->looks);
    snapshot_time(snapshot, &channel->looked_ns);
    snapshot_time(snapshot, &channel->vacated_ns);
    carry_waiting(channel, snapshot);
}

void channel_carry(struct channel *channel, struct snapshot *snapshot)
{
    SNAPSHOT(snapshot, channel->serial);
    if (!channel->feed->named)
        carry_found(channel, snapshot);
    snapshot_time_or(snapshot, &channel->last_ns, TIME_NONE);
    snapshot_time_or(snapshot, &channel->watched_ns, TIME_NONE);
    snapshot_time(snapshot, &channel->paused_ns);
    snapshot_time(snapshot, &channel->resumed_ns);
    SNAPSHOT(snapshot, channel->stale);
    /* Under a longer `stale_after`, the silence so far may be none. */
    if (snapshot_number(snapshot, (int64_t)channel->feed->silence_ns) < (int64_t)channel->feed->silence_ns) {
        channel->stale &= is_silent(channel, channel->feed->context->swept_ns);
        channel->paused_ns = channel->resumed_ns = 0;
    }
    carry_counts(channel, snapshot);
}
