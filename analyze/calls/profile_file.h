/*
 * The saved profile, version 1: PROFILE_MAGIC, a version byte, then one zstd frame with a checksum. In the frame, every
 * number is a zigzag varint, text is a length and bytes, and a row is a count and that many numbers, of which a reader
 * ignores those it does not know. docs/profiling.md lists the contents.
 */
#pragma once

#include "analyze/calls/profile.h"

#define PROFILE_MAGIC "HOPPROF"

int profile_save(const struct profile *profile, const char *path, struct error *err);
struct profile *profile_from_bytes(const uint8_t *bytes, size_t length, struct error *err);
