/* Reads a descriptor from start to end, undoing gzip or zstd if its first bytes call for that. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

struct unpacker;

/* The descriptor stays the caller's. */
struct unpacker *unpacker_open(int descriptor, struct error *err);
void unpacker_free(struct unpacker *unpacker);
/* As read(2). Everything before a fault in the compressed data is given before the fault is. */
ssize_t unpacker_read(struct unpacker *unpacker, uint8_t *out, size_t room, struct error *err);
/* How many bytes have been taken from the descriptor. */
uint64_t unpacker_position(const struct unpacker *unpacker);
