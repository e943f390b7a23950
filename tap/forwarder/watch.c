#include "tap/forwarder/watch.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tap/directory.h"
#include "tap/forwarder/removed_files.h"
#include "tap/forwarder/report.h"
#include "tap/ringless.h"

enum { LOCK_TRIES = 100, LOCK_PAUSE_US = 10000 };

/* Programs hold the lock for a moment too, to see whether there is a forwarder. Sets errno on failure. */
static DIR *take_directory(const char *path, int tries)
{
    int directory = hoptap_directory_open_(path);
    if (directory < 0) {
        errno = -directory;
        return NULL;
    }
    int failure;
    while ((failure = flock(directory, LOCK_EX | LOCK_NB)) && --tries)
        usleep(LOCK_PAUSE_US);
    DIR *listing = failure ? NULL : fdopendir(directory);
    if (!listing) {
        failure = errno;
        close(directory);
        errno = failure;
    }
    return listing;
}

static int report_directory(const char *path)
{
    if (errno == EWOULDBLOCK)
        return report("another hoptapd is serving %s", path);
    if (errno == EPERM)
        return report("%s must belong to user %u and be writable by no other", path, geteuid());
    return report("cannot use %s for rings: %m", path);
}

/* Where the run of that name is, or would be added. */
static struct run **find_run(struct watch *watch, const char *name)
{
    struct run **link = &watch->runs;
    while (*link && strcmp((*link)->name, name) != 0)
        link = &(*link)->next;
    return link;
}

static void add_removed_file(void *watch, int folder, const char *entry, const char *name)
{
    struct run **link = find_run(watch, name);
    if (!*link && (*link = run_open(openat(folder, entry, O_RDWR | O_NONBLOCK | O_CLOEXEC), name)))
        run_refresh(*link);
}

static void find_removed_files(struct watch *watch)
{
    char resolved[PATH_MAX];
    if (realpath(watch->path, resolved))
        removed_files_find(resolved, add_removed_file, watch);
}

int watch_open(struct watch *watch, const char *path)
{
    *watch = (struct watch){0};
    snprintf(watch->path, sizeof watch->path, "%s", path);
    if (!(watch->listing = take_directory(path, LOCK_TRIES)))
        return report_directory(path);
    watch->ringless_key = hoptap_ringless_key_(path);
    find_removed_files(watch);
    return 0;
}

static bool is_new_failure(struct watch *watch)
{
    bool is_new = errno != watch->last_failure;
    watch->last_failure = errno;
    return is_new;
}

/* Logging out may empty /dev/shm. The runs already mapped go on, and new ones will make a new directory. */
static void replace_removed_directory(struct watch *watch)
{
    struct stat status;
    if (fstat(dirfd(watch->listing), &status) || status.st_nlink)
        return;
    DIR *listing = take_directory(watch->path, 1);
    if (listing) {
        closedir(watch->listing);
        watch->listing = listing;
        find_removed_files(watch);
    } else if (errno != EWOULDBLOCK && is_new_failure(watch)) {
        report_directory(watch->path);
    }
}

static struct run *find_or_add(struct watch *watch, const char *name)
{
    const int flags = O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
    struct run **link = find_run(watch, name);
    if (!*link && !(*link = run_open(openat(dirfd(watch->listing), name, flags), name)) && errno != ENOENT &&
        is_new_failure(watch))
        report("cannot open %s/%s: %m", watch->path, name);
    return *link;
}

static void find_ringless(struct watch *watch)
{
    const int segment = shmget(watch->ringless_key, 0, 0);
    if (segment < 0)
        return;
    char name[32];
    snprintf(name, sizeof name, "shared memory %d", segment);
    struct run **link = find_run(watch, name);
    if (!*link && !(*link = run_attach(segment, name)) && is_new_failure(watch))
        report("cannot use %s, where programs with no ring file count their marks: %m", name);
}

static bool has_ended(const struct run *run)
{
    if (!run->attached)
        return hoptap_run_ended_(run->file) || (!run->listed && !run->header);
    /* Removed in one scan and ended in a later one, since a program may attach just before the removal. */
    const bool was_removed = hoptap_ringless_is_removed_(run->segment);
    return hoptap_ringless_remove_if_last_(run->segment) && was_removed;
}

void watch_scan(struct watch *watch)
{
    replace_removed_directory(watch);
    for (struct run *run = watch->runs; run; run = run->next)
        run->listed = false;
    rewinddir(watch->listing);
    for (const struct dirent *entry; (entry = readdir(watch->listing));) {
        struct run *run = hoptap_is_ring_name_(entry->d_name) ? find_or_add(watch, entry->d_name) : NULL;
        if (run)
            run->listed = true;
    }
    find_ringless(watch);
    /* In this order, so that all that an ended run wrote is mapped. */
    for (struct run *run = watch->runs; run; run = run->next) {
        run->ended = has_ended(run);
        run_refresh(run);
    }
}

void watch_remove_ended(struct watch *watch)
{
    for (struct run **link = &watch->runs; *link;) {
        struct run *run = *link;
        if (!run->ended) {
            link = &run->next;
            continue;
        }
        if (!run->attached)
            unlinkat(dirfd(watch->listing), run->name, 0);
        *link = run->next;
        run_close(run);
    }
}

void watch_close(struct watch *watch)
{
    while (watch->runs) {
        struct run *run = watch->runs;
        watch->runs = run->next;
        run_close(run);
    }
    closedir(watch->listing);
}
