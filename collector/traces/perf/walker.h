/*
 * A quick stand-in for libipt's block decoder, made of its query decoder and our cache of blocks. On a sound trace of
 * 64-bit user code it gives the same blocks, events and times. On anything else it fails, and leaves the judgement to
 * the block decoder.
 */
#pragma once

#include "collector/traces/perf/binaries.h"
#include "collector/traces/perf/block_cache.h"
#include "collector/traces/perf/returns.h"

/* Starts zeroed but for the first two. The caller keeps `source` up to date. */
struct walker {
    struct pt_query_decoder *query;
    struct block_cache *cache;
    struct block_source source;

    uint64_t address;
    int status; /* of the last query */
    bool enabled, knows_mode;
    bool has_event; /* it may lie some blocks ahead */
    struct pt_event event;
    struct call_sites return_addresses;
};

/* As pt_blk_sync_set, pt_blk_next and pt_blk_event: they return 0, pts_event_pending or an error. */
int walker_start(struct walker *walker, uint64_t offset);
int walker_next(struct walker *walker, struct pt_block *block);
int walker_event(struct walker *walker, struct pt_event *event);
/* The same as walker_next, for as long as blocks lie in `function` and end in a condition. Adds their instructions. */
int walker_stay_within(struct walker *walker, const struct function_extent *function, uint64_t *instructions);
