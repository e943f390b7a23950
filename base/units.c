#include "base/units.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"

struct unit {
    const char *name;
    int64_t scale;
};

static const struct unit duration_units[] = {
    {"ns", 1},         {"us", NS_PER_US}, {"µs", NS_PER_US},    {"\u03BCs", NS_PER_US}, /* the Greek letter, which looks
                                                                                           the same */
    {"ms", NS_PER_MS}, {"s", NS_PER_S},   {"m", 60 * NS_PER_S}, {"h", 3600 * NS_PER_S}, {"d", 86400 * NS_PER_S}, {0},
};

static const struct unit size_units[] = {
    {"B", 1},
    {"kB", 1000},
    {"MB", 1000000},
    {"GB", 1000000000},
    {"TB", 1000000000000},
    {"KiB", 1 << 10},
    {"MiB", 1 << 20},
    {"GiB", 1 << 30},
    {"TiB", INT64_C(1) << 40},
    {"KB", 1000},
    {0},
};

static bool parse_with_unit(const char *text, const struct unit *units, int64_t *result)
{
    bool negative = *text == '-';
    text += negative || *text == '+';
    if (!isdigit((unsigned char)*text))
        return false;
    __int128 digits = 0, divisor = 1;
    bool in_fraction = false;
    for (int count = 0; isdigit((unsigned char)*text) || (*text == '.' && !in_fraction); text++) {
        if (*text == '.') {
            in_fraction = true;
            continue;
        }
        if (++count > 20)
            return false;
        digits = digits * 10 + (*text - '0');
        divisor *= in_fraction ? 10 : 1;
    }
    text += *text == ' ';
    while (units->name && strcmp(units->name, text) != 0)
        units++;
    __int128 scaled = digits * units->scale;
    if (!units->name || scaled % divisor || scaled / divisor > INT64_MAX)
        return false;
    *result = (int64_t)(negative ? -scaled / divisor : scaled / divisor);
    return true;
}

bool parse_duration(const char *text, int64_t *duration_ns)
{
    return parse_with_unit(text, duration_units, duration_ns);
}

bool parse_size(const char *text, int64_t *bytes)
{
    return *text != '-' && parse_with_unit(text, size_units, bytes);
}

bool parse_decimal(const char *text, int decimals, const char *suffix, int64_t *result)
{
    const char *start = text;
    int64_t number = 0;
    while (isdigit((unsigned char)*text) && text - start < 9)
        number = number * 10 + *text++ - '0';
    if (text == start)
        return false;
    bool fraction = text[0] == '.' && isdigit((unsigned char)text[1]);
    text += fraction;
    for (int i = 0; i < decimals; i++)
        number = number * 10 + (fraction && isdigit((unsigned char)*text) ? *text++ - '0' : 0);
    *result = number;
    return strcmp(text, suffix) == 0;
}

bool parse_percentile(const char *text, uint32_t *parts_per_million)
{
    int64_t parts = 0;
    text = strcmp(text, "p999") == 0 ? "p99.9" : text; /* as the summary spells it */
    bool valid = text[0] == 'p' && parse_decimal(text + 1, 4, "", &parts) && parts > 0 && parts < 1000000;
    *parts_per_million = valid ? (uint32_t)parts : 0;
    return valid;
}

bool parse_integer(const char *text, int64_t *number)
{
    bool negative = *text == '-';
    uint64_t magnitude;
    if (!text_to_number(text + negative, strlen(text + negative), &magnitude) || magnitude > INT64_MAX)
        return false;
    *number = negative ? -(int64_t)magnitude : (int64_t)magnitude;
    return true;
}

struct short_text format_duration(int64_t duration_ns)
{
    static const char *const names[] = {"ns", "us", "ms", "s"};
    uint64_t magnitude = duration_ns < 0 ? -(uint64_t)duration_ns : (uint64_t)duration_ns;
    uint64_t scale = 1;
    int unit = 0;
    for (; unit < 3 && magnitude >= scale * 1000; unit++)
        scale *= 1000;
    struct short_text out;
    int length = snprintf(out.text, sizeof out.text, "%s%" PRIu64 ".%0*" PRIu64, duration_ns < 0 ? "-" : "",
                          magnitude / scale, 3 * unit, magnitude % scale);
    while (out.text[length - 1] == '0')
        length--;
    length -= out.text[length - 1] == '.';
    snprintf(out.text + length, sizeof out.text - length, "%s", names[unit]);
    return out;
}

struct short_text format_size(int64_t bytes)
{
    const struct unit *unit = size_units;
    while (unit < size_units + 4 && bytes >= unit[1].scale)
        unit++;
    struct short_text out;
    snprintf(out.text, sizeof out.text, "%.*f%s", bytes % unit->scale != 0, (double)bytes / (double)unit->scale,
             unit->name);
    return out;
}

struct short_text format_instant(int64_t time_ns)
{
    time_t seconds = time_ns / NS_PER_S - (time_ns % NS_PER_S < 0);
    struct tm parts;
    struct short_text out;
    size_t length = strftime(out.text, sizeof out.text, "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &parts));
    snprintf(out.text + length, sizeof out.text - length, ".%09" PRId64 "Z",
             (time_ns % NS_PER_S + NS_PER_S) % NS_PER_S);
    return out;
}
