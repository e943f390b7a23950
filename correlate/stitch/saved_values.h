/* Which of a path's values a snapshot has. Its dimensions are the same, but its `fields` may have changed since. */
#pragma once

#include "base/snapshot.h"
#include "correlate/stitch/path_settings.h"

struct saved_values {
    size_t count;
    int places[MAX_PATH_VALUES]; /* of each among the path's values now, or -1 */
};

static inline struct saved_values saved_values_carry(const struct path_settings *path, struct snapshot *snapshot)
{
    struct saved_values saved = {path->dimension_count +
                                 snapshot_bounded(snapshot, path->field_count, MAX_PATH_FIELDS)};
    for (size_t i = 0; i < saved.count; i++) {
        saved.places[i] = (int)i;
        if (i < path->dimension_count)
            continue;
        struct buffer name = {0};
        if (!snapshot->is_loading)
            buffer_printf(&name, "%s", path_value_name(path, i));
        snapshot_buffer(snapshot, &name);
        const int field = path_find_field(path, buffer_text(&name));
        saved.places[i] = field < 0 ? -1 : (int)path->dimension_count + field;
        buffer_free(&name);
    }
    return saved;
}
