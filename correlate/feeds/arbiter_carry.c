#include "correlate/feeds/arbiter_carry.h"

/* A channel is referred to by its serial, which it keeps, or else by one of these. */
enum { NO_REFERENCE = 0, UNNAMED_REFERENCE = -1 };

/* Below a serial's agent. */
#define SERIAL_COUNT_MASK ((UINT64_C(1) << 47) - 1)

struct loaded_channel {
    struct ring_link link; /* its serial */
    struct channel *channel;
};

struct carrying {
    struct arbiter *const *arbiters;
    size_t count;
    const struct receiver *receiver;
    const struct stream_map *streams;
    struct snapshot *snapshot;
    struct indexed_ring loaded;
};

/* Saves the item of that index in an arbiter's list, or with no arbiter loads one. */
typedef void item_carrier(struct carrying *carrying, struct arbiter *from, size_t index);

static struct arbiter *arbiter_of(const struct channel *channel)
{
    return (struct arbiter *)((char *)channel->feed->context - offsetof(struct arbiter, context));
}

static struct feed *feed_of_share(const struct carrying *carrying, size_t stream, uint16_t share)
{
    return &carrying->arbiters[receiver_agent_of(carrying->receiver, stream, false, share)]->feeds[stream];
}

static int64_t reference_to(const struct channel *channel)
{
    return !channel ? NO_REFERENCE : channel == &channel->feed->unnamed ? UNNAMED_REFERENCE : (int64_t)channel->serial;
}

static struct channel *find_loaded(const struct carrying *carrying, uint64_t serial)
{
    struct ring_walk walk = ring_walk(&carrying->loaded, serial);
    for (const struct loaded_channel *loaded; (loaded = ring_walk_on(&carrying->loaded, &walk));)
        if (loaded->link.key == serial)
            return loaded->channel;
    return NULL;
}

/* For a pointer to a channel of `feed`, or NULL. One to a channel that is gone loads as NULL. */
static struct channel *carry_reference(struct carrying *carrying, struct channel *channel, struct feed *feed)
{
    const int64_t reference = snapshot_number(carrying->snapshot, reference_to(channel));
    if (!carrying->snapshot->is_loading || reference == NO_REFERENCE)
        return channel;
    channel = reference == UNNAMED_REFERENCE ? &feed->unnamed : find_loaded(carrying, reference);
    return channel && channel->feed == feed ? channel : NULL;
}

/* Whose an item is. Loading gives NULL if that channel starts afresh; `share` chooses among the `unnamed` ones. */
static struct channel *carry_owner(struct carrying *carrying, struct channel *channel, uint16_t share)
{
    struct snapshot *snapshot = carrying->snapshot;
    const int64_t reference = snapshot_number(snapshot, reference_to(channel));
    if (reference != UNNAMED_REFERENCE)
        return channel ?: find_loaded(carrying, reference);
    const size_t stream = stream_map_carry_index(carrying->streams, snapshot, channel ? channel->feed->index : 0);
    return channel || stream == NO_STREAM ? channel : &feed_of_share(carrying, stream, share)->unnamed;
}

/* One of every arbiter's lists. Each item has a section, so that loading may leave it out. */
static void carry_list(struct carrying *carrying, const char *name, size_t (*count_of)(const struct arbiter *),
                       item_carrier *carry)
{
    struct snapshot *snapshot = carrying->snapshot;
    struct snapshot_section list, item;
    if (!snapshot_begin(snapshot, &list, "%s", name))
        return;
    for (size_t agent = 0; !snapshot->is_loading && agent < carrying->count; agent++) {
        for (size_t i = 0; i < count_of(carrying->arbiters[agent]); i++) {
            snapshot_begin_item(snapshot, &item);
            carry(carrying, carrying->arbiters[agent], i);
            snapshot_end(snapshot, &item);
        }
    }
    for (; snapshot->is_loading && snapshot_begin_item(snapshot, &item); snapshot_end(snapshot, &item))
        carry(carrying, NULL, 0);
    snapshot_end(snapshot, &list);
}

/* Channels */

static void carry_channel(struct carrying *carrying, struct channel *channel)
{
    channel_carry(channel, carrying->snapshot);
    if (carrying->snapshot->is_loading)
        ((struct loaded_channel *)ring_add(&carrying->loaded, channel->serial))->channel = channel;
}

static void carry_named_channel(struct carrying *carrying, size_t stream, size_t index)
{
    struct channel *channel = NULL;
    for (size_t agent = 0; !channel; agent++)
        channel = carrying->arbiters[agent]->feeds[stream].named[index];
    struct snapshot_section around;
    if (!snapshot_begin(carrying->snapshot, &around, "%s %" PRIx64, channel->name,
                        XXH3_64bits(channel->destinations, sizeof channel->destinations)))
        return;
    carry_channel(carrying, channel);
    snapshot_end(carrying->snapshot, &around);
}

static void carry_named_channels(struct carrying *carrying)
{
    const struct arbiter *any = *carrying->arbiters;
    struct snapshot_section all, one;
    if (!snapshot_begin(carrying->snapshot, &all, "named channels"))
        return;
    for (const struct feed *feed = any->feeds; feed < any->feeds + any->feed_count; feed++) {
        if (!feed->named || !stream_section_begin(carrying->snapshot, &one, feed->settings))
            continue;
        for (size_t i = 0; i < feed->settings->channel_count; i++)
            carry_named_channel(carrying, feed->index, i);
        snapshot_end(carrying->snapshot, &one);
    }
    snapshot_end(carrying->snapshot, &all);
}

static size_t count_found(const struct arbiter *arbiter)
{
    return arbiter->channels.found.count;
}

static void carry_found_channel(struct carrying *carrying, struct arbiter *from, size_t slot)
{
    struct snapshot *snapshot = carrying->snapshot;
    struct channel *channel = from ? from->channels.found.items[slot] : NULL;
    const size_t stream = stream_map_carry_index(carrying->streams, snapshot, from ? channel->feed->index : 0);
    const size_t line = snapshot_bounded(snapshot, from ? channel->own_line : 0, MAX_LINES - 1);
    uint64_t destination = from ? from->channels.slots.slots[slot].key - line_key(stream, line) : 0;
    SNAPSHOT(snapshot, destination);
    if (stream == NO_STREAM)
        return;
    if (!from) {
        struct feed *feed = feed_of_share(carrying, stream, agent_share(destination));
        if ((snapshot->failed |= feed->named || line >= feed->settings->line_count))
            return;
        channel = channels_claim(&arbiter_of(&feed->unnamed)->channels, feed, destination + line_key(stream, line));
        channel->own_line = line;
    }
    carry_channel(carrying, channel);
}

/* What channels know of each other, once all are there */

static void carry_route(struct carrying *carrying, struct message_route *route, struct feed *feed)
{
    endpoint_carry(&route->source, carrying->snapshot);
    endpoint_carry(&route->destination, carrying->snapshot);
    const struct channel *named = carry_reference(
        carrying, route->channel ? (struct channel *)(route->channel - offsetof(struct channel, name)) : NULL, feed);
    route->stream = feed->settings->name;
    route->channel = named ? named->name : NULL;
}

static void carry_routes(struct carrying *carrying, struct route_log *log, struct feed *feed)
{
    struct snapshot *snapshot = carrying->snapshot;
    SNAPSHOT_LENGTH(snapshot, log->spans, SIZE_MAX);
    for (size_t i = 0; i < log->spans.count; i++) {
        struct route_span *span = &log->spans.items[i];
        carry_route(carrying, &span->route, feed);
        snapshot_time(snapshot, &span->first_ns);
        snapshot_time(snapshot, &span->last_ns);
        SNAPSHOT(snapshot, span->line);
    }
    for (size_t i = 0, count = snapshot_count(snapshot, log->spans.count ? MAX_LINES : 0, MAX_LINES); i < count; i++) {
        carry_route(carrying, &log->lines[i].route, feed);
        snapshot_time(snapshot, &log->lines[i].latest_ns);
        SNAPSHOT(snapshot, log->lines[i].mixed_until_ns);
    }
}

/* If what it was part of is gone, it loads as part of itself under another serial, which means forgotten. */
static void carry_pairing(struct carrying *carrying, struct channel *channel)
{
    struct snapshot *snapshot = carrying->snapshot;
    if (snapshot_number(snapshot, channel->same_as != NULL)) {
        struct channel *whole = carry_reference(carrying, channel->same_as, channel->feed);
        SNAPSHOT(snapshot, channel->same_as_serial);
        if (snapshot->is_loading) {
            channel->same_as = NULL;
            if (!whole || channel_resolve(whole) == channel)
                channel->same_as_serial = ~(whole = channel)->serial;
            channel->same_as = whole;
        }
    }
    for (size_t line = 0; line < channel->feed->settings->line_count; line++) {
        struct pairing_vote *vote = &channel->votes[line];
        vote->with = carry_reference(carrying, vote->with, channel->feed);
        SNAPSHOT(snapshot, vote->serial);
        SNAPSHOT(snapshot, vote->count);
        snapshot_time(snapshot, &vote->since_ns);
        vote->count = vote->with ? vote->count : 0;
    }
}

static size_t count_channels(const struct arbiter *arbiter)
{
    return arbiter->channels.named.count + arbiter->channels.found.count + arbiter->feed_count;
}

static struct channel *channel_at(struct arbiter *arbiter, size_t index)
{
    const size_t named = arbiter->channels.named.count, found = arbiter->channels.found.count;
    return index < named           ? arbiter->channels.named.items[index]
           : index < named + found ? arbiter->channels.found.items[index - named]
                                   : &arbiter->feeds[index - named - found].unnamed;
}

static void carry_links(struct carrying *carrying, struct arbiter *from, size_t index)
{
    struct snapshot *snapshot = carrying->snapshot;
    struct channel *channel = from ? channel_at(from, index) : NULL;
    /* Each agent has a stream's `unnamed`, and one that has met nothing must not be loaded over the one that has. */
    const bool is_paired = from && channel->feed->pairs && channel != &channel->feed->unnamed;
    const bool has_links = is_paired || (from && channel->routes.spans.count);
    if (!snapshot_number(snapshot, has_links) || !(channel = carry_owner(carrying, channel, 0)))
        return;
    struct feed *feed = channel->feed;
    carry_routes(carrying, &channel->routes, feed);
    if (feed->pairs && channel != &feed->unnamed)
        carry_pairing(carrying, channel);
}

static size_t count_feeds(const struct arbiter *arbiter)
{
    return arbiter->feed_count;
}

/* All of a stream whose destinations are paired has one agent. */
static void carry_first_destinations(struct carrying *carrying, struct arbiter *from, size_t stream)
{
    struct snapshot *snapshot = carrying->snapshot;
    struct channel *unnamed = from ? &from->feeds[stream].unnamed : NULL;
    const bool is_here = from && unnamed->feed->pairs && unnamed->feed == feed_of_share(carrying, stream, 0);
    if (!snapshot_number(snapshot, is_here) || !(unnamed = carry_owner(carrying, unnamed, 0)))
        return;
    struct feed *feed = unnamed->feed;
    for (size_t line = 0; line < feed->settings->line_count; line++) {
        SNAPSHOT(snapshot, feed->destination_counts[line]);
        feed->first_destinations[line] = carry_reference(carrying, feed->first_destinations[line], feed);
    }
}

static size_t count_watched(const struct arbiter *arbiter)
{
    return arbiter->pairing.watched.count;
}

static void carry_watched(struct carrying *carrying, struct arbiter *from, size_t index)
{
    struct channel *channel = carry_owner(carrying, from ? from->pairing.watched.items[index] : NULL, 0);
    if (!channel || channel->is_watched)
        return;
    *ARRAY_PUSH(arbiter_of(channel)->pairing.watched) = channel;
    channel->is_watched = true;
}

/* What belongs to channels */

static size_t count_sequences(const struct arbiter *arbiter)
{
    return arbiter->sequences.all.count;
}

static void carry_sequence(struct carrying *carrying, struct arbiter *from, size_t slot)
{
    struct channel *channel = NULL;
    uint64_t session = 0;
    if (from) {
        const struct sequence *sequence = from->sequences.all.items[slot];
        struct channel *unnamed = &sequence->feed->unnamed;
        channel = sequence->channel->serial == sequence->channel_serial ? sequence->channel : unnamed;
        /* One that has outlasted its channel has only gaps to give up. Its key keeps it apart from others such. */
        const bool is_left_over = channel == unnamed && !sequence->feed->settings->is_tap;
        session = is_left_over ? from->sequences.slots.slots[slot].key : sequence->session;
    }
    SNAPSHOT(carrying->snapshot, session);
    if ((channel = carry_owner(carrying, channel, agent_share(session))))
        sequences_carry_one(&arbiter_of(channel)->sequences, from ? (int)slot : NO_SLOT, channel, session,
                            carrying->snapshot);
}

static size_t count_contents(const struct arbiter *arbiter)
{
    return ring_count(&arbiter->contents.ring);
}

static void carry_content(struct carrying *carrying, struct arbiter *from, size_t index)
{
    struct snapshot *snapshot = carrying->snapshot;
    struct seen_content seen = {0};
    if (from)
        seen = *(const struct seen_content *)ring_at(&from->contents.ring, from->contents.ring.tail + index);
    SNAPSHOT(snapshot, seen.share);
    seen.winner = snapshot_bounded(snapshot, seen.winner, MAX_LINES - 1);
    struct channel *owner = carry_owner(carrying, seen.channels[seen.winner], seen.share);
    if (!owner)
        return;
    SNAPSHOT(snapshot, seen.link.key);
    SNAPSHOT(snapshot, seen.is_ambiguous);
    snapshot_time(snapshot, &seen.time_ns);
    snapshot_time(snapshot, &seen.latest_ns);
    for (size_t line = 0; line < MAX_LINES; line++)
        seen.channels[line] = line == seen.winner ? owner : carry_reference(carrying, seen.channels[line], owner->feed);
    if (from)
        return;
    struct seen_content *added = ring_add(&arbiter_of(owner)->contents.ring, seen.link.key);
    seen.link = added->link;
    *added = seen;
}

/* The `unnamed` channel that has a tap's run, or NULL. */
static struct channel *carry_tap_run(struct carrying *carrying, struct arbiter *from, size_t stream, uint64_t *run)
{
    SNAPSHOT(carrying->snapshot, *run);
    return carry_owner(carrying, from ? &from->feeds[stream].unnamed : NULL, agent_share(*run));
}

static size_t count_senders(const struct arbiter *arbiter)
{
    return arbiter->senders.all.count;
}

static void carry_sender(struct carrying *carrying, struct arbiter *from, size_t slot)
{
    struct sender_health health = from ? from->senders.all.items[slot].health : (struct sender_health){0};
    const struct channel *channel = carry_tap_run(carrying, from, health.stream, &health.run);
    if (channel)
        senders_carry_one(&arbiter_of(channel)->senders, from ? (int)slot : NO_SLOT, channel, health.run,
                          carrying->snapshot);
}

static size_t count_threads(const struct arbiter *arbiter)
{
    return arbiter->senders.thread_slots.count;
}

static void carry_thread(struct carrying *carrying, struct arbiter *from, size_t slot)
{
    struct tap_thread thread = from ? from->senders.threads[slot] : (struct tap_thread){0};
    const struct channel *channel = carry_tap_run(carrying, from, thread.stream, &thread.run);
    if (channel)
        senders_carry_thread(&arbiter_of(channel)->senders, from ? (int)slot : NO_SLOT, channel, thread.run,
                             carrying->snapshot);
}

/* What all arbiters have alike */

static void carry_context(struct arbiter *arbiter, struct snapshot *snapshot)
{
    struct feed_context *context = &arbiter->context;
    snapshot_time_or(snapshot, &context->first_ns, TIME_NONE);
    feed_context_set_start(context, context->first_ns);
    snapshot_time(snapshot, &context->swept_ns);
    snapshot_time(snapshot, &arbiter->sequences.looked_ns);
    SNAPSHOT(snapshot, context->own_drop_count);
    for (size_t i = 0; i < OWN_DROPS_REMEMBERED && i < context->own_drop_count; i++)
        incident_carry(&context->own_drops[i], snapshot);
    for (size_t i = 0, count = snapshot_count(snapshot, context->receiver_count, MAX_AGENTS); i < count; i++)
        SNAPSHOT(snapshot, context->dropping_since_ns[i]);
}

/* Loaded channels keep their serials, so the others need later ones. Their silence counts only from now. */
static void make_way(struct arbiter *arbiter, uint64_t serials, int64_t now_ns)
{
    arbiter->channels.serial += serials;
    for (size_t i = 0; i < count_channels(arbiter); i++) {
        channel_at(arbiter, i)->serial += serials;
        channel_at(arbiter, i)->watched_ns = now_ns;
    }
}

static void carry_common(struct carrying *carrying)
{
    struct snapshot *snapshot = carrying->snapshot;
    struct snapshot_section around;
    uint64_t serials = 0;
    for (size_t i = 0; i < carrying->count; i++)
        if ((carrying->arbiters[i]->channels.serial & SERIAL_COUNT_MASK) > serials)
            serials = carrying->arbiters[i]->channels.serial & SERIAL_COUNT_MASK;
    for (size_t i = 0; i < (snapshot->is_loading ? carrying->count : 1); i++) {
        if (!snapshot_begin(snapshot, &around, "arbiters"))
            return;
        serials = snapshot_bounded(snapshot, serials, SERIAL_COUNT_MASK);
        carry_context(carrying->arbiters[i], snapshot);
        if (snapshot->is_loading)
            make_way(carrying->arbiters[i], serials, receiver_progress_ns(carrying->receiver));
        snapshot_end(snapshot, &around);
    }
}

void arbiters_carry(struct arbiter *const *arbiters, size_t count, const struct receiver *receiver,
                    const struct stream_map *streams, struct snapshot *snapshot)
{
    struct carrying carrying = {arbiters, count, receiver, streams, snapshot};
    ring_init(&carrying.loaded, sizeof(struct loaded_channel));
    /* Fewer agents may have no room for all, and those that are evicted then have no round to tell their gaps to. */
    struct findings untold = {0};
    for (size_t i = 0; i < count; i++)
        arbiters[i]->context.findings = &untold;
    /* After a blind time, numbers and silences say nothing of the feed. */
    if (snapshot_holds(snapshot, RESUME_NEXT_FILE)) {
        carry_common(&carrying);
        carry_named_channels(&carrying);
        carry_list(&carrying, "found channels", count_found, carry_found_channel);
        carry_list(&carrying, "channels' links", count_channels, carry_links);
        carry_list(&carrying, "first destinations", count_feeds, carry_first_destinations);
        carry_list(&carrying, "watched channels", count_watched, carry_watched);
        carry_list(&carrying, "sequences", count_sequences, carry_sequence);
        carry_list(&carrying, "contents", count_contents, carry_content);
        carry_list(&carrying, "senders", count_senders, carry_sender);
    }
    /* A thread tells of all that it ever dropped, which must not count again. */
    carry_list(&carrying, "threads", count_threads, carry_thread);
    for (size_t i = 0; i < count; i++)
        arbiters[i]->context.findings = NULL;
    findings_free(&untold);
    ring_free(&carrying.loaded);
}
