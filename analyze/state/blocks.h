/* The file under a history: written from front to back, and readable all the while. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"
#include "base/error.h"

struct blocks {
    char *path;      /* its name, or the name that it will get */
    char *temporary; /* its name until then, on a file system that has no nameless files */
    int descriptor;  /* -1 once it is mapped, and in a branch */
    uint64_t length;
    const uint8_t *mapped; /* the whole of a complete file */

    struct buffer unwritten; /* the last bytes */
    struct buffer branched;  /* in a branch: what would have been written */
    struct XXH3_state_s *checksum;
    struct ZSTD_CCtx_s *compressor;
    _Atomic int write_errno; /* the first failure; later writes are ignored */
};

/* Both fill a struct that must be closed even after a failure. A new file has no name until blocks_publish. */
int blocks_create(struct blocks *blocks, const char *path, struct error *err);
int blocks_map(struct blocks *blocks, const char *path, struct error *err);
/* Writes all so far. What is appended to `branch` follows that, but stays in its memory. */
void blocks_branch(struct blocks *blocks, struct blocks *branch);
void blocks_close(struct blocks *blocks);

/* Returns the bytes' offset. */
uint64_t blocks_append(struct blocks *blocks, const void *bytes, size_t length);
/* -1 if a write has failed. */
int blocks_check(const struct blocks *blocks, struct error *err);
/* Of all that has been appended. */
uint64_t blocks_checksum(struct blocks *blocks);
int blocks_publish(struct blocks *blocks, struct error *err);
/* Gives it its name while it is still being written. From any one thread. */
int blocks_name(struct blocks *blocks, struct error *err);

/* What one blocks_append wrote, perhaps copied to `scratch`; or NULL. */
const uint8_t *blocks_read(const struct blocks *blocks, uint64_t offset, uint64_t length, struct buffer *scratch);
/* Says that the file is damaged there. Returns -1. */
int blocks_damaged(const struct blocks *blocks, uint64_t offset, struct error *err);
