/* A stretch of one sequence in which numbers only go up: which were seen, which are missing, and on which line. */
#pragma once

#include "correlate/feeds/feed.h"
#include "correlate/feeds/gaps.h"
#include "correlate/feeds/sightings.h"

/* Numbers that one datagram brought; a heartbeat has `first == end`. */
struct numbers {
    uint64_t first, end, datagram_first;
    int64_t time_ns;           /* of the packet: tells copies from resends */
    int64_t from_ns, until_ns; /* of its events: bounds the gaps next to it */
    uint8_t line;
};

struct run_line {
    struct gaps gaps;
    uint64_t next;
    int64_t last_ns;
    bool begun, absent; /* absent: its gap is still growing */
};

struct run {
    uint64_t lowest, next;
    uint64_t head_end; /* a faster line may have brought the numbers before this just before the capture began */
    int64_t began_ns;  /* by its first packet */
    int64_t began_event_ns, last_ns; /* by its events */
    uint8_t began_on;                /* a line */
    struct sightings sightings;
    struct gaps gaps;
    struct run_line lines[MAX_LINES];
    uint64_t checkpoint; /* `next` as it was at `checkpoint_ns`: every line should have come this far */
    int64_t checkpoint_ns;
    uint16_t origin; /* of a tap's latest datagram */
    uint64_t lost;   /* numbers that were given up */
};

enum fate { FATE_FRESH, FATE_COPY, FATE_EARLIER_COPY, FATE_UNKNOWN };

/* What became of the numbers before `end`, from the end of the verdict before. */
struct verdict {
    uint64_t end;
    enum fate fate;
    int64_t original_ns; /* FATE_EARLIER_COPY */
};

void run_begin(struct run *run, const struct numbers *numbers);
void run_free(struct run *run);

/* What the run makes of the number `first`, without taking it. FATE_UNKNOWN: it was passed long ago. */
enum fate run_peek(const struct run *run, const struct numbers *numbers, int64_t lateness_ns);
/* Takes the numbers from `numbers->first` that share one fate. Those that it has long passed are fresh. */
struct verdict run_take(struct run *run, struct feed *feed, const struct numbers *numbers);
/* After all of a datagram's numbers have been taken. */
void run_see_line(struct run *run, struct feed *feed, const struct numbers *numbers);

/* Announces gaps that were found before `announce_ns`, and gives up those found before `final_ns`. */
void run_sweep(struct run *run, struct feed *feed, int64_t announce_ns, int64_t final_ns);
/* Counts what a line that has fallen silent did not bring. */
void run_check_lines(struct run *run, struct feed *feed, int64_t now_ns, int64_t patience_ns);
/* The same at the end of input, for the numbers seen before `before_ns`. Later ones may still have been on their way.
 */
void run_end_lines(struct run *run, struct feed *feed, int64_t before_ns);
void run_forget_gaps(struct run *run);

/* The usual case: the very next numbers. */
static inline void run_append(struct run *run, struct feed *feed, const struct numbers *numbers)
{
    struct sightings *sightings = &run->sightings;
    if (LIKELY(numbers->end > numbers->first)) {
        /* A copy may come `lateness` after its original, and then be as much out of order. */
        if (UNLIKELY(sightings->all.count >= sightings->all.capacity))
            sightings_trim(sightings, min_ns(numbers->time_ns, run->last_ns) - 2 * feed->context->lateness_ns);
        sighting_set(&sightings->all.items[sightings->all.count++], numbers->first, numbers->end, numbers->time_ns,
                     numbers->line);
    }
    feed->lines[numbers->line].first += numbers->end - numbers->first;
    run->next = numbers->end;
    run->last_ns = numbers->until_ns;
}
