#include "analyze/alerts/alert.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/json.h"

const char *alert_dimension_value(const struct alert *alert)
{
    const char *slash = alert->dimension[0] ? strchr(alert->subject, '/') : NULL;
    return slash ? slash + 1 : NULL;
}

int alert_compare(const struct alert *a, const struct alert *b)
{
    return a->peak_value != b->peak_value ? (a->peak_value > b->peak_value ? -1 : 1) : strcmp(a->subject, b->subject);
}

const char *alert_kind_name(enum alert_kind kind)
{
    static const char *const names[] = {"rule", "no_data", "condition"};
    return names[kind];
}

const char *alert_severity_name(enum alert_severity severity)
{
    static const char *const names[] = {"critical", "warning", "info"};
    return names[severity];
}

const char *alert_cause_name(enum alert_cause cause)
{
    static const char *const names[] = {NULL,      "recovered", "inactive",      "rule_changed",
                                        "stopped", "quiet",     "target_removed"};
    return names[cause];
}

const char *alert_unit_name(enum alert_unit unit)
{
    static const char *const names[] = {NULL, "ns", "count", "share", "ratio"};
    return names[unit];
}

/* `value` over 10^decimals, without trailing zeroes. */
static struct short_text format_decimal(int64_t value, int decimals, const char *suffix)
{
    uint64_t scale = 1, magnitude = value < 0 ? -(uint64_t)value : (uint64_t)value;
    for (int i = 0; i < decimals; i++)
        scale *= 10;
    struct short_text out;
    int length = snprintf(out.text, sizeof out.text, "%s%" PRIu64 ".%0*" PRIu64, value < 0 ? "-" : "",
                          magnitude / scale, decimals, magnitude % scale);
    while (out.text[length - 1] == '0')
        length--;
    length -= out.text[length - 1] == '.';
    snprintf(out.text + length, sizeof out.text - length, "%s", suffix);
    return out;
}

struct short_text alert_format_value(enum alert_unit unit, int64_t value)
{
    switch (unit) {
    case UNIT_NS:
        return format_duration(value);
    case UNIT_COUNT:
        return format_decimal(value, 0, "");
    case UNIT_SHARE:
        return format_decimal(value, 4, "%");
    case UNIT_RATIO:
        return format_decimal(value, 6, "x");
    default:
        return (struct short_text){""};
    }
}

void alert_add_value(cJSON *parent, const char *key, enum alert_unit unit, int64_t value)
{
    if (unit == UNIT_NONE)
        cJSON_AddNullToObject(parent, key);
    else if (unit == UNIT_SHARE || unit == UNIT_RATIO)
        cJSON_AddRawToObject(parent, key, format_decimal(value, 6, "").text);
    else
        json_add_integer(parent, key, value);
}

void alert_add_text(cJSON *parent, const char *key, const char *text)
{
    json_add_text(parent, key, text[0] ? text : NULL);
}

void alert_copy_text(char *out, size_t size, const char *text)
{
    struct buffer valid = {0};
    text_append_utf8(&valid, text, strlen(text));
    const char *whole = buffer_text(&valid);
    size_t length = valid.length < size ? valid.length : size - 1;
    while (length && (whole[length] & 0xC0) == 0x80)
        length--;
    memcpy(out, whole, length);
    out[length] = '\0';
    buffer_free(&valid);
}

static void add_journey(cJSON *array, const struct worst_journey *journey)
{
    cJSON *item = json_add_object(array, NULL);
    json_add_bytes(item, "id", journey->id, journey->id_length);
    json_add_instant(item, "start_ns", journey->start_ns);
    json_add_instant(item, "end_ns", journey->end_ns);
    alert_add_value(item, "latency_ns", journey->latency_ns == TIME_NONE ? UNIT_NONE : UNIT_NS, journey->latency_ns);
    json_add_text(item, "status", journey_status_name(journey->status));
    json_add_text(item, "reason", journey->reason == REASON_NONE ? NULL : journey_reason_name(journey->reason));
    cJSON_AddBoolToObject(item, "kept", journey->kept);
}

cJSON *alert_to_json(const struct alert *alert)
{
    cJSON *json = cJSON_CreateObject();
    char id[DECIMAL_BYTES];
    json_add_bytes(json, "id", id, text_from_number(id, alert->id));
    json_add_text(json, "kind", alert_kind_name(alert->kind));
    json_add_text(json, "name", alert->name);
    json_add_text(json, "severity", alert_severity_name(alert->severity));
    json_add_text(json, "state", alert_is_firing(alert) ? "firing" : "resolved");
    alert_add_text(json, "subject", alert->subject);
    alert_add_text(json, "dimension", alert->dimension);
    json_add_text(json, "dimension_value", alert_dimension_value(alert));
    alert_add_text(json, "metric", alert->metric);
    alert_add_text(json, "path", alert->path);
    alert_add_text(json, "from_step", alert->from_step);
    alert_add_text(json, "to_step", alert->to_step);
    json_add_text(json, "summary", alert->summary);
    json_add_instant(json, "since_ns", alert->since_ns);
    json_add_instant(json, "fired_ns", alert->fired_ns);
    json_add_instant(json, "resolved_ns", alert->resolved_ns);
    json_add_text(json, "cause", alert_cause_name(alert->cause));
    json_add_text(json, "unit", alert_unit_name(alert->unit));
    alert_add_value(json, "threshold", alert->unit, alert->threshold);
    alert_add_value(json, "fired_value", alert->unit, alert->fired_value);
    alert_add_value(json, "peak_value", alert->unit, alert->peak_value);
    alert_add_value(json, "last_value", alert->unit, alert->last_value);
    cJSON_AddBoolToObject(json, "coarse", alert->coarse);
    cJSON_AddBoolToObject(json, "inferred", alert->inferred);
    cJSON_AddBoolToObject(json, "silenced", alert->silenced);
    cJSON *worst = cJSON_AddArrayToObject(json, "worst");
    for (size_t i = 0; i < alert->worst.count; i++)
        add_journey(worst, &alert->worst.items[i]);
    return json;
}

/* Among equals, as lost journeys are, the earliest counts as the worst. */
static bool is_worse(const struct worst_journey *a, const struct worst_journey *b)
{
    return a->latency_ns != b->latency_ns ? a->latency_ns > b->latency_ns : a->start_ns < b->start_ns;
}

static bool is_same(const struct worst_journey *a, const struct worst_journey *b)
{
    return a->start_ns == b->start_ns && a->end_ns == b->end_ns && a->latency_ns == b->latency_ns &&
           a->id_length == b->id_length && memcmp(a->id, b->id, a->id_length) == 0;
}

bool worst_journeys_add(struct worst_journeys *worst, const struct worst_journey *journey)
{
    size_t place = 0;
    for (; place < worst->count && !is_worse(journey, &worst->items[place]); place++)
        if (is_same(journey, &worst->items[place]))
            return false;
    if (place == WORST_JOURNEYS)
        return false;
    worst->count += worst->count < WORST_JOURNEYS;
    memmove(&worst->items[place + 1], &worst->items[place], (worst->count - 1 - place) * sizeof *journey);
    worst->items[place] = *journey;
    return true;
}

bool worst_journeys_merge(struct worst_journeys *worst, const struct worst_journeys *more)
{
    bool kept = false;
    for (size_t i = 0; more && i < more->count; i++)
        kept |= worst_journeys_add(worst, &more->items[i]);
    return kept;
}

void worst_journeys_snapshot(struct worst_journeys *worst, struct snapshot *snapshot)
{
    worst->count = snapshot_bounded(snapshot, worst->count, WORST_JOURNEYS);
    for (struct worst_journey *journey = worst->items; journey < worst->items + worst->count; journey++) {
        SNAPSHOT(snapshot, journey->start_ns);
        SNAPSHOT(snapshot, journey->end_ns);
        SNAPSHOT(snapshot, journey->latency_ns);
        journey->status = snapshot_bounded(snapshot, journey->status, STATUSES - 1);
        journey->reason = snapshot_bounded(snapshot, journey->reason, REASONS - 1);
        SNAPSHOT(snapshot, journey->kept);
        journey->id_length = snapshot_bounded(snapshot, journey->id_length, MAX_ID_BYTES);
        snapshot_bytes(snapshot, journey->id, journey->id_length);
    }
}

void worst_journeys_gather(struct worst_journeys **worst, const struct worst_journeys *more)
{
    if (more && more->count)
        worst_journeys_merge(*worst = *worst ?: must_calloc(1, sizeof **worst), more);
}

void worst_journeys_discard(struct worst_journeys **worst)
{
    free(*worst);
    *worst = NULL;
}

void worst_journeys_snapshot_if_any(struct worst_journeys **worst, struct snapshot *snapshot)
{
    if (snapshot_number(snapshot, *worst != NULL))
        worst_journeys_snapshot(*worst = *worst ?: must_calloc(1, sizeof **worst), snapshot);
}

void alert_snapshot(struct alert *alert, struct snapshot *snapshot)
{
    SNAPSHOT(snapshot, alert->id);
    alert->kind = snapshot_bounded(snapshot, alert->kind, ALERT_CONDITION);
    alert->severity = snapshot_bounded(snapshot, alert->severity, SEVERITY_INFO);
    snapshot_text(snapshot, alert->name, sizeof alert->name);
    snapshot_text(snapshot, alert->subject, sizeof alert->subject);
    snapshot_text(snapshot, alert->dimension, sizeof alert->dimension);
    snapshot_text(snapshot, alert->metric, sizeof alert->metric);
    snapshot_text(snapshot, alert->path, sizeof alert->path);
    snapshot_text(snapshot, alert->from_step, sizeof alert->from_step);
    snapshot_text(snapshot, alert->to_step, sizeof alert->to_step);
    snapshot_text(snapshot, alert->summary, sizeof alert->summary);
    SNAPSHOT(snapshot, alert->since_ns);
    SNAPSHOT(snapshot, alert->fired_ns);
    SNAPSHOT(snapshot, alert->resolved_ns);
    alert->cause = snapshot_bounded(snapshot, alert->cause, CAUSES - 1);
    alert->unit = snapshot_bounded(snapshot, alert->unit, UNIT_RATIO);
    SNAPSHOT(snapshot, alert->threshold);
    SNAPSHOT(snapshot, alert->fired_value);
    SNAPSHOT(snapshot, alert->peak_value);
    SNAPSHOT(snapshot, alert->last_value);
    SNAPSHOT(snapshot, alert->coarse);
    SNAPSHOT(snapshot, alert->inferred);
    SNAPSHOT(snapshot, alert->silenced);
    SNAPSHOT(snapshot, alert->announced);
    worst_journeys_snapshot(&alert->worst, snapshot);
}
