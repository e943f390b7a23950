/* The data directory. Functions that return an int give a descriptor, or -1. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* Makes it, and the folders above it, if need be. */
int data_dir_open(const char *path, struct error *err);
/* For one collector, until the descriptor is closed. `id` names the directory for good, wherever it moves. */
int data_dir_lock(int folder, const char *path, uint64_t *id, struct error *err);
int data_dir_open_spool(int folder, const char *path, struct error *err);
/* Positive and random. */
uint64_t new_id(void);
