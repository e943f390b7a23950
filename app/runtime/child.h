/* Other programs that a command runs. */
#pragma once

#include <limits.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/units.h"

struct child {
    const char *name;
    pid_t pid; /* 0 before it starts and after it is reaped */
    int status;
    char line[256]; /* the one that was waited for */
    int output;     /* its standard output then, kept open for it until it is reaped; or 0 */
};

struct child_options {
    const char *const *words; /* the first is looked up in PATH */
    bool own_group;           /* so that Ctrl-C reaches only us, and we choose the order of stopping */
    bool wait_for_line;       /* on its standard output, which is a pipe to us, before returning */
};

/* Blocks SIGCHLD and the signals that ask us to stop, and returns them, to be waited for. */
void child_block_signals(sigset_t *signals);
/* Whether one of the latter is waiting. */
bool child_interrupted(void);

/* A program that comes with hopstitch: beside it in a build, or in the package's own directory. */
int child_find_program(const char *name, char path[PATH_MAX], struct error *err);
/* The child starts with no signal blocked, and gets SIGTERM if we die. After a failure it may be running. */
int child_start(struct child *child, const struct child_options *options, struct error *err);
/* Reaps it if it has ended. */
bool child_running(struct child *child);
void child_wait(struct child *child);
/* SIGTERM, and SIGKILL if that has not worked in time. */
void child_stop(struct child *child, int64_t patience_ns);
/* `exited with status 3`, or `was killed by SIGSEGV`. */
struct short_text child_outcome(const struct child *child);

/* A new private directory in `parent`, and its removal with all that it holds. */
int scratch_create(const char *parent, const char *prefix, char path[PATH_MAX], struct error *err);
void scratch_remove(const char *path);
