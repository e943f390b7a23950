/* Capture files and CTF traces as one source. */
#pragma once

#include "app/runtime/config.h"
#include "collector/source.h"

/* Shows progress on a terminal. */
struct source *inputs_open(const struct config *config, const char *const *paths, size_t count, struct error *err);
