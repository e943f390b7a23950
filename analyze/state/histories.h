/* Several histories, read as one from any thread. */
#pragma once

#include "analyze/state/history.h"

struct histories {
    pthread_rwlock_t lock;
    ARRAY_OF(struct numbered_history {
        struct history *history;
        uint64_t number; /* in the order of adding; it never changes */
    })
    all;
    uint64_t added;
    int64_t kept_from_ns;                /* a live appliance has forgotten what was before; or TIME_NONE */
    int64_t first_gone_ns, last_gone_ns; /* of the events that it has forgotten; INT64_MAX and TIME_NONE if none */
    _Atomic int64_t run_began_ns;        /* live: the time of this run's first event, or TIME_NONE */
    struct missed missed;
};

struct histories *histories_create(void);
/* Frees the histories too. Takes NULL. */
void histories_free(struct histories *histories);
void histories_add(struct histories *histories, struct history *history);
/* Puts `finished` in the place of `from`, which it frees. Adds `to`, and moves to it what only one may count. */
void histories_hand_over(struct histories *histories, struct history *from, struct history *finished,
                         struct history *to);
/* Frees one whose writing has ended, once no query is using it. If it `has_aged`, so has all else of its time. */
void histories_retire(struct histories *histories, struct history *history, bool has_aged);
/* Before any reading: an earlier run has retired those before this one. */
void histories_note_aged(struct histories *histories, const struct history *oldest);

/* The rest is called between these two. */
void histories_begin_reading(struct histories *histories);
void histories_end_reading(struct histories *histories);

struct history_summary histories_summary(struct histories *histories);
/* The time of the last event that has been forgotten, if the period may have had any of those; or else TIME_NONE. */
int64_t histories_aged_out_until(const struct histories *histories, int64_t begin_ns, int64_t end_ns);
/* See series_walk. Where several have the attribute, each takes over at its first change. */
int histories_walk(struct histories *histories, const char *attribute, int64_t from_ns, struct series_visitor *visitor,
                   struct error *err);
/* The value's text is in `room`. */
int histories_value_at(struct histories *histories, const char *attribute, int64_t time_ns, struct buffer *room,
                       struct hopstitch_value *value, struct error *err);

/* The highest number that it held from `begin_ns` until before `end_ns`; -INFINITY if there was none. */
double histories_peak(struct histories *histories, const char *attribute, int64_t begin_ns, int64_t end_ns);
/* No attribute will change before this. INT64_MAX once none is being written. */
int64_t histories_known_ns(struct histories *histories);

/* The first `limit` names in order, each once. Starts as `{.limit}`. */
struct name_list {
    size_t limit;
    bool cut; /* there were more */
    ARRAY_OF(char *) names;
};

/* Adds those that start with `prefix` and come after `after`. */
int histories_list(struct histories *histories, const char *prefix, const char *after, struct name_list *list,
                   struct error *err);
/* Adds those that a glob matches. A plain name is added even if nothing has it. */
int histories_match(struct histories *histories, const char *pattern, struct name_list *list, struct error *err);
void name_list_free(struct name_list *list);
bool attribute_is_glob(const char *pattern);
