/* One alert, from firing to resolving, as a plain value that may be copied. */
#pragma once

#include <cJSON.h>

#include "base/limits.h"
#include "base/snapshot.h"
#include "base/units.h"
#include "correlate/stitch/journey.h"

enum { WORST_JOURNEYS = 5, SUBJECT_BYTES = NAME_BYTES + TEXT_WORD_MAX_BYTES + 1, SUMMARY_BYTES = 896 };

enum alert_kind {
    ALERT_RULE,      /* a rule's limit was passed */
    ALERT_NO_DATA,   /* a rule has had nothing to judge */
    ALERT_CONDITION, /* trouble in the appliance itself, with no rule */
};

enum alert_severity { SEVERITY_CRITICAL, SEVERITY_WARNING, SEVERITY_INFO };

/* Why an alert ended. */
enum alert_cause {
    CAUSE_NONE,
    CAUSE_RECOVERED,
    CAUSE_INACTIVE,
    CAUSE_RULE_CHANGED,
    CAUSE_STOPPED,
    CAUSE_QUIET,          /* its value of a dimension has had nothing to judge */
    CAUSE_TARGET_REMOVED, /* only in the last words to a target */
    CAUSES
};

/* Shares and ratios are held in millionths, so that every comparison is exact. */
enum alert_unit { UNIT_NONE, UNIT_NS, UNIT_COUNT, UNIT_SHARE, UNIT_RATIO };

struct worst_journey {
    int64_t start_ns, end_ns; /* its first step, and the latest one seen */
    int64_t latency_ns;       /* of the rule's hop; TIME_NONE for a lost journey */
    uint8_t status, reason;
    bool kept; /* if not, the database does not have it */
    uint8_t id_length;
    char id[MAX_ID_BYTES]; /* the first step's, as raw bytes */
};

/* The worst comes first. */
struct worst_journeys {
    size_t count;
    struct worst_journey items[WORST_JOURNEYS];
};

/* Texts are valid UTF-8, and empty where they do not apply. */
struct alert {
    uint64_t id; /* below 2^63, from name, kind, subject and fired_ns: the same capture gives the same IDs */
    enum alert_kind kind;
    enum alert_severity severity;
    char name[NAME_BYTES];       /* the rule's or the condition's */
    char subject[SUBJECT_BYTES]; /* a path, path/value, stream, host or host/process */
    char dimension[NAME_BYTES];  /* its rule's `by` */
    char metric[NAME_BYTES];
    char path[NAME_BYTES], from_step[NAME_BYTES], to_step[NAME_BYTES];
    char summary[SUMMARY_BYTES]; /* one sentence, as of firing */
    int64_t since_ns;            /* the start of the first window that was bad */
    int64_t fired_ns;
    int64_t resolved_ns; /* TIME_NONE while it fires */
    enum alert_cause cause;
    enum alert_unit unit;
    int64_t threshold, fired_value, peak_value, last_value;
    bool coarse;    /* one end of its hop was stamped at poll time */
    bool inferred;  /* its hop has a link by `match: last_before` */
    bool silenced;  /* now, or when it resolved */
    bool announced; /* it has fired outside every silence */
    struct worst_journeys worst;
};

static inline bool alert_is_firing(const struct alert *alert)
{
    return alert->resolved_ns == TIME_NONE;
}

/* What follows the path in the subject. NULL without `by`, and for the journeys that lack the dimension. */
const char *alert_dimension_value(const struct alert *alert);
/* Among the alerts of one rule, negative if `a` is the worse. */
int alert_compare(const struct alert *a, const struct alert *b);

/* rule, no_data or condition */
const char *alert_kind_name(enum alert_kind kind);
/* critical, warning or info */
const char *alert_severity_name(enum alert_severity severity);
/* Such as recovered; NULL for CAUSE_NONE */
const char *alert_cause_name(enum alert_cause cause);
/* ns, count, share or ratio; NULL for UNIT_NONE */
const char *alert_unit_name(enum alert_unit unit);
/* As a config would have it: `35.071us`, `3`, `1.5%`, `2.25x`. */
struct short_text alert_format_value(enum alert_unit unit, int64_t value);
/* Nanoseconds and counts with every digit; shares and ratios as plain numbers, so 1.5% is 0.015. Null for UNIT_NONE. */
void alert_add_value(cJSON *parent, const char *key, enum alert_unit unit, int64_t value);
/* Null for empty text. */
void alert_add_text(cJSON *parent, const char *key, const char *text);
/* Makes `text` valid UTF-8, and cuts it between characters to fit. */
void alert_copy_text(char *out, size_t size, const char *text);
cJSON *alert_to_json(const struct alert *alert);
void alert_snapshot(struct alert *alert, struct snapshot *snapshot);

/* Keeps `journey` if it is among the worst, and is not there already. Both return whether they kept any. */
bool worst_journeys_add(struct worst_journeys *worst, const struct worst_journey *journey);
bool worst_journeys_merge(struct worst_journeys *worst, const struct worst_journeys *more);
void worst_journeys_snapshot(struct worst_journeys *worst, struct snapshot *snapshot);

/* For lists that are NULL while they are empty, as those of most values are. */
void worst_journeys_gather(struct worst_journeys **worst, const struct worst_journeys *more);
void worst_journeys_discard(struct worst_journeys **worst);
void worst_journeys_snapshot_if_any(struct worst_journeys **worst, struct snapshot *snapshot);
