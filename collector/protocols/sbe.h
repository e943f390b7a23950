/* Simple Binary Encoding: a schema as a layout, and the walk through a message's groups. */
#pragma once

#include "collector/protocols/layout.h"

/* The schema's messages take the place of the layout's own. Errors name the schema's line. */
int sbe_schema_load(struct layout *layout, const char *path, struct error *err);

/* `value` is NULL for a null field. Returns true to end the walk. */
typedef bool sbe_visitor(void *context, const struct binary_field *field, const struct value *value);

/* Visits the fields in wire order: all of them, or only `only`. A group's own value is its count. */
void sbe_walk(const struct layout *layout, const struct message *message, const struct binary_field *only,
              sbe_visitor *visit, void *context);
