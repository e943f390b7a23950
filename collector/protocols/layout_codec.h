/* The codec of every protocol that a layout describes. */
#pragma once

#include "base/slot_table.h"
#include "base/zone.h"
#include "collector/protocols/layout.h"

enum { MAX_WANTED_FIELDS = 128, MAX_PITCH_LINES = 1024 };

struct pitch_line {
    struct codec_flow flow;
    uint64_t datagrams; /* of several codecs that have loaded the line, only the one that gets it counts on */
};

struct layout_codec {
    struct codec codec;
    struct layout layout;
    size_t type_count, field_count;
    char field_names[MAX_WANTED_FIELDS][NAME_BYTES];
    struct message_layout unknown; /* stands for every type that the layout lacks */
    /* What each line of each PITCH unit last announced. On TCP the connection holds it. */
    struct slot_table line_slots;
    struct pitch_line *lines; /* NULL until the first datagram */
    struct zone zone;
    struct message *masked_messages; /* NULL until the first `mask` */
};

/* `base` may be NULL. */
struct codec *layout_codec_open(const struct shipped_layout *base, const struct codec_settings *settings,
                                struct error *err);
bool layout_has_common_fields(const struct layout_codec *codec, const struct message_layout *message);

bool layout_may_have_secrets(const struct layout *layout);
/* A codec's `mask`. */
void layout_mask(struct codec *base, const uint8_t *data, size_t length, bool over_tcp, uint8_t *copy);
