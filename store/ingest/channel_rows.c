#include "store/ingest/channel_rows.h"

#include "store/ingest/rows.h"

enum { CHANNEL_COLUMNS = 25, ARBITRATED_COLUMNS = 8, LINE_COLUMNS = 6 };

_Static_assert(sizeof(struct channel_counters) == 10 * sizeof(uint64_t), "each counter needs a column");

static int by_stream_and_name(const void *left, const void *right)
{
    const struct channel_health *a = left, *b = right;
    return a->stream != b->stream ? a->stream - b->stream : strcmp(a->name, b->name);
}

static bool subtract_counters(struct counter_set set, void *counters, const void *earlier)
{
    uint64_t any = 0;
    for (size_t i = 0; i < set.count; i++)
        any |= ((uint64_t *)counters)[i] -= counter_value(earlier, i);
    return any;
}

/* Returns whether anything is left. */
static bool subtract(struct channel_health *channel, const struct channel_health *earlier)
{
    bool changed = subtract_counters(channel_counter_set(), &channel->counters, &earlier->counters);
    for (size_t i = 0; i < MAX_LINES; i++) {
        struct channel_line_health *line = &channel->lines[i];
        line->packets -= earlier->lines[i].packets;
        line->lead_count -= earlier->lines[i].lead_count;
        line->lead_sum_ns = (int64_t)((uint64_t)line->lead_sum_ns - (uint64_t)earlier->lines[i].lead_sum_ns);
        changed |= subtract_counters(line_counter_set(), &line->counters, &earlier->lines[i].counters);
        changed |= line->packets || line->lead_count || line->lead_sum_ns;
    }
    return changed;
}

static const struct channel_health *find_earlier(const struct channel_rows *rows, const struct channel_health *channel,
                                                 size_t likely)
{
    const struct channel_health *found = NULL;
    if (likely < rows->latest.count && by_stream_and_name(channel, &rows->latest.items[likely]) == 0)
        found = &rows->latest.items[likely];
    else if (rows->latest.count)
        found = bsearch(channel, rows->latest.items, rows->latest.count, sizeof *channel, by_stream_and_name);
    return found && found->serial == channel->serial ? found : NULL;
}

void channel_rows_take(struct channel_rows *rows, const struct health *health)
{
    bool sorted = true;
    rows->changes.count = rows->written = 0;
    for (size_t i = 0; i < health->channel_count; i++) {
        const struct channel_health *channel = &health->channels[i], *earlier = find_earlier(rows, channel, i);
        struct channel_health change = *channel;
        if (!earlier || subtract(&change, earlier))
            *ARRAY_PUSH(rows->changes) = change;
        sorted &= !i || by_stream_and_name(channel - 1, channel) <= 0;
    }
    rows->latest.count = 0;
    for (size_t i = 0; i < health->channel_count; i++)
        *ARRAY_PUSH(rows->latest) = health->channels[i];
    if (!sorted)
        qsort(rows->latest.items, rows->latest.count, ITEM_BYTES(rows->latest), by_stream_and_name);
}

/* The channels of one row. */
struct selection {
    ARRAY_OF(const struct channel_health *) channels;
    int64_t *numbers; /* room for a column */
};

static void write_texts(struct buffer *out, const struct selection *selection, size_t offset)
{
    size_t start = row_array_begin(out, ELEMENT_TEXT, selection->channels.count);
    for (size_t i = 0; i < selection->channels.count; i++)
        row_text(out, (const char *)selection->channels.items[i] + offset);
    row_array_end(out, start);
}

/* Of the number at that offset in each channel. */
static void write_numbers(struct buffer *out, const struct selection *selection, size_t offset, bool even_zeroes)
{
    bool wanted = even_zeroes;
    for (size_t i = 0; i < selection->channels.count; i++) {
        memcpy(&selection->numbers[i], (const char *)selection->channels.items[i] + offset, sizeof(int64_t));
        wanted |= selection->numbers[i] != 0;
    }
    row_array(out, ELEMENT_BIGINT, wanted ? selection->numbers : NULL, selection->channels.count);
}

static void write_nulls(struct buffer *out, size_t count)
{
    while (count--)
        row_null(out);
}

#define OF_CHANNEL(counter) offsetof(struct channel_health, counters.counter)
#define OF_LINE(member) (offsetof(struct channel_health, lines[0].member) + line * sizeof(struct channel_line_health))

static void write_arbitrated(struct buffer *out, const struct selection *selection)
{
    const size_t offsets[] = {OF_CHANNEL(packets),    OF_CHANNEL(gaps),    OF_CHANNEL(missing),
                              OF_CHANNEL(messages),   OF_CHANNEL(copies),  OF_CHANNEL(filled_gaps),
                              OF_CHANNEL(restarts),   OF_CHANNEL(resends), OF_CHANNEL(stale_periods),
                              OF_CHANNEL(own_missing)};
    for (size_t i = 0; i < COUNT_OF(offsets); i++)
        write_numbers(out, selection, offsets[i], false);
    for (size_t i = 0; i < selection->channels.count; i++)
        selection->numbers[i] = max_ns(selection->channels.items[i]->last_ns, 0);
    row_array(out, ELEMENT_BIGINT, selection->numbers, selection->channels.count);
    write_nulls(out, LINE_COLUMNS);
}

static void write_line(struct buffer *out, const struct selection *selection, size_t line)
{
    write_numbers(out, selection, OF_LINE(packets), false);
    write_numbers(out, selection, OF_LINE(counters.gaps), false);
    write_numbers(out, selection, OF_LINE(counters.missing), false);
    write_nulls(out, ARBITRATED_COLUMNS);
    write_texts(out, selection, OF_LINE(address));
    write_numbers(out, selection, OF_LINE(counters.first), false);
    write_numbers(out, selection, OF_LINE(lead_count), false);
    write_numbers(out, selection, OF_LINE(lead_sum_ns), false);
    bool has_leads = false;
    for (size_t i = 0; i < selection->channels.count; i++)
        has_leads |= selection->channels.items[i]->lines[line].lead_count != 0;
    write_numbers(out, selection, OF_LINE(lead_min_ns), has_leads);
    write_numbers(out, selection, OF_LINE(lead_max_ns), has_leads);
}

static bool is_on_line(const struct channel_line_health *line)
{
    return line->address[0] || line->counters.gaps || line->counters.missing;
}

void channel_rows_write(struct channel_rows *rows, const struct run *run, const struct stream_list *streams,
                        size_t stream, int64_t second, struct buffer *out)
{
    const size_t first = rows->written;
    while (rows->written < rows->changes.count && rows->changes.items[rows->written].stream == stream)
        rows->written++;
    if (rows->written == first)
        return;
    const struct stream_settings *settings = &streams->items[stream];
    struct selection selection = {.numbers = must_calloc(rows->written - first, sizeof(int64_t))};
    for (size_t number = 0; number <= settings->line_count; number++) {
        selection.channels.count = 0;
        for (size_t i = first; i < rows->written; i++)
            if (!number || is_on_line(&rows->changes.items[i].lines[number - 1]))
                *ARRAY_PUSH(selection.channels) = &rows->changes.items[i];
        if (!selection.channels.count)
            continue;
        row_begin(out, CHANNEL_COLUMNS);
        row_second(out, second);
        row_bigint(out, (int64_t)run->id);
        row_integer(out, 1);
        row_smallint(out, (int16_t)number);
        row_text(out, run->appliance);
        row_text(out, settings->name);
        row_text(out, number && settings->has_lines ? settings->lines[number - 1].name : NULL);
        write_texts(out, &selection, offsetof(struct channel_health, name));
        if (number)
            write_line(out, &selection, number - 1);
        else
            write_arbitrated(out, &selection);
    }
    free(selection.channels.items);
    free(selection.numbers);
}

void channel_rows_free(struct channel_rows *rows)
{
    free(rows->latest.items);
    free(rows->changes.items);
}
