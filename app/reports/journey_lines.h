/* Journeys as lines of JSON, for `analyze --journeys`. Written by hand, since there may be hundreds of millions. */
#pragma once

#include <stdio.h>

#include "correlate/results/results.h"

struct journey_lines {
    const char *path;
    FILE *file;
    struct buffer lines;
};

/* The path `-` is standard output. */
int journey_lines_open(struct journey_lines *out, const char *path, struct error *err);
struct results_sink journey_lines_sink(struct journey_lines *out);
/* Fails if any write did. */
int journey_lines_close(struct journey_lines *out, struct error *err);
