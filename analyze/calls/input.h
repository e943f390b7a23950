/* Any input as a profile. Its kind is told by its content. */
#pragma once

#include "analyze/calls/stack.h"

/* All may be left zero. */
struct input_options {
    const char *root, *sysroot, *symbols;
    size_t cores;
    /* Sees the calls of a trace; a saved profile has none to show. `names` is set before the first. */
    struct call_watcher watcher;
    struct function_names **names;
};

bool input_is_saved_profile(const char *path);
/* Fails if the input holds no call. */
struct profile *input_read(const char *path, const struct input_options *options, struct error *err);
