/*
 * A path keeps its open journeys over a reload even if a step loses a stream, or picks its messages in another way.
 * What they wait for may then come unseen, which is our own loss and no fault of the other side.
 */
#pragma once

#include "base/snapshot.h"
#include "correlate/stitch/path_settings.h"

/* For each stream, a hash of all that picks and reads its packets. The caller frees them. */
uint64_t *narrowing_hash_streams(const struct stream_list *streams);
/* Takes a section of its own. Loading: whether a step may now miss a message that it would have had before. */
bool narrowing_carry(const struct path_settings *path, const uint64_t *stream_hashes, struct snapshot *snapshot);
