#include "base/snapshot.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zstd.h>

#include "base/clock.h"
#include "base/memory.h"

/* A section is its name's length, its name, the length of what it holds in eight bytes, and that. */
enum { SNAPSHOT_VERSION = 1, MAX_NAME = 255, LENGTH_BYTES = 8 };

static const char magic[7] = "HOPSNAP";

void snapshot_free(struct snapshot *snapshot)
{
    buffer_free(&snapshot->bytes);
    *snapshot = (struct snapshot){0};
}

void snapshot_rewind(struct snapshot *snapshot, enum resumption resumption)
{
    *snapshot = (struct snapshot){snapshot->bytes, true, false, resumption, .end = snapshot->bytes.length};
}

/* Enters the section of that name among those from `at` to `until`. */
static bool find_section(struct snapshot *snapshot, size_t at, size_t until, const char *name,
                         struct snapshot_section *around)
{
    const uint8_t *data = snapshot->bytes.data;
    while (at < until && !snapshot->failed) {
        const size_t first = at + 1 + data[at] + LENGTH_BYTES;
        uint64_t length = 0;
        if (first <= snapshot->end)
            memcpy(&length, data + first - LENGTH_BYTES, LENGTH_BYTES);
        snapshot->failed = first > snapshot->end || length > snapshot->end - first;
        if (!snapshot->failed && data[at] == strlen(name) && memcmp(data + at + 1, name, data[at]) == 0) {
            *around = (struct snapshot_section){snapshot->first, first + length, snapshot->end};
            snapshot->first = snapshot->at = first;
            snapshot->end = first + length;
            return true;
        }
        at = first + length;
    }
    return false;
}

static bool add_section(struct snapshot *snapshot, const char *name, struct snapshot_section *around)
{
    *buffer_extend(&snapshot->bytes, 1) = strlen(name);
    buffer_append(&snapshot->bytes, name, strlen(name));
    buffer_extend(&snapshot->bytes, LENGTH_BYTES);
    *around = (struct snapshot_section){snapshot->bytes.length};
    return true;
}

bool snapshot_begin_item(struct snapshot *snapshot, struct snapshot_section *around)
{
    return snapshot->is_loading ? find_section(snapshot, snapshot->at, snapshot->end, "", around)
                                : add_section(snapshot, "", around);
}

bool snapshot_begin(struct snapshot *snapshot, struct snapshot_section *around, const char *format, ...)
{
    char name[MAX_NAME + 1];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(name, sizeof name, format, arguments);
    va_end(arguments);
    if (snapshot->is_loading)
        return find_section(snapshot, snapshot->at, snapshot->end, name, around) ||
               find_section(snapshot, snapshot->first, snapshot->at, name, around);
    return add_section(snapshot, name, around);
}

void snapshot_end(struct snapshot *snapshot, const struct snapshot_section *around)
{
    if (snapshot->is_loading) {
        snapshot->first = around->first;
        snapshot->at = around->at;
        snapshot->end = around->end;
        return;
    }
    const uint64_t length = snapshot->bytes.length - around->first;
    memcpy(snapshot->bytes.data + around->first - LENGTH_BYTES, &length, LENGTH_BYTES);
}

bool snapshot_has_more(const struct snapshot *snapshot)
{
    return !snapshot->failed && snapshot->at < snapshot->end;
}

/* Seven bits a byte, lowest first, with the sign in the lowest bit. */
int64_t snapshot_number(struct snapshot *snapshot, int64_t number)
{
    enum { MOST_BYTES = 10 };
    if (!snapshot->is_loading) {
        uint8_t *to = buffer_extend(&snapshot->bytes, MOST_BYTES);
        uint64_t bits = (uint64_t)number << 1 ^ (uint64_t)(number >> 63);
        for (; bits >= 0x80; bits >>= 7)
            *to++ = bits | 0x80;
        *to++ = bits;
        snapshot->bytes.length = to - snapshot->bytes.data;
        return number;
    }
    uint64_t bits = 0;
    for (size_t i = 0; i < MOST_BYTES && snapshot_has_more(snapshot); i++) {
        const uint8_t byte = snapshot->bytes.data[snapshot->at++];
        bits |= (uint64_t)(byte & 0x7F) << 7 * i;
        if (byte < 0x80)
            return (int64_t)(bits >> 1 ^ -(bits & 1));
    }
    snapshot->failed = true;
    return 0;
}

size_t snapshot_bounded(struct snapshot *snapshot, size_t number, size_t most)
{
    SNAPSHOT(snapshot, number);
    snapshot->failed |= number > most;
    return number > most ? 0 : number;
}

size_t snapshot_count(struct snapshot *snapshot, size_t count, size_t most)
{
    if (!snapshot->is_loading)
        return snapshot_number(snapshot, (int64_t)count);
    const size_t left = snapshot->end - snapshot->at;
    return snapshot_bounded(snapshot, 0, left < most ? left : most);
}

void snapshot_time_or(struct snapshot *snapshot, int64_t *time_ns, int64_t none)
{
    SNAPSHOT(snapshot, *time_ns);
    if (snapshot->is_loading && *time_ns != none)
        *time_ns = max_ns(-TIME_LIMIT / 4, min_ns(*time_ns, TIME_LIMIT));
}

void snapshot_time(struct snapshot *snapshot, int64_t *time_ns)
{
    snapshot_time_or(snapshot, time_ns, 0);
}

void snapshot_total(struct snapshot *snapshot, uint64_t *total)
{
    const uint64_t value = snapshot_number(snapshot, (int64_t)*total);
    *total += snapshot->is_loading && snapshot_keeps_totals(snapshot) ? value : 0;
}

void snapshot_bytes(struct snapshot *snapshot, void *bytes, size_t length)
{
    if (!length)
        return;
    if (!snapshot->is_loading) {
        buffer_append(&snapshot->bytes, bytes, length);
    } else if (snapshot->failed || length > snapshot->end - snapshot->at) {
        snapshot->failed = true;
        memset(bytes, 0, length);
    } else {
        memcpy(bytes, snapshot->bytes.data + snapshot->at, length);
        snapshot->at += length;
    }
}

void snapshot_buffer(struct snapshot *snapshot, struct buffer *buffer)
{
    const size_t length =
        snapshot_bounded(snapshot, buffer->length, snapshot->is_loading ? snapshot->end - snapshot->at : SIZE_MAX);
    if (snapshot->is_loading) {
        buffer->length = 0;
        if (length)
            buffer_extend(buffer, length);
    }
    snapshot_bytes(snapshot, buffer->data, length);
}

void snapshot_text(struct snapshot *snapshot, char *text, size_t room)
{
    const size_t length = snapshot_bounded(snapshot, snapshot->is_loading ? 0 : strnlen(text, room - 1), room - 1);
    if (snapshot->is_loading)
        memset(text, 0, room);
    snapshot_bytes(snapshot, text, length);
}

void snapshot_totals(struct snapshot *snapshot, struct counter_set set, void *counters)
{
    /* Totals go on only within one process, so a stored snapshot may have any number of them. */
    const size_t count = snapshot_bounded(snapshot, set.count, UINT16_MAX);
    for (size_t i = 0; i < count; i++) {
        const uint64_t value =
            snapshot_number(snapshot, snapshot->is_loading ? 0 : (int64_t)counter_value(counters, i));
        if (snapshot->is_loading && snapshot_keeps_totals(snapshot) && i < set.count)
            ((uint64_t *)counters)[i] += value;
    }
}

void snapshot_pack(const struct snapshot *snapshot, struct buffer *packed)
{
    buffer_append(packed, magic, sizeof magic);
    *buffer_extend(packed, 1) = SNAPSHOT_VERSION;
    const size_t room = ZSTD_compressBound(snapshot->bytes.length);
    ZSTD_CCtx *context = ZSTD_createCCtx();
    ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, 1);
    ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
    const size_t length =
        ZSTD_compress2(context, buffer_extend(packed, room), room, snapshot->bytes.data, snapshot->bytes.length);
    ZSTD_freeCCtx(context);
    packed->length -= ZSTD_isError(length) ? room : room - length;
}

int snapshot_unpack(struct snapshot *snapshot, const void *packed, size_t length, struct error *err)
{
    const uint8_t *bytes = packed;
    if (length <= sizeof magic || memcmp(bytes, magic, sizeof magic) != 0)
        return error_set(err, "it is no snapshot of hopstitch's");
    if (bytes[sizeof magic] != SNAPSHOT_VERSION)
        return error_set(err, "it has version %d, from a newer release; this one reads version %d", bytes[sizeof magic],
                         SNAPSHOT_VERSION);
    /* It grows as it is unpacked, since the size in a damaged header may be anything. */
    ZSTD_DCtx *context = ZSTD_createDCtx();
    ZSTD_inBuffer in = {bytes, length, sizeof magic + 1};
    size_t left = 1;
    for (bool is_full = true; left && !ZSTD_isError(left) && (is_full || in.pos < in.size);) {
        ZSTD_outBuffer out = {buffer_extend(&snapshot->bytes, ZSTD_DStreamOutSize()), ZSTD_DStreamOutSize(), 0};
        left = ZSTD_decompressStream(context, &out, &in);
        snapshot->bytes.length -= out.size - out.pos;
        is_full = out.pos == out.size;
    }
    ZSTD_freeDCtx(context);
    if (!left)
        return 0;
    snapshot_free(snapshot);
    return error_set(err, "it is damaged: %s", ZSTD_isError(left) ? ZSTD_getErrorName(left) : "cut short");
}
