/* Where an event was seen and by which clock. Events carry only an index into one shared, growing table. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/settings.h"
#include "base/snapshot.h"
#include "base/value.h"

#define ERROR_UNKNOWN INT64_C(-1)

#define ORIGIN_FOR_EVER INT64_MAX

/* The entry that events take while the table is full. Its names are empty and its error is unknown. */
enum { ORIGIN_UNKNOWN = 0 };

/* Names are valid UTF-8, cut to fit. */
struct origin {
    char clock[NAME_BYTES]; /* a tap's host name, or what stamped the packet. Equal names mean one clock */
    char host[NAME_BYTES], process[NAME_BYTES], thread[NAME_BYTES], build[NAME_BYTES]; /* empty for wire events */
    bool software;                                                                     /* a tap mark */
    bool coarse;       /* stamped at poll time: must be labelled wherever it shows */
    int64_t error_ns;  /* the clock's own claim against UTC, rounded up; or ERROR_UNKNOWN */
    int64_t offset_ns; /* what the config added to the event's time */
    /* Set by the table, and never the same twice. It tells whether an index still means what it did. */
    uint64_t serial;
};

/* Into a zeroed name. */
void origin_set_name(char name[NAME_BYTES], const struct value *value);
/* Up to the next of 1, 2, 5, 10, 20 and so on, so that a wandering estimate makes few entries. */
int64_t origin_round_error(int64_t error_ns);

void origin_carry(struct origin *origin, struct snapshot *snapshot);

struct origin_table;

struct origin_table *origin_table_create(void);
void origin_table_free(struct origin_table *table);
/* Loads into an empty table, where each origin gets its old index. Those for ever last to `until_ns`. */
void origin_table_carry(struct origin_table *table, struct snapshot *snapshot, int64_t until_ns);
/*
 * Takes a lock, so callers on the packet path remember the answer. `origin` must have been zeroed before filling. The
 * index is good for events up to `until_ns`, which may be ORIGIN_FOR_EVER. Adding the origin again moves that on.
 */
uint16_t origin_table_add(struct origin_table *table, const struct origin *origin, int64_t until_ns);
/* For an index that is still good. */
void origin_table_extend(struct origin_table *table, uint16_t index, int64_t until_ns);
/* No event from before this time is in the engine any more. */
void origin_table_release(struct origin_table *table, int64_t before_ns);
/*
 * From any thread, while events that carry the index are in the engine or in a call to a sink. An origin that has gone
 * quiet gives its index to another, so whatever keeps one for longer copies the entry or compares its `serial`.
 */
const struct origin *origin_table_get(const struct origin_table *table, uint16_t index);

/* One of 64 bits, by the host and process. All of them for ORIGIN_UNKNOWN. */
uint64_t process_bit(const struct origin *origin);
/* A hop's error bar: 0 on one clock, else the sum of both errors, or ERROR_UNKNOWN. */
int64_t origin_hop_error_ns(const struct origin *from, const struct origin *to);
