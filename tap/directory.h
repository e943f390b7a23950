/* The directory of one user's ring files, as the library and the forwarder both see it. */
#pragma once

#include <limits.h>
#include <stdbool.h>

/* $HOPTAP_DIR, or /dev/shm/hoptap-UID. Returns 0 or a negative errno. */
int hoptap_directory_path_(char path[PATH_MAX]);
/* Makes it if need be. Returns a descriptor or a negative errno: -EPERM if another user could put files there. */
int hoptap_directory_open_(const char *path);
bool hoptap_is_ring_name_(const char *name);
/* True once the run that made this open ring file is over. */
bool hoptap_run_ended_(int file);
