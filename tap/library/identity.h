/* What a ring file says about its process. */
#pragma once

#include <link.h>

#include "tap/ring_file.h"

/* Fills in all that precedes `ring_count`, but the magic. Empty names get their defaults. 0 or a negative errno. */
int hoptap_identify_(struct ring_file_header *header, const char *process, const char *build);
/* NULL unless `segment`, which is loaded at `notes`, holds a build ID. */
const uint8_t *hoptap_find_build_id_(const char *notes, const ElfW(Phdr) * segment, size_t *id_length);
