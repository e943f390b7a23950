/* One rule at work: it moves through event time, closes windows, and fires and resolves the rule's alerts. */
#pragma once

#include "analyze/alerts/readings.h"
#include "analyze/alerts/register.h"
#include "analyze/alerts/window.h"
#include "base/slot_table.h"

struct histories;

/* Twice as many as one health can name, which leaves room for silent senders that have left its list. */
enum { MAX_WATCHES = 2 * MAX_SENDERS };
/* Of one rule with `by`. */
enum { MAX_VALUES = 32768, MAX_COHORTS = 1 << 22 };

/* One subject of the rule. */
struct watch {
    char subject[SUBJECT_BYTES];
    int64_t above;
    bool has_value;
    int64_t value, peak_value; /* as last judged, and the highest of the present run */
    int64_t since_ns, bad_ns;  /* when the present run above the limit began, or TIME_NONE; and its length so far */
    struct alert *alert;       /* while it fires */
    int64_t fired_ns;          /* of its latest alert */
    uint64_t total, count;     /* its counter as last read, and its rise in the open window */
    uint64_t paused_total;     /* its counter at the latest pause */
    int64_t heard_ns;
    struct period pause; /* a silence that has ended since the last health */
    bool listed;         /* by the latest health */
    bool exited;

    /* On a path */
    struct path_window window;
    struct worst_journeys *worst; /* of the bad windows that have not fired yet */
    int64_t judged_ns;            /* the end of its last window that was judged */
};

struct judge {
    struct alert_rule rule;
    struct alert_register *book;
    uint64_t fired, judged; /* alerts, and verdicts on a window or a state */
    uint64_t unwatched;     /* times that a subject found no room */

    int64_t now_ns; /* how far it has come; TIME_NONE before any input */
    bool active;
    int64_t active_since_ns;
    int64_t window_start_ns; /* TIME_NONE if none is open */
    int64_t data_until_ns;   /* the end of the last window with enough samples */
    int64_t unjudged_ns;     /* the end of the latest second that has come, until it is judged. Otherwise 0 */
    struct period leap;      /* the latest that the clock made. No time passed in it, so it is nobody's silence */
    struct alert *no_data;
    const char *doubt; /* why the values being judged may be wrong, or NULL */
    int64_t read_ns;   /* how far it has read the state's history, while that is ahead of the clock. Otherwise 0 */
    bool joined_late;  /* by a reload, so what attributes were before is not news */
    int64_t joined_ns; /* the time then, which a late interval would not tell */

    struct waiting_journeys waiting;
    int64_t swept_ns;            /* the end of the last window at which it looked for quiet values */
    int64_t cohorts_from_second; /* for a value that is new: earlier journeys of it may have been missed */
    size_t cohort_count;         /* of all values. Those that have gone are taken off once a second */
    struct watch *watches;
    size_t watch_count;
    struct slot_table watch_slots; /* by a hash of the subject */
    reading_list readings;
    struct period *stale_periods; /* for a rule on staleness: each stream's longest since the last health */
};

struct judge *judge_create(const struct alert_rule *rule, struct alert_register *book);
void judge_free(struct judge *judge);

/* At a reload: these totals are no news, and the alerts of streams and paths that it no longer watches end. */
void judge_count_from(struct judge *judge, const struct health *health, int64_t now_ns);
void judge_journeys(struct judge *judge, const struct journey_batch *batch);
void judge_interval(struct judge *judge, const struct interval *interval);
void judge_stale_period(struct judge *judge, const struct incident *incident);
void judge_health(struct judge *judge, const struct health *health, int64_t settled_ns);
/* In place of judge_health, for a rule on an attribute. */
/* Live, before that: a clock that was set back leaves the history ahead, which the rule then follows as it is written.
 */
void judge_notice_step_back(struct judge *judge, struct histories *histories, int64_t now_ns);
void judge_attributes(struct judge *judge, struct histories *histories, int64_t now_ns, bool input_ended);
/* Judges the open window as it is. */
void judge_cut_short(struct judge *judge);
void judge_end_alerts(struct judge *judge, enum alert_cause cause, int64_t now_ns);

/* In place of judge_health, for the health that a pause gives. It judges nothing, since the second is not over. */
void judge_note_pause(struct judge *judge, const struct health *health);
/* After that. Loads into a new judge, once the register has the alerts that were firing. */
void judge_snapshot(struct judge *judge, struct snapshot *snapshot);

/* For the files of this folder. */

/* NULL if it is new and the rule has too many. */
struct watch *judge_find_watch(struct judge *judge, const char *subject);
/* The same for a value of the rule's `by`, as raw bytes, or NULL for journeys that have none. */
struct watch *judge_find_value(struct judge *judge, const char *text, size_t length);
/* Forgets those that are not `listed`. Their alerts end as if the rule had changed. */
void judge_drop_unlisted_watches(struct judge *judge, int64_t now_ns);
void judge_open_watches(struct judge *judge);
void judge_free_watches(struct judge *judge);
void judge_start_at(struct judge *judge, int64_t now_ns);
void judge_advance(struct judge *judge, int64_t until_ns);
