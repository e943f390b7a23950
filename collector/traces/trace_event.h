/* An event with all of its fields by name, whichever kind of input it came from. It borrows everything. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/value.h"

struct trace_field {
    const char *name;
    struct value value;
    bool nested; /* an array or a structure: the value is its JSON text */
};

struct trace_event {
    int64_t time_ns;
    const char *type;
    const struct trace_field *fields;
    size_t field_count;
};

/* The first field of that name, or NULL. */
static inline const struct trace_field *trace_event_field(const struct trace_event *event, const char *name)
{
    for (size_t i = 0; i < event->field_count; i++) {
        if (event->fields[i].name[0] == name[0] && strcmp(event->fields[i].name, name) == 0)
            return &event->fields[i];
    }
    return NULL;
}

/* False unless the field is there and is a whole number. A negative one comes in two's complement. */
static inline bool trace_event_number(const struct trace_event *event, const char *name, uint64_t *number)
{
    const struct trace_field *field = trace_event_field(event, name);
    if (!field || field->value.decimals || (field->value.kind != VALUE_UNSIGNED && field->value.kind != VALUE_SIGNED))
        return false;
    *number = field->value.number;
    return true;
}
