/* The `event` and `state` that a Python provider is handed. All of this needs the interpreter's lock. */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "analyze/state/provider.h"

/* Once. `support` is support.py's namespace. */
int objects_start(const struct provider_host *host, PyObject *support);

PyObject *state_object_create(void);
/* While the provider is NULL, using it raises an exception. */
void state_object_attach(PyObject *state, struct provider *provider);

PyObject *event_object_create(const struct trace_event *event);
/* Drops the caller's reference. If the script has kept one, the object gets its own copy of the fields. */
int event_object_release(PyObject *event);
