#include "collector/protocols/fix/fix_frame.h"

#include <ctype.h>

#include "base/memory.h"
#include "collector/protocols/fix/fix_cursor.h"

enum { MAX_BEGIN_BYTES = 16, MAX_LENGTH_DIGITS = 12 };

/* The length of `8=...|9=`. */
static int begin_length(const uint8_t *data, size_t length)
{
    if (LIKELY(length >= 12 && memcmp(data, "8=FIX.4.", 8) == 0 && memcmp(data + 9, "\0019=", 3) == 0))
        return data[8] >= '0' && data[8] <= '9' ? 12 : FRAME_INVALID;
    if (memcmp(data, "8=", length < 2 ? length : 2) != 0)
        return FRAME_INVALID;
    size_t at = 2;
    while (at < length && at < MAX_BEGIN_BYTES && (isalnum(data[at]) || data[at] == '.'))
        at++;
    if (at >= length)
        return FRAME_NEEDS_MORE;
    if (at == 2 || memcmp(data + at, "\0019=", length - at < 3 ? length - at : 3) != 0)
        return FRAME_INVALID;
    return length - at < 3 ? FRAME_NEEDS_MORE : (int)at + 3;
}

/* `8=...|9=n|` occurs nowhere else in FIX, so every frame is convincing. */
int fix_frame(struct codec *codec, const uint8_t *data, size_t length, bool searching)
{
    (void)codec, (void)searching;
    int begin = begin_length(data, length);
    if (begin <= 0)
        return begin;
    size_t at = begin, body = 0;
    for (; at < length && data[at] != FIX_DELIMITER; at++) {
        unsigned digit = data[at] - '0';
        if (digit > 9 || at - begin == MAX_LENGTH_DIGITS)
            return FRAME_INVALID;
        body = body * 10 + digit;
    }
    if (at == length)
        return FRAME_NEEDS_MORE;
    bool standard = fix_is_standard(data);
    size_t whole = at + 1 + body + (standard ? FIX_TRAILER_BYTES : 0);
    if (!body || whole > MAX_UNIT_BYTES)
        return FRAME_INVALID;
    if (whole > length)
        return FRAME_NEEDS_MORE;
    if (standard && (memcmp(data + at + body, "\00110=", 4) != 0 || data[whole - 1] != FIX_DELIMITER))
        return FRAME_INVALID;
    return (int)whole;
}
