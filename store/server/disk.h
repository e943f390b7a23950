/*
 * The private server's disk. Its free space is what the database, its log, the spool, the rolling capture, the state
 * history and everyone else leave. A reserve file keeps a little back, for the server to start and drop data with.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct disk {
    int folder;         /* DATA_DIR/postgres */
    int64_t room_bytes; /* what the folder held, and what was free, when it was opened */
    int segment_mb;     /* of the write-ahead log; for a cluster that is yet to be made, what would suit */
};

struct disk disk_measure(int folder);
int64_t disk_free_bytes(const struct disk *disk);
int64_t disk_reserve_bytes(const struct disk *disk);
/* Whether less than that is free. Takes NULL. */
bool disk_is_full(const struct disk *disk);
/* How far PostgreSQL's write-ahead log should grow. */
int disk_log_mb(const struct disk *disk);
/* What partitions that have `stored_bytes` now may have, and leave a safe margin free. */
int64_t disk_allowance(const struct disk *disk, int64_t stored_bytes);

/* Gives the reserve up if the disk is all but full. */
void disk_use_reserve(const struct disk *disk);
/* Makes it, if it is missing and there is room to spare. */
void disk_keep_reserve(const struct disk *disk);
