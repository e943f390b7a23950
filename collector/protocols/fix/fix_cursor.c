#include "collector/protocols/fix/fix_cursor.h"

#include <string.h>

#include "base/clock.h"
#include "collector/protocols/fix/fix_tags.h"

/* Moves past `tag=` and returns the tag, or returns 0. */
static uint32_t read_tag(const uint8_t **at, const uint8_t *end)
{
    uint32_t tag = 0;
    const uint8_t *digit = *at;
    for (; digit < end && *digit >= '0' && *digit <= '9' && tag <= MAX_FIX_TAG; digit++)
        tag = tag * 10 + (*digit - '0');
    if (digit == end || *digit != '=' || **at == '0' || tag > MAX_FIX_TAG || !tag)
        return 0;
    *at = digit + 1;
    return tag;
}

bool fix_cursor_next(struct fix_cursor *cursor, struct fix_field *field)
{
    while (cursor->at < cursor->end) {
        uint32_t tag = read_tag(&cursor->at, cursor->end);
        const uint8_t *value = cursor->at;
        size_t left = cursor->end - value;
        bool is_data =
            tag && tag == cursor->data_tag && cursor->data_length < left && value[cursor->data_length] == FIX_DELIMITER;
        const uint8_t *stop = is_data ? value + cursor->data_length : memchr(value, FIX_DELIMITER, left);
        if (!stop)
            return false;
        cursor->at = stop + 1;
        cursor->data_tag = fix_data_tag_after(tag);
        if (cursor->data_tag && !fix_read_number(value, stop - value, &cursor->data_length))
            cursor->data_tag = 0;
        *field = (struct fix_field){tag, value, stop - value};
        if (tag)
            return true;
    }
    return false;
}

bool fix_read_timestamp(const uint8_t *text, size_t length, int64_t *time_ns)
{
    enum { WHOLE_BYTES = 17 };
    uint64_t date, hour, minute, second, fraction = 0;
    if (length < WHOLE_BYTES || text[8] != '-' || text[11] != ':' || text[14] != ':' ||
        !fix_read_number(text, 8, &date) || !fix_read_number(text + 9, 2, &hour) ||
        !fix_read_number(text + 12, 2, &minute) || !fix_read_number(text + 15, 2, &second))
        return false;
    if (length > WHOLE_BYTES) {
        size_t digits = length - WHOLE_BYTES - 1 < 9 ? length - WHOLE_BYTES - 1 : 9;
        if (text[WHOLE_BYTES] != '.' || !fix_read_number(text + WHOLE_BYTES + 1, digits, &fraction))
            return false;
        for (; digits < 9; digits++)
            fraction *= 10;
    }
    uint64_t year = date / 10000, month = date / 100 % 100, day = date % 100;
    if (year < 1970 || year > 2115 || month - 1 > 11 || day - 1 > 30 || hour > 23 || minute > 59 || second > 60)
        return false;
    year -= month < 3; /* years that start in March have their leap day last */
    uint64_t days = year * 365 + year / 4 - year / 100 + year / 400 + ((month + 9) % 12 * 153 + 2) / 5 + day - 719469;
    *time_ns = (int64_t)((((days * 24 + hour) * 60 + minute) * 60 + second) * NS_PER_S + fraction);
    return true;
}
