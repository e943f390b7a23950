/*
 * What one transaction stores, as bytes that need nothing else: the same in memory and in a spool file.
 *
 * Little-endian: a header of BATCH_HEADER_BYTES, records, then the notes, which are JSON for
 * sql/definitions/writing.sql ending in a NUL. A record is a head and rows for one table in binary COPY format, so a
 * change to those rows needs a new kind of record, and a new version. Version 2 added the kinds from TABLE_CHANNELS on.
 */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"

enum { BATCH_VERSION = 2, BATCH_HEADER_BYTES = 72, RECORD_HEAD_BYTES = 32 };

/* The kinds of record. The numbers are stored: add only at the end. */
enum table {
    TABLE_CHUNKS_V1,
    TABLE_HISTOGRAMS,
    TABLE_UNROLLED,
    TABLE_FEEDS,
    TABLE_CLOCKS,
    TABLE_INCIDENTS_V1,
    TABLE_CHANNELS,
    TABLE_INCIDENTS,
    TABLE_CHUNKS,
    TABLE_VALUES,
    TABLE_ORDERS,
    TABLE_CLOCK_ERRORS,
    TABLES
};

const char *table_name(enum table table);
/* Those that its rows have, as COPY takes them. */
const char *table_columns(enum table table);

/* Where its rows have what depends on the appliance's name: counted from 1, or 0. */
struct owner_columns {
    int appliance, path_id;
};

struct owner_columns table_owner_columns(enum table table);

struct batch_header {
    uint32_t version;
    bool from_capture;
    uint64_t run, number;
    uint64_t journeys;
    uint64_t records_length, notes_length;
};

struct record {
    enum table table;
    int64_t second;
    uint32_t journeys, hops;
    const uint8_t *rows;
    size_t length;
};

enum batch_state { BATCH_SOUND, BATCH_DAMAGED, BATCH_NEWER };

/* Fills in the space left at the start of `bytes`, with checksums. */
void batch_write_header(struct buffer *bytes, const struct batch_header *header);
/* Checks the header alone. */
enum batch_state batch_read_header(const uint8_t *bytes, size_t length, struct batch_header *header);
bool batch_is_whole(const struct buffer *bytes, const struct batch_header *header);
const char *batch_notes(const struct buffer *bytes, const struct batch_header *header);

void batch_write_record_head(uint8_t *head, const struct record *record);
/* `position` starts at 0. False after the last. */
bool batch_next_record(const struct buffer *bytes, const struct batch_header *header, size_t *position,
                       struct record *record);
