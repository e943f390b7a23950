#include "store/server/disk.h"

#include <fcntl.h>
#include <fts.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/clock.h"

#define MEBIBYTE (INT64_C(1) << 20)
/* The write-ahead log, and the spool, rolling capture and state history at their default sizes. */
#define AMPLE_MARGIN_BYTES INT64_C(5000000000)

static const char reserve[] = "reserve";

struct disk disk_measure(int folder)
{
    struct disk disk = {folder};
    char path[64];
    snprintf(path, sizeof path, "/proc/self/fd/%d/.", folder);
    FTS *walk = fts_open((char *[]){path, NULL}, FTS_PHYSICAL | FTS_NOCHDIR | FTS_XDEV, NULL);
    for (const FTSENT *entry; walk && (entry = fts_read(walk));) {
        if (entry->fts_info != FTS_F)
            continue;
        disk.room_bytes += entry->fts_statp->st_blocks * S_BLKSIZE;
        if (strcmp(entry->fts_parent->fts_name, "pg_wal") == 0)
            disk.segment_mb = (int)max_ns(disk.segment_mb, entry->fts_statp->st_size / MEBIBYTE);
    }
    if (walk)
        fts_close(walk);
    disk.room_bytes += disk_free_bytes(&disk);
    disk.segment_mb = disk.segment_mb ?: disk.room_bytes < 1024 * MEBIBYTE ? 1 : 16;
    return disk;
}

int64_t disk_free_bytes(const struct disk *disk)
{
    /* A file system that has no size, or does not tell it, must not look full. */
    struct statvfs status;
    if (fstatvfs(disk->folder, &status) || !status.f_blocks)
        return INT64_MAX / 4;
    return (int64_t)(status.f_bavail * status.f_frsize);
}

int64_t disk_reserve_bytes(const struct disk *disk)
{
    return max_ns(4 * MEBIBYTE, min_ns(disk->room_bytes / 16, 64 * MEBIBYTE));
}

bool disk_is_full(const struct disk *disk)
{
    return disk && disk_free_bytes(disk) < disk_reserve_bytes(disk);
}

int disk_log_mb(const struct disk *disk)
{
    return (int)max_ns(2 * (int64_t)disk->segment_mb, min_ns(disk->room_bytes / 16 / MEBIBYTE, 2048));
}

/* The margin is a share of our own room, so a large disk that others have nearly filled still holds something. */
int64_t disk_allowance(const struct disk *disk, int64_t stored_bytes)
{
    int64_t owed_bytes = faccessat(disk->folder, reserve, F_OK, 0) ? disk_reserve_bytes(disk) : 0;
    int64_t room_bytes = stored_bytes + disk_free_bytes(disk) - owed_bytes;
    return max_ns(0, room_bytes - max_ns(disk_reserve_bytes(disk), min_ns(room_bytes / 4, AMPLE_MARGIN_BYTES)));
}

void disk_use_reserve(const struct disk *disk)
{
    if (disk_free_bytes(disk) < disk_reserve_bytes(disk) / 2)
        unlinkat(disk->folder, reserve, 0);
}

void disk_keep_reserve(const struct disk *disk)
{
    int64_t bytes = disk_reserve_bytes(disk);
    if (disk_free_bytes(disk) < 2 * bytes)
        return;
    int file = openat(disk->folder, reserve, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0)
        return;
    if (posix_fallocate(file, 0, bytes))
        unlinkat(disk->folder, reserve, 0);
    close(file);
}
