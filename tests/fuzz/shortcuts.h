/* The linker sends some of the product's calls here (see local.mk), so that inputs run sooner and get further. */
#pragma once

#include <stdbool.h>

/* While this is set every checksum is 0, so that damage gets past them. */
extern bool without_checksums;

/*
 * Setting up an engine takes far longer than an input: ASan writes the shadow of every large table, and
 * the shipped layouts are parsed anew. Between these calls, such a table is mapped before a guard page instead, and
 * parsed layouts are kept, as are the codecs that `discover` tries. Every table must have been freed by the end.
 */
void shortcuts_begin(void);
void shortcuts_end(void);
