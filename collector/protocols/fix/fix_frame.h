/* Finds where a FIX message ends. */
#pragma once

#include <string.h>

#include "collector/protocols/codec.h"

/* A codec's `frame`. */
int fix_frame(struct codec *codec, const uint8_t *data, size_t length, bool searching);

/* Some vendors mix in messages with a BeginString of their own, a binary body and no trailer. */
static inline bool fix_is_standard(const uint8_t *frame)
{
    return memcmp(frame + 2, "FIX", 3) == 0 && (frame[5] == '.' || frame[5] == 'T');
}
