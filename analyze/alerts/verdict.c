#include "analyze/alerts/verdict.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* Such as "round_trip for Symbol VOD where Side is 1". With no `watch`, it is all that the rule takes. */
static void describe_journeys(const struct alert_rule *rule, const struct watch *watch, struct buffer *out)
{
    const char *slash = watch ? strchr(watch->subject, '/') : NULL;
    buffer_printf(out, "%s", rule->path);
    if (slash)
        buffer_printf(out, " for %s %s", rule->selection.by, slash[1] ? slash + 1 : "(empty)");
    else if (watch && rule_is_by_value(rule))
        buffer_printf(out, " with no %s", rule->selection.by);
    if (rule->selection.condition_count)
        buffer_printf(out, " (where %s)", rule->selection.where_text);
}

static void describe_losses(const struct judge *judge, const struct watch *watch, const char *value, struct buffer *out)
{
    buffer_printf(out, "%" PRIu64 " of %" PRIu64 " journeys on ", watch->window.lost, watch->window.samples);
    describe_journeys(&judge->rule, watch, out);
    buffer_printf(out, " were lost: %s", value);
}

static void describe_latency(const struct judge *judge, const struct watch *watch, const char *value,
                             struct buffer *out)
{
    const struct alert_rule *rule = &judge->rule;
    const struct path_window *window = &watch->window;
    buffer_printf(out, "%s from %s to %s on ", rule->metric_name, rule->from_step, rule->to_step);
    describe_journeys(rule, watch, out);
    buffer_printf(out, " is %s", format_duration(window_latency_ns(window, rule)).text);
    if (window->coarse)
        buffer_printf(out, " (coarse timestamps)");
    if (rule->inferred)
        buffer_printf(out, " (inferred link)");
    if (rule->baseline_ns)
        buffer_printf(out, ", %s its baseline of %s", value, format_duration(window->baseline_ns).text);
}

static void describe(const struct judge *judge, const struct watch *watch, struct buffer *out)
{
    static const char *const counted[METRICS] = {[METRIC_GAPS] = "gap",
                                                 [METRIC_MISSING] = "missing sequence number",
                                                 [METRIC_MICROBURSTS] = "microburst",
                                                 [METRIC_DROPS] = "drop"};
    const struct alert_rule *rule = &judge->rule;
    struct short_text value = alert_format_value(rule->unit, watch->value);
    if (rule->metric == METRIC_CLOCK_FAULT) {
        buffer_printf(out, "The clock of %s disagrees with the wire or with other hosts", watch->subject);
        return;
    }
    if (rule->metric == METRIC_ATTRIBUTE)
        buffer_printf(out, "The attribute %s reached %s", watch->subject, value.text);
    else if (rule_watches_state(rule))
        buffer_printf(out, "The %s %s has been silent for %s", rule->metric == METRIC_STALE ? "stream" : "tap sender",
                      watch->subject, value.text);
    else if (rule_watches_count(rule))
        buffer_printf(out, "%s %s%s on %s within %s", value.text, counted[rule->metric], watch->value == 1 ? "" : "s",
                      watch->subject, format_duration(rule->window_ns).text);
    else if (rule->metric == METRIC_LOST)
        describe_losses(judge, watch, value.text, out);
    else
        describe_latency(judge, watch, value.text, out);
    if (watch->above || rule->unit == UNIT_NS)
        buffer_printf(out, ", above %s", alert_format_value(rule->unit, watch->above).text);
}

#define DOUBT_WORDS "; that may be wrong, since "

/* Returns whether the summary has changed. */
static bool add_doubt(const struct judge *judge, char summary[SUMMARY_BYTES])
{
    if (!judge->doubt || strstr(summary, DOUBT_WORDS))
        return false;
    snprintf(summary + strlen(summary), SUMMARY_BYTES - strlen(summary), DOUBT_WORDS "%s", judge->doubt);
    return true;
}

static struct alert *fire(struct judge *judge, struct alert *draft, const char *subject, struct buffer *summary)
{
    const struct alert_rule *rule = &judge->rule;
    draft->severity = rule->severity;
    memcpy(draft->name, rule->name, NAME_BYTES);
    memcpy(draft->metric, rule->metric_name, NAME_BYTES);
    memcpy(draft->path, rule->path, NAME_BYTES);
    memcpy(draft->from_step, rule->from_step, NAME_BYTES);
    memcpy(draft->to_step, rule->to_step, NAME_BYTES);
    alert_copy_text(draft->subject, SUBJECT_BYTES, subject);
    alert_copy_text(draft->summary, SUMMARY_BYTES, buffer_text(summary));
    buffer_free(summary);
    add_doubt(judge, draft->summary);
    return register_fire(judge->book, draft);
}

static void fire_rule(struct judge *judge, struct watch *watch, int64_t now_ns)
{
    struct alert draft = {.kind = ALERT_RULE,
                          .since_ns = watch->since_ns,
                          .fired_ns = now_ns,
                          .unit = judge->rule.unit,
                          .threshold = watch->above,
                          .fired_value = watch->value,
                          .peak_value = watch->peak_value,
                          .last_value = watch->value,
                          .coarse = watch->window.coarse,
                          .inferred = judge->rule.inferred};
    worst_journeys_merge(&draft.worst, watch->worst);
    memcpy(draft.dimension, judge->rule.selection.by, NAME_BYTES);
    struct buffer summary = {0};
    describe(judge, watch, &summary);
    watch->alert = fire(judge, &draft, watch->subject, &summary);
    watch->fired_ns = now_ns;
    judge->fired++;
}

void verdict_no_data(struct judge *judge, int64_t now_ns)
{
    const struct alert_rule *rule = &judge->rule;
    struct alert draft = {.kind = ALERT_NO_DATA, .since_ns = judge->data_until_ns, .fired_ns = now_ns};
    struct buffer summary = {0};
    buffer_printf(&summary, "No data on ");
    describe_journeys(rule, NULL, &summary);
    buffer_printf(&summary, " for %s", format_duration(now_ns - judge->data_until_ns).text);
    if (rule->min_samples > 1)
        buffer_printf(&summary, ": no window had %" PRId64 " samples%s", rule->min_samples,
                      rule_is_by_value(rule) ? " of one value" : "");
    judge->no_data = fire(judge, &draft, rule->path, &summary);
    if (rule_is_by_value(rule))
        return; /* each value goes quiet by itself */
    judge->watches->has_value = false;
    verdict_reset(judge->watches);
}

void verdict_reset(struct watch *watch)
{
    watch->since_ns = TIME_NONE;
    watch->bad_ns = 0;
    worst_journeys_discard(&watch->worst);
}

static void follow_alert(struct judge *judge, struct watch *watch, struct finding finding)
{
    struct alert *alert = watch->alert;
    bool is_worse = finding.value > alert->peak_value;
    is_worse |= add_doubt(judge, alert->summary);
    alert->last_value = finding.value;
    alert->peak_value = max_ns(alert->peak_value, finding.value);
    if (finding.value > watch->above) {
        alert->coarse |= watch->window.coarse;
        is_worse |= worst_journeys_merge(&alert->worst, watch->window.worst);
    }
    if (is_worse)
        register_tell_worse(judge->book, alert);
}

static void extend_run(struct judge *judge, struct watch *watch, struct finding finding)
{
    bool begins = watch->since_ns == TIME_NONE;
    watch->since_ns = begins ? finding.begin_ns : watch->since_ns;
    watch->peak_value = begins ? finding.value : max_ns(watch->peak_value, finding.value);
    watch->bad_ns += finding.end_ns - finding.begin_ns;
    worst_journeys_gather(&watch->worst, watch->window.worst);
    if (watch->bad_ns < judge->rule.for_ns)
        return;
    fire_rule(judge, watch, finding.end_ns);
    verdict_reset(watch);
}

void verdict_give(struct judge *judge, struct watch *watch, struct finding finding)
{
    judge->judged++;
    watch->has_value = true;
    watch->judged_ns = finding.end_ns;
    watch->value = finding.value;
    if (watch->alert) {
        follow_alert(judge, watch, finding);
        bool has_own_limit = rule_watches_state(&judge->rule) && judge->rule.metric != METRIC_ATTRIBUTE;
        if (finding.value <= (has_own_limit ? watch->above : judge->rule.clear))
            register_resolve(judge->book, &watch->alert, CAUSE_RECOVERED, finding.end_ns);
    } else if (finding.value > watch->above) {
        extend_run(judge, watch, finding);
    } else {
        verdict_reset(watch);
    }
}

void verdict_give_early(struct judge *judge, struct watch *watch, struct finding finding)
{
    bool long_enough = watch->bad_ns + finding.end_ns - finding.begin_ns >= judge->rule.for_ns;
    if (finding.value > watch->above && (watch->alert || long_enough))
        verdict_give(judge, watch, finding);
}
