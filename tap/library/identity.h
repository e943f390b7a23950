/* What a ring file says about its process. */
#pragma once

#include "tap/ring_file.h"

/* Fills in all that precedes `ring_count`, but the magic. Empty names get their defaults. 0 or a negative errno. */
int hoptap_identify_(struct ring_file_header *header, const char *process, const char *build);
