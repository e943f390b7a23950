#include "store/ingest/spool_files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/units.h"

static const char unfinished[] = "unfinished";

static struct short_text name_of(uint64_t serial)
{
    struct short_text name;
    snprintf(name.text, sizeof name.text, "%020" PRIu64 ".batch", serial);
    return name;
}

static int is_batch(const struct dirent *entry)
{
    return strcmp(entry->d_name, name_of(strtoull(entry->d_name, NULL, 10)).text) == 0;
}

int spool_files_list(int folder,
                     int (*visit)(void *context, uint64_t serial, const struct buffer *start, int64_t size,
                                  struct error *err),
                     void *context, struct error *err)
{
    unlinkat(folder, unfinished, 0);
    struct dirent **entries;
    int count = scandirat(folder, ".", &entries, is_batch, alphasort), result = 0;
    if (count < 0)
        return error_set(err, "%m");
    for (int i = 0; i < count; i++) {
        uint64_t serial = strtoull(entries[i]->d_name, NULL, 10);
        struct buffer start = {0};
        struct stat status = {0};
        if (!result && (fstatat(folder, entries[i]->d_name, &status, 0) ||
                        (errno = spool_file_read(folder, serial, BATCH_HEADER_BYTES, &start))))
            result = error_set(err, "%s: %m", entries[i]->d_name);
        if (!result)
            result = visit(context, serial, &start, status.st_size, err);
        buffer_free(&start);
        free(entries[i]);
    }
    free(entries);
    return result;
}

static int write_all(int file, const struct buffer *bytes)
{
    for (size_t done = 0; done < bytes->length;) {
        ssize_t written = write(file, bytes->data + done, bytes->length - done);
        if (written < 0 && errno != EINTR)
            return -1;
        done += written > 0 ? written : 0;
    }
    return 0;
}

int spool_file_write(int folder, uint64_t serial, const struct buffer *bytes)
{
    int file = openat(folder, unfinished, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (file < 0)
        return errno;
    bool failed =
        write_all(file, bytes) || fdatasync(file) || renameat(folder, unfinished, folder, name_of(serial).text);
    int failure = failed ? errno : 0;
    close(file);
    if (failed)
        unlinkat(folder, unfinished, 0);
    else
        fsync(folder);
    return failure;
}

int spool_file_read(int folder, uint64_t serial, size_t length, struct buffer *bytes)
{
    int file = openat(folder, name_of(serial).text, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return errno;
    uint8_t *data = buffer_extend(bytes, length);
    size_t done = 0;
    ssize_t got = 0;
    while (done < length && (got = read(file, data + done, length - done)) > 0)
        done += got;
    int failure = got < 0 ? errno : 0;
    bytes->length = done;
    close(file);
    return failure;
}

void spool_file_remove(int folder, uint64_t serial)
{
    unlinkat(folder, name_of(serial).text, 0);
}
