#include "store/health_rows.h"

#include "base/json.h"
#include "base/memory.h"
#include "store/rows.h"

enum { FEED_COLUMNS = 7, CLOCK_COLUMNS = 8, INCIDENT_COLUMNS = 10 };

static int64_t second_of(int64_t time_ns)
{
    return max_ns(0, min_ns(time_ns, TIME_LIMIT)) / NS_PER_S;
}

static void end_row(struct draft *draft, enum table table, int64_t second, uint64_t salt)
{
    draft_end_record(draft, (struct record){.table = table, .second = second, .digest = draft_digest(draft, salt)});
}

static void row_json(struct buffer *out, cJSON *json)
{
    char *text = cJSON_PrintUnformatted(json);
    row_jsonb(out, text);
    free(text);
    cJSON_Delete(json);
}

/* A counter can fall, as `missing` does when a gap is filled. */
static void add_changes(cJSON *json, struct counter_set set, const void *now, const void *before, bool with_zeroes)
{
    for (size_t i = 0; i < set.count; i++) {
        int64_t change = (int64_t)(counter_value(now, i) - counter_value(before, i));
        if (change || with_zeroes)
            json_add_integer(json, set.names[i].name, change);
    }
}

static cJSON *describe_lines(const struct stream_settings *stream, const struct stream_health *now,
                             const struct stream_health *before)
{
    cJSON *lines = cJSON_CreateArray();
    for (size_t i = 0; stream->has_lines && i < stream->line_count; i++) {
        cJSON *line = json_add_object(lines, NULL);
        json_add_text(line, "line", stream->lines[i].name);
        add_changes(line, line_counter_set(), &now->lines[i].counters, &before->lines[i].counters, true);
    }
    return lines;
}

static cJSON *describe_peaks(const struct stream_health *now)
{
    cJSON *peaks = cJSON_CreateArray();
    for (size_t i = 0; i < BURST_WINDOWS; i++) {
        if (!now->recent_peaks[i].packets && !now->recent_peaks[i].messages)
            continue;
        cJSON *peak = json_add_object(peaks, NULL);
        json_add_integer(peak, "window_ns", burst_window_ns(i));
        json_add_count(peak, "packets", now->recent_peaks[i].packets);
        json_add_count(peak, "messages", now->recent_peaks[i].messages);
        json_add_count(peak, "bits", now->recent_peaks[i].bits);
    }
    return peaks;
}

static void add_feed(struct draft *draft, int64_t second, const struct stream_settings *stream,
                     const struct stream_health *now, const struct stream_health *before)
{
    cJSON *counters = cJSON_CreateObject();
    add_changes(counters, stream_counter_set(), &now->decoding, &before->decoding, false);
    add_changes(counters, feed_counter_set(), &now->feed, &before->feed, false);
    if (!counters->child && !now->stale && memcmp(now->lines, before->lines, sizeof now->lines) == 0) {
        cJSON_Delete(counters);
        return;
    }
    struct buffer *out = draft_begin_record(draft);
    row_begin(out, FEED_COLUMNS);
    row_second(out, second);
    row_text(out, draft->run.appliance);
    row_text(out, stream->name);
    row_boolean(out, now->stale);
    row_json(out, counters);
    row_json(out, describe_lines(stream, now, before));
    row_json(out, describe_peaks(now));
    end_row(draft, TABLE_FEEDS, second, (uint64_t)now->last_ns + now->decoding.packets);
}

static void add_clock(struct draft *draft, int64_t time_ns, const struct clock_health *clock)
{
    struct buffer *out = draft_begin_record(draft);
    row_begin(out, CLOCK_COLUMNS);
    row_second(out, second_of(time_ns));
    row_bigint(out, time_ns);
    row_bigint_if(out, clock->has_low, clock->low_ns);
    row_bigint_if(out, clock->has_high, clock->high_ns);
    row_bigint(out, clock->correction_ns);
    row_boolean(out, clock->fault);
    row_text(out, draft->run.appliance);
    row_text(out, clock->host);
    end_row(draft, TABLE_CLOCKS, second_of(time_ns), 0);
}

static cJSON *add_account(cJSON *ledger, const char *stage, const char *subject)
{
    cJSON *account = json_add_object(ledger, NULL);
    json_add_text(account, "stage", stage);
    json_add_text(account, "subject", subject);
    return json_add_object(account, "counters");
}

static void add_counters(cJSON *json, struct counter_set set, const void *counters)
{
    for (size_t i = 0; i < set.count; i++)
        json_add_count(json, set.names[i].name, counter_value(counters, i));
}

static void add_path_accounts(cJSON *ledger, const char *name, const struct path_health *path)
{
    cJSON *events = add_account(ledger, "events", name), *journeys = add_account(ledger, "journeys", name);
    add_counters(events, path_counter_set(), &path->counters);
    json_add_count(events, "waiting", path->waiting);
    json_add_count(journeys, "open", path->open);
    for (int status = 0; status < STATUSES; status++)
        json_add_count(journeys, journey_status_name(status), path->statuses[status]);
    for (int reason = REASON_NONE + 1; reason < REASONS; reason++)
        json_add_count(journeys, journey_reason_name(reason), path->reasons[reason]);
}

static cJSON *describe_ledger(const struct draft *draft, const struct health *health)
{
    cJSON *ledger = cJSON_CreateArray();
    for (size_t i = 0; i < health->source_count; i++)
        add_counters(add_account(ledger, "capture", health->sources[i].name), source_counter_set(),
                     &health->sources[i].counters);
    cJSON *packets = add_account(ledger, "packets", NULL);
    add_counters(packets, packet_counter_set(), &health->packets);
    add_counters(packets, layer_counter_set(), &health->layers);
    for (size_t i = 0; i < draft->streams->count; i++) {
        cJSON *messages = add_account(ledger, "messages", draft->streams->items[i].name);
        add_counters(messages, stream_counter_set(), &health->streams[i].decoding);
        add_counters(messages, feed_counter_set(), &health->streams[i].feed);
    }
    for (size_t i = 0; i < draft->paths->count; i++)
        add_path_accounts(ledger, draft->paths->items[i].name, &health->paths[i]);
    return ledger;
}

static cJSON *describe_leads(const struct stream_list *streams, const struct health *health)
{
    cJSON *leads = cJSON_CreateArray();
    for (size_t i = 0; i < streams->count; i++) {
        for (size_t line = 1; line < streams->items[i].line_count; line++) {
            const struct latency_summary *lead = &health->streams[i].lines[line].lead;
            if (!lead->count)
                continue;
            cJSON *json = json_add_object(leads, NULL);
            json_add_text(json, "stream", streams->items[i].name);
            json_add_text(json, "line", streams->items[i].lines[line].name);
            json_add_count(json, "count", lead->count);
            json_add_integer(json, "min_ns", lead->min_ns);
            json_add_integer(json, "p50_ns", lead->p50_ns);
            json_add_integer(json, "p90_ns", lead->p90_ns);
            json_add_integer(json, "p99_ns", lead->p99_ns);
            json_add_integer(json, "p999_ns", lead->p999_ns);
            json_add_integer(json, "max_ns", lead->max_ns);
        }
    }
    return leads;
}

/* A health comes as a second ends, or after a silence: either way it tells of the second that the last one began. */
static int64_t second_covered(const struct health_rows *previous, const struct health *health)
{
    if (previous->started)
        return second_of(min_ns(previous->time_ns, health->time_ns));
    int64_t first_ns = health->time_ns;
    for (size_t i = 0; i < health->stream_settings->count; i++)
        if (health->streams[i].last_ns != TIME_NONE)
            first_ns = min_ns(first_ns, health->streams[i].last_ns);
    return second_of(first_ns);
}

void health_rows_add(struct health_rows *previous, struct draft *draft, const struct health *health)
{
    int64_t second = second_covered(previous, health);
    for (size_t i = 0; i < draft->streams->count; i++) {
        add_feed(draft, second, &draft->streams->items[i], &health->streams[i], &previous->streams[i]);
        previous->streams[i] = health->streams[i];
    }
    for (size_t i = 0; i < health->clock_count; i++)
        if (health->clocks[i].has_low || health->clocks[i].has_high)
            add_clock(draft, health->time_ns, &health->clocks[i]);
    draft_set_run_note(draft, "ledger", describe_ledger(draft, health));
    draft_set_run_note(draft, "leads", describe_leads(draft->streams, health));
    previous->started = true;
    previous->time_ns = health->time_ns;
}

void health_rows_add_incident(struct draft *draft, const struct incident *incident)
{
    const struct stream_settings *stream =
        incident->stream == EVERY_STREAM ? NULL : &draft->streams->items[incident->stream];
    bool on_line = stream && stream->has_lines && incident->line != EVERY_LINE;
    struct buffer *out = draft_begin_record(draft);
    row_begin(out, INCIDENT_COLUMNS);
    row_second(out, second_of(incident->begin_ns));
    row_bigint(out, incident->begin_ns);
    row_bigint(out, incident->end_ns);
    row_bigint_if(out, incident->filled_ns != TIME_NONE, incident->filled_ns);
    row_bigint(out, (int64_t)incident->first);
    row_bigint(out, (int64_t)incident->count);
    row_text(out, draft->run.appliance);
    row_text(out, incident_kind_name(incident->kind));
    row_text(out, stream ? stream->name : NULL);
    row_text(out, on_line ? stream->lines[incident->line].name : NULL);
    end_row(draft, TABLE_INCIDENTS, second_of(incident->begin_ns), 0);
}
