#include "base/period_text.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"

enum { DAY_S = 86400, FEWEST_NS_DIGITS = 16 };

struct written {
    bool has_date, has_time, has_offset;
    int64_t day, second, fraction_ns, offset_s; /* `second` is within the day */
};

static int64_t offset_at(const struct zone *zone, int64_t second)
{
    struct tm local = {0};
    if (zone)
        return zone_offset_s(zone, second);
    localtime_r(&(time_t){second}, &local);
    return local.tm_gmtoff;
}

static bool skip(const char **at, const char *any_of)
{
    const bool found = **at && strchr(any_of, **at);
    *at += found;
    return found;
}

static bool read_number(const char **at, int fewest_digits, int most_digits, int most, int *number)
{
    int digits = 0;
    for (*number = 0; digits < most_digits && isdigit((unsigned char)**at); digits++)
        *number = *number * 10 + *(*at)++ - '0';
    return digits >= fewest_digits && *number <= most;
}

static bool read_date(const char **at, struct written *written)
{
    int year, month, day;
    if (!read_number(at, 4, 4, 2115, &year) || year < 1970 || !skip(at, "-") || !read_number(at, 2, 2, 12, &month) ||
        !skip(at, "-") || !read_number(at, 2, 2, 31, &day))
        return false;
    struct tm date = {.tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day};
    written->day = timegm(&date) / DAY_S;
    return written->has_date = date.tm_mon == month - 1;
}

static bool read_time(const char **at, struct written *written)
{
    int hour, minute, second = 0;
    if (!read_number(at, 1, 2, 24, &hour) || !skip(at, ":") || !read_number(at, 2, 2, 59, &minute))
        return false;
    if (skip(at, ":")) {
        if (!read_number(at, 2, 2, 59, &second))
            return false;
        const bool has_fraction = skip(at, ".");
        for (int64_t unit_ns = NS_PER_S / 10; has_fraction && unit_ns && isdigit((unsigned char)**at); unit_ns /= 10)
            written->fraction_ns += (*(*at)++ - '0') * unit_ns;
    }
    written->second = hour * 3600 + minute * 60 + second;
    return written->has_time = written->second <= DAY_S;
}

static bool read_offset(const char *at, struct written *written)
{
    const int sign = *at == '-' ? -1 : 1;
    int hours = 0, minutes = 0;
    written->has_offset = *at;
    if (skip(&at, "+-")) {
        if (!read_number(&at, 2, 2, 23, &hours) || ((skip(&at, ":") || *at) && !read_number(&at, 2, 2, 59, &minutes)))
            return false;
    } else {
        skip(&at, "Zz");
    }
    written->offset_s = sign * (hours * 3600L + minutes * 60L);
    return !*at;
}

static int read_written(const char *name, const char *text, struct written *written, struct error *err)
{
    int64_t time_ns;
    if (!text)
        return 0;
    if (strlen(text) >= FEWEST_NS_DIGITS && parse_integer(text, &time_ns) && time_ns >= 0 && time_ns < TIME_LIMIT) {
        *written = (struct written){
            true, true, true, time_ns / NS_PER_S / DAY_S, time_ns / NS_PER_S % DAY_S, time_ns % NS_PER_S};
        return 0;
    }
    const char *at = text;
    if (!read_date(&at, written))
        at = text;
    if (written->has_date && !*at)
        return 0;
    if ((!written->has_date || skip(&at, "Tt ")) && read_time(&at, written) && read_offset(at, written))
        return 0;
    return error_set(err,
                     "--%s must be like 09:30, 09:30:00.25, 2026-05-28, '2026-05-28 09:30' or 2026-05-28T08:30:00Z, "
                     "or UTC nanoseconds, not '%.64s'",
                     name, text);
}

/* A local time that comes twice, as summer time ends, is taken so that the period has both. */
static int64_t instant_of(const struct written *written, const struct zone *zone, bool is_end)
{
    const int64_t local_s = written->day * DAY_S + written->second;
    int64_t offset_s = written->offset_s;
    if (!written->has_offset) {
        const int64_t before_s = offset_at(zone, local_s - DAY_S), after_s = offset_at(zone, local_s + DAY_S);
        const bool before_fits = offset_at(zone, local_s - before_s) == before_s;
        offset_s = offset_at(zone, local_s - after_s) == after_s && (is_end || !before_fits) ? after_s : before_s;
    }
    return (local_s - offset_s) * NS_PER_S + written->fraction_ns;
}

static int64_t day_of(int64_t time_ns, const struct written *written, const struct zone *zone)
{
    const int64_t second = time_ns / NS_PER_S;
    return (second + (written->has_offset ? written->offset_s : offset_at(zone, second))) / DAY_S;
}

int period_text_read(const struct period_text *text, int64_t *from_ns, int64_t *to_ns, struct error *err)
{
    const struct zone *zone = text->zone;
    struct written from = {0}, to = {0};
    if (read_written("from", text->from, &from, err) || read_written("to", text->to, &to, err))
        return -1;
    const int64_t anchor_ns = from.has_date ? instant_of(&from, zone, false)
                              : to.has_date ? instant_of(&to, zone, true)
                                            : text->usual_day_ns;
    from.day = from.has_date ? from.day : day_of(anchor_ns, &from, zone);
    to.day = to.has_date ? to.day + !to.has_time : day_of(anchor_ns, &to, zone);
    if (text->from && text->to && instant_of(&to, zone, true) < instant_of(&from, zone, false)) {
        to.day += from.has_date && !to.has_date;
        from.day -= !from.has_date;
    }
    *from_ns = text->from ? max_ns(instant_of(&from, zone, false), 0) : 0;
    *to_ns = text->to ? instant_of(&to, zone, true) : TIME_LIMIT;
    return *to_ns > *from_ns ? 0 : error_set(err, "--to must be after --from");
}

struct short_text format_local_instant(int64_t time_ns, const struct zone *zone)
{
    const int offset_s = (int)offset_at(zone, time_ns / NS_PER_S);
    struct short_text out;
    struct tm local;
    const size_t length =
        strftime(out.text, sizeof out.text, "%F %T", gmtime_r(&(time_t){time_ns / NS_PER_S + offset_s}, &local));
    snprintf(out.text + length, sizeof out.text - length, ".%09d%c%02d:%02d", (int)(time_ns % NS_PER_S),
             offset_s < 0 ? '-' : '+', abs(offset_s) / 3600 % 100, abs(offset_s) / 60 % 60);
    return out;
}
