#include "base/json_text.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "base/value.h"

static bool is_plain(const uint8_t *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if (bytes[i] < ' ' || bytes[i] > '~' || bytes[i] == '"' || bytes[i] == '\\')
            return false;
    return true;
}

static void append_escaped(struct buffer *out, const void *bytes, size_t length)
{
    struct buffer valid = {0};
    text_append_utf8(&valid, bytes, length);
    for (size_t i = 0; i < valid.length; i++) {
        uint8_t byte = valid.data[i];
        if (byte == '"' || byte == '\\')
            buffer_printf(out, "\\%c", byte);
        else if (byte < ' ' || byte == 0x7F)
            buffer_printf(out, "\\u%04x", byte);
        else
            *buffer_extend(out, 1) = byte;
    }
    buffer_free(&valid);
}

void json_append_string(struct buffer *out, const void *bytes, size_t length)
{
    buffer_append(out, "\"", 1);
    (is_plain(bytes, length) ? buffer_append : append_escaped)(out, bytes, length);
    buffer_append(out, "\"", 1);
}

void json_append_real(struct buffer *out, double real)
{
    char scratch[VALUE_SCRATCH_BYTES];
    size_t length;
    const char *text = value_spell(&(struct value){VALUE_REAL, .real = real}, scratch, &length);
    if (!isfinite(real))
        buffer_printf(out, "null");
    else
        buffer_printf(out, "%.*s%s", (int)length, text,
                      memchr(text, '.', length) || memchr(text, 'e', length) ? "" : ".0");
}

/* Where the next number outside a string begins, or `end`. */
static const char *find_number(const char *at, const char *end, size_t *length)
{
    for (bool in_string = false; at < end && (in_string || (*at != '-' && !isdigit((uint8_t)*at))); at++) {
        in_string ^= *at == '"';
        at += *at == '\\' && at + 1 < end;
    }
    for (*length = 0; at + *length < end && at[*length] && strchr("0123456789+-.eE", at[*length]);)
        ++*length;
    return at;
}

void json_append_quoting_numbers(struct buffer *out, const char *json, size_t length)
{
    for (const char *end = json + length; json < end;) {
        size_t digits;
        const char *number = find_number(json, end, &digits);
        buffer_append(out, json, number - json);
        if (digits)
            json_append_string(out, number, digits);
        json = number + digits;
    }
}

/* NOLINTNEXTLINE(misc-no-recursion): cJSON limits the depth. */
static void keep_digits(cJSON *item, const char **at, const char *end)
{
    if (cJSON_IsNumber(item)) {
        size_t length;
        const char *number = find_number(*at, end, &length);
        item->valuestring = strndup(number, length);
        *at = number + length;
    }
    for (cJSON *child = item->child; child; child = child->next)
        keep_digits(child, at, end);
}

cJSON *json_parse_exactly(const char *json, size_t length)
{
    if (!length || memchr(json, '\0', length))
        return NULL;
    struct buffer terminated = {0};
    buffer_append(&terminated, json, length);
    cJSON *root = cJSON_ParseWithOpts(buffer_text(&terminated), NULL, true);
    buffer_free(&terminated);
    if (root)
        keep_digits(root, &json, json + length);
    return root;
}
