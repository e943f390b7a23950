#include "analyze/alerts/schedule.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "base/settings.h"

enum { DAY_S = 86400, EVERY_DAY = 0x7F, THURSDAY = 4 };

/* `09:30`, in seconds; or -1. */
static int32_t parse_time_of_day(const char *text)
{
    for (int i = 0; i < 5; i++)
        if (i == 2 ? text[i] != ':' : !isdigit((unsigned char)text[i]))
            return -1;
    int32_t hours = (text[0] - '0') * 10 + text[1] - '0', minutes = (text[3] - '0') * 10 + text[4] - '0';
    int32_t time_s = hours * 3600 + minutes * 60;
    return minutes < 60 && time_s <= DAY_S ? time_s : -1;
}

static int read_span(const struct node *node, struct schedule *schedule, struct error *err)
{
    bool shaped = strlen(node->text) == strlen("09:30-16:00") && node->text[5] == '-';
    int32_t begin_s = shaped ? parse_time_of_day(node->text) : -1;
    int32_t end_s = shaped ? parse_time_of_day(node->text + 6) : -1;
    if (begin_s < 0 || begin_s == DAY_S || end_s < 0 || begin_s == end_s)
        return node_error(node, err, "must be two different times of day, such as 09:30-16:00, got '%.80s'",
                          node->text);
    schedule->spans[schedule->span_count].begin_s = begin_s;
    schedule->spans[schedule->span_count++].end_s = end_s > begin_s ? end_s : end_s + DAY_S;
    return 0;
}

static int parse_day(const char *text)
{
    static const char *const names[] = {"sun", "mon", "tue", "wed", "thu", "fri", "sat"};
    for (int day = 0; day < 7; day++)
        if (strncasecmp(text, names[day], 3) == 0)
            return day;
    return -1;
}

static int read_days(const struct node *node, struct schedule *schedule, struct error *err)
{
    size_t length = strlen(node->text);
    int first = parse_day(node->text);
    int last = length == 3 ? first : length == 7 && node->text[3] == '-' ? parse_day(node->text + 4) : -1;
    if (first < 0 || last < 0)
        return node_error(node, err,
                          "must be one of mon, tue, wed, thu, fri, sat, sun, or a range such as mon-fri, got '%.80s'",
                          node->text);
    for (int day = first; day != last; day = (day + 1) % 7)
        schedule->days |= 1U << day;
    schedule->days |= 1U << last;
    return 0;
}

int schedule_read(const struct node *map, struct schedule *schedule, struct error *err)
{
    struct keys {
        const struct node *hours, *days;
        const char *zone;
    } keys = {.zone = "UTC"};
    static const struct setting table[] = {
        {.key = "hours",
         .type = SETTING_TEXTS,
         .offset = offsetof(struct keys, hours),
         .min = 1,
         .max = MAX_HOUR_SPANS},
        {.key = "days", .type = SETTING_TEXTS, .offset = offsetof(struct keys, days), .min = 1, .max = 7},
        {.key = "zone", .type = SETTING_TEXT, .offset = offsetof(struct keys, zone)},
        {0},
    };
    if (!map)
        return 0;
    if (settings_read(map, table, &keys, err))
        return -1;
    if (!keys.hours && !keys.days)
        return node_error(map, err, "the key 'hours' or 'days' is required");
    for (size_t i = 0; i < node_item_count(keys.hours); i++)
        if (read_span(node_item(keys.hours, i), schedule, err))
            return -1;
    for (size_t i = 0; i < node_item_count(keys.days); i++)
        if (read_days(node_item(keys.days, i), schedule, err))
            return -1;
    if (!keys.hours)
        schedule->spans[schedule->span_count++].end_s = DAY_S;
    if (!keys.days)
        schedule->days = EVERY_DAY;
    struct error cause;
    return zone_load(keys.zone, &schedule->zone, &cause) ? node_error(node_get(map, "zone"), err, "%s", cause.text) : 0;
}

bool schedule_is_active(const struct schedule *schedule, int64_t second)
{
    if (!schedule->span_count)
        return true;
    /* 1970 began on a Thursday. The added week keeps its first local hours positive. */
    int64_t local_s = second + zone_offset_s(&schedule->zone, second) + (THURSDAY + 7) * DAY_S;
    for (int days_ago = 0; days_ago < 2; days_ago++) {
        int64_t time_s = local_s % DAY_S + days_ago * DAY_S;
        if (!(schedule->days >> (local_s / DAY_S - days_ago) % 7 & 1))
            continue;
        for (size_t i = 0; i < schedule->span_count; i++)
            if (time_s >= schedule->spans[i].begin_s && time_s < schedule->spans[i].end_s)
                return true;
    }
    return false;
}
