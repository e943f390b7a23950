/* Tells webhooks, Alertmanager and syslog of alerts. Each target has its own queue and thread. Thread-safe. */
#pragma once

#include "analyze/alerts/alerts.h"
#include "web/notify/notify_settings.h"

#define NOTIFY_COUNTERS(X)                                                    \
    X(delivered, "Notifications that the target accepted")                    \
    X(failed_attempts, "Attempts that failed, whether or not a retry worked") \
    X(abandoned, "Notifications given up after their last attempt")           \
    X(dropped, "Notifications dropped because the target's queue was full")
DECLARE_COUNTERS(notify, NOTIFY_COUNTERS)

struct notify_status {
    char name[NAME_BYTES];
    const char *kind;
    struct notify_counters counters;
    size_t queued;
    struct error last_error; /* empty if the latest attempt worked */
};

struct notifier;

/*
 * It copies all that it is given. `appliance` is a name, and `dashboard` a URL for links, or NULL. With a `data_dir`,
 * the targets first get what the last run left queued, and the ends of the alerts that were firing when it crashed.
 */
struct notifier *notifier_start(const struct notify_settings *settings, const char *appliance, const char *dashboard,
                                const char *data_dir, struct error *err);
/* Gives what is queued two seconds to leave, then frees the notifier. NULL is allowed. */
void notifier_stop(struct notifier *notifier);

/* For a reload: starts the new targets, which are told nothing yet. */
struct notifier *notifier_prepare(const struct notifier *notifier, const struct notify_settings *settings,
                                  struct error *err);
/*
 * While no other thread uses either. Takes the targets of `prepared`; those that stay keep their queues and counters.
 * That is left with the ones that have gone, whose alerts end at `now_ns`. It has to be stopped before `notifier` is.
 */
void notifier_take_targets(struct notifier *notifier, struct notifier *prepared, int64_t now_ns);

/* For every call of an alert_listener, silenced alerts included. It never waits for a target. */
void notifier_send(struct notifier *notifier, const struct alert *alert);
/* For its `done`. Only now are the alerts of rules with `by` queued, a storm of them as one notification. */
void notifier_flush(struct notifier *notifier);

/* Returns how many targets there are. */
size_t notifier_status(struct notifier *notifier, struct notify_status statuses[MAX_NOTIFY_TARGETS]);
