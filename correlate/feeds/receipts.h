/*
 * The sequence numbers that one line brought lately, and when, so that their copies can be told. A line is nearly
 * always in order by itself, so its receipts are only appended, however far the lines are apart.
 */
#pragma once

#include <stdint.h>

#include "base/array.h"
#include "base/limits.h"
#include "base/snapshot.h"

enum { MAX_RECEIPTS = 1 << 21 };

struct receipt {
    uint64_t first;
    int64_t time_ns;
    uint16_t count;
    uint16_t bytes, messages; /* of its datagram, if it is all of a well-formed one; else 0 */
    uint16_t fingerprint;     /* likewise, and only where destinations are paired */
};

/* Ascending, and apart. Starts as `{0}`. */
struct receipts {
    ARRAY_OF(struct receipt) all;
    uint64_t end;              /* of the last, or 0 */
    uint32_t hints[MAX_LINES]; /* what each line last looked up */
};

void receipts_free(struct receipts *receipts);
/* Loads into empty ones. */
void receipts_carry(struct receipts *receipts, struct snapshot *snapshot);
/* For one that comes at `time_ns`. Forgets those that are older than `life_ns`. */
void receipts_make_room(struct receipts *receipts, int64_t time_ns, int64_t life_ns);
/* The first that ends after `number`, or `all.count`. */
size_t receipts_search(const struct receipts *receipts, uint64_t number);
/* In place of whatever it had for those numbers. */
void receipts_insert(struct receipts *receipts, const struct receipt *receipt);

static inline uint64_t receipt_end(const struct receipt *receipt)
{
    return receipt->first + receipt->count;
}

/* As receipts_search, for a number below `end`. A line mostly asks for the receipt after the one that it last did. */
static inline const struct receipt *receipts_find(struct receipts *receipts, uint64_t number, size_t asking_line)
{
    const struct receipt *all = receipts->all.items;
    size_t at = receipts->hints[asking_line] + 1;
    if (UNLIKELY(at >= receipts->all.count || all[at].first != number))
        at = receipts_search(receipts, number);
    receipts->hints[asking_line] = at;
    return &all[at];
}
