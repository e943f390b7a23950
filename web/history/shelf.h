/*
 * The newest records that fit in a number of bytes. Records never change, and readers borrow them, so the thread that
 * adds is not held up while they work. Thread-safe.
 */
#pragma once

#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct record {
    struct record *next;          /* on the shelf */
    struct record *older, *newer; /* among those with its tag */
    int64_t reach_ns;             /* the latest end of it and of all that came before it with its tag */
    atomic_int references;
    size_t bytes, tag;
    int64_t begin_ns, end_ns; /* both included */
    size_t clock_steps;       /* of an interval: as in the glance at its time */
    alignas(max_align_t) unsigned char payload[];
};

/* With one reference, and a zeroed payload. */
struct record *record_create(size_t payload_bytes, size_t tag, int64_t begin_ns, int64_t end_ns);
struct record *record_share(struct record *record);
/* Takes NULL. */
void record_release(struct record *record);

struct shelf;

/* Tags are below `tag_count`. */
struct shelf *shelf_create(size_t limit_bytes, size_t tag_count);
void shelf_free(struct shelf *shelf);
/* Takes the caller's reference. */
void shelf_add(struct shelf *shelf, struct record *record);
/*
 * While no other thread uses the shelf. Returns a new one in its place, with the records that `revise` keeps; it may
 * change their tags and payloads.
 */
struct shelf *shelf_revise(struct shelf *shelf, size_t tag_count,
                           bool (*revise)(const void *context, struct record *record), const void *context);
/* Nothing that was added and lies after this instant has been dropped for room. TIME_NONE if nothing has. */
int64_t shelf_dropped_until(struct shelf *shelf);

struct loan {
    size_t count;
    struct record **records; /* by their beginning */
};

/* Those with this tag that overlap the period, which does not include `to_ns`. A recent period is found at once. */
struct loan shelf_borrow(struct shelf *shelf, size_t tag, int64_t from_ns, int64_t to_ns);
void loan_return(struct loan *loan);
