/* Starts one of PostgreSQL's programs, or a helper of theirs. */
#pragma once

#include <sys/types.h>

/*
 * The child finds its folder open under this name, which works however long the real one is, and even if the folders
 * above it are closed to the child's user.
 */
#define PROGRAM_FOLDER "/proc/self/fd/9"

struct program_place {
    int folder;
    uid_t user; /* taken on only by root */
    gid_t group;
};

/* In a session of its own, so that Ctrl-C does not reach it. With `log`, output is added to that file in the folder. */
pid_t program_start(const struct program_place *place, const char *const *words, const char *log);
/* The exit status, or -1. */
int program_wait(pid_t child);
