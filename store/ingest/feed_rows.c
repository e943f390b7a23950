#include "store/ingest/feed_rows.h"

#include <math.h>

#include "base/json.h"
#include "store/ingest/rows.h"

enum { FEED_COLUMNS = 7, CHANGES = sizeof(struct feed_changes) / sizeof(uint64_t) };

static bool is_nothing(const struct feed_changes *changes)
{
    return memcmp(changes, &(struct feed_changes){0}, sizeof *changes) == 0;
}

static struct feed_changes totals_of(const struct stream_health *stream)
{
    struct feed_changes totals = {stream->decoding, stream->feed};
    for (size_t i = 0; i < MAX_LINES; i++)
        totals.lines[i] = stream->lines[i].counters;
    return totals;
}

bool feed_row_make(struct feed_row *row, int64_t second, size_t stream, const struct stream_health *now,
                   const struct stream_health *before)
{
    *row = (struct feed_row){second, stream, now->stale, totals_of(now)};
    memcpy(row->peaks, now->recent_peaks, sizeof row->peaks);
    struct feed_changes earlier = totals_of(before);
    for (size_t i = 0; i < CHANGES; i++)
        ((uint64_t *)&row->changes)[i] -= counter_value(&earlier, i);
    /* A peak is known only after `lateness`, and so may come alone. */
    bool has_peak = false;
    for (size_t i = 0; i < BURST_WINDOWS; i++)
        has_peak |= row->peaks[i].packets || row->peaks[i].messages;
    return now->stale || has_peak || !is_nothing(&row->changes);
}

struct feed_changes feed_changes_less(const struct feed_changes *ours, const struct feed_changes *theirs)
{
    struct feed_changes rest;
    for (size_t i = 0; i < CHANGES; i++) {
        int64_t own = (int64_t)counter_value(ours, i), left = own - (int64_t)counter_value(theirs, i);
        ((uint64_t *)&rest)[i] = max_ns(min_ns(own, 0), min_ns(max_ns(own, 0), left));
    }
    return rest;
}

static void read_changes(const cJSON *json, struct counter_set set, void *sum)
{
    for (size_t i = 0; i < set.count; i++) {
        const cJSON *change = cJSON_GetObjectItemCaseSensitive(json, set.names[i].name);
        bool fits = cJSON_IsNumber(change) && fabs(change->valuedouble) < 0x1p63;
        ((uint64_t *)sum)[i] += fits ? (int64_t)change->valuedouble : 0;
    }
}

void feed_changes_read(struct feed_changes *sum, const char *counters, const char *lines)
{
    cJSON *json = cJSON_Parse(counters);
    read_changes(json, stream_counter_set(), &sum->decoding);
    read_changes(json, feed_counter_set(), &sum->feed);
    cJSON_Delete(json);
    json = cJSON_Parse(lines);
    for (int i = 0; i < MAX_LINES; i++)
        read_changes(cJSON_GetArrayItem(json, i), line_counter_set(), &sum->lines[i]);
    cJSON_Delete(json);
}

static void add_changes(cJSON *json, struct counter_set set, const void *changes, bool with_zeroes)
{
    for (size_t i = 0; i < set.count; i++)
        if (counter_value(changes, i) || with_zeroes)
            json_add_integer(json, set.names[i].name, (int64_t)counter_value(changes, i));
}

static cJSON *describe_counters(const struct feed_changes *changes)
{
    cJSON *counters = cJSON_CreateObject();
    add_changes(counters, stream_counter_set(), &changes->decoding, false);
    add_changes(counters, feed_counter_set(), &changes->feed, false);
    return counters;
}

static cJSON *describe_lines(const struct stream_settings *stream, const struct feed_changes *changes)
{
    cJSON *lines = cJSON_CreateArray();
    for (size_t i = 0; stream->has_lines && i < stream->line_count; i++) {
        cJSON *line = json_add_object(lines, NULL);
        json_add_text(line, "line", stream->lines[i].name);
        add_changes(line, line_counter_set(), &changes->lines[i], true);
    }
    return lines;
}

static cJSON *describe_peaks(const struct burst_peak *recent)
{
    cJSON *peaks = cJSON_CreateArray();
    for (size_t i = 0; i < BURST_WINDOWS; i++) {
        if (!recent[i].packets && !recent[i].messages)
            continue;
        cJSON *peak = json_add_object(peaks, NULL);
        json_add_integer(peak, "window_ns", burst_window_ns(i));
        json_add_count(peak, "packets", recent[i].packets);
        json_add_count(peak, "messages", recent[i].messages);
        json_add_count(peak, "bits", recent[i].bits);
    }
    return peaks;
}

static void row_json(struct buffer *out, cJSON *json)
{
    char *text = cJSON_PrintUnformatted(json);
    row_jsonb(out, text);
    free(text);
    cJSON_Delete(json);
}

static void write_row(struct draft *draft, const struct feed_row *row, const struct feed_changes *changes)
{
    const struct stream_settings *stream = &draft->streams->items[row->stream];
    struct buffer *out = draft_begin_record(draft);
    row_begin(out, FEED_COLUMNS);
    row_second(out, row->second);
    row_text(out, draft->run.appliance);
    row_text(out, stream->name);
    row_boolean(out, row->stale);
    row_json(out, describe_counters(changes));
    row_json(out, describe_lines(stream, changes));
    row_json(out, describe_peaks(row->peaks));
    draft_end_record(draft, (struct record){TABLE_FEEDS, row->second});
}

static void add_channels(struct draft *draft, struct feed_row *row)
{
    if (row->channels.length) {
        buffer_append(draft_begin_record(draft), row->channels.data, row->channels.length);
        draft_end_record(draft, (struct record){TABLE_CHANNELS, row->second});
    }
    buffer_free(&row->channels);
}

void feed_row_add(struct draft *draft, struct feed_row *row)
{
    write_row(draft, row, &row->changes);
    add_channels(draft, row);
}

void feed_row_add_excess(struct draft *draft, struct feed_row *row, const struct feed_changes *stored)
{
    struct feed_changes excess = feed_changes_less(&row->changes, stored);
    if (!is_nothing(&excess))
        write_row(draft, row, &excess);
    if (excess.decoding.packets && row->channels.length) {
        draft_replace_channels(draft, row->stream, row->second);
        add_channels(draft, row);
    }
}
