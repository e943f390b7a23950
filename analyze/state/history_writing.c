#include "analyze/state/history.h"
#include "analyze/state/packing.h"
#include "base/clock.h"
#include "base/text.h"

struct history *history_create(const char *path, bool shared, struct error *err)
{
    struct history *history = must_calloc(1, sizeof *history);
    pthread_mutex_init(&history->lock, NULL);
    history->shared = shared;
    history->known_ns = TIME_NONE;
    history->notes.from_ns = history->recorded_ns = TIME_NONE;
    history->now_ns = history->footer.summary.begin_ns = history->footer.summary.end_ns = TIME_NONE;
    if (blocks_create(&history->blocks, path, err)) {
        history_free(history);
        return NULL;
    }
    history_write_header(history);
    return history;
}

void history_free(struct history *history)
{
    if (!history)
        return;
    blocks_close(&history->blocks);
    attributes_free(&history->attributes);
    series_free(&history->events);
    buffer_free(&history->scratch);
    free(history->written.items);
    free(history->notes.missed.items);
    pthread_mutex_destroy(&history->lock);
    free(history);
}

static bool same_bytes(const struct buffer *a, const struct buffer *b)
{
    return a->length == b->length && (!a->length || memcmp(a->data, b->data, a->length) == 0);
}

void history_record_writes(struct history *history)
{
    if (!history->written.count || history->now_ns == TIME_NONE)
        return;
    history_lock(history);
    for (size_t i = 0; i < history->written.count; i++) {
        struct attribute *attribute = history->written.items[i];
        attribute->written = false;
        attribute->is_valueless = attribute->present && !attribute->value.length;
        if (same_bytes(&attribute->value, &attribute->recorded))
            continue;
        struct series_entry entry = {history->now_ns, attribute->value.data, attribute->value.length};
        struct hopstitch_value value;
        unpack_value(entry.bytes, entry.length, &value);
        series_add_change(&attribute->changes, &history->blocks, entry, value_as_real(&value));
    }
    history->written.count = 0;
    history->recorded_ns = history->now_ns;
    history->recordings++;
    history_unlock(history);
}

void history_move_to(struct history *history, int64_t time_ns)
{
    if (time_ns > history->now_ns) {
        history_record_writes(history);
        if (history->now_ns == TIME_NONE)
            history->notes.from_ns = time_ns;
        history->now_ns = time_ns;
    }
}

void history_add_event(struct history *history, int64_t time_ns, const uint8_t *packed, size_t length)
{
    struct history_summary *summary = &history->footer.summary;
    history_lock(history);
    series_add_event(&history->events, &history->blocks, (struct series_entry){time_ns, packed, length});
    summary->begin_ns = summary->events++ ? summary->begin_ns : time_ns;
    summary->end_ns = time_ns;
    history_unlock(history);
}

static void swap_buffers(struct buffer *a, struct buffer *b)
{
    struct buffer held = *a;
    *a = *b;
    *b = held;
}

static void assign(struct history *history, struct attribute *attribute, const struct hopstitch_value *value,
                   bool present)
{
    /* By way of the scratch buffer, since the value may point into the attribute's own. */
    history->scratch.length = 0;
    pack_value(&history->scratch, value);
    if (attribute->present == present && same_bytes(&history->scratch, &attribute->value))
        return;
    history->present_count += present - attribute->present;
    attribute->present = present;
    if (!attribute->written) {
        attribute->written = true;
        swap_buffers(&attribute->value, &attribute->recorded);
        *ARRAY_PUSH(history->written) = attribute; /* NOLINT(bugprone-sizeof-expression): the items are pointers */
    }
    swap_buffers(&attribute->value, &history->scratch);
}

/* Names go into JSON as they are, and must come back the same. */
static bool is_utf8(struct history *history, const char *name, size_t length)
{
    history->scratch.length = 0;
    text_append_utf8(&history->scratch, name, length);
    return history->scratch.length == length;
}

static struct attribute *add_attribute(struct history *history, const char *name, struct error *err)
{
    size_t length = strlen(name);
    if (!length || length > MAX_ATTRIBUTE_NAME_BYTES || !is_utf8(history, name, length)) {
        error_set(err, "an attribute's name must be 1 to %d bytes of UTF-8, got '%.80s'", MAX_ATTRIBUTE_NAME_BYTES,
                  name);
        return NULL;
    }
    if (history->attributes.all.count == MAX_ATTRIBUTES) {
        error_set(err, "a history holds at most %d attributes, and '%.80s' would be one more", MAX_ATTRIBUTES, name);
        return NULL;
    }
    history_lock(history);
    struct attribute *attribute = attributes_add(&history->attributes, name);
    history_unlock(history);
    return attribute;
}

int history_set(struct history *history, const char *name, const struct hopstitch_value *value, struct error *err)
{
    if ((unsigned)value->kind > HOPSTITCH_JSON)
        return error_set(err, "the value for '%.80s' is of no known kind", name);
    if (value->kind >= HOPSTITCH_TEXT && value->length > MAX_VALUE_BYTES)
        return error_set(err, "a value may have %d bytes, and that for '%.80s' has %zu", MAX_VALUE_BYTES, name,
                         value->length);
    struct attribute *attribute = attributes_find(&history->attributes, name) ?: add_attribute(history, name, err);
    if (!attribute)
        return -1;
    assign(history, attribute, value, true);
    return 0;
}

bool history_remove(struct history *history, const char *name)
{
    struct attribute *attribute = attributes_find(&history->attributes, name);
    if (!attribute || !attribute->present)
        return false;
    assign(history, attribute, &(struct hopstitch_value){HOPSTITCH_NONE}, false);
    return true;
}

bool history_current(const struct history *history, const char *name, struct hopstitch_value *value)
{
    const struct attribute *attribute = attributes_find(&history->attributes, name);
    unpack_value(attribute ? attribute->value.data : NULL, attribute ? attribute->value.length : 0, value);
    return attribute && attribute->present;
}

uint64_t history_changes(struct history *history)
{
    history_lock(history);
    const uint64_t changes = history->recordings + history->footer.summary.events;
    history_unlock(history);
    return changes;
}

void history_continue(struct history *next, const struct history *history)
{
    struct error impossible;
    history_move_to(next, history->now_ns);
    for (size_t i = 0; i < history->attributes.all.count; i++) {
        const struct attribute *attribute = history->attributes.all.items[i];
        struct hopstitch_value value;
        unpack_value(attribute->value.data, attribute->value.length, &value);
        if (attribute->present)
            history_set(next, attribute->name, &value, &impossible);
    }
    history_record_writes(next);
}
