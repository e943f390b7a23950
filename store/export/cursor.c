#include "store/export/cursor.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"

static const char letters[] = {[EXPORT_JOURNEYS] = 'j', [EXPORT_ORDERS] = 'o'};

int export_cursor_read(const char *text, enum export_kind kind, struct export_cursor *cursor, struct error *err)
{
    int64_t version = 0;
    int64_t *const parts[] = {&version,        &cursor->arrival, &cursor->stamp, &cursor->known,
                              &cursor->second, &cursor->key,     &cursor->n};
    bool sound = text[0] == letters[EXPORT_JOURNEYS] || text[0] == letters[EXPORT_ORDERS];
    const char *at = text;
    for (size_t i = 0; sound && i < COUNT_OF(parts); i++) {
        const size_t digits = strspn(++at, "0123456789abcdef");
        sound = digits && digits <= 16 && at[digits] == (i + 1 < COUNT_OF(parts) ? '.' : '\0');
        *parts[i] = (int64_t)strtoull(at, NULL, 16);
        at += digits;
    }
    if (version > CURSOR_VERSION && version < 16)
        return error_set(err, "the cursor is of a newer release; upgrade hopstitch");
    if (!sound || version != CURSOR_VERSION || cursor->arrival < 1 || cursor->known < cursor->arrival ||
        cursor->second < 0 || cursor->second > TIME_LIMIT / NS_PER_S)
        return error_set(err, "that is no cursor; give the `cursor` of the last row that you handled, or 'start'");
    if (text[0] != letters[kind])
        return error_set(err, "the cursor is of an export of %s", kind == EXPORT_ORDERS ? "journeys" : "orders");
    return 0;
}

void export_cursor_prefix(const struct export_cursor *cursor, enum export_kind kind, char text[CURSOR_BYTES])
{
    snprintf(text, CURSOR_BYTES, "%c%x.%" PRIx64 ".%" PRIx64 ".%" PRIx64, letters[kind], CURSOR_VERSION,
             (uint64_t)cursor->arrival, (uint64_t)cursor->stamp, (uint64_t)cursor->known);
}
