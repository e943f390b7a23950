/* Drops the oldest partitions: by age, by size, and before the disk fills. For the upkeep thread. */
#pragma once

#include "store/database.h"
#include "store/server/disk.h"
#include "store/settings.h"

struct retention {
    char ages[256]; /* as sql/definitions/upkeep.sql takes them */
    int64_t size_bytes;
    const struct disk *disk; /* NULL unless the server is private */
    int64_t seen_free_bytes; /* when room was last made */
    bool was_over;           /* what the disk allowed, at that time */
    int64_t over_ns;         /* on the steady clock: when it last was */
    int64_t ceiling_ns;      /* on the steady clock: when a named server's full disk last lowered `allowed_bytes` */
    int64_t allowed_bytes;   /* while the disk is what limits the data; otherwise -1 */
    int64_t clock_lead_ns;   /* of the server's clock over the steady one, when it was last believed; or 0 */
    int64_t leapt_ns;        /* on the steady clock: since when it has been further ahead; or 0 */
    uint64_t partitions_dropped;
};

void retention_init(struct retention *retention, const struct retention_settings *settings, const struct disk *disk);
/* By age and by the config's size. */
int retention_apply(struct retention *retention, struct database *database, const char *appliance, struct error *err);
/*
 * On a private server's disk, from the data of any name. Costs nothing while the free space is ample and steady, unless
 * it is to be `thorough`.
 */
int retention_make_room(struct retention *retention, struct database *database, bool thorough, struct error *err);
/* A named server, whose disk cannot be seen, has said that it is full. The appliance gives up a quarter of its data. */
int retention_back_off(struct retention *retention, struct database *database, const char *appliance,
                       struct error *err);
