/* hoptapd's command line. */
#pragma once

#include <limits.h>

#include "tap/forwarder/output.h"
#include "tap/forwarder/reference.h"

enum { EXIT_ERROR = 2 };

struct options {
    struct output_options output;
    struct reference_options reference;
    char directory[PATH_MAX];
    char host[RING_NAME_BYTES + 1];
    int64_t poll_ns, heartbeat_ns;
    int ready_fd; /* or -1 */
    bool quiet;
};

/* Exits after answering --help or --version. */
int options_read(struct options *options, int argc, char **argv);
