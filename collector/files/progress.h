/* A progress bar on standard error. It appears only on a terminal, and only once the work has proved long. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct progress {
    bool enabled, drawn;
    int64_t started_ns, due_ns;
};

void progress_start(struct progress *progress, bool wanted);
/* Cheap enough to call many times a second. A `total_bytes` of 0 is unknown. */
void progress_show(struct progress *progress, uint64_t done_bytes, uint64_t total_bytes);
/* The same for work that is not measured in bytes: `count` of `things` are done, which is about `share` of all. */
void progress_show_share(struct progress *progress, double share, uint64_t count, const char *things);
/* Before anything else is printed. */
void progress_erase(struct progress *progress);
