#include "store/export/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static const char json_start[] = "{\"cursor\":\"", csv_start[] = "cursor,";

struct last_row {
    off_t begin, end; /* both 0 if none is whole */
};

/* From the start, since only that tells whether a line of CSV ends inside quotes. */
static int find_last_row(int file, bool is_csv, struct last_row *last)
{
    char block[1 << 16];
    bool quoted = false;
    ssize_t length;
    for (off_t at = 0; (length = pread(file, block, sizeof block, at)) > 0; at += length) {
        for (ssize_t i = 0; i < length; i++) {
            quoted ^= is_csv && block[i] == '"';
            if (block[i] == '\n' && !quoted)
                *last = (struct last_row){last->end, at + i + 1};
        }
    }
    return length < 0 ? -1 : 0;
}

static int resume(int file, struct follower *follower, struct error *err)
{
    const bool is_csv = follower->request->format == PRINT_CSV;
    const char *start = is_csv ? csv_start : json_start;
    char text[sizeof json_start + CURSOR_BYTES] = "";
    struct last_row last = {0};
    struct stat status;
    if (fstat(file, &status) || !S_ISREG(status.st_mode))
        return error_set(err, "it is no regular file; for a pipe, use standard output and --cursor");
    if (flock(file, LOCK_EX | LOCK_NB))
        return error_set(err, "%s", errno == EWOULDBLOCK ? "another export is writing it" : strerror(errno));
    const ssize_t length = pread(file, text, strlen(start), 0);
    if (length > 0 && memcmp(text, start, length) != 0)
        return error_set(err, "it is no export with cursors in %s, so it is left as it is", is_csv ? "CSV" : "JSON");
    if (length < 0 || find_last_row(file, is_csv, &last) || pread(file, text, sizeof text - 1, last.begin) < 0)
        return error_set(err, "%m");
    follower->has_header = last.end > 0;
    if (is_csv ? last.begin : last.end) {
        char *cursor = text + (is_csv ? 0 : strlen(json_start));
        cursor[strcspn(cursor, ",\"")] = '\0';
        if (export_cursor_read(cursor, follower->request->kind, &follower->cursor, err))
            return error_prefix(err, "its last row");
    }
    return ftruncate(file, last.end) || dup2(file, STDOUT_FILENO) < 0 ? error_set(err, "%m") : 0;
}

int output_file_open(const char *path, struct follower *follower, struct error *err)
{
    const int file = open(path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    if (file < 0)
        return error_set(err, "cannot open %s: %m", path);
    const int failed = resume(file, follower, err);
    close(file);
    return failed ? error_prefix(err, "%s", path) : 0;
}
