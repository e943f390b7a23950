#include "store/alert_notes.h"

#include <string.h>

#include "base/json.h"

static void remove_notes(struct alert_notes *notes, size_t first, size_t count)
{
    notes->count -= count;
    memmove(notes->items + first, notes->items + first + count, (notes->count - first) * sizeof *notes->items);
}

bool alert_notes_are_full(const struct alert_notes *notes, const struct draft *draft)
{
    return notes->count == UNCONFIRMED_ALERTS && notes->items[0].first_batch == draft->number;
}

void alert_notes_add(struct alert_notes *notes, const struct draft *draft, const struct alert *alert)
{
    for (size_t i = 0; i < notes->count; i++)
        if (notes->items[i].alert.id == alert->id)
            remove_notes(notes, i, 1);
    if (notes->count == UNCONFIRMED_ALERTS)
        remove_notes(notes, 0, 1);
    notes->items[notes->count++] = (struct alert_note){draft->number, *alert};
}

bool alert_notes_have_news(const struct alert_notes *notes, const struct draft *draft)
{
    return notes->count && notes->items[notes->count - 1].first_batch == draft->number;
}

static void add_if_any(cJSON *json, const char *key, const char *text)
{
    json_add_text(json, key, text[0] ? text : NULL);
}

static void describe_worst(cJSON *json, const struct worst_journey *journey)
{
    json_add_bytes(json, "id", journey->id, journey->id_length);
    json_add_integer(json, "start_ns", journey->start_ns);
    json_add_integer(json, "end_ns", journey->end_ns);
    if (journey->latency_ns == TIME_NONE)
        cJSON_AddNullToObject(json, "latency_ns");
    else
        json_add_integer(json, "latency_ns", journey->latency_ns);
    json_add_text(json, "status", journey_status_name(journey->status));
    json_add_text(json, "reason", journey->reason == REASON_NONE ? NULL : journey_reason_name(journey->reason));
    cJSON_AddBoolToObject(json, "kept", journey->kept);
}

/* The keys are the columns of the view `alerts`. */
static void describe(cJSON *json, const struct alert *alert)
{
    json_add_count(json, "id", alert->id);
    json_add_text(json, "name", alert->name);
    json_add_text(json, "kind", alert_kind_name(alert->kind));
    json_add_text(json, "severity", alert_severity_name(alert->severity));
    add_if_any(json, "subject", alert->subject);
    add_if_any(json, "metric", alert->metric);
    add_if_any(json, "path", alert->path);
    add_if_any(json, "from_step", alert->from_step);
    add_if_any(json, "to_step", alert->to_step);
    json_add_text(json, "summary", alert->summary);
    json_add_instant(json, "since_ns", alert->since_ns);
    json_add_integer(json, "fired_ns", max_ns(alert->fired_ns, 0));
    json_add_instant(json, "resolved_ns", alert->resolved_ns);
    json_add_text(json, "cause", alert_cause_name(alert->cause));
    json_add_text(json, "unit", alert_unit_name(alert->unit));
    alert_add_value(json, "threshold", alert->unit, alert->threshold);
    alert_add_value(json, "fired_value", alert->unit, alert->fired_value);
    alert_add_value(json, "peak_value", alert->unit, alert->peak_value);
    cJSON_AddBoolToObject(json, "coarse", alert->coarse);
    cJSON_AddBoolToObject(json, "silenced", alert->silenced);
    cJSON *worst = cJSON_AddArrayToObject(json, "worst");
    for (size_t i = 0; i < alert->worst.count; i++)
        describe_worst(json_add_object(worst, NULL), &alert->worst.items[i]);
}

void alert_notes_write(struct alert_notes *notes, struct draft *draft, uint64_t confirmed)
{
    size_t done = 0;
    while (done < notes->count && notes->items[done].first_batch <= confirmed)
        done++;
    remove_notes(notes, 0, done);
    for (size_t i = 0; i < notes->count; i++)
        describe(json_add_object(cJSON_GetObjectItemCaseSensitive(draft->notes, "alerts"), NULL),
                 &notes->items[i].alert);
}
