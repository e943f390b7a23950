/*
 * Where programs that cannot make a ring file count their marks: one System V segment for each user and ring directory.
 * That needs no descriptor, no permission and no room in a file system. It holds a ring file's header, and no rings.
 */
#pragma once

#include <sys/shm.h>

#include "tap/ring_file.h"

enum { RINGLESS_BYTES = RING_FIRST_AT };

key_t hoptap_ringless_key_(const char *directory);
/* NULL, with errno set, unless the segment is this user's own. */
struct ring_file_header *hoptap_ringless_attach_(int segment);
/* Whether it has been removed. It then lasts while it is attached, but can no longer be found by its key. */
bool hoptap_ringless_is_removed_(int segment);
/* Returns whether no other process has it attached, and then removes it. */
bool hoptap_ringless_remove_if_last_(int segment);
