#include "store/server/data_dir.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <linux/limits.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"

#define LOCK_FILE "collector.lock"

int data_dir_open(const char *path, struct error *err)
{
    char *above = must_strdup(path);
    for (char *slash = strchr(above + 1, '/'); slash && slash[1]; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(above, 0755);
        *slash = '/';
    }
    free(above);
    int folder = mkdir(path, 0700) && errno != EEXIST ? -1 : open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return folder < 0 ? error_set(err, "cannot use the data directory %s: %m", path) : folder;
}

int64_t data_dir_disk_bytes(const char *path)
{
    char copy[PATH_MAX], *nearest = copy;
    snprintf(copy, sizeof copy, "%s", path);
    while (access(nearest, F_OK) && errno == ENOENT && strcmp(nearest, ".") != 0)
        nearest = dirname(nearest);
    struct statvfs disk;
    return statvfs(nearest, &disk) ? 0 : (int64_t)(disk.f_blocks * disk.f_frsize);
}

uint64_t new_id(void)
{
    uint64_t id;
    randombytes_buf(&id, sizeof id);
    return id >> 1 | 1;
}

static void warn_of_other_owner(int folder, const char *path)
{
    struct stat status;
    if (geteuid() == 0 && fstat(folder, &status) == 0 && status.st_uid != 0)
        log_warning("%s is another user's, who cannot use what root writes there; run as that user, or afterwards "
                    "`chown -R %u:%u` it",
                    path, status.st_uid, status.st_gid);
}

static uint64_t read_lock_file(int file, long *pid)
{
    char text[64] = "", *rest;
    uint64_t id = pread(file, text, sizeof text - 1, 0) > 0 ? strtoull(text, &rest, 10) : 0;
    *pid = id ? strtol(rest, NULL, 10) : 0;
    return id <= INT64_MAX ? id : 0;
}

struct home data_dir_read_home(const char *path)
{
    char name[PATH_MAX + sizeof LOCK_FILE];
    snprintf(name, sizeof name, "%s/" LOCK_FILE, path);
    int file = open(name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
    struct home home = {.id = file < 0 ? 0 : read_lock_file(file, &(long){0}), .lock = -1};
    if (file >= 0)
        close(file);
    return home;
}

void data_dir_set_home(struct home *home, uint64_t id)
{
    char text[64];
    int length = snprintf(text, sizeof text, "%-20" PRIu64 " %-10d\n", id, getpid());
    home->id = id;
    /* Only the very first write needs room, and a full disk is no reason to stay down. */
    if (pwrite(home->lock, text, length, 0) == length)
        fdatasync(home->lock);
}

static int64_t birth_ns(int file)
{
    struct statx status;
    if (statx(file, "", AT_EMPTY_PATH, STATX_BTIME, &status) || !(status.stx_mask & STATX_BTIME))
        return 0;
    return status.stx_btime.tv_sec * NS_PER_S + status.stx_btime.tv_nsec;
}

int data_dir_lock(int folder, const char *path, struct home *home, struct error *err)
{
    int file = openat(folder, LOCK_FILE, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (file < 0)
        return error_set(err, "cannot use the data directory %s: %m", path);
    int failure = flock(file, LOCK_EX | LOCK_NB) ? errno : 0;
    long pid;
    uint64_t id = read_lock_file(file, &pid);
    if (!failure) {
        warn_of_other_owner(folder, path);
        *home = (struct home){.place_ns = birth_ns(file), .lock = file};
        data_dir_set_home(home, id ?: new_id());
        return 0;
    }
    close(file);
    if (failure != EWOULDBLOCK)
        return error_set(err, "cannot lock the data directory %s: %s", path, strerror(failure));
    return error_set(
        err, "another hopstitch (process %ld) is using the data directory %s; give each its own --data-dir", pid, path);
}

int data_dir_open_spool(int folder, const char *path, struct error *err)
{
    int spool = mkdirat(folder, "spool", 0700) && errno != EEXIST
                    ? -1
                    : openat(folder, "spool", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return spool < 0 ? error_set(err, "cannot use the spool %s/spool: %m", path) : spool;
}
