#include "base/value.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

/* The fewest digits that read back as the same number. */
static size_t spell_real(double real, char *out)
{
    int length = 0;
    for (int digits = 15; digits <= 17; digits++) {
        length = snprintf(out, VALUE_SCRATCH_BYTES, "%.*g", digits, real);
        if (strtod(out, NULL) == real)
            break;
    }
    return length;
}

static size_t spell_fixed(uint64_t magnitude, size_t decimals, char *out)
{
    if (!decimals)
        return text_from_number(out, magnitude);
    uint64_t scale = 1;
    for (size_t i = 0; i < decimals; i++)
        scale *= 10;
    size_t point = text_from_number(out, magnitude / scale);
    out[point] = '.';
    for (size_t i = decimals; i > 0; i--, magnitude /= 10)
        out[point + i] = (char)('0' + magnitude % 10);
    return point + 1 + decimals;
}

const char *value_spell(const struct value *value, char scratch[VALUE_SCRATCH_BYTES], size_t *length)
{
    if (value->kind == VALUE_TEXT) {
        *length = value->text.length;
        return value->text.bytes;
    }
    if (value->kind == VALUE_REAL) {
        *length = spell_real(value->real, scratch);
        return scratch;
    }
    bool negative = value->kind == VALUE_SIGNED && value->signed_number < 0;
    scratch[0] = '-';
    *length = negative + spell_fixed(negative ? -value->number : value->number, value->decimals, scratch + negative);
    return scratch;
}
