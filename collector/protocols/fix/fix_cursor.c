#include "collector/protocols/fix/fix_cursor.h"

#include <string.h>

#include "base/bytes.h"
#include "base/clock.h"
#include "base/memory.h"
#include "collector/protocols/fix/fix_tags.h"

/* Moves past `tag=` and returns the tag, or returns 0. */
static inline uint32_t read_tag(const uint8_t **at, const uint8_t *end)
{
    const uint8_t *digit = *at, *last = end - digit > MAX_FIX_TAG_DIGITS ? digit + MAX_FIX_TAG_DIGITS : end - 1;
    uint32_t tag = 0;
    for (unsigned value; (value = *digit - '0') <= 9 && digit < last; digit++)
        tag = tag * 10 + value;
    if (*digit != '=' || **at == '0' || !tag)
        return 0;
    *at = digit + 1;
    return tag;
}

/* Most values are too short to be worth a call. */
static inline const uint8_t *find_delimiter(const uint8_t *at, size_t left)
{
    const uint64_t ones = UINT64_C(0x0101010101010101);
    uint64_t others = left >= 8 ? load_le64(at) ^ ones * FIX_DELIMITER : UINT64_MAX;
    uint64_t found = (others - ones) & ~others & ones << 7;
    return found ? at + __builtin_ctzll(found) / 8 : memchr(at, FIX_DELIMITER, left);
}

bool fix_cursor_next(struct fix_cursor *cursor, struct fix_field *field)
{
    for (const uint8_t *start, *value; (start = value = cursor->at) < cursor->end;) {
        uint32_t tag = read_tag(&value, cursor->end);
        size_t left = cursor->end - value;
        bool is_data = UNLIKELY(tag == cursor->data_tag) && tag && cursor->data_length < left &&
                       value[cursor->data_length] == FIX_DELIMITER;
        const uint8_t *stop = is_data ? value + cursor->data_length : find_delimiter(value, left);
        if (!stop)
            return false;
        cursor->at = stop + 1;
        cursor->data_tag = fix_data_tag_after(tag);
        if (UNLIKELY(cursor->data_tag) && !fix_read_number(value, stop - value, &cursor->data_length))
            cursor->data_tag = 0;
        *field = (struct fix_field){tag, value, stop - value, start};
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
