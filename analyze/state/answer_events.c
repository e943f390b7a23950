#include <inttypes.h>

#include "analyze/state/answers.h"
#include "analyze/state/packing.h"
#include "base/clock.h"
#include "base/json_text.h"

enum { PAGE_BYTES = 2 << 20 }; /* packed */

struct found_event {
    struct event_place place;
    size_t offset, length;
    bool ends_page; /* its history has more, which were not gathered */
};

/* Gathers from each history one more than could be on the page. */
struct gatherer {
    struct series_visitor visitor;
    const struct event_page *page;
    struct event_place place;
    size_t first, first_byte; /* of this history's share */
    ARRAY_OF(struct found_event) found;
    struct buffer bytes;
};

static int compare_places(const void *left, const void *right)
{
    const struct event_place *a = left, *b = right;
    if (a->time_ns != b->time_ns)
        return a->time_ns < b->time_ns ? -1 : 1;
    if (a->history != b->history)
        return a->history < b->history ? -1 : 1;
    return (a->tie > b->tie) - (a->tie < b->tie);
}

static bool gather(struct series_visitor *visitor, const struct series_entry *entry)
{
    struct gatherer *gatherer = (struct gatherer *)visitor;
    struct event_place *place = &gatherer->place;
    place->tie = entry->time_ns == place->time_ns ? place->tie + 1 : 0;
    place->time_ns = entry->time_ns;
    if (entry->time_ns > gatherer->page->end_ns)
        return false;
    if (compare_places(place, &gatherer->page->from) < 0)
        return true;
    bool full = gatherer->found.count - gatherer->first == gatherer->page->limit ||
                gatherer->bytes.length - gatherer->first_byte > PAGE_BYTES;
    *ARRAY_PUSH(gatherer->found) = (struct found_event){*place, gatherer->bytes.length, entry->length, full};
    buffer_append(&gatherer->bytes, entry->bytes, full ? 0 : entry->length);
    return !full;
}

/* A history may come from anywhere, and what it calls JSON goes into the answer as it is: a list, object or null. */
static bool is_nested_json(const char *text, size_t length)
{
    cJSON *parsed = length && *text && strchr("[{n", *text) ? json_parse_exactly(text, length) : NULL;
    bool valid = parsed != NULL;
    cJSON_Delete(parsed);
    return valid;
}

static void append_field(struct buffer *out, const struct trace_field *field)
{
    char scratch[VALUE_SCRATCH_BYTES];
    size_t length;
    const char *text = value_spell(&field->value, scratch, &length);
    json_append_string(out, field->name, strlen(field->name));
    buffer_append(out, ":", 1);
    if (field->nested && is_nested_json(text, length))
        json_append_quoting_numbers(out, text, length);
    else
        json_append_string(out, text, length);
}

static void append_event(struct buffer *out, const struct trace_event *event)
{
    buffer_printf(out, "{\"time\":\"%" PRId64 "\",\"type\":", event->time_ns);
    json_append_string(out, event->type, strlen(event->type));
    buffer_printf(out, ",\"fields\":{");
    for (size_t i = 0; i < event->field_count; i++) {
        /* Of two fields with one name, the first counts. */
        if (trace_event_field(event, event->fields[i].name) != &event->fields[i])
            continue;
        buffer_append(out, ",", i > 0);
        append_field(out, &event->fields[i]);
    }
    buffer_append(out, "}}", 2);
}

static int write_page(struct buffer *out, const struct gatherer *gatherer, struct event_page *page, struct error *err)
{
    struct field_list room = {0};
    int status = 0;
    for (size_t bytes = 0; page->count < gatherer->found.count && status == 0; page->count++) {
        const struct found_event *found = &gatherer->found.items[page->count];
        if (found->ends_page || page->count == page->limit || bytes > PAGE_BYTES) {
            page->more = true;
            page->next = found->place;
            break;
        }
        struct trace_event event = {found->place.time_ns};
        buffer_append(out, ",", page->count > 0);
        if (found->length && unpack_event(gatherer->bytes.data + found->offset, found->length, &room, &event))
            append_event(out, &event);
        else
            status = error_set(err, "the event at %" PRId64 " is damaged", event.time_ns);
        bytes += found->length;
    }
    free(room.fields.items);
    return status;
}

int answer_events(struct buffer *out, struct histories *histories, struct event_page *page, struct error *err)
{
    struct gatherer gatherer = {{gather}, page};
    int status = 0;
    for (size_t i = 0; i < histories->all.count && status == 0; i++) {
        gatherer.place = (struct event_place){TIME_NONE, histories->all.items[i].number};
        gatherer.first = gatherer.found.count;
        gatherer.first_byte = gatherer.bytes.length;
        status = history_walk(histories->all.items[i].history, NULL, max_ns(page->from.time_ns, 0) - 1,
                              &gatherer.visitor, err);
    }
    if (status == 0 && gatherer.found.count) {
        qsort(gatherer.found.items, gatherer.found.count, sizeof *gatherer.found.items, compare_places);
        status = write_page(out, &gatherer, page, err);
    }
    free(gatherer.found.items);
    buffer_free(&gatherer.bytes);
    return status;
}
