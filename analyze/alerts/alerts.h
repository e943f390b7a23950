/* Judges the rules in event time, so that a capture gives the alerts that it would have given live. Thread-safe. */
#pragma once

#include "analyze/alerts/alert.h"
#include "analyze/alerts/rules.h"
#include "analyze/alerts/silences.h"
#include "correlate/results/results.h"

enum { ALERT_HISTORY = 1000 };

#define ALERT_COUNTERS(X)                                                     \
    X(fired, "Alerts that a rule fired")                                      \
    X(no_data, "Alerts for a rule that had nothing to judge")                 \
    X(conditions, "Alerts for trouble in the appliance itself")               \
    X(resolved, "Alerts that ended")                                          \
    X(forgotten, "Resolved alerts that have left the history held in memory") \
    X(unwatched, "Times that a subject was not judged, because its rule had too many")
DECLARE_COUNTERS(alert, ALERT_COUNTERS)

enum alert_change {
    CHANGE_FIRED,
    CHANGE_RESOLVED,
    CHANGE_SILENCED,
    CHANGE_UNSILENCED,
    CHANGE_WORSENED, /* a higher peak, or another journey among its worst */
};

/*
 * Called with the engine's lock held, by the thread whose call caused the change, so never twice at once. It must not
 * wait, nor call the engine. Each call gives the whole alert: the latest for an `id` replaces the earlier ones.
 */
struct alert_listener {
    void *context;
    void (*changed)(void *context, enum alert_change change, const struct alert *alert);
    uint64_t id_seed;            /* sets the alerts' IDs apart from other appliances' */
    void (*done)(void *context); /* may be NULL. It follows the changes that came together, as those of a storm do */
};

/* Of each rule with `by`, a listing has only so many of the worst values, and the alert with that ID. */
struct alert_choice {
    size_t values;
    uint64_t id;
};

#define ALL_VALUES ((struct alert_choice){SIZE_MAX})

struct alerts;
struct histories;

/* Copies the rules. `silences` and the listener's function may be NULL. */
struct alerts *alerts_create(const struct alert_rules *rules, struct silences *silences,
                             struct alert_listener listener);
void alerts_free(struct alerts *alerts);

/*
 * Before any result of a live run. A leap of the clock is then no silence, and the history's memory is taken at once,
 * so that a long run does not grow with each alert.
 */
void alerts_go_live(struct alerts *alerts);
/* Before any result: where rules on an attribute look. */
void alerts_watch_state(struct alerts *alerts, struct histories *histories);
struct results_sink alerts_sink(struct alerts *alerts);
/* After the last `health` of the input: judges the windows that it cut short. */
void alerts_finish(struct alerts *alerts);
/* Before a live appliance exits: ends what still fires, with CAUSE_STOPPED, so that no stored alert fires for ever. */
void alerts_stop(struct alerts *alerts);

/*
 * Between calls of the sink. Unchanged rules keep their windows and alerts, wherever their streams and paths now are.
 * `health` has the totals from which counting goes on, in the config that `rules` were read against.
 */
void alerts_reload(struct alerts *alerts, const struct alert_rules *rules, const struct health *health);

/* The next health is that of the engine's pause at the end of a file, in the middle of a second. */
void alerts_expect_pause(struct alerts *alerts);
/*
 * Saves after that health, or loads before any result, for an engine whose totals start from zero. The alerts of a rule
 * that has changed in between end. After a restart, only what `lost` rules know of the open journeys' seconds is
 * loaded.
 */
void alerts_carry(struct alerts *alerts, struct snapshot *snapshot);

/* A condition such as `database_down`. Repeating either call changes nothing, so a caller may simply poll. */
void alerts_raise(struct alerts *alerts, const char *name, const char *summary, int64_t now_ns);
void alerts_clear(struct alerts *alerts, const char *name, int64_t now_ns);
/* One that each of several subjects can have, such as `source_down`. */
void alerts_raise_for(struct alerts *alerts, const char *name, const char *subject, const char *summary,
                      int64_t now_ns);
void alerts_clear_for(struct alerts *alerts, const char *name, const char *subject, int64_t now_ns);

/* Applies silences that began or ended. Each `health` does so too. */
void alerts_apply_silences(struct alerts *alerts);

/* Whether any rule has fired since the start. No-data alerts and conditions do not count. */
bool alerts_any_fired(struct alerts *alerts);
struct alert_counters alerts_counters(struct alerts *alerts);
/* Copies of the firing alerts and then of up to `history` resolved ones, each newest first. The caller frees them. */
struct alert *alerts_list(struct alerts *alerts, size_t history, size_t *count);
/* An array. How many it leaves out is added to the object `unlisted`, as `unsilenced` and `silenced`. */
cJSON *alerts_firing_to_json(struct alerts *alerts, struct alert_choice choice, cJSON *unlisted);
/* {rules, firing, unlisted, history, counters}, with up to `history` resolved alerts. */
cJSON *alerts_to_json(struct alerts *alerts, size_t history, struct alert_choice choice);
/* For a terminal: each rule's verdict, then every alert with its worst journeys. Nothing if there are no rules. */
void alerts_report(struct alerts *alerts, struct buffer *out);
