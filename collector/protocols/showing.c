#include "collector/protocols/showing.h"

#include <stdio.h>
#include <string.h>
#include <xxhash.h>

void field_shower_add(struct field_shower *shower, const char *name, const struct value *value)
{
    uint64_t hash = XXH3_64bits(name, strlen(name));
    size_t i = 0;
    while (i < shower->name_count && shower->counts[i].hash != hash)
        i++;
    if (i == MAX_NAME_COUNTS)
        return;
    if (i == shower->name_count)
        shower->counts[shower->name_count++] = (struct name_count){hash, 0};
    uint32_t occurrence = ++shower->counts[i].count;
    if (!value)
        return;
    char numbered[TYPE_NAME_BYTES];
    if (occurrence > 1)
        snprintf(numbered, sizeof numbered, "%.200s[%u]", name, occurrence);
    shower->visit(shower->context, occurrence > 1 ? numbered : name, value);
}
