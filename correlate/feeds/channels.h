/* One agent's channels: those that the config names, and one for each other destination that it meets. */
#pragma once

#include "base/slot_table.h"
#include "collector/decode/receiver.h"
#include "correlate/feeds/feed.h"

enum { MAX_DESTINATIONS = 1 << 16 };

struct channels {
    struct slot_table slots;
    ARRAY_OF(struct channel *)
    found; /* by slot. Each is reused for another destination, and never freed before the end */
    ARRAY_OF(struct channel *) named;
    uint64_t serial; /* the last one given */
};

/* Serials are unique among agents. */
void channels_init(struct channels *channels, size_t agent);
void channels_free(struct channels *channels);
/* Sets up the feed's `unnamed`, and its `named` with none in it. */
void channels_add_feed(struct channels *channels, struct feed *feed);
void channels_add_named(struct channels *channels, struct feed *feed, size_t index);
/* For a destination that has none, or whose channel has been forgotten. */
struct channel *channels_add(struct channels *channels, struct feed *feed, const struct arrival *arrival);
/* The same by its destination_key, with nothing known of it. */
struct channel *channels_claim(struct channels *channels, struct feed *feed, uint64_t key);
/* All but what points at other channels. Loads into one that has taken nothing. */
void channel_carry(struct channel *channel, struct snapshot *snapshot);
/* Names a channel that was found, and lists it if its stream has room. */
void channel_settle(struct channel *channel);
/* `from` becomes part of `to`. */
void channel_absorb(struct channel *to, struct channel *from);
/* Lets it be paired with another destination of that line. */
void channel_open_line(struct channel *channel, size_t line);
/* Gives it its `vacated_bits` back. */
void channel_restore_lines(struct channel *channel);
/* Notices the named channels that have fallen silent. */
void channels_sweep(struct channels *channels, int64_t now_ns);
/* Ends a channel's silence, which had made it stale. */
void channel_end_silence(struct channel *channel, int64_t end_ns);
/* At the end of input, or of a clock. */
void channels_end_clock(struct channels *channels, int64_t now_ns);
/* How many are listed. If `health` is not NULL, writes them there. */
size_t channels_read(const struct channels *channels, int64_t now_ns, struct channel_health *health);

/* What a destination_key adds to the layers' own. */
static inline uint64_t line_key(size_t stream, size_t line)
{
    return (uint64_t)(stream * MAX_LINES + line) << 48;
}

static inline uint64_t destination_key(const struct layers *layers, size_t stream, size_t line)
{
    return layers_destination_key(layers) + line_key(stream, line);
}

/* For a stream with no `channels`. NULL if it has to be added. */
static inline struct channel *channels_find(struct channels *channels, const struct arrival *arrival)
{
    int slot = slot_table_find(&channels->slots, destination_key(&arrival->layers, arrival->stream, arrival->line));
    return slot == NO_SLOT ? NULL : channel_resolve(channels->found.items[slot]);
}
