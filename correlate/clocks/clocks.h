/*
 * What causality says of each tap host's clock. A mark cannot come before the packet that caused it, nor after the one
 * that it caused, so every such hop bounds the host's offset from the wire's clock on one side.
 */
#pragma once

#include "base/array.h"
#include "base/slot_table.h"
#include "correlate/clocks/wrong_clock.h"
#include "correlate/results/health.h"

enum { CLOCK_SECONDS = 10 };

struct offset_bounds {
    int64_t second;
    int64_t low_ns, high_ns; /* INT64_MIN and INT64_MAX where there is none */
};

struct host_clock {
    struct clock_health health;
    bool correct;
    int64_t error_ns; /* of the correction */
    int64_t heard_second;
    size_t latest;
    struct offset_bounds seconds[CLOCK_SECONDS];
    struct wrong_clock wrong;
    uint64_t wrong_spells; /* that the health has counted */
};

/* What has been worked out for one index of the origin table. */
struct origin_notes {
    uint64_t serial; /* of the origin that they are for */
    uint64_t process, host_key, process_key;
};

struct clocks {
    const struct stream_list *streams;
    struct origin_table *origins;
    bool any_correction, overflowed;
    int64_t full_second; /* when a host last found no room */
    int64_t read_ns;     /* the time of the previous health, or 0 */
    struct slot_table slots;
    ARRAY_OF(struct host_clock) hosts; /* by slot */
    struct origin_notes *notes;
    struct corrected_origin *corrected; /* by the same index; NULL with no correction */
};

void clocks_init(struct clocks *clocks, const struct stream_list *streams, struct origin_table *origins);
void clocks_free(struct clocks *clocks);
/* For a mark's origin, with a journey of that second. NULL while the table is full. Valid until the next call. */
struct host_clock *clocks_host_of(struct clocks *clocks, uint16_t origin, int64_t second);
/* The same by the host's name, which is padded with zeroes. */
struct host_clock *clocks_host_named(struct clocks *clocks, const char name[NAME_BYTES], int64_t second);
/* Takes a section of its own. Loads into new ones. */
void clocks_carry(struct clocks *clocks, struct snapshot *snapshot);
const struct origin_notes *clocks_notes_of(struct clocks *clocks, uint16_t origin);
/* The least that a hop between two clocks, of which one or both are hosts', has been in a second. */
void clocks_see_hop(struct clocks *clocks, uint16_t from, uint16_t to, int64_t least_ns, int64_t second);
/* The origin's process_bit. */
uint64_t clocks_process_of(struct clocks *clocks, uint16_t origin);
struct offset_bounds *host_clock_bounds(struct host_clock *host, int64_t second);
/* Brings every host's interval, fault and correction up to date. */
void clocks_judge(struct clocks *clocks);
/* Moves the marks of hosts with `correct` by their estimate, whose error becomes theirs. Needs `corrections_ns`. */
void clocks_correct(struct clocks *clocks, struct journey_batch *batch);
void clocks_read(struct clocks *clocks, struct health *health);
