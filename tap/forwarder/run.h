/* One run of a tapped process: its ring file, mapped. */
#pragma once

#include <limits.h>

#include "tap/ring_file.h"

struct run {
    struct run *next;
    char name[NAME_MAX + 1];
    int file;
    struct ring_file_header *header; /* NULL until the file is ready, and for ever if it is refused */
    bool refused, ended, listed, damage_reported, unmapped_reported;

    /* Checked copies: the file may change under us. */
    uint64_t id;
    uint32_t pid, slots;
    enum ring_counter counter;
    char process[RING_NAME_BYTES], build[RING_NAME_BYTES];

    uint64_t ringless_reported;
    int64_t next_heartbeat_ns;
    uint32_t ring_count;
    struct ring_control *rings[RING_MAX_RINGS];
};

/* Once, before the first run: lets the forwarder outlive a ring file that someone shortens. */
void run_survive_truncation(void);
/* Sets errno on failure. */
struct run *run_open(int directory, const char *name);
/* Maps what the process has added since the last call. */
void run_refresh(struct run *run);
void run_close(struct run *run);
