#include "web/notify/message.h"

#include <inttypes.h>
#include <string.h>
#include <syslog.h>
#include <unistd.h>

#include "base/json.h"

enum {
    WEBHOOK_VERSION = 1,
    RESENDS_TO_EXPIRY = 4, /* Alertmanager ends an alert by itself after missing this many */
    MAX_SYSLOG_BYTES = 2048,
    MOST_DESCRIBED = 10, /* of a storm */
};

static void write_link(const struct message_context *context, const struct alert *alert, struct buffer *out)
{
    size_t length = strlen(context->dashboard);
    while (length && context->dashboard[length - 1] == '/')
        length--;
    buffer_printf(out, "%.*s/#/alerts?id=%" PRIu64, (int)length, context->dashboard, alert->id);
}

static void write_storm(const struct notice *notice, struct buffer *out)
{
    const struct alert *worst = notice->alerts;
    if (alert_is_firing(worst))
        buffer_printf(out, "FIRING %s (%s): ", worst->name, alert_severity_name(worst->severity));
    else
        buffer_printf(out, "RESOLVED %s (%s): ", worst->name, alert_cause_name(worst->cause));
    buffer_printf(out, "%zu values of ", notice->count);
    text_append_printable(out, worst->dimension, strlen(worst->dimension));
    buffer_printf(out, " on %s", worst->path);
    if (!alert_is_firing(worst))
        buffer_printf(out, ", with %zu still firing. The worst had fired with: ", notice->firing);
    else if (notice->firing > notice->count)
        buffer_printf(out, ", which makes %zu firing. The worst of the new: ", notice->firing);
    else
        buffer_printf(out, ". The worst: ");
}

static void write_headline(const struct notice *notice, struct buffer *out)
{
    const struct alert *alert = notice->alerts;
    if (notice->count > 1)
        write_storm(notice, out);
    else if (alert_is_firing(alert))
        buffer_printf(out, "FIRING %s (%s): ", alert->name, alert_severity_name(alert->severity));
    else
        buffer_printf(out, "RESOLVED %s (%s after %s): ", alert->name, alert_cause_name(alert->cause),
                      format_duration(alert->resolved_ns - alert->fired_ns).text);
    text_append_printable(out, alert->summary, strlen(alert->summary));
}

static void write_worst(const struct worst_journeys *worst, struct buffer *out)
{
    for (size_t i = 0; i < worst->count; i++) {
        const struct worst_journey *journey = &worst->items[i];
        buffer_printf(out, "%s", i ? ", " : "");
        text_append_printable(out, journey->id, journey->id_length);
        buffer_printf(out, " (%s)",
                      journey->latency_ns == TIME_NONE ? "lost" : format_duration(journey->latency_ns).text);
    }
}

/* Adds the text, if there is any, and frees it. */
static void move_text(cJSON *parent, const char *key, struct buffer *text)
{
    if (text->length)
        json_add_text(parent, key, buffer_text(text));
    buffer_free(text);
}

static void add_link(cJSON *parent, const char *key, const struct message_context *context, const struct alert *alert)
{
    struct buffer link = {0};
    if (context->dashboard)
        write_link(context, alert, &link);
    move_text(parent, key, &link);
}

static void move_json(cJSON *json, struct buffer *out)
{
    char *text = cJSON_PrintUnformatted(json);
    text_append_printable_json(out, text, text ? strlen(text) : 0);
    free(text);
    cJSON_Delete(json);
}

/* Chat services show `text`, and read mentions and links in it from angle brackets. A subject comes off the wire. */
static void add_chat_text(cJSON *parent, const struct notice *notice)
{
    struct buffer plain = {0}, escaped = {0};
    write_headline(notice, &plain);
    for (const char *at = buffer_text(&plain); *at; at++) {
        const char *entity = *at == '<' ? "&lt;" : *at == '>' ? "&gt;" : *at == '&' ? "&amp;" : NULL;
        buffer_append(&escaped, entity ? entity : at, entity ? strlen(entity) : 1);
    }
    buffer_free(&plain);
    move_text(parent, "text", &escaped);
}

static void add_group(cJSON *parent, const struct notice *notice)
{
    cJSON *group = json_add_object(parent, "group");
    json_add_count(group, "count", notice->count);
    json_add_count(group, "firing", notice->firing);
    cJSON *worst = cJSON_AddArrayToObject(group, "worst"), *ids = cJSON_AddArrayToObject(group, "ids");
    for (size_t i = 0; i < notice->count; i++) {
        char id[DECIMAL_BYTES + 1] = "";
        text_from_number(id, notice->alerts[i].id);
        cJSON_AddItemToArray(ids, cJSON_CreateString(id));
        if (i < MOST_DESCRIBED)
            cJSON_AddItemToArray(worst, alert_to_json(&notice->alerts[i]));
    }
}

void message_for_webhook(const struct message_context *context, const struct notice *notice, struct buffer *out)
{
    const struct alert *alert = notice->alerts;
    cJSON *json = cJSON_CreateObject();
    json_add_integer(json, "version", WEBHOOK_VERSION);
    json_add_text(json, "appliance", context->appliance);
    add_chat_text(json, notice);
    add_link(json, "url", context, alert);
    cJSON_AddItemToObject(json, "alert", alert_to_json(alert));
    if (notice->count > 1)
        add_group(json, notice);
    move_json(json, out);
}

static void add_label(cJSON *labels, const char *name, const char *value)
{
    struct buffer text = {0};
    text_append_printable(&text, value, strlen(value));
    move_text(labels, name, &text);
}

/* Labels are the alert's identity, so nothing in them changes while it fires. */
static void add_labels(cJSON *labels, const struct message_context *context, const struct alert *alert)
{
    add_label(labels, "alertname", alert->name);
    add_label(labels, "kind", alert_kind_name(alert->kind));
    add_label(labels, "severity", alert_severity_name(alert->severity));
    add_label(labels, "subject", alert->subject);
    add_label(labels, "metric", alert->metric);
    add_label(labels, "path", alert->path);
    add_label(labels, "instance", context->appliance);
    /* Appliances of one name that share no database would otherwise end each other's alerts. */
    char id[24];
    snprintf(id, sizeof id, "%" PRIu64, alert->id);
    add_label(labels, "alert_id", id);
    const struct node *extra = context->target->labels;
    for (size_t i = 0; extra && i < extra->count; i++)
        add_label(labels, extra->items[i].key, extra->items[i].text);
}

static void add_annotations(cJSON *annotations, const struct alert *alert)
{
    struct buffer text = {0};
    text_append_printable(&text, alert->summary, strlen(alert->summary));
    move_text(annotations, "summary", &text);
    buffer_printf(&text, "%" PRIu64, alert->id);
    move_text(annotations, "id", &text);
    write_worst(&alert->worst, &text);
    move_text(annotations, "worst_journeys", &text);
    if (!alert_is_firing(alert))
        json_add_text(annotations, "cause", alert_cause_name(alert->cause));
}

/* Alertmanager holds both times against its own clock, and event time may run ahead of that, as TAI does. */
void message_for_alertmanager(const struct message_context *context, const struct notice *notice, int64_t now_ns,
                              struct buffer *out)
{
    cJSON *list = cJSON_CreateArray();
    int64_t expiry_ns = now_ns + RESENDS_TO_EXPIRY * context->target->resend_ns;
    for (const struct alert *alert = notice->alerts; alert < notice->alerts + notice->count; alert++) {
        cJSON *json = json_add_object(list, NULL);
        add_labels(json_add_object(json, "labels"), context, alert);
        add_annotations(json_add_object(json, "annotations"), alert);
        json_add_text(json, "startsAt", format_instant(min_ns(alert->fired_ns, now_ns)).text);
        json_add_text(json, "endsAt", format_instant(alert_is_firing(alert) ? expiry_ns : now_ns).text);
        add_link(json, "generatorURL", context, alert);
    }
    move_json(list, out);
}

static int syslog_priority(const struct notify_target *target, const struct alert *alert)
{
    static const int levels[] = {
        [SEVERITY_CRITICAL] = LOG_CRIT, [SEVERITY_WARNING] = LOG_WARNING, [SEVERITY_INFO] = LOG_INFO};
    return target->facility * 8 + (alert_is_firing(alert) ? levels[alert->severity] : LOG_NOTICE);
}

/* RFC 5424 allows six decimals, and only visible ASCII in the host's name. */
static void write_remote_header(const char *appliance, int64_t now_ns, struct buffer *out)
{
    buffer_printf(out, "1 %.26sZ ", format_instant(now_ns).text);
    for (const char *at = appliance[0] ? appliance : "-"; *at; at++)
        buffer_printf(out, "%c", *at > ' ' && *at <= '~' ? *at : '_');
    buffer_printf(out, " hopstitch %d alert - ", getpid());
}

void message_for_syslog(const struct message_context *context, const struct notice *notice, bool is_local,
                        int64_t now_ns, struct buffer *out)
{
    const struct alert *alert = notice->alerts;
    struct buffer text = {0}, line = {0};
    write_headline(notice, &text);
    if (context->dashboard) {
        buffer_printf(&text, "; see ");
        write_link(context, alert, &text);
    }
    buffer_printf(&text, "%s", alert->worst.count ? " ; worst journeys: " : "");
    write_worst(&alert->worst, &text);

    buffer_printf(&line, "<%d>", syslog_priority(context->target, alert));
    if (is_local)
        buffer_printf(&line, "hopstitch[%d]: ", getpid());
    else
        write_remote_header(context->appliance, now_ns, &line);
    text_append_printable(&line, text.data, text.length);
    char cut[MAX_SYSLOG_BYTES + 1];
    alert_copy_text(cut, sizeof cut, buffer_text(&line));
    buffer_printf(out, "%s", cut);
    buffer_free(&text);
    buffer_free(&line);
}
