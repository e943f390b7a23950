/* The config's `notify`. */
#pragma once

#include "base/settings.h"

enum { MAX_NOTIFY_TARGETS = 16 };

enum notify_kind { NOTIFY_WEBHOOK, NOTIFY_ALERTMANAGER, NOTIFY_SYSLOG, NOTIFY_KINDS };

struct notify_target {
    char name[NAME_BYTES]; /* for logs and metrics, since a URL can hold a secret */
    bool is_named;         /* by the config. Otherwise the name depends on its place in the list */
    enum notify_kind kind;
    const char *address;
    const char *dashboard; /* where links lead, or NULL */
    int severity;          /* the least severe alert_severity that it is told of */
    int64_t timeout_ns, retries, resend_ns;
    const struct node *headers, *labels; /* maps, or NULL */
    char *ca_file;
    int facility; /* syslog's number */
};

struct notify_settings {
    size_t count;
    struct notify_target items[MAX_NOTIFY_TARGETS];
};

/* `root` is the whole config. `settings` must be zeroed, and freed even after a failure. */
int notify_settings_read(const struct node *root, struct notify_settings *settings, struct error *err);
void notify_settings_free(struct notify_settings *settings);

/* A copy that outlives its config. It has no `headers` and no `ca_file`, which only a new client reads. */
struct notify_target notify_target_copy(const struct notify_target *target);
void notify_target_free_copy(struct notify_target *copy);

/* webhook, alertmanager or syslog */
const char *notify_kind_name(enum notify_kind kind);
