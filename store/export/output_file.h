/* A file that an export adds to. Its last whole row has the cursor, so the two cannot disagree after a crash. */
#pragma once

#include "store/export/export.h"

/*
 * Makes it standard output, less any half of a row at its end, and locks it against another export. Sets the follower's
 * `has_header` and, if the file has a row, its `cursor`.
 */
int output_file_open(const char *path, struct follower *follower, struct error *err);
