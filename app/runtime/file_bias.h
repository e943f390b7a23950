/* Files merge by their packets' times, but must come in order of event time, which `offset` or a switch may move. */
#pragma once

#include "app/runtime/config.h"

/* Event time less capture time, judged by the first events. */
int64_t file_bias(const struct config *config, const char *path);
/* The same for each file. The caller frees them. May be NULL. */
int64_t *file_biases(const struct config *config, const char *const *paths, size_t count);
