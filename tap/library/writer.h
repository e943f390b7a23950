/* What writer.c lends to the rest of the library. All of it concerns the calling thread. */
#pragma once

#include "tap/library/process.h"

/*
 * A thread claims its ring while it writes, against its own signal handlers. `position` then lies far beyond any
 * `limit`, and the true one is `*head`. A thread with no ring stays so.
 */
#define HOPTAP_CLAIMED UINT64_MAX

/* False if it is claimed already, and now and then if it is not: hoptap_claim_slowly_ has the last word. */
static inline bool hoptap_claim_(const uint64_t *head)
{
    if (__builtin_expect(hoptap_writer_.position != *head, 0))
        return false;
    hoptap_writer_.position = HOPTAP_CLAIMED;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    return true;
}

static inline void hoptap_release_(uint64_t position)
{
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    hoptap_writer_.position = position;
}

/* Sets the thread up if need be. If it fails, it has counted one event as dropped. */
bool hoptap_claim_slowly_(void);
/* Whether the call comes from within the thread's set-up, as through the program's malloc. */
bool hoptap_is_attaching_(void);

/* These need the claim. */
const struct ring_loan *hoptap_loan_(void);
/* Counts one event as dropped. */
void hoptap_drop_(void);
bool hoptap_find_room_(uint32_t slot_count);
/* Room for `length` bytes in the point table, or NULL if it is full. */
uint8_t *hoptap_add_entry_(uint16_t length, uint32_t *number);
/* Of a point without fields; 0 if the table is full. */
uint32_t hoptap_point_number_(struct hoptap_point *point);
