/* What the codecs share for showing fields. */
#pragma once

#include "collector/protocols/codec.h"

/* `*value = value_text(...)` goes by way of the stack, where a wide load then stalls on two narrow stores. */
static inline void value_set_text(struct value *value, const void *bytes, size_t length)
{
    value->kind = VALUE_TEXT;
    value->decimals = 0;
    value->text.bytes = bytes;
    value->text.length = length;
}

static inline struct value value_masked(void)
{
    return value_text("********", 8);
}

enum { MAX_NAME_COUNTS = 1024 };

/* Gives each field of a message its own name: `Price`, then `Price[2]`. */
struct field_shower {
    field_visitor *visit;
    void *context;
    size_t name_count;
    struct name_count {
        uint64_t hash;
        uint32_t count;
    } counts[MAX_NAME_COUNTS];
};

static inline void field_shower_start(struct field_shower *shower, field_visitor *visit, void *context)
{
    shower->visit = visit;
    shower->context = context;
    shower->name_count = 0;
}

/* A NULL `value` is counted and not shown. Past MAX_NAME_COUNTS different names, new ones are left out. */
void field_shower_add(struct field_shower *shower, const char *name, const struct value *value);
