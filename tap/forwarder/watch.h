/* The ring directory and the runs found in it. */
#pragma once

#include <dirent.h>
#include <sys/types.h>

#include "tap/forwarder/run.h"

struct watch {
    char path[PATH_MAX];
    DIR *listing;
    key_t ringless_key;
    struct run *runs;
    int last_failure; /* the errno last reported */
};

/* Takes the directory, which only one forwarder can have. */
int watch_open(struct watch *watch, const char *path);
/* Finds new runs, and notes those that have ended. */
void watch_scan(struct watch *watch);
/* Removes the files of runs that have ended. The caller has drained them since the scan. */
void watch_remove_ended(struct watch *watch);
void watch_close(struct watch *watch);
