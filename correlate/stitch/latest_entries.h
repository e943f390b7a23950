/*
 * For a step with `match: last_before`: each ID's latest entry, as of the event in hand. A part's own chains would
 * lead through all of a busy ID's entries, so this has one record for each ID, and reads each entry once.
 */
#pragma once

#include "correlate/stitch/entries.h"

struct latest_entries {
    struct indexed_ring ids;
    uint32_t next; /* the part's first entry that it has not read */
};

void latest_entries_init(struct latest_entries *latest);
void latest_entries_free(struct latest_entries *latest);
/* After the part's entries have got new numbers. */
void latest_entries_reset(struct latest_entries *latest, const struct path_part *part);
/*
 * Reads the entries that got their ID at or before `time_ns`. One may have come out of turn, after an event that should
 * have found it had found an older one: returns the earliest time of any such, or INT64_MAX.
 */
int64_t latest_entries_read(struct latest_entries *latest, const struct path_part *part, int64_t time_ns);
/* Of those read, the last to get the event's ID at or before it. NULL if there is none, or it is too far back. */
struct journey_entry *latest_entries_find(struct latest_entries *latest, const struct path_part *part,
                                          const struct event *event, const uint8_t *text, uint32_t *number);
