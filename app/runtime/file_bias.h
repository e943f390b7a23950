/* Files merge by their packets' times, but must come in order of event time, which `offset` or a switch may move. */
#pragma once

#include "app/runtime/config.h"

/* Event time less capture time for each file, judged by its first events. The caller frees them. May be NULL. */
int64_t *file_biases(const struct config *config, const char *const *paths, size_t count);
