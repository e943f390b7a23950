#include "collector/files/unpacker.h"

#include <errno.h>
#include <stdbool.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#include "base/bytes.h"
#include "base/memory.h"

enum packing { PACKING_NONE, PACKING_GZIP, PACKING_ZSTD };
enum { MAGIC_BYTES = 4, STORED_BYTES = 64 << 10, GZIP_WINDOW_BITS = 16 + MAX_WBITS };

struct unpacker {
    int descriptor;
    enum packing packing;
    z_stream gzip;
    ZSTD_DCtx *zstd;
    bool inside_frame;
    const char *fault;
    uint64_t position;
    size_t used, held;
    uint8_t stored[STORED_BYTES];
};

static enum packing packing_of(const uint8_t *magic)
{
    if (load_be16(magic) == 0x1F8B)
        return PACKING_GZIP;
    uint32_t word = load_le32(magic);
    if (word == ZSTD_MAGICNUMBER || (word & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START)
        return PACKING_ZSTD;
    return PACKING_NONE;
}

static ssize_t read_some(struct unpacker *unpacker, uint8_t *out, size_t room, struct error *err)
{
    ssize_t got;
    do
        got = read(unpacker->descriptor, out, room);
    while (got < 0 && errno == EINTR);
    if (got < 0)
        return error_set(err, "%m");
    unpacker->position += got;
    return got;
}

static int start(struct unpacker *unpacker, struct error *err)
{
    while (unpacker->held < MAGIC_BYTES) {
        ssize_t got = read_some(unpacker, unpacker->stored + unpacker->held, STORED_BYTES - unpacker->held, err);
        if (got <= 0)
            return (int)got;
        unpacker->held += got;
    }
    unpacker->packing = packing_of(unpacker->stored);
    if (unpacker->packing == PACKING_GZIP && inflateInit2(&unpacker->gzip, GZIP_WINDOW_BITS) != Z_OK)
        return error_set(err, "cannot start zlib");
    if (unpacker->packing == PACKING_ZSTD) {
        unpacker->zstd = ZSTD_createDCtx();
        if (!unpacker->zstd)
            return error_set(err, "cannot start zstd");
    }
    return 0;
}

struct unpacker *unpacker_open(int descriptor, struct error *err)
{
    struct unpacker *unpacker = must_calloc(1, sizeof *unpacker);
    unpacker->descriptor = descriptor;
    if (start(unpacker, err) < 0) {
        unpacker_free(unpacker);
        return NULL;
    }
    return unpacker;
}

void unpacker_free(struct unpacker *unpacker)
{
    if (unpacker->packing == PACKING_GZIP)
        inflateEnd(&unpacker->gzip);
    ZSTD_freeDCtx(unpacker->zstd);
    free(unpacker);
}

static size_t step_gzip(struct unpacker *unpacker, uint8_t *out, size_t room)
{
    z_stream *gzip = &unpacker->gzip;
    /* Tape tools and block devices leave zeros after the last member. */
    while (!unpacker->inside_frame && unpacker->used < unpacker->held && !unpacker->stored[unpacker->used])
        unpacker->used++;
    if (!unpacker->inside_frame && unpacker->used == unpacker->held)
        return 0;
    gzip->next_in = unpacker->stored + unpacker->used;
    gzip->avail_in = unpacker->held - unpacker->used;
    gzip->next_out = out;
    gzip->avail_out = room;
    int status = inflate(gzip, Z_NO_FLUSH);
    unpacker->used = unpacker->held - gzip->avail_in;
    unpacker->inside_frame = status != Z_STREAM_END;
    if (status == Z_STREAM_END)
        inflateReset(gzip);
    else if (status != Z_OK && status != Z_BUF_ERROR)
        unpacker->fault = gzip->msg ? gzip->msg : zError(status);
    return room - gzip->avail_out;
}

static size_t step_zstd(struct unpacker *unpacker, uint8_t *out, size_t room)
{
    ZSTD_inBuffer from = {unpacker->stored, unpacker->held, unpacker->used};
    ZSTD_outBuffer to = {out, room, 0};
    size_t status = ZSTD_decompressStream(unpacker->zstd, &to, &from);
    if (ZSTD_isError(status))
        unpacker->fault = ZSTD_getErrorName(status);
    else if (from.pos > unpacker->used || to.pos)
        unpacker->inside_frame = status != 0;
    unpacker->used = from.pos;
    return to.pos;
}

static ssize_t read_plain(struct unpacker *unpacker, uint8_t *out, size_t room, struct error *err)
{
    size_t length = unpacker->held - unpacker->used;
    if (!length)
        return read_some(unpacker, out, room, err);
    if (length > room)
        length = room;
    memcpy(out, unpacker->stored + unpacker->used, length);
    unpacker->used += length;
    return (ssize_t)length;
}

ssize_t unpacker_read(struct unpacker *unpacker, uint8_t *out, size_t room, struct error *err)
{
    if (unpacker->packing == PACKING_NONE)
        return read_plain(unpacker, out, room, err);
    const char *name = unpacker->packing == PACKING_GZIP ? "gzip" : "zstd";
    while (!unpacker->fault) {
        size_t made = (unpacker->packing == PACKING_GZIP ? step_gzip : step_zstd)(unpacker, out, room);
        if (made)
            return (ssize_t)made;
        if (unpacker->fault || unpacker->used < unpacker->held)
            continue;
        ssize_t got = read_some(unpacker, unpacker->stored, STORED_BYTES, err);
        if (got == 0 && unpacker->inside_frame)
            return error_set(err, "its %s data is truncated", name);
        if (got <= 0)
            return got;
        unpacker->used = 0;
        unpacker->held = got;
    }
    return error_set(err, "its %s data is damaged (%s)", name, unpacker->fault);
}

uint64_t unpacker_position(const struct unpacker *unpacker)
{
    return unpacker->position;
}
