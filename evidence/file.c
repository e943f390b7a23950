#include "evidence/file.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

struct file_header file_header_new(uint64_t run)
{
    struct file_header header = {
        .version = EVIDENCE_VERSION, .length = sizeof header, .run = run, .extent = {NO_WINDOW, NO_WINDOW}};
    memcpy(header.magic, EVIDENCE_MAGIC, sizeof header.magic);
    return header;
}

enum file_state file_read_header(int descriptor, struct file_header *header)
{
    *header = (struct file_header){0};
    if (pread(descriptor, header, sizeof *header, 0) < 0)
        return FILE_FOREIGN;
    if (memcmp(header, &(struct file_header){0}, sizeof *header) == 0)
        return FILE_EMPTY;
    bool ours = memcmp(header->magic, EVIDENCE_MAGIC, sizeof header->magic) == 0;
    return ours && header->version == EVIDENCE_VERSION ? FILE_SOUND : FILE_FOREIGN;
}

static uint64_t checksum_of(const struct chunk_header *chunk)
{
    return XXH3_64bits((const uint8_t *)chunk + sizeof chunk->checksum, chunk->length - sizeof chunk->checksum);
}

void chunk_sign(struct chunk_header *chunk)
{
    chunk->checksum = checksum_of(chunk);
}

static int write_at(int descriptor, const void *bytes, size_t length, size_t offset)
{
    for (size_t done = 0; done < length;) {
        ssize_t written = pwrite(descriptor, (const uint8_t *)bytes + done, length - done, (off_t)(offset + done));
        if (written < 0 && errno != EINTR)
            return -1;
        done += written > 0 ? written : 0;
    }
    return 0;
}

int file_append(int descriptor, struct file_header *header, const struct chunk_header *chunk)
{
    struct file_header longer = *header;
    longer.length += chunk->length;
    longer.first_serial = header->length == sizeof *header ? chunk->serial : header->first_serial;
    longer.last_serial = chunk->serial;
    longer.extent.events = window_union(header->extent.events, chunk->extent.events);
    longer.extent.packets = window_union(header->extent.packets, chunk->extent.packets);
    if (write_at(descriptor, chunk, chunk->length, header->length) < 0 ||
        write_at(descriptor, &longer, sizeof longer, 0) < 0) {
        int cause = errno;
        errno = ftruncate(descriptor, header->length) < 0 ? errno : cause;
        return -1;
    }
    *header = longer;
    return 0;
}

bool file_cursor_next(struct file_cursor *cursor)
{
    struct chunk_header *chunk = &cursor->chunk;
    if (cursor->next >= cursor->length)
        return false;
    if (pread(cursor->descriptor, chunk, sizeof *chunk, cursor->next) != sizeof *chunk ||
        chunk->length < sizeof *chunk || chunk->length > MAX_CHUNK_BYTES || chunk->length % 8 ||
        chunk->length > cursor->length - cursor->next) {
        cursor->damaged = true;
        return false;
    }
    cursor->next += chunk->length;
    return true;
}

bool file_cursor_read(struct file_cursor *cursor, struct buffer *out)
{
    uint32_t length = cursor->chunk.length;
    struct chunk_header *chunk = (struct chunk_header *)buffer_extend(out, length);
    if (pread(cursor->descriptor, chunk, length, cursor->next - length) == length && chunk->length == length &&
        chunk->checksum == checksum_of(chunk))
        return true;
    out->length -= length;
    cursor->damaged = true;
    return false;
}
