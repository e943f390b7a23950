/* Small files, whole. Both functions return 0, or -1 with errno set. */
#pragma once

#include "base/buffer.h"

/* Appends the file's bytes. */
int file_read(int folder, const char *name, struct buffer *bytes);
/* A crash leaves either the old file or the new one, which only its owner can read. */
int file_replace(int folder, const char *name, const void *bytes, size_t length);
