/* One path's journeys, packed into rows of the table `chunks`: sql/migrations describes them. */
#pragma once

#include "base/array.h"
#include "store/ingest/draft.h"

/* See id_text() in sql/definitions/journeys.sql. */
enum { STORED_ID_ABSENT = -1, ID_LENGTH_BITS = 10 };

static inline bool chunks_store_as_number(const struct journey_id *id)
{
    return id->kind == ID_NUMBER && id->value <= INT64_MAX;
}

struct chunk;

/* Starts as `{0}`. A chunk has memory only while it is open or waits. */
struct chunks {
    struct chunk *by_width[MAX_STEPS + 1];
    ARRAY_OF(struct chunk *) waiting;
    int64_t last_ns;
    uint64_t clock_steps; /* tells the same journeys at a repeated time apart */
    /* The rows that have been written since chunks_forget_parts, and their journeys. */
    ARRAY_OF(int64_t) parts;
    size_t written;
};

/*
 * Takes journeys of one second, and returns how many were kept. Unless chunks are closed by the clock, where they end
 * depends on the journeys alone, so a capture always gives the same rows. With no draft, full chunks wait in memory.
 */
size_t chunks_add(struct chunks *chunks, struct draft *draft, const struct journey_batch *batch);
/* Moves the chunks that wait, and the open ones of seconds up to `second`, into the draft. */
void chunks_close(struct chunks *chunks, struct draft *draft, int64_t second);
void chunks_forget_parts(struct chunks *chunks);
void chunks_free(struct chunks *chunks);
