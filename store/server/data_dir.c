#include "store/server/data_dir.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "base/memory.h"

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

int data_dir_lock(int folder, const char *path, uint64_t *id, struct error *err)
{
    int file = openat(folder, "collector.lock", O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (file < 0)
        return error_set(err, "cannot use the data directory %s: %m", path);
    int failure = flock(file, LOCK_EX | LOCK_NB) ? errno : 0;
    char text[64] = "", *rest;
    ssize_t length = pread(file, text, sizeof text - 1, 0);
    *id = strtoull(text, &rest, 10);
    if (!failure) {
        warn_of_other_owner(folder, path);
        *id = length > 0 && *id && *id <= INT64_MAX ? *id : new_id();
        length = snprintf(text, sizeof text, "%-20" PRIu64 " %-10d\n", *id, getpid());
        /* On a full disk only the notice of a crash is lost, which is no reason to stay down. */
        if (pwrite(file, text, length, 0) == length)
            fdatasync(file);
        return file;
    }
    close(file);
    if (failure != EWOULDBLOCK)
        return error_set(err, "cannot lock the data directory %s: %s", path, strerror(failure));
    return error_set(err,
                     "another hopstitch (process %ld) is using the data directory %s; give each its own --data-dir",
                     strtol(rest, NULL, 10), path);
}

int data_dir_open_spool(int folder, const char *path, struct error *err)
{
    int spool = mkdirat(folder, "spool", 0700) && errno != EEXIST
                    ? -1
                    : openat(folder, "spool", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return spool < 0 ? error_set(err, "cannot use the spool %s/spool: %m", path) : spool;
}
