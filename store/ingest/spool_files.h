/* The spool's folder: a file for each batch, named by a number that counts up. */
#pragma once

#include "base/error.h"
#include "store/ingest/batch.h"

/* Visits each file in order, with up to BATCH_HEADER_BYTES of its start, and removes the unfinished one. */
int spool_files_list(int folder,
                     int (*visit)(void *context, uint64_t serial, const struct buffer *start, int64_t size,
                                  struct error *err),
                     void *context, struct error *err);
/* Whole and durable, or not at all. Returns 0 or an errno. */
int spool_file_write(int folder, uint64_t serial, const struct buffer *bytes);
/* Up to `length` bytes. Returns 0 or an errno. */
int spool_file_read(int folder, uint64_t serial, size_t length, struct buffer *bytes);
void spool_file_remove(int folder, uint64_t serial);
