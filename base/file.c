#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

int file_read(int folder, const char *name, struct buffer *bytes)
{
    enum { PIECE = 1 << 16 };
    const int file = openat(folder, name, O_RDONLY | O_CLOEXEC);
    ssize_t got = file < 0 ? -1 : PIECE;
    while (got > 0) {
        got = read(file, buffer_extend(bytes, PIECE), PIECE);
        bytes->length -= PIECE - (got > 0 ? got : 0);
    }
    const int failure = errno;
    if (file >= 0)
        close(file);
    errno = failure;
    return (int)got;
}

int file_replace(int folder, const char *name, const void *bytes, size_t length)
{
    char draft[NAME_MAX + 1];
    snprintf(draft, sizeof draft, "%s.new", name);
    const int file = openat(folder, draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (file < 0)
        return -1;
    size_t done = 0;
    for (ssize_t written; done < length && (written = write(file, (const char *)bytes + done, length - done)) >= 0;)
        done += written;
    const bool failed = done < length || fsync(file) || renameat(folder, draft, folder, name) || fsync(folder);
    const int failure = errno;
    close(file);
    if (failed)
        unlinkat(folder, draft, 0);
    errno = failure;
    return failed ? -1 : 0;
}
