/* /metrics. docs/api.md lists the families. */
#include <stdio.h>

#include "analyze/alerts/alerts.h"
#include "analyze/state/histories.h"
#include "base/memory.h"
#include "evidence/evidence.h"
#include "web/api/api.h"
#include "web/api/database.h"
#include "web/api/live.h"
#include "web/api/shapes.h"
#include "web/metrics/exposition.h"
#include "web/metrics/value_metrics.h"
#include "web/notify/notifier.h"

static void add_capture(struct exposition *page, const struct health *health)
{
    for (const struct source_status *source = health->sources; source < health->sources + health->source_count;
         source++) {
        exposition_labels(page, "source", source->name, "driver", source->driver, "timestamps",
                          stamp_kind_name(source->stamp), NULL);
        exposition_gauge(page, "source_info", "Each source's driver and kind of timestamp", 1);
        exposition_labels(page, "source", source->name, NULL);
        exposition_counters(page, "source", source_counter_set(), &source->counters);
    }
    exposition_labels(page, NULL);
    exposition_counters(page, "packet", packet_counter_set(), &health->packets);
    exposition_counters(page, "layer", layer_counter_set(), &health->layers);
}

static void add_stream(struct exposition *page, const struct stream_settings *settings,
                       const struct stream_health *stream)
{
    exposition_labels(page, "stream", settings->name, NULL);
    exposition_counters(page, "stream", stream_counter_set(), &stream->decoding);
    exposition_counters(page, "feed", feed_counter_set(), &stream->feed);
    exposition_gauge(page, "feed_stale", "1 while the stream has been silent for longer than stale_after",
                     stream->stale);
    for (size_t i = 0; settings->has_lines && i < settings->line_count; i++) {
        exposition_labels(page, "stream", settings->name, "line", settings->lines[i].name, NULL);
        exposition_counters(page, "line", line_counter_set(), &stream->lines[i].counters);
    }
}

static void add_channel(struct exposition *page, const struct stream_settings *stream,
                        const struct channel_health *channel)
{
    exposition_labels(page, "stream", stream->name, "channel", channel->name, NULL);
    exposition_counters(page, "channel", channel_counter_set(), &channel->counters);
    exposition_gauge(page, "channel_stale", "1 while the channel has been silent for longer than stale_after",
                     channel->stale);
    for (size_t i = 0; stream->has_lines && i < stream->line_count; i++) {
        exposition_labels(page, "stream", stream->name, "channel", channel->name, "line", stream->lines[i].name, NULL);
        exposition_counters(page, "channel_line", line_counter_set(), &channel->lines[i].counters);
    }
}

/* A stream has series for all of its channels or for none, so that no sum over them is a part taken for the whole. */
static void add_channels(struct exposition *page, const struct health *health)
{
    enum { MOST_LABELLED_CHANNELS = 1024 };
    size_t room = MOST_LABELLED_CHANNELS;
    for (size_t index = 0; index < health->stream_settings->count; index++) {
        const struct stream_settings *stream = &health->stream_settings->items[index];
        struct stream_channels channels = channels_of_stream(health, index);
        bool labelled = channels.count <= room;
        exposition_labels(page, "stream", stream->name, NULL);
        exposition_gauge(page, "feed_channels", "The stream's channels", (int64_t)channels.count);
        exposition_gauge(page, "feed_stale_channels", "Those of them that are stale", (int64_t)channels.stale);
        exposition_gauge(page, "feed_channels_labelled", "1 if each has series of its own; 0 if there are too many",
                         labelled);
        for (size_t i = 0; labelled && i < channels.count; i++, room--)
            add_channel(page, stream, &health->channels[channels.first + i]);
    }
}

static void add_percentiles(struct exposition *page, const struct latency_summary *latency)
{
    static const struct metric_kind kind = {"hop_recent_latency_seconds", "gauge",
                                            "Percentiles of the last ten seconds, or of a whole replay"};
    const struct {
        const char *label;
        int64_t value_ns;
    } percentiles[] = {
        {"percentile=\"0\"", latency->min_ns},     {"percentile=\"50\"", latency->p50_ns},
        {"percentile=\"90\"", latency->p90_ns},    {"percentile=\"99\"", latency->p99_ns},
        {"percentile=\"99.9\"", latency->p999_ns}, {"percentile=\"100\"", latency->max_ns},
    };
    for (size_t i = 0; latency->count && i < COUNT_OF(percentiles); i++)
        exposition_sample(page, kind, "", percentiles[i].label, format_seconds(percentiles[i].value_ns).text);
}

static void add_latencies(struct exposition *page, struct web *web, const struct glance *glance, size_t index)
{
    static const struct metric_kind histogram = {"hop_latency_seconds", "histogram", "Latencies since the start"};
    const struct path_settings *path = &web->content.paths->items[index];
    struct live_window window = live_window_read(web, glance, index);
    for (size_t hop = 0; hop < path->step_count; hop++) {
        const struct hop_health *whole = &glance->health.paths[index].hops[hop];
        struct latency_summary lately = tally_summary(&window.hops[hop]);
        exposition_labels(page, "path", path->name, "hop", hop_name(path, hop).text, NULL);
        exposition_histogram(page, histogram, &glance->totals[index][hop]);
        add_percentiles(page, web->content.replay ? &whole->latency : &lately);
        exposition_gauge(page, "hop_coarse", "1 if an end was stamped at poll time", whole->coarse);
        exposition_gauge(page, "hop_inferred", "1 if it has a link by match: last_before",
                         path_hop_is_inferred(path, hop));
        if (whole->latency.count && whole->error_ns != ERROR_UNKNOWN)
            exposition_seconds(page, "hop_error_seconds", "The largest error bar; absent if unknown", whole->error_ns);
    }
    live_window_free(&window);
}

static void add_journeys(struct exposition *page, const char *name, const struct path_health *path)
{
    exposition_labels(page, "path", name, NULL);
    exposition_counters(page, "path", path_counter_set(), &path->counters);
    exposition_gauge(page, "path_waiting_events", "Events held for ordering", (int64_t)path->waiting);
    exposition_gauge(page, "path_open_journeys", "Journeys that have not ended", (int64_t)path->open);
    for (int status = 0; status < STATUSES; status++) {
        exposition_labels(page, "path", name, "status", journey_status_name(status), NULL);
        exposition_counter(page, "journeys_total", "Journeys that ended", path->statuses[status]);
    }
    for (int reason = REASON_NONE + 1; reason < REASONS; reason++) {
        exposition_labels(page, "path", name, "reason", journey_reason_name(reason), NULL);
        exposition_counter(page, "incomplete_journeys_total", "Lost and partial journeys", path->reasons[reason]);
    }
}

static void add_matches(struct exposition *page, const struct path_settings *path, const struct path_health *health)
{
    for (size_t step = 0; step < path->step_count; step++) {
        if (!step_is_inferred(&path->steps[step]))
            continue;
        exposition_labels(page, "path", path->name, "step", path->steps[step].name, NULL);
        exposition_counter(page, "step_matched_total", "Events of a last_before step that followed a journey",
                           health->steps[step].matched);
        exposition_counter(page, "step_unmatched_total", "Events of a last_before step that had none to follow",
                           health->steps[step].unmatched);
    }
}

static void add_sender(struct exposition *page, const struct health *health, const struct sender_health *sender)
{
    char run[DECIMAL_BYTES + 1] = "";
    text_from_number(run, sender->run);
    exposition_labels(page, "stream", health->stream_settings->items[sender->stream].name, "host", sender->host,
                      "process", sender->process, "run", run, NULL);
    exposition_counter(page, "sender_datagrams_total", "Tap datagrams received", sender->datagrams);
    exposition_counter(page, "sender_marks_total", "Marks received", sender->marks);
    exposition_counter(page, "sender_ring_drops_total", "Marks dropped at a full ring", sender->ring_drops);
    exposition_counter(page, "sender_lost_datagrams_total", "Tap datagrams that never came", sender->lost_datagrams);
    if (sender->last_heard_ns != TIME_NONE)
        exposition_seconds(page, "sender_last_heard_timestamp_seconds", "Its latest datagram", sender->last_heard_ns);
}

static void add_clock(struct exposition *page, const struct clock_health *clock)
{
    exposition_labels(page, "host", clock->host, NULL);
    if (clock->has_low)
        exposition_seconds(page, "clock_offset_low_seconds", "The least that the host's clock minus the wire's can be",
                           clock->low_ns);
    if (clock->has_high)
        exposition_seconds(page, "clock_offset_high_seconds", "The most that the host's clock minus the wire's can be",
                           clock->high_ns);
    exposition_seconds(page, "clock_correction_seconds", "What is added to the host's marks", clock->correction_ns);
    exposition_gauge(page, "clock_fault", "1 while the bounds exclude zero or contradict each other", clock->fault);
    exposition_counter(page, "clock_faults_total", "Times that a fault began", clock->faults);
}

static void add_storage(struct exposition *page, const struct web *web)
{
    exposition_labels(page, NULL);
    if (web->content.store) {
        struct store_status store = database_status(web);
        exposition_gauge(page, "store_up", "1 while the database is taking batches", store.up);
        exposition_counters(page, "store", store_counter_set(), &store.counters);
        exposition_gauge(page, "store_waiting_journeys", "Journeys in memory or in the spool", (int64_t)store.waiting);
        exposition_gauge(page, "store_spool_bytes", "The spool's size", store.spool_bytes);
        exposition_gauge(page, "store_spool_limit_bytes", "The most that the spool may hold", store.spool_limit_bytes);
        if (store.database_bytes >= 0)
            exposition_gauge(page, "store_database_bytes", "This appliance's partitions", store.database_bytes);
    }
    if (web->content.evidence) {
        struct evidence_status evidence;
        evidence_read_status(web->content.evidence, &evidence);
        exposition_counters(page, "evidence", evidence_counter_set(), &evidence.counters);
        exposition_gauge(page, "evidence_bytes", "The rolling capture's size", evidence.bytes);
        exposition_gauge(page, "evidence_pinned_bytes", "The pinned part of it", evidence.pinned_bytes);
        if (evidence.oldest_ns != TIME_NONE)
            exposition_seconds(page, "evidence_oldest_timestamp_seconds", "How far back it reaches",
                               evidence.oldest_ns);
    }
}

/* What the taps lost is in `sender_*`. */
static void add_state(struct exposition *page, struct histories *histories)
{
    histories_begin_reading(histories);
    struct history_summary summary = histories_summary(histories);
    int64_t known_ns = histories_known_ns(histories);
    histories_end_reading(histories);
    exposition_labels(page, NULL);
    exposition_counter(page, "state_dropped_packets_total", "Packets that were not decoded for the state providers",
                       summary.losses.dropped_packets);
    exposition_counter(page, "state_late_events_total", "Events that came too far out of order for them",
                       summary.losses.late_events);
    exposition_counter(page, "state_dropped_events_total", "Events that one missed because it lagged",
                       summary.losses.dropped_events);
    if (summary.events)
        exposition_seconds(page, "state_oldest_timestamp_seconds", "How far back the state reaches", summary.begin_ns);
    if (known_ns != TIME_NONE && known_ns != INT64_MAX)
        exposition_seconds(page, "state_progress_timestamp_seconds", "How far the slowest provider has come", known_ns);
}

static void add_alerts(struct exposition *page, struct alerts *alerts)
{
    struct alert_counters counters = alerts_counters(alerts);
    exposition_labels(page, NULL);
    exposition_counters(page, "alert", alert_counter_set(), &counters);
    size_t count;
    struct alert *firing = alerts_list(alerts, 0, &count);
    for (const struct alert *alert = firing; alert < firing + count; alert++) {
        exposition_labels(page, "name", alert->name, "kind", alert_kind_name(alert->kind), "subject", alert->subject,
                          "severity", alert_severity_name(alert->severity), "silenced",
                          alert->silenced ? "true" : "false", NULL);
        exposition_gauge(page, "alert_firing", "1 for each alert that is firing", 1);
    }
    free(firing);
}

static void add_notifications(struct exposition *page, struct notifier *notifier)
{
    struct notify_status targets[MAX_NOTIFY_TARGETS];
    for (size_t i = 0, count = notifier_status(notifier, targets); i < count; i++) {
        exposition_labels(page, "target", targets[i].name, "kind", targets[i].kind, NULL);
        exposition_counters(page, "notify", notify_counter_set(), &targets[i].counters);
        exposition_gauge(page, "notify_queued", "Notifications that wait", (int64_t)targets[i].queued);
    }
}

static void add_config_status(struct exposition *page, struct web *web)
{
    const struct config_status status = web_config_status(web);
    exposition_labels(page, NULL);
    exposition_counter(page, "config_reloads_total", "Reloads that were applied", status.reloads);
    exposition_gauge(page, "config_refused", "Whether the latest reload was refused", status.refused_ns != 0);
    exposition_gauge(page, "config_needs_restart", "Whether a changed key waits for a restart",
                     status.restart_keys[0] != '\0');
}

int api_metrics(struct request *request)
{
    struct web *web = request->web;
    const struct web_content *content = &web->content;
    const struct glance *glance = request_glance(request);
    const struct health *health = &glance->health;
    struct exposition page = {0};
    exposition_seconds(&page, "start_timestamp_seconds", "When the appliance started", web->started_ns);
    if (health->time_ns != TIME_NONE)
        exposition_seconds(&page, "progress_timestamp_seconds", "How far event time has come", health->time_ns);
    exposition_labels(&page, "appliance", appliance_name(web), "version", PACKAGE_VERSION, NULL);
    exposition_gauge(&page, "build_info", "The appliance's name and version", 1);
    add_config_status(&page, web);
    add_capture(&page, health);
    for (size_t i = 0; i < content->streams->count; i++)
        add_stream(&page, &content->streams->items[i], &health->streams[i]);
    add_channels(&page, health);
    for (size_t i = 0; i < content->paths->count; i++) {
        add_journeys(&page, content->paths->items[i].name, &health->paths[i]);
        add_matches(&page, &content->paths->items[i], &health->paths[i]);
        add_latencies(&page, web, glance, i);
    }
    if (content->value_metrics)
        value_metrics_add(content->value_metrics, &page);
    for (size_t i = 0; i < health->sender_count; i++)
        add_sender(&page, health, &health->senders[i]);
    for (size_t i = 0; i < health->clock_count; i++)
        add_clock(&page, &health->clocks[i]);
    add_storage(&page, web);
    if (content->histories)
        add_state(&page, content->histories);
    if (content->alerts)
        add_alerts(&page, content->alerts);
    if (content->notifier)
        add_notifications(&page, content->notifier);
    request->content_type = "text/plain; version=0.0.4; charset=utf-8";
    exposition_finish(&page, &request->bytes);
    return 0;
}
