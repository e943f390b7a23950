/* The files of one directory as they come, change and go, and whether each is still being written. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/error.h"

enum file_state {
    FILE_OPEN,     /* it may still be written to */
    FILE_CLOSED,   /* and not yet looked at */
    FILE_WAITING,  /* to be imported */
    FILE_FINISHED, /* stored, refused, or no capture */
};

/* A file that is renamed keeps its entry. One that is written to again starts afresh. */
struct followed_file {
    char *path;
    char series[NAME_MAX + 1]; /* its name, without the digits that count or tell the time */
    ino_t inode;
    off_t size;
    int64_t modified_ns;
    bool is_told_closed;
    enum file_state state;
    /* For the caller, from FILE_WAITING on. */
    int64_t first_ns, last_ns, ready_ns;
    uint64_t first_hash;
};

struct followed {
    const char *path;
    int watch;                            /* readable when something has happened */
    ARRAY_OF(struct followed_file) files; /* by their inodes. Hidden ones are left out */
};

int followed_open(struct followed *folder, const char *path, struct error *err);
/* Brings `files` up to date. */
int followed_scan(struct followed *folder, struct error *err);
void followed_close(struct followed *folder);
