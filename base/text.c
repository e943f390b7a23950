#include "base/text.h"

#include <string.h>

/* The length of the well-formed UTF-8 character at `bytes`, or 0. */
static size_t character_length(const uint8_t *bytes, size_t available)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    uint8_t lead = bytes[0];
    if (lead < 0x80)
        return lead != 0;
    size_t length = lead >= 0xF8 ? 0 : lead >= 0xF0 ? 4 : lead >= 0xE0 ? 3 : lead >= 0xC0 ? 2 : 0;
    if (!length || length > available)
        return 0;
    uint32_t code = lead & (0x7FU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xC0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3F);
    }
    bool surrogate = code >= 0xD800 && code <= 0xDFFF;
    return code < smallest[length] || code > 0x10FFFF || surrogate ? 0 : length;
}

static bool is_control(const uint8_t *character)
{
    return character[0] < 0x20 || character[0] == 0x7F || (character[0] == 0xC2 && character[1] < 0xA0);
}

static void append_escaped(struct buffer *out, const uint8_t *bytes, size_t length, bool controls_too)
{
    size_t plain = 0;
    for (size_t at = 0; at < length;) {
        size_t step = character_length(bytes + at, length - at);
        if (step && !(controls_too && is_control(bytes + at))) {
            at += step;
            continue;
        }
        buffer_append(out, bytes + plain, at - plain);
        buffer_printf(out, "\\x%02x", bytes[at]);
        plain = ++at;
    }
    if (length > plain)
        buffer_append(out, bytes + plain, length - plain);
}

void text_append_utf8(struct buffer *out, const void *bytes, size_t length)
{
    append_escaped(out, bytes, length, false);
}

void text_append_printable(struct buffer *out, const void *bytes, size_t length)
{
    append_escaped(out, bytes, length, true);
}

size_t text_from_number(char *out, uint64_t number)
{
    char digits[DECIMAL_BYTES];
    size_t at = sizeof digits;
    do
        digits[--at] = (char)('0' + number % 10);
    while (number /= 10);
    memcpy(out, digits + at, sizeof digits - at);
    return sizeof digits - at;
}

bool text_to_number(const void *bytes, size_t length, uint64_t *number)
{
    const uint8_t *digits = bytes;
    if (length == 0 || length > DECIMAL_BYTES || (digits[0] == '0' && length > 1))
        return false;
    uint64_t sum = 0;
    for (size_t i = 0; i < length; i++) {
        unsigned digit = digits[i] - (unsigned)'0';
        if (digit > 9 || __builtin_mul_overflow(sum, 10, &sum) || __builtin_add_overflow(sum, digit, &sum))
            return false;
    }
    *number = sum;
    return true;
}
