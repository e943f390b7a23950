#include "analyze/tail/tail.h"

#include "analyze/tail/report.h"
#include "base/memory.h"

struct tail_analysis {
    size_t count;
    struct tail_path paths[];
};

struct tail_analysis *tail_analysis_create(const struct path_list *paths)
{
    struct tail_analysis *analysis = must_calloc(1, sizeof *analysis + paths->count * sizeof(struct tail_path));
    analysis->count = paths->count;
    for (size_t i = 0; i < paths->count; i++) {
        analysis->paths[i].settings = &paths->items[i];
        tail_sample_init(&analysis->paths[i].sample, paths->items[i].step_count - 1);
    }
    return analysis;
}

static void free_path(struct tail_path *path)
{
    tail_sample_free(&path->sample);
    for (size_t i = 0; i < TAIL_INCIDENT_KINDS; i++)
        free(path->incidents[i].items);
    for (size_t group = 0; group < TAIL_GROUPS; group++)
        for (size_t i = 0; i < path->settings->dimension_count; i++)
            free(path->groups[group].values[i]);
}

void tail_analysis_free(struct tail_analysis *analysis)
{
    for (size_t i = 0; analysis && i < analysis->count; i++)
        free_path(&analysis->paths[i]);
    free(analysis);
}

static void learn_group(struct tail_path *path, const struct group_table *groups, uint16_t group)
{
    path->groups[group].known = true;
    for (size_t i = 0; i < path->settings->dimension_count; i++) {
        const char *value = group_value(groups, group, i);
        path->groups[group].values[i] = value ? must_strdup(value) : NULL;
    }
}

static void take_journeys(void *context, const struct journey_batch *batch)
{
    struct tail_analysis *analysis = context;
    struct tail_path *path = &analysis->paths[batch->path_index];
    const struct journey *journeys = batch->journeys;
    for (size_t i = 0, count = batch->count; i < count; i++) {
        if (LIKELY(journeys[i].status > STATUS_PARTIAL))
            continue;
        uint16_t group = journeys[i].group;
        if (UNLIKELY(!path->groups[group].known))
            learn_group(path, batch->groups, group);
        tail_sample_add(&path->sample, journey_times(batch, i), group);
    }
}

static bool uses_stream(const struct path_settings *path, size_t stream)
{
    for (size_t i = 0; i < path->step_count; i++)
        if (path->steps[i].match.stream == stream)
            return true;
    return stream == EVERY_STREAM;
}

static void take_incident(void *context, const struct incident *incident)
{
    struct tail_analysis *analysis = context;
    for (size_t kind = 0; kind < TAIL_INCIDENT_KINDS; kind++)
        for (size_t i = 0; incident->kind == tail_incident_kind(kind) && i < analysis->count; i++)
            if (uses_stream(analysis->paths[i].settings, incident->stream))
                spans_add(&analysis->paths[i].incidents[kind], incident->begin_ns, incident->end_ns);
}

struct results_sink tail_analysis_sink(struct tail_analysis *analysis)
{
    return (struct results_sink){.context = analysis, .journeys = take_journeys, .incident = take_incident};
}

cJSON *tail_analysis_json(struct tail_analysis *analysis, size_t path_index)
{
    struct tail_path *path = &analysis->paths[path_index];
    for (size_t i = 0; i < TAIL_INCIDENT_KINDS; i++)
        spans_settle(&path->incidents[i]);
    return tail_report(path);
}
