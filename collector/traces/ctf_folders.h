/* Finding CTF traces on disk. */
#pragma once

#include "base/array.h"
#include "base/error.h"

struct ctf_folders {
    ARRAY_OF(char *) paths; /* real paths, each once */
};

/* Adds the folders in and below `path` that hold a trace, in the order of their names. Finding none is an error. */
int ctf_folders_add(struct ctf_folders *folders, const char *path, struct error *err);
void ctf_folders_free(struct ctf_folders *folders);
