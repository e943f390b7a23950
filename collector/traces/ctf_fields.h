/* The fields of a libbabeltrace2 event as values. */
#pragma once

#include <babeltrace2/babeltrace.h>

#include "base/array.h"
#include "base/buffer.h"
#include "collector/traces/trace_event.h"

struct ctf_shape;

/* Starts as `{0}`. */
struct ctf_fields {
    struct ctf_shape *shapes[1024]; /* chains, by event class */
    ARRAY_OF(struct trace_field) fields;
    struct buffer json;
};

/* Sets all of `event` but its time. */
void ctf_fields_read(struct ctf_fields *fields, const bt_event *source, struct trace_event *event);
void ctf_fields_free(struct ctf_fields *fields);
