/* Events, and the changes of attributes, over time. One thread may write a history while others read it. */
#pragma once

#include <pthread.h>

#include "analyze/state/attributes.h"
#include "analyze/state/missed.h"
#include "analyze/state/values.h"
#include "base/counters.h"

enum { HISTORY_VERSION = 2 };

/* Stored in this order. */
#define HISTORY_LOSSES(X)                                                                   \
    X(discarded_events, "Events that the tracer or a tap's full ring discarded")            \
    X(discarded_packets, "Packets of events, or tap datagrams, that were lost")             \
    X(uncounted_gaps, "Places where the tracer discarded events without counting them")     \
    X(moved_events, "Events stamped before the one ahead of them, and given its time")      \
    X(late_events, "Messages left out because they came more than `lateness` out of order") \
    X(dropped_packets, "Packets lost by the capture, or left out because decoding lagged")  \
    X(dropped_events, "Events that a provider did not see because it lagged")
DECLARE_COUNTERS(loss, HISTORY_LOSSES)

/* Stored as it is, little-endian. */
struct history_summary {
    uint64_t traces, events;
    int64_t begin_ns, end_ns; /* of the events, or TIME_NONE */
    struct loss_counters losses;
};

/* history_file.c has the rest of the format. */
struct history_footer {
    struct history_summary summary;
    struct node_link events;
    uint64_t directory_offset, attribute_count;
    uint64_t file_checksum; /* of all before the footer */
    uint64_t checksum;      /* of the footer up to here */
};

/* What version 2 has between the directory and the footer. */
struct history_notes {
    int64_t from_ns, until_ns; /* the time that it covers, also where nothing happened */
    ARRAY_OF(struct missed_span) missed;
    const char *valueless; /* the attributes that are present at the end with no value, each name with its terminator */
    size_t valueless_bytes;
};

struct history {
    struct blocks blocks;
    struct history_footer footer;
    struct history_notes notes; /* only `from_ns` while it is being written */
    int64_t ends_ns;            /* if not 0: its attributes have no value from then on */

    /* While it is being written */
    pthread_mutex_t lock; /* the writer takes it to change what readers see, if `shared` */
    bool shared;
    int64_t now_ns;           /* of the writes to come, or TIME_NONE */
    _Atomic int64_t known_ns; /* the writer's word that it will change nothing before this */
    int64_t recorded_ns;      /* of the last writes that readers see */
    uint64_t recordings;
    struct attributes attributes;
    size_t present_count;
    ARRAY_OF(struct attribute *) written;
    struct series events;
    struct buffer scratch;
};

/* Nothing appears at `path` before history_publish. Other threads may read a `shared` one meanwhile. */
struct history *history_create(const char *path, bool shared, struct error *err);
/* Takes NULL. */
void history_free(struct history *history);

/* Writing. Time never goes back. */

/* Later writes happen at this time. Those before the first call count as made at its time. */
void history_move_to(struct history *history, int64_t time_ns);
/* Shows readers the writes so far. */
void history_record_writes(struct history *history);
/* An event that pack_event has packed. */
void history_add_event(struct history *history, int64_t time_ns, const uint8_t *packed, size_t length);
/* Fails, changing nothing, for a name or value that is not allowed. */
int history_set(struct history *history, const char *name, const struct hopstitch_value *value, struct error *err);
/* Both return false if the attribute was not present. */
bool history_remove(struct history *history, const char *name);
bool history_current(const struct history *history, const char *name, struct hopstitch_value *value);
/* Starts a fresh history with another's current values. */
void history_continue(struct history *next, const struct history *history);
/* For history_create. */
void history_write_header(struct history *history);
int history_publish(struct history *history, struct missed *missed, struct error *err);

/* Starts as `{0}`. */
struct history_end {
    uint64_t offset;
    struct buffer bytes;
    int64_t locked_ns; /* how long the writer was held up for it */
};

/* From any thread, while the writing goes on: what would complete the file as it is. It has all before `until_ns`. */
int history_make_end(struct history *history, int64_t until_ns, struct missed *missed, struct history_end *end,
                     struct error *err);
/* Goes up with whatever that would give. */
uint64_t history_changes(struct history *history);

/* Reading. Every part is checked as it is read. */

/* 0 if the file does not say. */
int64_t history_version_of(const char *path);
/* A file of up to `check_bytes` is also checked whole. */
struct history *history_open(const char *path, uint64_t check_bytes, struct error *err);
struct history_summary history_summary(struct history *history);
/* See series_walk. A NULL `attribute` walks the events. */
int history_walk(struct history *history, const char *attribute, int64_t from_ns, struct series_visitor *visitor,
                 struct error *err);
/* When the attribute first had a value, or INT64_MAX. */
int history_first_change(struct history *history, const char *attribute, int64_t *time_ns, struct error *err);

/* False says that no name after this one is wanted. */
typedef bool name_visitor(void *context, const char *name);
/* The attributes that start with `prefix`, are not before `first` and have had a value. A file's come in order. */
int history_list(struct history *history, const char *prefix, const char *first, name_visitor *visit, void *context,
                 struct error *err);

static inline void history_lock(struct history *history)
{
    if (history->shared)
        pthread_mutex_lock(&history->lock);
}

static inline void history_unlock(struct history *history)
{
    if (history->shared)
        pthread_mutex_unlock(&history->lock);
}
