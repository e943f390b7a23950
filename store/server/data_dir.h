/* The data directory. Functions that return an int give a descriptor, or -1. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* What a data directory is known by. */
struct home {
    uint64_t id;      /* goes with it, wherever it is moved or copied */
    int64_t place_ns; /* when this copy of its files was made; 0 if the file system does not say */
    int lock;         /* or -1 */
};

/* Makes it, and the folders above it, if need be. */
int data_dir_open(const char *path, struct error *err);
/* For one collector, until `home->lock` is closed. Returns 0 or -1. */
int data_dir_lock(int folder, const char *path, struct home *home, struct error *err);
/* Without a lock. Its `id` is 0 if no collector has used the directory. */
struct home data_dir_read_home(const char *path);
/* Of one that is locked. */
void data_dir_set_home(struct home *home, uint64_t id);
int data_dir_open_spool(int folder, const char *path, struct error *err);
/* The size of the file system that has it, or would have; 0 if that is not known. */
int64_t data_dir_disk_bytes(const char *path);
/* Positive and random. */
uint64_t new_id(void);
