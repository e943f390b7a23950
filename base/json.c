#include "base/json.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"

static cJSON *add(cJSON *parent, const char *key, cJSON *item)
{
    if (key ? cJSON_AddItemToObject(parent, key, item) : cJSON_AddItemToArray(parent, item))
        return item;
    cJSON_Delete(item);
    return NULL;
}

void json_add_integer(cJSON *parent, const char *key, int64_t number)
{
    char digits[24];
    snprintf(digits, sizeof digits, "%" PRId64, number);
    add(parent, key, cJSON_CreateRaw(digits));
}

void json_add_count(cJSON *parent, const char *key, uint64_t count)
{
    char digits[DECIMAL_BYTES + 1] = {0};
    text_from_number(digits, count);
    add(parent, key, cJSON_CreateRaw(digits));
}

void json_add_instant(cJSON *parent, const char *key, int64_t time_ns)
{
    char digits[24];
    snprintf(digits, sizeof digits, "%" PRId64, time_ns);
    add(parent, key, time_ns == TIME_NONE ? cJSON_CreateNull() : cJSON_CreateString(digits));
}

void json_add_text(cJSON *parent, const char *key, const char *text)
{
    if (text)
        json_add_bytes(parent, key, text, strlen(text));
    else
        add(parent, key, cJSON_CreateNull());
}

void json_add_bytes(cJSON *parent, const char *key, const void *bytes, size_t length)
{
    struct buffer safe = {0};
    text_append_utf8(&safe, bytes, length);
    add(parent, key, cJSON_CreateString(buffer_text(&safe)));
    buffer_free(&safe);
}

cJSON *json_add_object(cJSON *parent, const char *key)
{
    return add(parent, key, cJSON_CreateObject());
}

void json_add_maybe_integer(cJSON *parent, const char *key, bool known, int64_t number)
{
    if (known)
        json_add_integer(parent, key, number);
    else
        cJSON_AddNullToObject(parent, key);
}

cJSON *json_add_counters(cJSON *object, struct counter_set set, const void *counters)
{
    for (size_t i = 0; i < set.count; i++)
        json_add_count(object, set.names[i].name, counter_value(counters, i));
    return object;
}
