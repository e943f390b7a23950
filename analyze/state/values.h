/* An attribute's value, and a field as a provider sees it. */
#pragma once

#define HOPSTITCH_PROVIDER_HOST
#include "analyze/state/hopstitch_provider.h"
#include "collector/traces/trace_event.h"

static inline struct hopstitch_value natural_value(const struct trace_field *field)
{
    const struct value *value = &field->value;
    if (value->kind == VALUE_TEXT)
        return (struct hopstitch_value){field->nested ? HOPSTITCH_JSON : HOPSTITCH_TEXT, .text = value->text.bytes,
                                        .length = value->text.length};
    if (value->kind == VALUE_REAL)
        return hopstitch_real(value->real);
    bool is_large = value->kind == VALUE_UNSIGNED && value->signed_number < 0;
    if (!value->decimals)
        return (struct hopstitch_value){is_large ? HOPSTITCH_LARGE : HOPSTITCH_INTEGER, value->signed_number};
    double scale = 1;
    for (uint32_t i = 0; i < value->decimals; i++)
        scale *= 10;
    return hopstitch_real((is_large ? (double)value->number : (double)value->signed_number) / scale);
}

/* NaN unless it is a number. */
static inline double value_as_real(const struct hopstitch_value *value)
{
    switch (value->kind) {
    case HOPSTITCH_INTEGER:
        return (double)value->integer;
    case HOPSTITCH_LARGE:
        return (double)(uint64_t)value->integer;
    case HOPSTITCH_REAL:
        return value->real;
    default:
        return __builtin_nan("");
    }
}
