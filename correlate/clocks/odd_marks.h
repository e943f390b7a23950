/*
 * One path's odd marks: those that came too long before or after their own time to be sure of a journey. They are kept
 * by step and ID. A journey that lacks a step finds its mark here, and so tells a wrong clock from a delay, and both
 * from no answer.
 */
#pragma once

#include "base/indexed_ring.h"
#include "collector/decode/event.h"
#include "correlate/clocks/clocks.h"

/* An odd mark, or an event of a step next to one. */
struct kept_event {
    struct ring_link link; /* its key stands for a hop and the ID on it */
    uint16_t origin;
    bool is_odd : 1, is_late : 1, is_ahead : 1;
    bool is_uncounted : 1; /* it is lost, and no journey will say so */
    bool is_cause : 1;     /* it begins that hop */
    int64_t time_ns, heard_ns;
};

static inline void kept_events_add(struct indexed_ring *ring, struct kept_event kept)
{
    struct kept_event *added = ring_add(ring, kept.link.key);
    kept.link = added->link;
    *added = kept;
}

struct odd_marks {
    const struct path_settings *path;
    struct clocks *clocks;
    int64_t lateness_ns;
    struct indexed_ring later; /* the odd marks of the steps after the first, until their journeys have been given */
    /*
     * For some seconds: those of the first step, which may open no journey, and a sample of their neighbours and the
     * others'. Comparing with these gives a verdict on a clock without waiting for the timeout.
     */
    struct indexed_ring recent;
    uint32_t uncounted;          /* the oldest of those that has not been counted as missed, or excused */
    int64_t heard_ns[MAX_STEPS]; /* when each step's latest odd mark came, or 0 */
};

/* The path and the clocks must outlive it. */
void odd_marks_init(struct odd_marks *marks, const struct path_settings *path, struct clocks *clocks,
                    int64_t lateness_ns);
void odd_marks_free(struct odd_marks *marks);
/* Whether the step's events that are not odd are of use just now. */
bool odd_marks_want(const struct odd_marks *marks, size_t step, int64_t now_ns);
/* In order of arrival. `kept` needs no link, and no `is_cause`. */
void odd_marks_add(struct odd_marks *marks, size_t step, const struct event *event, struct kept_event kept);

/* A step that a journey lacks. */
struct missing_step {
    const struct journey_batch *batch;
    size_t row, step;
    size_t before; /* the last step before it that was seen */
};

/* Tells the clock of the host that made the step's mark, if one did, what the journey says of it. */
void odd_marks_compare(struct odd_marks *marks, const struct missing_step *missing);
/* REASON_NONE if no mark explains it. While it `may_wait`, also if a fault of the mark's clock may yet be proved. */
enum journey_reason odd_marks_explain(struct odd_marks *marks, const struct missing_step *missing, bool may_wait);
/*
 * Forgets what no journey that starts at `start_ns` or later can need. Returns how many of the marks with
 * `is_uncounted` have turned out to be late by no fault of their clock.
 */
uint64_t odd_marks_expire(struct odd_marks *marks, int64_t start_ns, int64_t now_ns);

static inline size_t odd_marks_count(const struct odd_marks *marks)
{
    return (size_t)ring_count(&marks->later) + ring_count(&marks->recent);
}
