/* The codec of every protocol that a layout describes. */
#pragma once

#include "base/zone.h"
#include "collector/protocols/layout.h"

enum { MAX_WANTED_FIELDS = 128, FEED_CLOCKS = 1024 };

/* The last whole second that one line of one PITCH unit announced. */
struct feed_clock {
    uint64_t feed, next_seq;
    int64_t second_ns;
};

struct layout_codec {
    struct codec codec;
    struct layout layout;
    const uint8_t *packet; /* the header of the last unit */
    size_t type_count, field_count;
    char field_names[MAX_WANTED_FIELDS][NAME_BYTES];
    struct message_layout unknown; /* stands for every type that the layout lacks */
    struct feed_clock clocks[FEED_CLOCKS];
    struct zone zone;
};

/* `base` may be NULL. */
struct codec *layout_codec_open(const struct shipped_layout *base, const struct codec_settings *settings,
                                struct error *err);
