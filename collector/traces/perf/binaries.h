/* The files that a recording's processes had mapped. Each is opened when a traced thread first needs it. */
#pragma once

#include <pthread.h>

#include "collector/traces/calls.h"
#include "collector/traces/perf/recording.h"

struct binary {
    const char *path;
    struct build_id id;
    bool is_program, was_sought;
    struct symbols *symbols; /* NULL: not found, for this reason: */
    char *problem;
};

struct mapped_binaries {
    const struct recording *recording;
    const struct trace_request *request;
    struct symbols *listing;
    ARRAY_OF(void *) all;
    int vdso_copy;
    pthread_mutex_t lock;
};

/* The function at some place, in offsets of the file. */
struct function_extent {
    uint64_t start, size;
    uint32_t function;
    bool starts_with_entry, is_stub;
};

static inline bool is_within(const struct function_extent *extent, uint64_t address)
{
    return address - extent->start < extent->size;
}

/* Free them even after a failure. */
int mapped_binaries_init(struct mapped_binaries *binaries, const struct recording *recording,
                         const struct trace_request *request, struct error *err);
void mapped_binaries_free(struct mapped_binaries *binaries);
/* NULL for memory that no file is behind. */
struct binary *mapped_binaries_add(struct mapped_binaries *binaries, const struct mapped_file *file, bool is_program);

/* These two are for any thread. The file with the right build of the code, or NULL. */
const char *mapped_binaries_find_file(struct mapped_binaries *binaries, struct binary *binary);
struct function_extent mapped_binaries_function(struct mapped_binaries *binaries, struct binary *binary,
                                                uint64_t offset);

/* Names those that could not be checked and, if code was `missed`, those not found. */
void mapped_binaries_warn(const struct mapped_binaries *binaries, bool missed);
