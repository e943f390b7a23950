/* The alerts that fire and those that did. It applies the silences and tells the listener. The engine locks it. */
#pragma once

#include "analyze/alerts/alerts.h"

struct alert_register {
    struct silences *silences;
    struct alert_listener listener;
    struct alert_counters counters;
    struct alert **firing; /* oldest first */
    size_t firing_count;
    struct alert history[ALERT_HISTORY]; /* a ring, indexed by counters.resolved */
};

/* Copies `draft` and gives it an ID. The copy may be updated until it is resolved. */
struct alert *register_fire(struct alert_register *book, const struct alert *draft);
/* The firing alerts of rules, as the rest of a section. */
void register_snapshot(struct alert_register *book, struct snapshot *snapshot);
void register_tell_worse(struct alert_register *book, const struct alert *alert);
/* Ends the alert, if there is one, and sets the pointer to NULL. */
void register_resolve(struct alert_register *book, struct alert **alert, enum alert_cause cause, int64_t now_ns);
void register_apply_silences(struct alert_register *book);
bool register_is_silenced(const struct alert_register *book, const char *name, const char *subject);
/* As alerts_list. */
struct alert *register_list(const struct alert_register *book, size_t history, size_t *count);
void register_free(struct alert_register *book);
