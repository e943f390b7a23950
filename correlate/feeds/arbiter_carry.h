/* All agents' arbiters in one snapshot, from which any number of them can go on. */
#pragma once

#include "collector/decode/stream_map.h"
#include "correlate/feeds/arbiter.h"

/*
 * Takes sections of its own. Loading gives each channel and tap run to the arbiter that `receiver`, which has been
 * loaded, will give its packets. The feeds' counters are left to the caller.
 */
void arbiters_carry(struct arbiter *const *arbiters, size_t count, const struct receiver *receiver,
                    const struct stream_map *streams, struct snapshot *snapshot);
