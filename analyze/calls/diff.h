/* Two sides' profiles compared by call path. docs/profiling.md has the method and the JSON. */
#pragma once

#include "analyze/calls/path_table.h"
#include "base/json.h"

#define DEFAULT_THRESHOLD ((struct threshold){.share = 0.01})

/* Each side has a run or more. `root` may be NULL. */
cJSON *diff_profiles(const struct compared_profiles *profiles, const char *root, struct threshold threshold);

/* `before_ns`, `after_ns`, `delta_ns`, and its interval `low_ns` to `high_ns`. */
void difference_add_to_json(cJSON *object, struct difference difference);
