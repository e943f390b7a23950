/* One path's journeys, packed into rows of the table `chunks`: sql/migrations describes them. */
#pragma once

#include "store/ingest/draft.h"

/* See id_text() in sql/definitions/journeys.sql. */
enum { STORED_ID_ABSENT = -1, ID_LENGTH_BITS = 10 };

static inline bool chunks_store_as_number(const struct journey_id *id)
{
    return id->kind == ID_NUMBER && id->value <= INT64_MAX;
}

struct chunk;

/* Starts as `{0}`. */
struct chunks {
    struct chunk *by_width[MAX_STEPS + 1];
    int64_t last_ns;
    uint64_t clock_steps; /* tells the same journeys at a repeated time apart */
};

/*
 * Takes journeys of one second, and returns how many were kept. Unless chunks are closed by the clock, where they end
 * depends on the journeys alone, so a capture always gives the same rows.
 */
size_t chunks_add(struct chunks *chunks, struct draft *draft, const struct journey_batch *batch);
/* Moves the open chunks of seconds up to `second` into the draft. */
void chunks_close(struct chunks *chunks, struct draft *draft, int64_t second);
void chunks_free(struct chunks *chunks);
