/* A state provider: the user's three hooks, in Python or in a shared library, or one that is built in. */
#pragma once

#include "analyze/state/history.h"

/* What each kind of provider implements. A hook that fails returns -1 and sets `failure`. */
struct provider {
    int (*init)(struct provider *provider);
    int (*event)(struct provider *provider, const struct trace_event *event);
    int (*fini)(struct provider *provider);
    /* May be NULL. A thread calls the hooks only between these two, and does not wait there. */
    void (*enter)(struct provider *provider);
    void (*leave)(struct provider *provider);
    void (*close)(struct provider *provider);

    const char *const *types; /* names or globs, then NULL; or NULL for every type */
    struct history *history;  /* where it writes; set by the caller */
    char *failure;            /* from malloc, perhaps of several lines, of which the last says most */
};

bool provider_is_built_in(const char *name);
/* FILE.py, FILE.so or `linux`. After a failure, `report` may have a traceback to show before `err`. */
struct provider *provider_open(const char *name, struct buffer *report, struct error *err);
/* On the thread that opened it. Takes NULL. */
void provider_close(struct provider *provider);

void provider_enter(struct provider *provider);
void provider_leave(struct provider *provider);
bool provider_wants(const struct provider *provider, const char *type);
/* After a hook has failed: all of the failure and the event, if any, into `report`, and one line into `err`. */
void provider_explain(const struct provider *provider, const struct trace_event *event, struct buffer *report,
                      struct error *err);

/* The kinds. */

struct native_hooks {
    int (*init)(struct hopstitch_state *state);
    int (*event)(const struct hopstitch_event *event, struct hopstitch_state *state);
    int (*fini)(struct hopstitch_state *state);
    const char *const *types;
};

extern const struct native_hooks linux_hooks;

struct provider *native_provider_create(const struct native_hooks *hooks);
struct provider *native_provider_open(const char *path, struct error *err);

/* The Python provider is a module, so that other commands do not pay for loading CPython. It gets these to call. */
struct provider_host {
    const char *version;
    __typeof__(history_set) *set;
    __typeof__(history_remove) *remove;
    __typeof__(history_current) *current;
};

/* Exported by the module. `failure` is set, from malloc, when it returns NULL. */
struct provider *hopstitch_python_open(const struct provider_host *host, const char *path, char **failure);
