#include "store/ingest/health_rows.h"

#include "base/json.h"
#include "store/ingest/rows.h"

enum { CLOCK_COLUMNS = 8 };

static void add_clock(struct draft *draft, int64_t time_ns, const struct clock_health *clock)
{
    struct buffer *out = draft_begin_record(draft);
    row_begin(out, CLOCK_COLUMNS);
    row_second(out, stored_second_of(time_ns));
    row_bigint(out, time_ns);
    row_bigint_if(out, clock->has_low, clock->low_ns);
    row_bigint_if(out, clock->has_high, clock->high_ns);
    row_bigint(out, clock->correction_ns);
    row_boolean(out, clock->fault);
    row_text(out, draft->run.appliance);
    row_text(out, clock->host);
    draft_end_record(draft, (struct record){TABLE_CLOCKS, stored_second_of(time_ns)});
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

static bool has_counted(struct counter_set set, const void *counters)
{
    for (size_t i = 0; i < set.count; i++)
        if (counter_value(counters, i))
            return true;
    return false;
}

static void add_match_accounts(cJSON *ledger, const struct path_settings *settings, const struct path_health *path)
{
    for (size_t step = 0; step < settings->step_count; step++) {
        if (!step_is_inferred(&settings->steps[step]))
            continue;
        struct buffer subject = {0};
        buffer_printf(&subject, "%s/%s", settings->name, settings->steps[step].name);
        cJSON *matches = add_account(ledger, "matches", buffer_text(&subject));
        json_add_count(matches, "matched", path->steps[step].matched);
        json_add_count(matches, "unmatched", path->steps[step].unmatched);
        buffer_free(&subject);
    }
}

static void add_path_accounts(cJSON *ledger, const struct path_settings *settings, const struct path_health *path)
{
    const char *name = settings->name;
    cJSON *events = add_account(ledger, "events", name), *journeys = add_account(ledger, "journeys", name);
    add_counters(events, path_counter_set(), &path->counters);
    json_add_count(events, "waiting", path->waiting);
    json_add_count(journeys, "open", path->open);
    for (int status = 0; status < STATUSES; status++)
        json_add_count(journeys, journey_status_name(status), path->statuses[status]);
    for (int reason = REASON_NONE + 1; reason < REASONS; reason++)
        json_add_count(journeys, journey_reason_name(reason), path->reasons[reason]);
    add_match_accounts(ledger, settings, path);
}

/* It is stored each second, so streams and paths that have counted nothing are left out. */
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
        if (!has_counted(stream_counter_set(), &health->streams[i].decoding) &&
            !has_counted(feed_counter_set(), &health->streams[i].feed))
            continue;
        cJSON *messages = add_account(ledger, "messages", draft->streams->items[i].name);
        add_counters(messages, stream_counter_set(), &health->streams[i].decoding);
        add_counters(messages, feed_counter_set(), &health->streams[i].feed);
    }
    for (size_t i = 0; i < draft->paths->count; i++)
        if (has_counted(path_counter_set(), &health->paths[i].counters))
            add_path_accounts(ledger, &draft->paths->items[i], &health->paths[i]);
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
        return stored_second_of(min_ns(previous->time_ns, health->time_ns));
    int64_t first_ns = health->time_ns;
    for (size_t i = 0; i < health->stream_settings->count; i++)
        if (health->streams[i].last_ns != TIME_NONE)
            first_ns = min_ns(first_ns, health->streams[i].last_ns);
    return stored_second_of(first_ns);
}

size_t health_rows_take_feeds(struct health_rows *previous, const struct run *run, const struct health *health)
{
    const struct stream_list *streams = health->stream_settings;
    /* A capture with nothing for any stream has no time at which to note their channels. */
    if (health->time_ns <= 0 && !health->packets.matched)
        return 0;
    if (!previous->streams) {
        previous->streams = must_calloc(streams->count + 1, sizeof *previous->streams);
        previous->feeds = must_calloc(streams->count + 1, sizeof *previous->feeds);
    }
    int64_t second = second_covered(previous, health);
    size_t count = 0;
    channel_rows_take(&previous->channels, health);
    for (size_t i = 0; i < streams->count; i++) {
        struct feed_row *row = &previous->feeds[count];
        bool has_news = feed_row_make(row, second, i, &health->streams[i], &previous->streams[i]);
        channel_rows_write(&previous->channels, run, streams, i, second, &row->channels);
        count += has_news || row->channels.length;
        previous->streams[i] = health->streams[i];
    }
    previous->started = true;
    previous->time_ns = health->time_ns;
    previous->second = second;
    return count;
}

void health_rows_count_from(struct health_rows *previous, const struct health *health)
{
    if (!previous->started)
        return;
    const size_t count = health->stream_settings->count;
    free(previous->streams);
    free(previous->feeds);
    previous->streams = must_calloc(count + 1, sizeof *previous->streams);
    previous->feeds = must_calloc(count + 1, sizeof *previous->feeds);
    memcpy(previous->streams, health->streams, count * sizeof *previous->streams);
    channel_rows_take(&previous->channels, health);
}

void health_rows_free(struct health_rows *previous)
{
    free(previous->streams);
    free(previous->feeds);
    channel_rows_free(&previous->channels);
}

void health_rows_add(struct draft *draft, const struct health *health, bool with_clocks)
{
    for (size_t i = 0; with_clocks && i < health->clock_count; i++)
        if (health->clocks[i].has_low || health->clocks[i].has_high)
            add_clock(draft, health->time_ns, &health->clocks[i]);
    draft_set_run_note(draft, "ledger", describe_ledger(draft, health));
    draft_set_run_note(draft, "leads", describe_leads(draft->streams, health));
}

void health_rows_note_watch(struct draft *draft, const struct health *health)
{
    draft->first_packet_ns = draft->first_packet_ns ?: health->first_packet_ns;
    draft->last_packet_ns = health->last_packet_ns ?: draft->last_packet_ns;
    /* A long timeout does not hold `settled_ns` back. */
    draft->whole_ns = draft->settled_ns;
    for (size_t i = 0; i < draft->paths->count; i++)
        if (health->paths[i].open_since_ns)
            draft->whole_ns = min_ns(draft->whole_ns, health->paths[i].open_since_ns);
}
