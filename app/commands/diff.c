#include <string.h>
#include <unistd.h>

#include "analyze/calls/diff.h"
#include "analyze/calls/hop_diff.h"
#include "analyze/calls/input.h"
#include "app/commands/command.h"
#include "app/reports/report_text.h"
#include "app/runtime/replay.h"
#include "base/units.h"

struct diff_request {
    size_t counts[SIDES];
    const char *inputs[SIDES][MAX_RUNS_A_SIDE];
    struct input_options options;
    struct threshold threshold;
};

/* One capture's latencies, by path and hop. */
struct capture_hops {
    struct hop_series *series[MAX_PATHS]; /* for each of its hops, and the total */
    uint64_t count;
};

static bool add_runs(struct diff_request *request, enum side side, char *word)
{
    const char *separators = access(word, F_OK) ? "," : "";
    for (char *input; (input = strsep(&word, separators));) {
        if (request->counts[side] == MAX_RUNS_A_SIDE)
            return false;
        request->inputs[side][request->counts[side]++] = input;
    }
    return true;
}

static bool read_sides(struct diff_request *request, char **words, size_t count)
{
    enum side side = BEFORE;
    for (size_t i = 0; i < count; i++) {
        if (count > 2 && side == BEFORE && strcmp(words[i], "vs") == 0)
            side = AFTER;
        else if (!add_runs(request, count == 2 && i ? AFTER : side, words[i]))
            return false;
    }
    return request->counts[BEFORE] && request->counts[AFTER];
}

/* The root that was asked for, or else the one that every profile was saved with. */
static const char *choose_root(const struct compared_profiles *profiles, const char *asked)
{
    const char *saved = profiles->runs[BEFORE][0]->root;
    for (enum side side = BEFORE; side < SIDES; side++)
        for (size_t i = 0; saved && i < profiles->counts[side]; i++)
            if (!profiles->runs[side][i]->root || strcmp(profiles->runs[side][i]->root, saved) != 0)
                saved = NULL;
    return asked ? asked : saved;
}

static int check_root(const struct diff_request *request, const struct compared_profiles *profiles, const char *root,
                      struct error *err)
{
    for (enum side side = BEFORE; root && side < SIDES; side++) {
        for (size_t i = 0; i < profiles->counts[side]; i++) {
            if (profile_check_function(profiles->runs[side][i], root, err))
                return error_prefix(err, "%s", request->inputs[side][i]);
            if (!profile_timed_calls(profiles->runs[side][i], root))
                return error_set(err, "%s: no call of '%s' is complete, so there is nothing to compare",
                                 request->inputs[side][i], root);
        }
    }
    return 0;
}

static cJSON *compare_calls(const struct diff_request *request, struct error *err)
{
    struct compared_profiles profiles = {0};
    struct input_options options = request->options;
    options.root = NULL; /* single invocations are not needed */
    bool failed = false;
    for (enum side side = BEFORE; side < SIDES; side++)
        for (size_t i = 0; i < request->counts[side] && !failed; i++)
            failed =
                !(profiles.runs[side][profiles.counts[side]++] = input_read(request->inputs[side][i], &options, err));
    const char *root = failed ? NULL : choose_root(&profiles, request->options.root);
    cJSON *report =
        failed || check_root(request, &profiles, root, err) ? NULL : diff_profiles(&profiles, root, request->threshold);
    for (enum side side = BEFORE; side < SIDES; side++)
        for (size_t i = 0; i < profiles.counts[side]; i++)
            profile_free((struct profile *)profiles.runs[side][i]);
    return report;
}

static void take_journeys(void *context, const struct journey_batch *batch)
{
    struct capture_hops *hops = context;
    size_t last = batch->path->step_count - 1;
    for (size_t i = 0; i < batch->count; i++) {
        const int64_t *times_ns = journey_times(batch, i);
        for (size_t hop = 0; hop <= last; hop++) {
            size_t from = hop == last ? 0 : hop, to = hop == last ? last : hop + 1;
            if (times_ns[from] == TIME_NONE || times_ns[to] == TIME_NONE || to < batch->journeys[i].first_own_step)
                continue;
            durations_add(hop_series_next(&hops->series[batch->path_index][hop]), times_ns[to] - times_ns[from]);
            hops->count++;
        }
    }
}

static int read_capture(const struct config *config, const char *path, size_t cores, struct capture_hops *hops,
                        struct error *err)
{
    const struct results_sink sink = {hops, take_journeys};
    struct replay *replay = replay_open(config, &(struct replay_options){&path, 1, &sink, 1, cores, true}, err);
    int failure = !replay || replay_run(replay, err);
    replay_free(replay);
    if (!failure && !hops->count)
        return error_set(err, "%s: no hop of the config's paths was measured, so there is nothing to compare", path);
    return failure ? -1 : 0;
}

static cJSON *compare_hops(const struct diff_request *request, const struct config *config, struct error *err)
{
    size_t run_count = request->counts[BEFORE] + request->counts[AFTER];
    struct capture_hops *captures = must_calloc(run_count, sizeof *captures), *next = captures;
    struct compared_path *paths = must_calloc(config->paths.count, sizeof *paths);
    for (size_t run = 0; run < run_count; run++)
        for (size_t path = 0; path < config->paths.count; path++)
            captures[run].series[path] = must_calloc(config->paths.items[path].step_count, sizeof(struct hop_series));
    int failure = 0;
    for (enum side side = BEFORE; side < SIDES; side++) {
        for (size_t i = 0; i < request->counts[side] && !failure; i++, next++) {
            failure = read_capture(config, request->inputs[side][i], request->options.cores, next, err);
            for (size_t path = 0; path < config->paths.count; path++) {
                paths[path].path = &config->paths.items[path];
                paths[path].runs[side][paths[path].counts[side]++] = next->series[path];
            }
        }
    }
    cJSON *report = failure ? NULL : diff_hops(paths, config->paths.count, request->threshold);
    for (size_t run = 0; run < run_count; run++) {
        for (size_t path = 0; path < config->paths.count; path++) {
            for (size_t hop = 0; hop < config->paths.items[path].step_count; hop++)
                hop_series_free(&captures[run].series[path][hop]);
            free(captures[run].series[path]);
        }
    }
    free(captures);
    free(paths);
    return report;
}

static cJSON *compare(const struct diff_request *request, const char *config_path, struct error *err)
{
    if (!config_path)
        return compare_calls(request, err);
    struct config *config = config_load(config_path, err);
    if (!config)
        return NULL;
    cJSON *report = compare_hops(request, config, err);
    config_free(config);
    return report;
}

int command_diff(int argc, char **argv)
{
    struct diff_request request = {.threshold = DEFAULT_THRESHOLD};
    const char *config_path = NULL, *threshold_text = NULL, *rows_text = NULL;
    bool json = false;
    struct command_line line = {
        "diff BEFORE AFTER [OPTION]...\n   or: hopstitch diff BEFORE... vs AFTER... [OPTION]...",
        "Compares traces or saved profiles by call path, and ranks the causes of the difference. With -c, compares\n"
        "captures hop by hop. Give several runs a side, so that drift between runs can be told from a change.\n"
        "Exits with 1 on a regression.",
        (const struct command_option[]){
            {"root", 0, "FUNCTION", "compare one invocation of this function or scope", &request.options.root},
            {"config", 'c', "CONFIG", "compare the hops of this config's paths", &config_path},
            {"threshold", 0, "2%|50ns", "the smallest change that decides the verdict; the default is 1%",
             &threshold_text},
            {"sysroot", 0, "DIR", "look for the traced binaries under this folder", &request.options.sysroot},
            {"symbols", 0, "NM_LISTING", "name functions from the output of nm", &request.options.symbols},
            {"rows", 0, "N", "show at most this many rows of each table; the default is 20", &rows_text},
            {"json", 0, NULL, "print JSON in place of tables", NULL, &json},
            {NULL}}};
    command_line_read(&line, argc, argv);
    struct error err;
    int64_t rows = 20;
    if (!read_sides(&request, line.operands, line.operand_count))
        return command_misused(&line, "name two inputs, or up to %d on each side of the word 'vs'", MAX_RUNS_A_SIDE);
    if (threshold_text && threshold_read(threshold_text, &request.threshold, &err))
        return command_misused(&line, "%s", err.text);
    if (rows_text && (!parse_integer(rows_text, &rows) || rows < 1))
        return command_misused(&line, "--rows must be 1 or more, got '%s'", rows_text);
    if (config_path && request.options.root)
        return command_misused(&line, "--root compares calls and -c compares hops: choose one");

    cJSON *report = compare(&request, config_path, &err);
    if (!report)
        return command_failed(&err);
    if (json)
        print_report_json(report);
    else if (config_path)
        print_hop_diff(report);
    else
        print_call_diff(report, (size_t)rows);
    bool worse = strcmp(cJSON_GetStringValue(cJSON_GetObjectItem(report, "verdict")), "regression") == 0;
    cJSON_Delete(report);
    return worse ? EXIT_GATE_FAILED : EXIT_FINE;
}
