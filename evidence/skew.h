/*
 * Which chunks can hold the events of a period. Their `events` alone do not tell: the decoder's time trails the packets
 * on a quiet link, is unknown at the start, and takes no notice of calls. So their packets' times count too, moved by
 * the skew, which is event time less packet time. That is what the config's offsets add, or 0 if they put another clock
 * right.
 */
#pragma once

#include "collector/decode/stream_settings.h"
#include "evidence/format.h"

bool skew_is_zero(const struct stream_list *streams);
/* For the extent of a chunk or of a file. */
bool extent_may_have_events(const struct extent *extent, struct window events, const struct stream_list *streams);
