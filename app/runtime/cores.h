/* Keeps capture and correlation on the cores that the config gives them, and all else off those. */
#pragma once

#include <pthread.h>

#include "app/runtime/config.h"

/* Those of the sources and the correlators. */
cpu_set_t cores_named(const struct config *config);
/* Moves the calling thread, and so all that it starts, to the other cores, if there are any. */
int cores_step_aside(const struct config *config, struct error *err);
/* A negative `core` inherits the caller's. */
int thread_start(pthread_t *thread, const char *name, int core, void *(*run)(void *), void *context, struct error *err);
