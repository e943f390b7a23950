/* The config's `paths`. */
#pragma once

#include "base/clock.h"
#include "collector/decode/step_matcher.h"
#include "collector/decode/stream_settings.h"
#include "correlate/stitch/objectives.h"

enum keep {
    KEEP_ALL,
    KEEP_NOTABLE, /* all but the filtered journeys that are not slow */
    KEEP_NONE,
};

enum step_matching {
    MATCH_EXACT,
    MATCH_LAST_BEFORE, /* each event branches from the latest journey with its ID, so the link is only inferred */
};

struct step_settings {
    const char *name;
    struct step_match match;
    bool selective, fanout;
    enum step_matching matching;
};

/* Hop n is from step n to step n + 1. The total comes after the last hop, at index step_count - 1. */
struct path_settings {
    const char *name;
    int64_t timeout_ns;
    enum keep keep;
    int64_t slow_ns;  /* for KEEP_NOTABLE: from first to last step seen. 0: above the previous second's p99 */
    int64_t max_open; /* journeys */
    size_t step_count;
    struct step_settings steps[MAX_STEPS];
    size_t dimension_count;
    const char *dimensions[MAX_DIMENSIONS];
    size_t field_count;
    const char *fields[MAX_PATH_FIELDS];
    /* A journey has the ID that it opened with, and one more for each `becomes` step. */
    size_t id_count;
    uint8_t id_at_step[MAX_STEPS]; /* which of them it has once that step is passed */
    struct objective_list objectives;
};

struct path_list {
    size_t count;
    struct path_settings items[MAX_PATHS];
};

/* `root` is the whole config. */
int path_list_read(const struct node *root, struct path_list *paths, struct error *err);

/* The same for paths whose open journeys one can take over from the other. */
uint64_t path_fingerprint(const struct path_settings *path);

/* A journey's values are its dimensions and then its fields. */
static inline size_t path_value_count(const struct path_settings *path)
{
    return path->dimension_count + path->field_count;
}

static inline const char *path_value_name(const struct path_settings *path, size_t index)
{
    return index < path->dimension_count ? path->dimensions[index] : path->fields[index - path->dimension_count];
}

/* Its place among `fields`, or -1. */
int path_find_field(const struct path_settings *path, const char *name);

/* On a path that finishes early, journeys that are complete within this time keep their order of start. */
#define PROMPT_NS (200 * NS_PER_MS)

/* With a short timeout, all journeys are given at it, which keeps them in order and costs least. */
static inline bool path_finishes_early(const struct path_settings *path)
{
    return path->timeout_ns > NS_PER_S;
}

static inline bool step_becomes(const struct step_settings *step)
{
    return step->match.becomes != NULL;
}

static inline bool step_is_inferred(const struct step_settings *step)
{
    return step->matching == MATCH_LAST_BEFORE;
}

/* Whether any link on the way from one step to a later one is. */
static inline bool path_span_is_inferred(const struct path_settings *path, size_t from, size_t to)
{
    while (from < to && !step_is_inferred(&path->steps[to]))
        to--;
    return from < to;
}

/* The hop may be the total. */
static inline bool path_hop_is_inferred(const struct path_settings *path, size_t hop)
{
    return hop + 1 < path->step_count ? step_is_inferred(&path->steps[hop + 1]) : path_span_is_inferred(path, 0, hop);
}

static inline bool path_is_inferred(const struct path_settings *path)
{
    return path_span_is_inferred(path, 0, path->step_count - 1);
}

/* The step that gives a later one's events the ID that they look for. */
static inline size_t path_giver_of(const struct path_settings *path, size_t step)
{
    size_t giver = 0;
    while (path->id_at_step[giver] != path->id_at_step[step - 1])
        giver++;
    return giver;
}

/* No filtered journey has a step after this one. */
static inline size_t path_last_filtered_step(const struct path_settings *path)
{
    size_t step = path->step_count - 1;
    while (step && !path->steps[step].selective)
        step--;
    return step ? step - 1 : 0;
}

/* A late event may be timed this long before the one that it follows. Any more, and it is not just late. */
static inline int64_t late_tolerance_ns(const struct path_settings *path)
{
    return min_ns(10 * NS_PER_MS, path->timeout_ns);
}
