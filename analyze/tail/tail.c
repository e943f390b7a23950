#include "analyze/tail/tail.h"

#include "analyze/tail/report.h"
#include "base/memory.h"

struct tail_analysis {
    size_t count;
    struct tail_path paths[];
};

/* Beyond this many, paths share the room that this many would have. */
enum { PATHS_WITH_FULL_ROOM = 32 };

static void init_path(struct tail_path *path, const struct path_settings *settings, size_t limit)
{
    path->settings = settings;
    for (size_t step = 0; step < settings->step_count; step++)
        EACH_STREAM(stream, &settings->steps[step].match.streams)
            stream_set_add(&path->streams, stream);
    tail_sample_init(&path->sample, settings, limit);
    for (size_t i = 0; i < TAIL_INCIDENT_KINDS; i++)
        path->incidents[i].limit = limit;
}

struct tail_analysis *tail_analysis_create(const struct path_list *paths)
{
    struct tail_analysis *analysis = must_calloc(1, sizeof *analysis + paths->count * sizeof(struct tail_path));
    analysis->count = paths->count;
    size_t limit = SAMPLE_ROWS;
    while (limit * paths->count > (size_t)SAMPLE_ROWS * PATHS_WITH_FULL_ROOM)
        limit /= 2;
    for (size_t i = 0; i < paths->count; i++)
        init_path(&analysis->paths[i], &paths->items[i], limit);
    return analysis;
}

static void free_path(struct tail_path *path)
{
    tail_sample_free(&path->sample);
    for (size_t i = 0; i < TAIL_INCIDENT_KINDS; i++)
        free(path->incidents[i].items);
}

void tail_analysis_free(struct tail_analysis *analysis)
{
    for (size_t i = 0; analysis && i < analysis->count; i++)
        free_path(&analysis->paths[i]);
    free(analysis);
}

static void take_journeys(void *context, const struct journey_batch *batch)
{
    struct tail_analysis *analysis = context;
    tail_sample_add(&analysis->paths[batch->path_index].sample, batch);
}

static void take_incident(void *context, const struct incident *incident)
{
    struct tail_analysis *analysis = context;
    for (size_t kind = 0; kind < TAIL_INCIDENT_KINDS; kind++)
        for (size_t i = 0; incident->kind == tail_incident_kind(kind) && i < analysis->count; i++)
            if (incident->stream == EVERY_STREAM || stream_set_has(&analysis->paths[i].streams, incident->stream))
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
