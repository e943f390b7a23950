/* Capture files and CTF traces as one source. */
#pragma once

#include "app/runtime/config.h"
#include "collector/source.h"

struct file_sieve;

/* Shows progress on a terminal. The sieve may be NULL; it sees the captures in their order, and no trace. */
struct source *inputs_open(const struct config *config, const char *const *paths, size_t count,
                           struct file_sieve *sieve, struct error *err);
