#include "app/import/followed.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/clock.h"

/* Where the kernel will not say who has a file open, one that has not changed for this long counts as closed. */
#define QUIET_NS (60 * NS_PER_S)

int followed_open(struct followed *folder, const char *path, struct error *err)
{
    signal(SIGIO, SIG_IGN); /* which a writer would cause during a lease */
    *folder = (struct followed){path, inotify_init1(IN_NONBLOCK | IN_CLOEXEC)};
    if (folder->watch < 0 ||
        inotify_add_watch(folder->watch, path, IN_ONLYDIR | IN_CREATE | IN_CLOSE_WRITE | IN_MOVE | IN_DELETE) < 0)
        return error_set(err, "cannot follow %s: %m", path);
    return 0;
}

static void free_files(struct followed *folder)
{
    for (size_t i = 0; i < folder->files.count; i++)
        free(folder->files.items[i].path);
    free(folder->files.items);
}

void followed_close(struct followed *folder)
{
    free_files(folder);
    if (folder->watch >= 0)
        close(folder->watch);
}

/* A lone digit before the last, as in `eth1-0042.pcap`, is part of the name. */
static void name_series(const char *name, char *series)
{
    size_t length = strlen(name);
    const char *suffix = strrchr(name, '.');
    if (suffix && (strcmp(suffix, ".gz") == 0 || strcmp(suffix, ".zst") == 0))
        length = suffix - name;
    for (size_t i = 0; i < length; i++) {
        const bool is_lone = !(i && isdigit((unsigned char)name[i - 1])) && !isdigit((unsigned char)name[i + 1]);
        if (!isdigit((unsigned char)name[i]) || (is_lone && strpbrk(name + i + 1, "0123456789")))
            *series++ = name[i];
    }
    *series = '\0';
}

static int by_inode(const void *left, const void *right)
{
    const struct followed_file *a = left, *b = right;
    return (a->inode > b->inode) - (a->inode < b->inode);
}

static struct followed_file *find_same(const struct followed *folder, const struct stat *status)
{
    const struct followed_file key = {.inode = status->st_ino};
    struct followed_file *file =
        folder->files.count ? bsearch(&key, folder->files.items, folder->files.count, sizeof key, by_inode) : NULL;
    const int64_t modified_ns = status->st_mtim.tv_sec * NS_PER_S + status->st_mtim.tv_nsec;
    return file && file->size == status->st_size && file->modified_ns == modified_ns ? file : NULL;
}

static void list_file(struct followed *fresh, const struct followed *old, DIR *directory, const char *name)
{
    struct stat status;
    if (name[0] == '.' || fstatat(dirfd(directory), name, &status, 0) || !S_ISREG(status.st_mode))
        return;
    const struct followed_file *known = find_same(old, &status);
    struct followed_file *file = ARRAY_PUSH(fresh->files);
    *file = known ? *known
                  : (struct followed_file){.inode = status.st_ino,
                                           .size = status.st_size,
                                           .modified_ns = status.st_mtim.tv_sec * NS_PER_S + status.st_mtim.tv_nsec};
    struct buffer path = {0};
    buffer_printf(&path, "%s/%s", old->path, name);
    file->path = must_strdup(buffer_text(&path));
    buffer_free(&path);
    name_series(name, file->series);
}

static bool has_successor(const struct followed *folder, const struct followed_file *file)
{
    for (const struct followed_file *other = folder->files.items; other < folder->files.items + folder->files.count;
         other++)
        if (other->modified_ns > file->modified_ns && strcmp(other->series, file->series) == 0)
            return true;
    return false;
}

/* The kernel grants a read lease only on a file that nobody has open for writing, and only to its owner or to root. */
static bool is_closed(const struct followed *folder, const struct followed_file *file)
{
    const int descriptor = open(file->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (descriptor < 0)
        return true;
    const int failure = fcntl(descriptor, F_SETLEASE, F_RDLCK) ? errno : 0;
    close(descriptor);
    const bool is_quiet = clock_utc_ns() - file->modified_ns > QUIET_NS;
    /* NFS refuses leases in the same words as it would for a writer. */
    if (failure == EAGAIN)
        return is_quiet && has_successor(folder, file);
    return !failure || file->is_told_closed || is_quiet;
}

/* Gives the names of the files that have been closed or moved in, each after a NUL. */
static void read_events(const struct followed *folder, struct buffer *names)
{
    char bytes[16 << 10] __attribute__((aligned(__alignof__(struct inotify_event))));
    for (ssize_t length; (length = read(folder->watch, bytes, sizeof bytes)) > 0;) {
        for (const char *at = bytes; at < bytes + length;) {
            const struct inotify_event *event = (const struct inotify_event *)at;
            if (event->len && event->mask & (IN_CLOSE_WRITE | IN_MOVED_TO))
                buffer_append(names, event->name, strlen(event->name) + 1);
            at += sizeof *event + event->len;
        }
    }
}

int followed_scan(struct followed *folder, struct error *err)
{
    DIR *directory = opendir(folder->path);
    if (!directory)
        return error_set(err, "cannot follow %s: %m", folder->path);
    struct buffer closed = {0};
    read_events(folder, &closed);
    struct followed fresh = {folder->path, folder->watch};
    for (const struct dirent *entry; (entry = readdir(directory));)
        list_file(&fresh, folder, directory, entry->d_name);
    if (fresh.files.count)
        qsort(fresh.files.items, fresh.files.count, ITEM_BYTES(fresh.files), by_inode);
    free_files(folder);
    folder->files.items = fresh.files.items;
    folder->files.count = fresh.files.count;
    folder->files.capacity = fresh.files.capacity;
    for (size_t at = 0; at < closed.length; at += strlen((char *)closed.data + at) + 1) {
        struct stat status;
        struct followed_file *file =
            fstatat(dirfd(directory), (char *)closed.data + at, &status, 0) ? NULL : find_same(folder, &status);
        if (file)
            file->is_told_closed = true;
    }
    closedir(directory);
    buffer_free(&closed);
    for (size_t i = 0; i < folder->files.count; i++)
        if (folder->files.items[i].state == FILE_OPEN && is_closed(folder, &folder->files.items[i]))
            folder->files.items[i].state = FILE_CLOSED;
    return 0;
}
