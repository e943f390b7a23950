/* Simple Binary Encoding: a schema as a layout, and the fields and entries of its messages. */
#pragma once

#include "collector/protocols/layout.h"

/* The schema's messages take the place of the layout's own. Errors name the schema's line. */
int sbe_schema_load(struct layout *layout, const char *path, struct error *err);

/* `value` is NULL for a null field. Returns true to end the walk. */
typedef bool sbe_visitor(void *context, const struct binary_field *field, const struct value *value);

/* Visits the fields in wire order: all of them, or only `only`. A group's own value is its count. */
void sbe_walk(const struct layout *layout, const struct message *message, const struct binary_field *only,
              sbe_visitor *visit, void *context);

/*
 * A codec's `entries`. The field stands for its name: every group that has such a field gives the entries in which it
 * is not null, even if there is only one. A copy's `entry` and `time_ns` say where it lies.
 */
size_t sbe_entries(const struct layout *layout, const struct message *message, const struct binary_field *field,
                   struct message *entries);
/* Of a whole message, the first value of that very field. Of an entry, the nearest field of its name. */
bool sbe_read_field(const struct layout *layout, const struct message *message, const struct binary_field *field,
                    struct value *value);
