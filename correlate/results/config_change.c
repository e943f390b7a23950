#include "correlate/results/config_change.h"

#include <string.h>

/* Whether a journey of one can be read as a journey of the other. */
static bool have_same_shape(const struct path_settings *a, const struct path_settings *b)
{
    if (strcmp(a->name, b->name) != 0 || a->step_count != b->step_count || a->dimension_count != b->dimension_count)
        return false;
    for (size_t i = 0; i < a->step_count; i++)
        if (strcmp(a->steps[i].name, b->steps[i].name) != 0 || a->id_at_step[i] != b->id_at_step[i])
            return false;
    for (size_t i = 0; i < a->dimension_count; i++)
        if (strcmp(a->dimensions[i], b->dimensions[i]) != 0)
            return false;
    return true;
}

static int find_stream(const struct stream_list *streams, const char *name)
{
    for (size_t i = 0; i < streams->count; i++)
        if (strcmp(streams->items[i].name, name) == 0)
            return (int)i;
    return NOT_KEPT;
}

static int find_path(const struct path_list *paths, const struct path_settings *old)
{
    for (size_t i = 0; i < paths->count; i++)
        if (have_same_shape(&paths->items[i], old))
            return (int)i;
    return NOT_KEPT;
}

void config_change_match(struct config_change *change)
{
    for (size_t i = 0; i < change->old_streams->count; i++)
        change->stream_index[i] = find_stream(change->streams, change->old_streams->items[i].name);
    for (size_t i = 0; i < change->old_paths->count; i++)
        change->path_index[i] = find_path(change->paths, &change->old_paths->items[i]);
}

bool config_change_move_incident(const struct config_change *change, struct incident *incident)
{
    if (incident->stream == EVERY_STREAM)
        return true;
    if (change->stream_index[incident->stream] == NOT_KEPT)
        return false;
    const struct stream_settings *old = &change->old_streams->items[incident->stream];
    incident->stream = (uint16_t)change->stream_index[incident->stream];
    const struct stream_settings *stream = &change->streams->items[incident->stream];
    if (!old->has_lines || incident->line == EVERY_LINE) {
        incident->line = EVERY_LINE;
        return true;
    }
    const char *name = old->lines[incident->line].name;
    for (incident->line = 0; stream->has_lines && incident->line < stream->line_count; incident->line++)
        if (strcmp(stream->lines[incident->line].name, name) == 0)
            return true;
    return false;
}
