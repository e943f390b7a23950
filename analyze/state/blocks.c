#include "analyze/state/blocks.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>
#include <zstd.h>

#include "base/memory.h"

enum { WRITE_BYTES = 256 << 10 };

static char *name_beside(const char *path)
{
    struct buffer name = {0};
    buffer_printf(&name, "%s.%d.part", path, gettid());
    return (char *)buffer_text(&name);
}

int blocks_create(struct blocks *blocks, const char *path, struct error *err)
{
    *blocks = (struct blocks){must_strdup(path), .descriptor = -1, .checksum = XXH3_createState(),
                              .compressor = ZSTD_createCCtx()};
    XXH3_64bits_reset(blocks->checksum);
    struct stat existing;
    if (stat(path, &existing) == 0 && !S_ISREG(existing.st_mode))
        return error_set(err, "cannot write %s: it is not a plain file", path);
    char *copy = must_strdup(path);
    blocks->descriptor = open(dirname(copy), O_TMPFILE | O_RDWR | O_CLOEXEC, 0666);
    free(copy);
    if (blocks->descriptor < 0) {
        blocks->temporary = name_beside(path);
        blocks->descriptor = open(blocks->temporary, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, 0666);
    }
    return blocks->descriptor < 0 ? error_set(err, "cannot write %s: %m", path) : 0;
}

int blocks_map(struct blocks *blocks, const char *path, struct error *err)
{
    *blocks = (struct blocks){must_strdup(path), .descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
    struct stat status;
    if (blocks->descriptor < 0 || fstat(blocks->descriptor, &status))
        return error_set(err, "cannot read %s: %m", path);
    if (!S_ISREG(status.st_mode) || !status.st_size)
        return error_set(err, "%s is not a state history; `hopstitch state build` makes one", path);
    void *mapped = mmap(NULL, status.st_size, PROT_READ, MAP_SHARED, blocks->descriptor, 0);
    if (mapped == MAP_FAILED)
        return error_set(err, "cannot read %s: %m", path);
    blocks->mapped = mapped;
    blocks->length = status.st_size;
    close(blocks->descriptor);
    blocks->descriptor = -1;
    return 0;
}

void blocks_close(struct blocks *blocks)
{
    if (blocks->mapped)
        munmap((void *)blocks->mapped, blocks->length);
    if (blocks->descriptor >= 0 && blocks->temporary)
        unlink(blocks->temporary);
    if (blocks->descriptor >= 0)
        close(blocks->descriptor);
    XXH3_freeState(blocks->checksum);
    ZSTD_freeCCtx(blocks->compressor);
    buffer_free(&blocks->unwritten);
    buffer_free(&blocks->branched);
    free(blocks->temporary);
    free(blocks->path);
}

static void flush(struct blocks *blocks)
{
    struct buffer *bytes = &blocks->unwritten;
    XXH3_64bits_update(blocks->checksum, bytes->data, bytes->length);
    if (blocks->descriptor < 0)
        buffer_append(&blocks->branched, bytes->data, bytes->length);
    for (size_t done = 0; blocks->descriptor >= 0 && done < bytes->length && !blocks->write_errno;) {
        ssize_t written = write(blocks->descriptor, bytes->data + done, bytes->length - done);
        if (written < 0 && errno != EINTR)
            blocks->write_errno = errno;
        done += written > 0 ? written : 0;
    }
    bytes->length = 0;
}

void blocks_branch(struct blocks *blocks, struct blocks *branch)
{
    flush(blocks);
    *branch = (struct blocks){
        .descriptor = -1, .length = blocks->length, .checksum = XXH3_createState(), .compressor = ZSTD_createCCtx()};
    XXH3_copyState(branch->checksum, blocks->checksum);
}

uint64_t blocks_append(struct blocks *blocks, const void *bytes, size_t length)
{
    if (blocks->unwritten.length >= WRITE_BYTES)
        flush(blocks);
    buffer_append(&blocks->unwritten, bytes, length);
    blocks->length += length;
    return blocks->length - length;
}

int blocks_check(const struct blocks *blocks, struct error *err)
{
    return blocks->write_errno ? error_set(err, "cannot write %s: %s", blocks->path, strerror(blocks->write_errno)) : 0;
}

uint64_t blocks_checksum(struct blocks *blocks)
{
    flush(blocks);
    return XXH3_64bits_digest(blocks->checksum);
}

/* A link cannot replace a file, so the nameless one gets a passing name first. */
static int give_temporary_name(struct blocks *blocks)
{
    char self[32];
    snprintf(self, sizeof self, "/proc/self/fd/%d", blocks->descriptor);
    char *name = name_beside(blocks->path);
    if (linkat(AT_FDCWD, self, AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0)
        blocks->temporary = name;
    else
        free(name);
    return blocks->temporary ? 0 : -1;
}

int blocks_name(struct blocks *blocks, struct error *err)
{
    if ((!blocks->temporary && give_temporary_name(blocks)) || rename(blocks->temporary, blocks->path))
        return error_set(err, "cannot write %s: %m", blocks->path);
    return 0;
}

int blocks_publish(struct blocks *blocks, struct error *err)
{
    flush(blocks);
    if (!blocks->write_errno && fdatasync(blocks->descriptor))
        blocks->write_errno = errno;
    return blocks_check(blocks, err) ?: blocks_name(blocks, err);
}

const uint8_t *blocks_read(const struct blocks *blocks, uint64_t offset, uint64_t length, struct buffer *scratch)
{
    if (offset > blocks->length || length > blocks->length - offset)
        return NULL;
    if (blocks->mapped)
        return blocks->mapped + offset;
    uint64_t written = blocks->length - blocks->unwritten.length;
    if (offset >= written)
        return blocks->unwritten.data + (offset - written);
    scratch->length = 0;
    uint8_t *bytes = buffer_extend(scratch, length);
    return pread(blocks->descriptor, bytes, length, (off_t)offset) == (ssize_t)length ? bytes : NULL;
}

int blocks_damaged(const struct blocks *blocks, uint64_t offset, struct error *err)
{
    return error_set(err, "%s is damaged near byte %" PRIu64 "; build it again", blocks->path, offset);
}
