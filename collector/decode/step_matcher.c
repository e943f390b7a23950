#include <stdlib.h>

#include "base/clock.h"
#include "collector/decode/matcher_state.h"

/* NOLINTBEGIN(clang-analyzer-core.*): it cannot tell that only the rows which have been written are read */

/* Messages that have passed `where`, and the events that are being made of them. */
struct rows {
    size_t count;
    const struct message *messages[COLUMN_ROWS];
    struct event *events[COLUMN_ROWS];
    struct field_column column;
};

static bool read_value(const struct step_matcher *matcher, const struct message *message, int field,
                       char scratch[ROUTE_TEXT_BYTES], struct value *value)
{
    if (field >= 0)
        return matcher->codec->field(matcher->codec, message, field, value);
    if (field != NO_FIELD)
        *value = route_field_read(message->unit->route, FIRST_ROUTE_FIELD - field, scratch);
    return field != NO_FIELD;
}

static void read_column(const struct step_matcher *matcher, int field, struct rows *rows)
{
    struct codec *codec = matcher->codec;
    if (field >= 0 && codec->column) {
        codec->column(codec, rows->messages, rows->count, field, &rows->column);
        return;
    }
    for (size_t row = 0; row < rows->count; row++) {
        char scratch[ROUTE_TEXT_BYTES];
        struct value value;
        if (!read_value(matcher, rows->messages[row], field, scratch, &value))
            column_set_absent(&rows->column, row);
        else if (value.kind == VALUE_TEXT)
            column_set_text(&rows->column, row, value.text.bytes, value.text.length);
        else
            column_set_value(&rows->column, row, &value);
    }
}

/* Returns the length of the parts joined by `|`, or 0 if one is absent or all are too long. */
static size_t join_parts(const struct step_matcher *matcher, const struct message *message,
                         const struct field_list *list, char out[MAX_ID_BYTES])
{
    size_t total = 0;
    for (size_t i = 0; i < list->count; i++) {
        char scratch[ROUTE_TEXT_BYTES];
        struct value value;
        if (!read_value(matcher, message, list->fields[i], scratch, &value))
            return 0;
        size_t length = value.text.length;
        const char *text = value.kind == VALUE_TEXT ? value.text.bytes : value_spell(&value, scratch, &length);
        if (total + (i > 0) + length > MAX_ID_BYTES)
            return 0;
        if (i > 0)
            out[total++] = '|';
        memcpy(out + total, text, length);
        total += length;
    }
    return total;
}

static void read_ids(const struct step_matcher *matcher, const struct field_list *list, struct rows *rows)
{
    if (list->count == 1)
        read_column(matcher, list->fields[0], rows);
    for (size_t row = 0; list->count > 1 && row < rows->count; row++) {
        char joined[MAX_ID_BYTES];
        column_set_text(&rows->column, row, joined, join_parts(matcher, rows->messages[row], list, joined));
    }
}

/* Makes an ID of a column's word that is no number. Returns the event's flags for it, with its kind at `shift`. */
static unsigned settle_text_id(uint64_t *word, enum word_kind kind, unsigned shift, const struct buffer *text)
{
    if (kind == WORD_SHORT_TEXT && *word)
        return kind << shift;
    if (kind != WORD_LONG_TEXT) {
        *word = 0;
        return EVENT_WITHOUT_ID;
    }
    const uint8_t *stored = text->data + (uint32_t)*word;
    *word = XXH3_64bits(stored + 1, *stored) << 32 | (uint32_t)*word;
    return EVENT_HAS_TEXT | kind << shift;
}

/* Gives each row an event, with its time and ID, at the cursor of its ID's list. */
static inline __attribute__((always_inline)) void place_events(const struct event_route *route, struct rows *rows,
                                                               uint64_t **cursors, bool of_marks, size_t list_count)
{
    const size_t words = route->layout.words;
    uint64_t *only = *cursors;
    for (size_t row = 0, count = rows->count; row < count; row++) {
        const struct message *message = rows->messages[row];
        const struct unit *unit = message->unit;
        const int64_t time_ns = of_marks ? message->time_ns : unit->time_ns;
        uint64_t details = unit->details + ((uint64_t)(message - unit->messages) << EVENT_ORDER_SHIFT);
        details |= of_marks ? (uint64_t)message->origin << EVENT_ORIGIN_SHIFT : 0;
        if (UNLIKELY(time_ns < unit->watermark_ns))
            details |= EVENT_LATE;
        uint64_t id = rows->column.words[row], key = id;
        if (LIKELY(rows->column.kinds[row] == WORD_NUMBER)) {
            details |= WORD_NUMBER;
        } else {
            details |= settle_text_id(&rows->column.words[row], rows->column.kinds[row], 0, rows->column.text);
            key = id_key(id = rows->column.words[row], details & EVENT_KIND_MASK);
        }
        uint64_t **cursor = list_count == 1 ? &only : &cursors[id_shard(key, list_count)];
        struct event *event = rows->events[row] = (struct event *)*cursor;
        *cursor += words;
        prefetch_for_writing((uint8_t *)event + WRITE_AHEAD_BYTES);
        event->time_ns = time_ns;
        event->details = details;
        event->id = id;
    }
    *cursors = list_count == 1 ? only : *cursors;
}

static void write_links(const struct step_matcher *matcher, struct rows *rows)
{
    read_ids(matcher, &matcher->becomes, rows);
    for (size_t row = 0; row < rows->count; row++) {
        struct event *event = rows->events[row];
        const enum word_kind kind = rows->column.kinds[row];
        event->more[0] = rows->column.words[row];
        event->flags |= kind == WORD_NUMBER ? kind << EVENT_LINK_SHIFT
                                            : settle_text_id(event->more, kind, EVENT_LINK_SHIFT, rows->column.text);
    }
}

static void write_values(const struct step_matcher *matcher, int field, size_t at, struct rows *rows)
{
    read_column(matcher, field, rows);
    for (size_t row = 0, count = rows->count; row < count; row++) {
        struct event *event = rows->events[row];
        text_word word = rows->column.words[row];
        if (UNLIKELY(rows->column.kinds[row] & ~WORD_SHORT_TEXT)) {
            char digits[DECIMAL_BYTES];
            if (rows->column.kinds[row] == WORD_NUMBER)
                word = text_word_of(digits, text_from_number(digits, word), rows->column.text);
            event->flags |= text_word_is_long(word) ? EVENT_HAS_TEXT : 0;
        }
        event->more[at] = word;
    }
}
_Static_assert(!(WORD_ABSENT & ~WORD_SHORT_TEXT) && WORD_NUMBER & WORD_LONG_TEXT & ~WORD_SHORT_TEXT,
               "see write_values");

static void write_own_times(const struct step_matcher *matcher, struct rows *rows)
{
    for (size_t row = 0; row < rows->count; row++) {
        const struct message *message = rows->messages[row];
        struct event *event = rows->events[row];
        int64_t time_ns;
        if (!matcher->codec->time_field(matcher->codec, message, matcher->time_field, event->time_ns, &time_ns) ||
            time_ns < 0 || time_ns >= TIME_LIMIT) {
            event->flags |= EVENT_WITHOUT_ID;
            continue;
        }
        event->time_ns = time_ns;
        event->origin = matcher->time_origin;
        event->flags = (event->flags & ~(EVENT_LATE | EVENT_AHEAD | EVENT_FAR_AHEAD)) |
                       (time_ns < message->unit->watermark_ns ? EVENT_LATE : 0);
    }
}

/* Which copy came first makes no difference to a time that the message itself carries. */
static void leave_out_earlier_copies(struct rows *rows)
{
    size_t kept = 0;
    for (size_t row = 0; row < rows->count; row++)
        if (!(rows->messages[row]->unit->details & (EVENT_RETRACTED | EVENT_REPLACING)))
            rows->messages[kept++] = rows->messages[row];
    rows->count = kept;
}

static void apply_conditions(struct step_matcher *matcher, struct rows *rows)
{
    const size_t text_length = rows->column.text->length;
    for (size_t i = 0; i < matcher->conditions.count; i++) {
        struct condition *condition = &matcher->conditions.items[i];
        read_column(matcher, condition->field, rows);
        rows->count = allowed_values_filter(&condition->allowed, &rows->column, rows->messages, rows->count);
        rows->column.text->length = text_length;
    }
}

/* Empties the rows. */
static void write_events(struct step_matcher *matcher, struct rows *rows, struct event_output *output)
{
    if (UNLIKELY(matcher->time_field != NO_FIELD))
        leave_out_earlier_copies(rows);
    apply_conditions(matcher, rows);
    if (!rows->count)
        return;
    const struct event_route *route = &matcher->route;
    struct event_list *lists = output->lists + route->first_list;
    uint64_t *cursors[MAX_SHARDS];
    for (size_t i = 0; i < route->list_count; i++) {
        ARRAY_RESERVE(lists[i].words, 1 + rows->count * route->layout.words + EVENT_SLACK_WORDS);
        cursors[i] = lists[i].words.items + lists[i].words.count + 1;
    }
    read_ids(matcher, &matcher->id, rows);
    if (route->list_count > 1)
        place_events(route, rows, cursors, matcher->of_marks, route->list_count);
    else if (matcher->of_marks)
        place_events(route, rows, cursors, true, 1);
    else
        place_events(route, rows, cursors, false, 1);
    if (route->layout.has_link)
        write_links(matcher, rows);
    for (uint32_t held = route->layout.held, at = route->layout.has_link; held; held &= held - 1)
        write_values(matcher, matcher->values[__builtin_ctz(held)], at++, rows);
    if (UNLIKELY(matcher->time_field != NO_FIELD))
        write_own_times(matcher, rows);
    for (size_t i = 0; i < route->list_count; i++) {
        uint64_t *head = lists[i].words.items + lists[i].words.count;
        const uint32_t words = cursors[i] - head - 1;
        *head = event_run_head(route->number, words);
        lists[i].words.count += words + (words > 0);
    }
    rows->count = 0;
}

/* By the field of its `id` or `becomes` that has the most. */
static size_t find_entries(const struct step_matcher *matcher, const struct message *message, struct message *entries)
{
    size_t most = 0, latest = 0;
    int best = NO_FIELD;
    for (size_t i = 0; i < matcher->id.count + matcher->becomes.count; i++) {
        int field = i < matcher->id.count ? matcher->id.fields[i] : matcher->becomes.fields[i - matcher->id.count];
        size_t count = field < 0 ? 0 : matcher->codec->entries(matcher->codec, message, field, entries);
        latest = count ? i + 1 : latest;
        if (count > most) {
            most = count;
            best = field;
            latest = 0;
        }
    }
    /* A later field with fewer entries has written over the best one's. */
    return latest ? matcher->codec->entries(matcher->codec, message, best, entries) : most;
}

static void write_entries(struct step_matcher *matcher, const struct message *message, size_t count, struct rows *rows,
                          struct event_output *output)
{
    struct unit unit = *message->unit;
    unit.details += (uint64_t)(message - unit.messages) << EVENT_ORDER_SHIFT;
    unit.messages = output->entries;
    for (size_t i = 0; i < count; i++) {
        output->entries[i].unit = &unit;
        rows->messages[rows->count++] = &output->entries[i];
        if (rows->count == COLUMN_ROWS || i + 1 == count)
            write_events(matcher, rows, output);
    }
}

/* Gives a message whose ID repeats an event for each entry, and leaves the other messages in the rows. */
static void expand_entries(struct step_matcher *matcher, struct rows *rows, struct event_output *output)
{
    const size_t count = rows->count;
    const struct message *messages[COLUMN_ROWS];
    memcpy(messages, rows->messages, count * sizeof(void *));
    rows->count = 0;
    for (size_t row = 0; row < count; row++) {
        size_t entry_count = find_entries(matcher, messages[row], output->entries);
        if (LIKELY(!entry_count)) {
            rows->messages[rows->count++] = messages[row];
            continue;
        }
        write_events(matcher, rows, output);
        write_entries(matcher, messages[row], entry_count, rows, output);
    }
}

void step_matcher_run(struct step_matcher *matcher, const struct message *messages, size_t count,
                      struct event_output *output)
{
    if (UNLIKELY(matcher->origins) && !matcher->time_origin)
        matcher->time_origin = origin_table_add(matcher->origins, &matcher->time_details, ORIGIN_FOR_EVER);
    struct rows rows;
    rows.column.text = &output->text;
    for (const struct message *message = messages, *end = messages + count; message < end;) {
        const struct message *stop = end - message < COLUMN_ROWS ? end : message + COLUMN_ROWS;
        /* Which types are wanted is as good as random, so this has no branch for it. */
        size_t taken = 0;
#pragma GCC unroll 4
        for (; message < stop; message++) {
            rows.messages[taken] = message;
            taken += matcher->types[message->type];
        }
        rows.count = taken;
        if (taken && matcher->codec->entries)
            expand_entries(matcher, &rows, output);
        if (rows.count)
            write_events(matcher, &rows, output);
    }
}

/* NOLINTEND(clang-analyzer-core.*) */
