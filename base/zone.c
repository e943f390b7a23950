/* Reads TZif files, as RFC 8536 describes them. */
#include "base/zone.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/buffer.h"
#include "base/bytes.h"
#include "base/memory.h"

enum { HEADER_BYTES = 44, TYPE_BYTES = 6, MAX_FILE_BYTES = 65536, DAY_S = 86400 };

struct block {
    const uint8_t *times, *type_indices, *types, *end;
    size_t time_count, type_count;
};

static bool read_block(const uint8_t *at, const uint8_t *end, size_t time_bytes, struct block *block)
{
    if (end - at < HEADER_BYTES || memcmp(at, "TZif", 4) != 0 || at[4] < '2')
        return false;
    size_t flags = (size_t)load_be32(at + 20) + load_be32(at + 24), leaps = load_be32(at + 28);
    block->time_count = load_be32(at + 32);
    block->type_count = load_be32(at + 36);
    size_t length = HEADER_BYTES + block->time_count * (time_bytes + 1) + block->type_count * TYPE_BYTES +
                    load_be32(at + 40) + leaps * (time_bytes + 4) + flags;
    if (length > (size_t)(end - at) || !block->type_count)
        return false;
    block->times = at + HEADER_BYTES;
    block->type_indices = block->times + block->time_count * time_bytes;
    block->types = block->type_indices + block->time_count;
    block->end = at + length;
    return true;
}

static bool read_changes(const struct block *block, struct zone *zone)
{
    int32_t offset_s = (int32_t)load_be32(block->types);
    for (size_t i = 0; i < block->time_count; i++) {
        int64_t change_s = (int64_t)load_be64(block->times + 8 * i);
        if (block->type_indices[i] >= block->type_count || zone->change_count == MAX_ZONE_CHANGES)
            return false;
        if (change_s > 0) {
            zone->changes_s[zone->change_count] = change_s;
            zone->offsets_s[zone->change_count++] = offset_s;
        }
        offset_s = (int32_t)load_be32(block->types + TYPE_BYTES * block->type_indices[i]);
    }
    zone->standard_s = offset_s;
    return true;
}

static bool skip(const char **at, char expected)
{
    bool found = **at == expected;
    *at += found;
    return found;
}

static int32_t read_digits(const char **at)
{
    int32_t number = 0;
    for (int i = 0; i < 3 && isdigit((unsigned char)**at); i++)
        number = number * 10 + *(*at)++ - '0';
    return number;
}

/* `EST` or `<+03>` */
static bool skip_abbreviation(const char **at)
{
    const char *start = *at;
    if (skip(at, '<')) {
        *at += strcspn(*at, ">");
        return skip(at, '>');
    }
    while (isalpha((unsigned char)**at))
        ++*at;
    return *at > start;
}

/* [+-]hours[:minutes[:seconds]] */
static int32_t read_time_s(const char **at)
{
    int32_t sign = !skip(at, '+') && skip(at, '-') ? -1 : 1;
    int32_t time_s = 3600 * read_digits(at);
    for (int32_t scale = 60; scale && skip(at, ':'); scale /= 60)
        time_s += scale * read_digits(at);
    return sign * time_s;
}

/* `,M3.2.0` or `,M10.5.0/3` */
static bool read_yearly_change(const char **at, struct yearly_change *change)
{
    if (!skip(at, ',') || !skip(at, 'M'))
        return false;
    change->month = read_digits(at);
    change->week = skip(at, '.') ? read_digits(at) : 0;
    change->weekday = skip(at, '.') ? read_digits(at) : 7;
    change->time_s = skip(at, '/') ? read_time_s(at) : 2 * 3600;
    return change->month >= 1 && change->month <= 12 && change->week >= 1 && change->week <= 5 && change->weekday < 7;
}

/* The rule for the years after the last listed change, such as `EST5EDT,M3.2.0,M11.1.0`. Its offsets count west. */
static bool read_footer(const char *at, struct zone *zone)
{
    if (!skip(&at, '\n'))
        return false;
    if (!skip_abbreviation(&at))
        return *at == '\n';
    zone->standard_s = -read_time_s(&at);
    if (!skip_abbreviation(&at))
        return *at == '\n';
    zone->summer_s = *at == ',' ? zone->standard_s + 3600 : -read_time_s(&at);
    return read_yearly_change(&at, &zone->to_summer) && read_yearly_change(&at, &zone->to_standard) && *at == '\n';
}

static bool read_zone(FILE *file, struct zone *zone)
{
    uint8_t *bytes = must_calloc(MAX_FILE_BYTES + 1, 1);
    const uint8_t *end = bytes + fread(bytes, 1, MAX_FILE_BYTES, file);
    struct block narrow, wide;
    bool understood = read_block(bytes, end, 4, &narrow) && read_block(narrow.end, end, 8, &wide) &&
                      read_changes(&wide, zone) && read_footer((const char *)wide.end, zone);
    free(bytes);
    return understood;
}

int zone_load(const char *name, struct zone *zone, struct error *err)
{
    if (strcmp(name, "UTC") == 0)
        return 0;
    const char *folder = getenv("TZDIR");
    folder = folder && *folder ? folder : "/usr/share/zoneinfo";
    struct buffer path = {0};
    buffer_printf(&path, "%s/%s", folder, name);
    FILE *file = strstr(name, "..") ? NULL : fopen(buffer_text(&path), "re");
    buffer_free(&path);
    bool understood = file && read_zone(file, zone);
    if (file)
        fclose(file);
    if (!understood)
        return error_set(err, "must be a time zone in %s, such as Europe/London, got '%.80s'", folder, name);
    return 0;
}

/* When the change comes in that year, by the local clock. */
static int64_t local_change_s(const struct yearly_change *change, int year)
{
    struct tm first = {.tm_year = year, .tm_mon = change->month - 1, .tm_mday = 1};
    struct tm next = {.tm_year = year, .tm_mon = change->month, .tm_mday = 1};
    int64_t day_s = timegm(&first);
    day_s += DAY_S * ((change->weekday - first.tm_wday + 7) % 7 + 7 * (change->week - 1));
    if (day_s >= timegm(&next)) /* week 5 means the last */
        day_s -= 7 * DAY_S;
    return day_s + change->time_s;
}

static int32_t yearly_offset_s(const struct zone *zone, int64_t second)
{
    struct tm date;
    if (!zone->to_summer.month || !gmtime_r(&(time_t){second + zone->standard_s}, &date))
        return zone->standard_s;
    int64_t begin_s = local_change_s(&zone->to_summer, date.tm_year) - zone->standard_s;
    int64_t end_s = local_change_s(&zone->to_standard, date.tm_year) - zone->summer_s;
    bool summer = begin_s < end_s ? second >= begin_s && second < end_s : second >= begin_s || second < end_s;
    return summer ? zone->summer_s : zone->standard_s;
}

int32_t zone_offset_s(const struct zone *zone, int64_t second)
{
    size_t low = 0, high = zone->change_count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (zone->changes_s[middle] <= second)
            low = middle + 1;
        else
            high = middle;
    }
    return low < zone->change_count ? zone->offsets_s[low] : yearly_offset_s(zone, second);
}
