/* Writing and reading one file of the format. */
#pragma once

#include "base/buffer.h"
#include "evidence/format.h"

enum file_state { FILE_SOUND, FILE_EMPTY, FILE_FOREIGN };

struct file_header file_header_new(uint64_t run);
/* FILE_EMPTY is what a crash leaves of a new file. FILE_FOREIGN is of another version, or not ours. */
enum file_state file_read_header(int descriptor, struct file_header *header);

void chunk_sign(struct chunk_header *chunk);
/* Writes a signed chunk, then the header that covers it. After -1, with errno, both header and file are as they were.
 */
int file_append(int descriptor, struct file_header *header, const struct chunk_header *chunk);

/* Walks over a file's chunks, which another thread may be adding to or deleting. */
struct file_cursor {
    int descriptor;
    uint32_t length, next;
    struct chunk_header chunk;
    bool damaged; /* some chunk was unreadable */
};

bool file_cursor_next(struct file_cursor *cursor);
/* Appends the current chunk, with its header, unless it is damaged. */
bool file_cursor_read(struct file_cursor *cursor, struct buffer *out);
