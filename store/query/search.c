#include "store/query/search.h"

#include <string.h>

#include "base/memory.h"
#include "base/text.h"

int search_add_condition(cJSON *fields, const char *condition, struct error *err)
{
    const char *equals = strchr(condition, '=');
    if (!equals || equals == condition)
        return error_set(err, "a condition must be FIELD=VALUE, not '%.64s'", condition);
    struct buffer name = {0};
    text_append_utf8(&name, condition, equals - condition);
    const int result = cJSON_GetObjectItemCaseSensitive(fields, buffer_text(&name))
                           ? error_set(err, "%.64s is given twice; search for one value at a time", buffer_text(&name))
                           : 0;
    json_add_text(fields, buffer_text(&name), equals + 1);
    buffer_free(&name);
    return result;
}

const char *search_gap_meaning(const char *cause)
{
    static const char *const meanings[][2] = {
        {"keep", "its `keep` did not store every journey"},
        {"fields", "its journeys were stored without one of these fields"},
        {"retention", "retention has dropped journeys"},
        {"dropped", "some journeys never reached the database"},
        {"unfinished", "journeys may still be open, or on their way to the database"},
    };
    for (size_t i = 0; i < COUNT_OF(meanings); i++)
        if (strcmp(cause, meanings[i][0]) == 0)
            return meanings[i][1];
    return cause;
}
