/* Streams in a snapshot. One is found again only with the same name and fingerprint; any other starts afresh. */
#pragma once

#include <inttypes.h>

#include "base/snapshot.h"
#include "collector/decode/stream_settings.h"

enum { NO_STREAM = MAX_STREAMS };

/* For lists that mix streams: the index that each one which was saved has now, or NO_STREAM. */
struct stream_map {
    uint16_t now[MAX_STREAMS];
};

/* As snapshot_begin, for a section of one stream. */
static inline bool stream_section_begin(struct snapshot *snapshot, struct snapshot_section *around,
                                        const struct stream_settings *stream)
{
    return snapshot_begin(snapshot, around, "stream %s %" PRIx64, stream->name, stream->fingerprint);
}

/* Takes a section of its own. */
static inline void stream_map_carry(struct stream_map *map, const struct stream_list *streams,
                                    struct snapshot *snapshot)
{
    for (size_t i = 0; i < MAX_STREAMS; i++)
        map->now[i] = NO_STREAM;
    struct snapshot_section all, one;
    if (!snapshot_begin(snapshot, &all, "stream indexes"))
        return;
    for (size_t i = 0; i < streams->count; i++) {
        if (!stream_section_begin(snapshot, &one, &streams->items[i]))
            continue;
        map->now[snapshot_bounded(snapshot, i, MAX_STREAMS - 1)] = i;
        snapshot_end(snapshot, &one);
    }
    snapshot_end(snapshot, &all);
}

/* Saves a stream's index, or loads one. Returns the index that it has now, or NO_STREAM. */
static inline size_t stream_map_carry_index(const struct stream_map *map, struct snapshot *snapshot, size_t stream)
{
    return map->now[snapshot_bounded(snapshot, stream, MAX_STREAMS - 1)];
}
