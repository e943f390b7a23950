/* The alerts that fire and those that did. It applies the silences and tells the listener. The engine locks it. */
#pragma once

#include "analyze/alerts/alerts.h"

struct loaded_alert {
    uint64_t id;
    struct alert *unclaimed;
};

struct alert_register {
    struct silences *silences;
    struct alert_listener listener;
    struct alert_counters counters;
    struct alert **firing; /* oldest first */
    size_t firing_count;
    bool has_told;                        /* the listener of a change, since it was last told that they are done */
    ARRAY_OF(struct loaded_alert) loaded; /* by their ID, while a snapshot is being loaded */
    struct alert history[ALERT_HISTORY];  /* a ring, indexed by counters.resolved */
};

/* Copies `draft` and gives it an ID. The copy may be updated until it is resolved. */
struct alert *register_fire(struct alert_register *book, const struct alert *draft);
/* The firing alerts of rules, as the rest of a section. */
void register_snapshot(struct alert_register *book, struct snapshot *snapshot);
/* After loading: the alert with that ID, for its rule to keep, or NULL. Then the unclaimed ones are ended. */
struct alert *register_claim(struct alert_register *book, uint64_t id);
void register_end_unclaimed(struct alert_register *book, int64_t now_ns);
/* After each call of the engine. */
void register_tell_done(struct alert_register *book);
void register_tell_worse(struct alert_register *book, const struct alert *alert);
/* Ends the alert, if there is one, and sets the pointer to NULL. */
void register_resolve(struct alert_register *book, struct alert **alert, enum alert_cause cause, int64_t now_ns);
void register_apply_silences(struct alert_register *book);
/* A silence of `path`, which may be empty, covers all of its values. */
bool register_is_silenced(const struct alert_register *book, const char *name, const char *subject, const char *path);
/* As alerts_list. */
struct alert *register_list(const struct alert_register *book, size_t history, size_t *count);
/* As alerts_firing_to_json. */
cJSON *register_describe_firing(const struct alert_register *book, struct alert_choice choice, cJSON *unlisted);
void register_free(struct alert_register *book);
