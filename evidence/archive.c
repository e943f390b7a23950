#include "evidence/archive.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"

enum { BLOCK_BYTES = 4096 };

struct archive {
    int folder;
    uint64_t run;
    _Atomic uint64_t last_number;
    pthread_mutex_t lock; /* for the rest */
    struct buffer shelves[SHELVES];
    int64_t bytes[SHELVES];
};

static const char *const prefixes[SHELVES] = {"rolling-", "alert-", "outlier-"};

static struct short_text name_of(const struct archived *file)
{
    struct short_text name;
    snprintf(name.text, sizeof name.text, "%s%" PRIu64, prefixes[file->shelf], file->number);
    return name;
}

static bool parse_name(const char *name, struct archived *file)
{
    for (file->shelf = 0; file->shelf < SHELVES; file->shelf++) {
        size_t length = strlen(prefixes[file->shelf]);
        if (strncmp(name, prefixes[file->shelf], length) == 0)
            return text_to_number(name + length, strlen(name + length), &file->number);
    }
    return false;
}

static struct archived_list files_on(const struct archive *archive, enum shelf shelf)
{
    const struct buffer *files = &archive->shelves[shelf];
    return (struct archived_list){(struct archived *)files->data, files->length / sizeof(struct archived)};
}

static int by_number(const void *left, const void *right)
{
    const struct archived *a = left, *b = right;
    return (a->number > b->number) - (a->number < b->number);
}

static struct archived *find(const struct archive *archive, const struct archived *file)
{
    struct archived_list list = files_on(archive, file->shelf);
    return list.count ? bsearch(file, list.items, list.count, sizeof *file, by_number) : NULL;
}

int64_t archive_bytes_for(int64_t length)
{
    return (length + BLOCK_BYTES - 1) / BLOCK_BYTES * BLOCK_BYTES;
}

static void enter(struct archive *archive, const struct archived *file)
{
    buffer_append(&archive->shelves[file->shelf], file, sizeof *file);
    archive->bytes[file->shelf] += archive_bytes_for(file->header.length);
}

static void take_over(struct archive *archive, const char *path, const char *name)
{
    struct archived file;
    if (!parse_name(name, &file))
        return;
    if (file.number > archive->last_number)
        archive->last_number = file.number;
    int descriptor = openat(archive->folder, name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    enum file_state state = descriptor < 0 ? FILE_FOREIGN : file_read_header(descriptor, &file.header);
    if (descriptor >= 0)
        close(descriptor);
    if (state == FILE_SOUND) {
        enter(archive, &file);
        archive->run = file.header.last_serial < archive->run ? archive->run : file.header.last_serial + 1;
    } else if (state == FILE_EMPTY) {
        unlinkat(archive->folder, name, 0);
    } else {
        log_warning("%s/%s cannot be read as evidence of version %d: it stays, outside the size limit", path, name,
                    EVIDENCE_VERSION);
    }
}

static struct archive *scan(DIR *listing, int folder, const char *path)
{
    struct archive *archive = must_calloc(1, sizeof *archive);
    archive->folder = folder;
    archive->run = 1;
    pthread_mutex_init(&archive->lock, NULL);
    for (const struct dirent *entry; (entry = readdir(listing));)
        take_over(archive, path, entry->d_name);
    for (enum shelf shelf = 0; shelf < SHELVES; shelf++) {
        struct archived_list list = files_on(archive, shelf);
        if (list.count)
            qsort(list.items, list.count, sizeof *list.items, by_number);
    }
    return archive;
}

struct archive *archive_open(const char *data_directory, struct error *err)
{
    struct buffer name = {0};
    buffer_printf(&name, "%s/evidence", data_directory);
    const char *path = buffer_text(&name);
    struct archive *archive = NULL;
    DIR *listing = (mkdir(path, 0700) == 0 || errno == EEXIST) && access(path, W_OK) == 0 ? opendir(path) : NULL;
    int folder = listing ? fcntl(dirfd(listing), F_DUPFD_CLOEXEC, 0) : -1;
    if (folder < 0)
        error_set(err, "cannot keep the rolling capture in %s: %m", path);
    else
        archive = scan(listing, folder, path);
    if (listing)
        closedir(listing);
    buffer_free(&name);
    return archive;
}

void archive_close(struct archive *archive)
{
    for (enum shelf shelf = 0; shelf < SHELVES; shelf++)
        buffer_free(&archive->shelves[shelf]);
    pthread_mutex_destroy(&archive->lock);
    close(archive->folder);
    free(archive);
}

uint64_t archive_run(const struct archive *archive)
{
    return archive->run;
}

int64_t archive_shelf_bytes(struct archive *archive, enum shelf shelf)
{
    pthread_mutex_lock(&archive->lock);
    int64_t bytes = archive->bytes[shelf];
    pthread_mutex_unlock(&archive->lock);
    return bytes;
}

struct archive_summary archive_summarize(struct archive *archive)
{
    struct archive_summary summary = {.events = NO_WINDOW};
    pthread_mutex_lock(&archive->lock);
    memcpy(summary.bytes, archive->bytes, sizeof summary.bytes);
    struct archived_list list = files_on(archive, SHELF_ROLLING);
    for (size_t i = 0; i < list.count; i++)
        summary.events = window_union(summary.events, list.items[i].header.extent.events);
    summary.has_rolled = list.count && list.items[0].header.first_serial != list.items[0].header.run;
    pthread_mutex_unlock(&archive->lock);
    return summary;
}

struct archived_list archive_list(struct archive *archive, enum shelf shelf)
{
    struct buffer copy = {0};
    pthread_mutex_lock(&archive->lock);
    if (archive->shelves[shelf].length)
        buffer_append(&copy, archive->shelves[shelf].data, archive->shelves[shelf].length);
    pthread_mutex_unlock(&archive->lock);
    return (struct archived_list){(struct archived *)copy.data, copy.length / sizeof(struct archived)};
}

bool archive_oldest(struct archive *archive, enum shelf shelf, struct archived *file)
{
    pthread_mutex_lock(&archive->lock);
    struct archived_list list = files_on(archive, shelf);
    if (list.count)
        *file = list.items[0];
    pthread_mutex_unlock(&archive->lock);
    return list.count;
}

bool archive_disk_is_tight(const struct archive *archive)
{
    static const uint64_t ample_bytes = 500000000;
    struct statvfs disk;
    return fstatvfs(archive->folder, &disk) == 0 && disk.f_bavail < disk.f_blocks / 10 &&
           disk.f_bavail * disk.f_frsize < ample_bytes;
}

static int begin_file(struct archive *archive, struct archive_writer *writer, const struct chunk_header *chunk)
{
    struct archived file = writer->file;
    file.number = ++archive->last_number;
    int descriptor = openat(archive->folder, name_of(&file).text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (descriptor < 0)
        return -1;
    if (file_append(descriptor, &file.header, chunk) < 0) {
        int cause = errno;
        close(descriptor);
        unlinkat(archive->folder, name_of(&file).text, 0);
        errno = cause;
        return -1;
    }
    *writer = (struct archive_writer){file, descriptor};
    pthread_mutex_lock(&archive->lock);
    enter(archive, &file);
    pthread_mutex_unlock(&archive->lock);
    return 0;
}

int archive_append(struct archive *archive, struct archive_writer *writer, const struct chunk_header *chunk)
{
    if (!writer->file.number)
        return begin_file(archive, writer, chunk);
    if (file_append(writer->descriptor, &writer->file.header, chunk) < 0)
        return -1;
    pthread_mutex_lock(&archive->lock);
    struct archived *listed = find(archive, &writer->file);
    if (listed) {
        archive->bytes[listed->shelf] +=
            archive_bytes_for(writer->file.header.length) - archive_bytes_for(listed->header.length);
        *listed = writer->file;
    }
    pthread_mutex_unlock(&archive->lock);
    return 0;
}

void archive_end_file(struct archive_writer *writer)
{
    if (writer->file.number)
        close(writer->descriptor);
    writer->file = (struct archived){writer->file.shelf, 0, file_header_new(writer->file.header.run)};
}

void archive_remove(struct archive *archive, const struct archived *file)
{
    pthread_mutex_lock(&archive->lock);
    struct archived_list list = files_on(archive, file->shelf);
    struct archived *listed = find(archive, file);
    if (listed) {
        archive->bytes[file->shelf] -= archive_bytes_for(listed->header.length);
        memmove(listed, listed + 1, (list.items + list.count - listed - 1) * sizeof *listed);
        archive->shelves[file->shelf].length -= sizeof *listed;
    }
    pthread_mutex_unlock(&archive->lock);
    unlinkat(archive->folder, name_of(file).text, 0);
}

bool archive_read(const struct archive *archive, const struct archived *file, struct file_cursor *cursor)
{
    *cursor = (struct file_cursor){.descriptor = openat(archive->folder, name_of(file).text, O_RDONLY | O_CLOEXEC),
                                   .length = file->header.length,
                                   .next = sizeof file->header};
    return cursor->descriptor >= 0;
}
