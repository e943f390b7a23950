#include "analyze/state/lasting/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/bytes.h"
#include "base/file.h"
#include "base/text.h"

struct generation_path folder_path(const char *folder, uint64_t number, const char *suffix)
{
    struct generation_path path;
    snprintf(path.text, sizeof path.text, "%s/%" PRIu64 ".%s", folder, number, suffix);
    return path;
}

static bool has_file(const char *folder, uint64_t number, const char *suffix)
{
    return access(folder_path(folder, number, suffix).text, F_OK) == 0;
}

static int by_number(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) - (*(const uint64_t *)a < *(const uint64_t *)b);
}

int folder_list(const char *folder, struct generation_numbers *numbers, struct error *err)
{
    DIR *listing = mkdir(folder, 0700) && errno != EEXIST ? NULL : opendir(folder);
    if (!listing)
        return error_set(err, "cannot keep the state in %s: %m", folder);
    for (const struct dirent *entry; (entry = readdir(listing));) {
        const char *suffix = strchrnul(entry->d_name, '.');
        uint64_t number;
        if (!text_to_number(entry->d_name, suffix - entry->d_name, &number))
            continue;
        const bool is_unfinished =
            has_file(folder, number, "open") && has_file(folder, number, "end") && !has_file(folder, number, "history");
        if (strcmp(suffix, ".history") == 0 || (is_unfinished && strcmp(suffix, ".open") == 0))
            *ARRAY_PUSH(numbers->all) = number;
        else if (!is_unfinished || strcmp(suffix, ".end") != 0)
            unlinkat(dirfd(listing), entry->d_name, 0); /* a crash came before it was of any use, or after */
    }
    closedir(listing);
    if (numbers->all.count)
        qsort(numbers->all.items, numbers->all.count, sizeof *numbers->all.items, by_number);
    return 0;
}

void folder_remove(const char *folder, uint64_t number)
{
    unlink(folder_path(folder, number, "history").text);
}

int folder_save(const char *folder, uint64_t number, const struct blocks *file, const struct history_end *end,
                struct error *err)
{
    struct buffer bytes = {0};
    store_le64(buffer_extend(&bytes, sizeof(uint64_t)), end->offset);
    buffer_append(&bytes, end->bytes.data, end->bytes.length);
    char name[32];
    snprintf(name, sizeof name, "%" PRIu64 ".end", number);
    const int directory = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    const int status =
        directory < 0 || fdatasync(file->descriptor) || file_replace(directory, name, bytes.data, bytes.length)
            ? error_set(err, "cannot write %s/%s: %m", folder, name)
            : 0;
    if (directory >= 0)
        close(directory);
    buffer_free(&bytes);
    return status;
}

/* Sets errno on failure. */
static int write_end(int file, uint64_t offset, const uint8_t *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        const ssize_t written = pwrite(file, bytes + done, length - done, (off_t)(offset + done));
        if (written < 0)
            return -1;
        done += written;
    }
    return ftruncate(file, (off_t)(offset + length));
}

/* It can be done again after a crash at any point. */
static int complete(const char *folder, uint64_t number, uint64_t offset, const uint8_t *bytes, size_t length,
                    struct error *err)
{
    const struct generation_path path = folder_path(folder, number, "open");
    const int file = open(path.text, O_WRONLY | O_CLOEXEC);
    struct stat status;
    /* With an impossible offset it stays without an end, and so is found to be damaged. */
    const bool failed = file < 0 || fstat(file, &status) ||
                        (offset <= (uint64_t)status.st_size && write_end(file, offset, bytes, length)) ||
                        fdatasync(file) || rename(path.text, folder_path(folder, number, "history").text);
    if (failed)
        error_set(err, "cannot complete %s: %m", path.text);
    else
        unlink(folder_path(folder, number, "end").text);
    if (file >= 0)
        close(file);
    return failed ? -1 : 0;
}

static int recover(const char *folder, uint64_t number, struct error *err)
{
    const struct generation_path path = folder_path(folder, number, "end");
    struct buffer end = {0};
    int status = file_read(AT_FDCWD, path.text, &end) ? error_set(err, "cannot read %s: %m", path.text) : 0;
    if (status == 0 && end.length < sizeof(uint64_t))
        status = complete(folder, number, UINT64_MAX, NULL, 0, err);
    else if (status == 0)
        status = complete(folder, number, load_le64(end.data), end.data + sizeof(uint64_t),
                          end.length - sizeof(uint64_t), err);
    buffer_free(&end);
    return status;
}

struct history *folder_open(const char *folder, uint64_t number, bool *is_newer, struct error *err)
{
    const bool is_open = !has_file(folder, number, "history");
    const struct generation_path path = folder_path(folder, number, "history");
    const int64_t version = history_version_of(folder_path(folder, number, is_open ? "open" : "history").text);
    if ((*is_newer = version > HISTORY_VERSION)) {
        error_set(err, "%s has state history of version %" PRId64 ", from a newer hopstitch; run that, or remove it",
                  folder, version);
        return NULL;
    }
    if (is_open && recover(folder, number, err))
        return NULL;
    errno = 0;
    struct history *history = history_open(path.text, 0, err);
    if (!history && !errno) { /* the fault is the file's own */
        error_set(err, "%s was damaged, and is removed", path.text);
        folder_remove(folder, number);
    }
    return history;
}

struct history *folder_finish(const char *folder, uint64_t number, const struct history_end *end, struct error *err)
{
    return complete(folder, number, end->offset, end->bytes.data, end->bytes.length, err)
               ? NULL
               : history_open(folder_path(folder, number, "history").text, 0, err);
}

struct history *folder_finish_unnamed(const struct blocks *file, const struct history_end *end, struct error *err)
{
    if (write_end(file->descriptor, end->offset, end->bytes.data, end->bytes.length)) {
        error_set(err, "cannot write %s: %m", file->path);
        return NULL;
    }
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file->descriptor);
    return history_open(path, 0, err);
}
