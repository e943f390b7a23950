/* Some of the config's streams, by index. Starts as `{0}`. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/limits.h"

struct stream_set {
    uint64_t bits[(MAX_STREAMS + 63) / 64];
};

static inline void stream_set_add(struct stream_set *set, size_t stream)
{
    set->bits[stream / 64] |= UINT64_C(1) << stream % 64;
}

static inline bool stream_set_has(const struct stream_set *set, size_t stream)
{
    return stream < MAX_STREAMS && set->bits[stream / 64] >> stream % 64 & 1;
}

/* The first from `stream` on, or MAX_STREAMS. */
static inline size_t stream_set_next(const struct stream_set *set, size_t stream)
{
    while (stream < MAX_STREAMS && !stream_set_has(set, stream))
        stream = set->bits[stream / 64] >> stream % 64 ? stream + 1 : (stream / 64 + 1) * 64;
    return stream < MAX_STREAMS ? stream : MAX_STREAMS;
}

#define EACH_STREAM(stream, set) \
    for (size_t stream = stream_set_next(set, 0); (stream) < MAX_STREAMS; (stream) = stream_set_next(set, (stream) + 1))
