/* The folder of files and its index. Each shelf is changed by one thread; any thread may read. */
#pragma once

#include "base/error.h"
#include "evidence/file.h"

enum shelf { SHELF_ROLLING, SHELF_ALERTS, SHELF_OUTLIERS, SHELVES };

struct archived {
    enum shelf shelf;
    uint64_t number; /* in its name; later files have higher ones */
    struct file_header header;
};

struct archived_list {
    struct archived *items; /* oldest first; released with free() */
    size_t count;
};

struct archive_summary {
    int64_t bytes[SHELVES];
    struct window events; /* of the rolling shelf */
    bool has_rolled;      /* the oldest rolling file is not where its run began */
};

struct archive;

/* Makes the folder `evidence` in `data_directory`, or takes over the files that are there. */
struct archive *archive_open(const char *data_directory, struct error *err);
void archive_close(struct archive *archive);
/* Above every serial that was on disk at the start. */
uint64_t archive_run(const struct archive *archive);

/* Counted in whole blocks, as the disk does. */
int64_t archive_bytes_for(int64_t length);
int64_t archive_shelf_bytes(struct archive *archive, enum shelf shelf);
struct archive_summary archive_summarize(struct archive *archive);
struct archived_list archive_list(struct archive *archive, enum shelf shelf);
bool archive_oldest(struct archive *archive, enum shelf shelf, struct archived *file);
/* True when the file system is so full that the database and its spool need the rest. */
bool archive_disk_is_tight(const struct archive *archive);

/* A file being written. It is listed from its first chunk on. Starts with its shelf and header, the rest zero. */
struct archive_writer {
    struct archived file;
    int descriptor;
};

/* -1 leaves the cause in errno. */
int archive_append(struct archive *archive, struct archive_writer *writer, const struct chunk_header *chunk);
void archive_end_file(struct archive_writer *writer);
void archive_remove(struct archive *archive, const struct archived *file);

/* False if the file has gone meanwhile. The caller closes the cursor's descriptor. */
bool archive_read(const struct archive *archive, const struct archived *file, struct file_cursor *cursor);
