/*
 * Shows what the perf.data reader sees, before any call tree.
 *
 *     inspect events FILE CORES    a line per event: thread, kind, instructions, time, address, function
 *     inspect records FILE         a line per fact
 *     inspect walker FILE          a line per slice: whether the walker gives the block decoder's result
 */
#include <inttypes.h>
#include <string.h>

#include "collector/traces/perf/flow.h"

static void print_events(void *names, const struct traced_thread *thread, const struct call_event *events, size_t count)
{
    static const char *const kinds[] = {
        [CALL_ENTER] = "enter", [CALL_RETURN] = "return", [CALL_TAIL] = "tail", [CALL_LAND] = "land",
        [CALL_PAUSE] = "pause", [CALL_RESUME] = "resume", [CALL_GAP] = "gap",
    };
    for (const struct call_event *event = events; event < events + count; event++)
        printf("%u %s %" PRIu64 " %" PRId64 " %" PRIu64 " %s\n", thread->tid, kinds[event->kind], event->instructions,
               event->time_ns, event->address, function_names_get(names, event->function));
}

static int show_events(const char *path, size_t cores, struct error *err)
{
    struct function_names *names = function_names_create();
    struct trace_request request = {.path = path, .cores = cores, .names = names, .sink = {print_events, names}};
    struct trace_facts facts = {0};
    int result = perf_data_read_calls(&request, &facts, err);
    function_names_free(names);
    return result;
}

static void print_stream(const struct recording *recording, const struct trace_stream *stream)
{
    struct slicer slicer = {recording, stream};
    struct slice slice = {0};
    struct sync_point point;
    uint64_t bytes = 0, points = 0;
    for (size_t i = 0; i < stream->pieces.count; i++)
        bytes += stream->pieces.items[i].size;
    while (slicer_next(&slicer, &slice))
        for (size_t at = 0; sync_point_find(&slice.bytes, at, &point) && point.start < slice.boundary.start;
             at = point.end)
            points++;
    printf("stream %u %" PRIu64 " %" PRIu64 "\n", stream->cpu, bytes, points);
    slice_free(&slice);
    buffer_free(&slicer.ahead);
}

static void print_recording(const struct recording *recording)
{
    const struct pt_setup *setup = &recording->setup;
    char id[BUILD_ID_TEXT_BYTES];
    printf("setup %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %u %u %u\n", setup->config, setup->time_shift,
           setup->time_mult, setup->time_zero, setup->tsc_per_ctc_numerator, setup->tsc_per_ctc_denominator,
           setup->nominal_ratio);
    printf("cpu %u,%u,%u\n", setup->family, setup->model, setup->stepping);
    for (size_t type = 0; type < COUNTED_RECORD_TYPES; type++)
        if (recording->records[type])
            printf("records %zu %" PRIu64 "\n", type, recording->records[type]);
    for (size_t i = 0; i < recording->builds.count; i++)
        printf("build %s %s\n", recording->builds.items[i].path, build_id_text(&recording->builds.items[i].id, id));
    for (size_t i = 0; i < recording->happenings.count; i++) {
        const struct happening *happening = &recording->happenings.items[i];
        if (happening->kind == MAPPED)
            printf("mapping %" PRIx64 " %" PRIx64 " %" PRIx64 " %s\n", happening->file->start, happening->file->size,
                   happening->file->offset, happening->file->path);
    }
    for (size_t i = 0; i < recording->streams.count; i++)
        print_stream(recording, &recording->streams.items[i]);
}

static int show_records(const char *path, struct error *err)
{
    struct recording recording;
    int result = recording_open(&recording, path, err);
    if (!result)
        print_recording(&recording);
    recording_close(&recording);
    return result;
}

static bool same_events(const struct call_event *a, const struct call_event *b)
{
    return a->kind == b->kind && a->time_ns == b->time_ns && a->instructions == b->instructions &&
           a->address == b->address && a->function == b->function;
}

static bool same_results(const struct slice *a, const struct slice *b)
{
    bool same = a->events.count == b->events.count && a->stretches.count == b->stretches.count &&
                a->counts.instructions == b->counts.instructions && a->counts.overflows == b->counts.overflows &&
                a->counts.errors == b->counts.errors;
    for (size_t i = 0; same && i < a->events.count; i++)
        same = same_events(&a->events.items[i], &b->events.items[i]);
    for (size_t i = 0; same && i < a->stretches.count; i++)
        same = memcmp(&a->stretches.items[i], &b->stretches.items[i], sizeof(struct stretch)) == 0;
    return same;
}

static void compare_decoders(const struct recording *recording, const struct trace_stream *stream,
                             const struct perf_history *history, struct code *code)
{
    struct slicer slicers[] = {{recording, stream}, {recording, stream}};
    struct slice quick = {0}, thorough = {0};
    while (slicer_next(&slicers[0], &quick) && slicer_next(&slicers[1], &thorough)) {
        bool walked = flow_decode_quickly(&quick, &recording->setup, history, code);
        flow_decode_thoroughly(&thorough, &recording->setup, history, code);
        puts(!walked ? "declined" : same_results(&quick, &thorough) ? "same" : "different");
    }
    slice_free(&quick);
    slice_free(&thorough);
    buffer_free(&slicers[0].ahead);
    buffer_free(&slicers[1].ahead);
}

static int show_walker(const char *path, struct error *err)
{
    static struct code code;
    struct trace_request request = {.names = function_names_create()};
    struct recording recording = {0};
    struct perf_history history = {0};
    struct mapped_binaries binaries;
    int result = mapped_binaries_init(&binaries, &recording, &request, err) || recording_open(&recording, path, err) ||
                 perf_history_build(&history, &recording, &binaries, err);
    code.binaries = &binaries;
    for (size_t i = 0; !result && i < recording.streams.count; i++)
        compare_decoders(&recording, &recording.streams.items[i], &history, &code);
    code_free(&code);
    perf_history_free(&history);
    mapped_binaries_free(&binaries);
    recording_close(&recording);
    function_names_free(request.names);
    return result;
}

int main(int argc, char **argv)
{
    struct error err = {"usage: inspect events FILE CORES | inspect records FILE | inspect walker FILE"};
    if (argc == 4 && strcmp(argv[1], "events") == 0 && !show_events(argv[2], strtoul(argv[3], NULL, 10), &err))
        return 0;
    if (argc == 3 && strcmp(argv[1], "records") == 0 && !show_records(argv[2], &err))
        return 0;
    if (argc == 3 && strcmp(argv[1], "walker") == 0 && !show_walker(argv[2], &err))
        return 0;
    fprintf(stderr, "%s\n", err.text);
    return 2;
}
