/* Masks the passwords in FIX messages. */
#pragma once

#include "collector/protocols/codec.h"

/* A codec's `mask`. */
void fix_mask(struct codec *codec, const uint8_t *data, size_t length, bool over_tcp, uint8_t *copy);
