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

/* The code of a well-formed character if it is unprintable, else 0. */
static uint32_t control_code(const uint8_t *character, size_t length)
{
    uint32_t code = length == 1 ? character[0] : character[0] & (0x7FU >> length);
    for (size_t i = 1; i < length; i++)
        code = code << 6 | (character[i] & 0x3F);
    bool is_direction_mark = code == 0x061C || code == 0x200E || code == 0x200F;
    /* The line and paragraph separators, embeddings and overrides; then the isolates. */
    bool changes_layout = (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
    return code < 0x20 || (code >= 0x7F && code < 0xA0) || is_direction_mark || changes_layout ? code : 0;
}

enum kept_controls { KEEP_ALL, KEEP_LINES, KEEP_NONE };

/* A carriage return alone would let what follows overwrite the line. */
static bool is_tab_or_line_end(const uint8_t *bytes, size_t available)
{
    return bytes[0] == '\t' || bytes[0] == '\n' || (bytes[0] == '\r' && available > 1 && bytes[1] == '\n');
}

static void append_escaped(struct buffer *out, const uint8_t *bytes, size_t length, enum kept_controls kept)
{
    size_t plain = 0;
    for (size_t at = 0; at < length;) {
        size_t step = character_length(bytes + at, length - at);
        if (step && (kept == KEEP_ALL || !control_code(bytes + at, step) ||
                     (kept == KEEP_LINES && is_tab_or_line_end(bytes + at, length - at)))) {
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
    append_escaped(out, bytes, length, KEEP_ALL);
}

void text_append_printable(struct buffer *out, const void *bytes, size_t length)
{
    append_escaped(out, bytes, length, KEEP_NONE);
}

void text_append_printable_lines(struct buffer *out, const void *bytes, size_t length)
{
    append_escaped(out, bytes, length, KEEP_LINES);
}

static bool starts_a_formula(const char *text)
{
    bool negative_number = text[0] == '-' && text[1] && !text[1 + strspn(text + 1, "0123456789")];
    char first = text[strspn(text, " ")];
    return first && strchr("=+-@\t\r\n", first) && !negative_number;
}

void text_append_csv_cell(struct buffer *out, const char *text)
{
    /* Semicolons and tabs part the cells in some locales. */
    bool formula = starts_a_formula(text), quoted = formula || strpbrk(text, "\",;\t\r\n");
    buffer_append(out, "\"'", quoted + formula);
    while (*text) {
        size_t length = strcspn(text, "\"");
        text_append_printable_lines(out, text, length);
        buffer_append(out, "\"\"", text[length] ? 2 : 0);
        text += length + (text[length] != '\0');
    }
    buffer_append(out, "\"", quoted);
}

void text_append_printable_json(struct buffer *out, const void *json, size_t length)
{
    const uint8_t *bytes = json;
    size_t plain = 0;
    for (size_t at = 0; at < length; at++) {
        size_t step = bytes[at] < 0x7F ? 0 : character_length(bytes + at, length - at);
        uint32_t code = step ? control_code(bytes + at, step) : 0;
        if (!code)
            continue;
        buffer_append(out, bytes + plain, at - plain);
        buffer_printf(out, "\\u%04x", code);
        plain = at + step;
    }
    if (length > plain)
        buffer_append(out, bytes + plain, length - plain);
}

void text_write_json(FILE *out, const void *json, size_t length)
{
    struct buffer printable = {0};
    text_append_printable_json(&printable, json, length);
    fwrite(buffer_text(&printable), 1, printable.length, out);
    buffer_free(&printable);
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
