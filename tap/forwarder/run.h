/* One run of a tapped process: its ring file, mapped. */
#pragma once

#include <limits.h>

#include "tap/ring_file.h"

/* Between which the latest drops fell. */
struct drop_times {
    int64_t from_ns, until_ns;
};

struct run {
    struct run *next;
    char name[NAME_MAX + 1];
    int file;                          /* or -1 */
    int segment;                       /* in its place: that of tap/ringless.h */
    struct ring_file_header *attached; /* the segment */
    struct ring_file_header *header;   /* NULL until the file is ready, and for ever if it is refused */
    bool refused, ended, listed, damage_reported, unmapped_reported;

    /* Checked copies: the file may change under us. */
    uint64_t id;
    uint32_t pid, slots;
    enum ring_counter counter;
    char process[RING_NAME_BYTES], build[RING_NAME_BYTES];

    uint64_t ringless_reported;
    struct drop_times ringless_times;
    int64_t next_heartbeat_ns;
    uint32_t ring_count;
    struct ring_control *rings[RING_MAX_RINGS];
};

/* Once, before the first run: lets the forwarder outlive a ring file that someone shortens. */
void run_survive_truncation(void);
/* These take the descriptor or the segment, and set errno on failure: to EAGAIN if another forwarder has the file. */
struct run *run_open(int file, const char *name);
struct run *run_attach(int segment, const char *name);
/* Maps what the process has added since the last call. */
void run_refresh(struct run *run);
void run_close(struct run *run);
