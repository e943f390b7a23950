/* Reads captures and writes a commented config for them. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Each file is read up to three times, so none may be a pipe. */
int discover_config(const char *const *paths, size_t path_count, struct buffer *config, struct error *err);
