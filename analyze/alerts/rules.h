/* The config's `alerts`. */
#pragma once

#include "analyze/alerts/alert.h"
#include "analyze/alerts/schedule.h"
#include "analyze/alerts/selection.h"
#include "correlate/stitch/path_settings.h"

enum { MAX_RULES = 128, MAX_BASELINE_WINDOWS = 3600, DESCRIPTION_BYTES = 256, ATTRIBUTE_BYTES = 128 };

enum metric {
    METRIC_PERCENTILE,
    METRIC_MAX,
    METRIC_LOST,
    METRIC_GAPS,
    METRIC_MISSING,
    METRIC_MICROBURSTS,
    METRIC_DROPS,
    METRIC_STALE,
    METRIC_CLOCK_FAULT,
    METRIC_SILENT_SENDER,
    METRIC_ATTRIBUTE,
    METRICS
};

/* It points at nothing, so it outlives its file. Its padding is zero. */
struct alert_rule {
    char name[NAME_BYTES], metric_name[NAME_BYTES], description[DESCRIPTION_BYTES];
    enum metric metric;
    enum alert_severity severity;
    enum alert_unit unit;
    int64_t above, clear;
    int64_t window_ns, for_ns;
    struct schedule active;

    /* For the metrics of a path */
    char path[NAME_BYTES], from_step[NAME_BYTES], to_step[NAME_BYTES];
    size_t path_index, hop, from_index, to_index;
    bool inferred; /* its hop has a link by `match: last_before` */
    uint32_t parts_per_million;
    int64_t min_samples;
    int64_t loss_delay_s; /* for `lost`: how much later than the others its path gives lost journeys. See cohorts.h */
    int64_t baseline_ns, no_data_ns; /* 0: none */
    struct selection selection;

    /* For the others */
    struct stream_set streams;
    int line; /* or EVERY_LINE: after arbitration */
    char host[NAME_BYTES], process[NAME_BYTES];
    char attribute[ATTRIBUTE_BYTES]; /* a name or a glob */
};

struct alert_rules {
    size_t count;
    struct alert_rule items[MAX_RULES];
};

/* `root` is the whole config. Names are looked up in `streams` and `paths`, which need not have come from it. */
int alert_rules_read(const struct node *root, const struct stream_list *streams, const struct path_list *paths,
                     struct alert_rules *rules, struct error *err);

/* Whether the two judge alike. They may differ in their streams and lines, and in where their path, hop and dimensions
 * are. */
bool rules_are_same(const struct alert_rule *a, const struct alert_rule *b);
/* The same for two rules that judge alike. */
uint64_t rule_fingerprint(const struct alert_rule *rule);

static inline bool rule_watches_path(const struct alert_rule *rule)
{
    return rule->metric <= METRIC_LOST;
}

static inline bool rule_is_by_value(const struct alert_rule *rule)
{
    return rule->selection.by[0];
}

/* The sums of a path's intervals are of no use to such a rule, so it counts journeys itself. */
static inline bool rule_selects_journeys(const struct alert_rule *rule)
{
    return rule_is_by_value(rule) || rule->selection.condition_count;
}

/* Such a rule has no window: it judges how things stand, each second. */
static inline bool rule_watches_state(const struct alert_rule *rule)
{
    return rule->metric >= METRIC_STALE;
}

static inline bool rule_watches_count(const struct alert_rule *rule)
{
    return !rule_watches_path(rule) && !rule_watches_state(rule);
}
