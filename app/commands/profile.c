#include <string.h>

#include "analyze/calls/exports.h"
#include "analyze/calls/input.h"
#include "analyze/calls/profile_file.h"
#include "analyze/calls/report.h"
#include "app/commands/command.h"
#include "app/reports/report_text.h"
#include "base/log.h"
#include "base/units.h"

struct profile_request {
    const char *input, *output, *folded, *chrome, *callers_of;
    struct input_options options;
    int64_t rows;
    bool json, in_pairs;
};

static bool is_standard_output(const char *path)
{
    return path && strcmp(path, "-") == 0;
}

static int check_not_input(const char *path, const char *input, struct error *err)
{
    if (command_would_overwrite(path, input))
        return error_set(err, "%s is the input, and would be overwritten", path);
    return 0;
}

static FILE *open_export(const char *path, struct error *err)
{
    FILE *out = is_standard_output(path) ? stdout : fopen(path, "we");
    if (!out)
        error_set(err, "cannot write %s: %m", path);
    return out;
}

static int close_export(FILE *out, const char *path, struct error *err)
{
    bool failed = ferror(out);
    return out != stdout && (fclose(out) || failed) ? error_set(err, "cannot write %s: %m", path) : 0;
}

static struct profile *read_into_chrome_trace(const struct profile_request *request, struct error *err)
{
    struct chrome_trace trace = {open_export(request->chrome, err), .in_pairs = request->in_pairs};
    if (!trace.out)
        return NULL;
    struct input_options options = request->options;
    options.watcher = chrome_trace_watcher(&trace);
    options.names = &trace.names;
    struct profile *profile = input_read(request->input, &options, err);
    if (profile && input_is_saved_profile(request->input)) {
        log_warning("a saved profile holds only its root's slowest and typical invocations; export the trace itself "
                    "for every call");
        chrome_trace_add_examples(&trace, profile);
    }
    if (profile && trace.has_equal_times && !trace.in_pairs)
        log_warning("many of this trace's calls share a time, so a viewer may nest them wrongly; add --pairs");
    chrome_trace_finish(&trace);
    struct error closing;
    if (!close_export(trace.out, request->chrome, profile ? err : &closing))
        return profile;
    profile_free(profile);
    return NULL;
}

static int write_folded(const struct profile *profile, const char *root, const char *path, struct error *err)
{
    FILE *out = open_export(path, err);
    if (!out)
        return -1;
    export_folded(profile, root, out);
    return close_export(out, path, err);
}

static int present(const struct profile *profile, const struct profile_request *request, struct error *err)
{
    const char *root = request->options.root ? request->options.root : profile->root;
    /* Saved first: decoding may have taken long, and a mistaken name should not waste that. */
    if ((request->output && profile_save(profile, request->output, err)) ||
        (root && profile_check_function(profile, root, err)) ||
        (request->callers_of && profile_check_function(profile, request->callers_of, err)) ||
        (request->folded && write_folded(profile, root, request->folded, err)))
        return -1;
    if (is_standard_output(request->folded) || is_standard_output(request->chrome))
        return 0;
    cJSON *report = profile_report(profile, root, request->callers_of);
    if (request->json)
        print_report_json(report);
    else
        print_profile(report, request->callers_of, (size_t)request->rows);
    cJSON_Delete(report);
    return 0;
}

int command_profile(int argc, char **argv)
{
    struct profile_request request = {.rows = 40};
    const char *rows_text = NULL, *cores_text = NULL;
    struct command_line line = {
        "profile INPUT [OPTION]...",
        "Counts and times every call of a trace, by call path. INPUT is a capture of tap datagrams, a perf.data with\n"
        "Intel PT, the branch text of 'perf script', a folder with LTTng function events, or a saved profile.",
        (const struct command_option[]){
            {"root", 0, "FUNCTION", "report for each invocation of this function or scope", &request.options.root},
            {"callers", 0, "FUNCTION", "show who calls this function", &request.callers_of},
            {"sysroot", 0, "DIR", "look for the traced binaries under this folder", &request.options.sysroot},
            {"symbols", 0, "NM_LISTING", "name functions from the output of nm", &request.options.symbols},
            {"output", 'o', "PROFILE", "save a compact profile, which 'profile' and 'diff' read at once",
             &request.output},
            {"folded", 0, "FILE", "write folded stacks, for flame graphs; '-' is standard output", &request.folded},
            {"chrome", 0, "FILE", "write every call as Chrome trace JSON, for Perfetto", &request.chrome},
            {"pairs", 0, NULL, "with --chrome, a start and an end for each call, which nest even at equal times", NULL,
             &request.in_pairs},
            {"rows", 0, "N", "show at most this many rows of each table; the default is 40", &rows_text},
            {"cores", 0, "N", "decode on at most this many", &cores_text},
            {"json", 0, NULL, "print JSON, with every row, in place of tables", NULL, &request.json},
            {NULL}}};
    command_line_read(&line, argc, argv);
    int64_t cores = 0;
    if (line.operand_count != 1)
        return command_misused(&line, "name one trace or profile");
    if (rows_text && (!parse_integer(rows_text, &request.rows) || request.rows < 1))
        return command_misused(&line, "--rows must be 1 or more, got '%s'", rows_text);
    if (cores_text && (!parse_integer(cores_text, &cores) || cores < 1))
        return command_misused(&line, "--cores must be 1 or more, got '%s'", cores_text);
    if (is_standard_output(request.folded) + is_standard_output(request.chrome) + request.json > 1)
        return command_misused(&line, "only one result can go to standard output");
    if (request.in_pairs && !request.chrome)
        return command_misused(&line, "--pairs needs --chrome");
    request.input = line.operands[0];
    request.options.cores = (size_t)cores;

    struct error err;
    if (check_not_input(request.output, request.input, &err) || check_not_input(request.folded, request.input, &err) ||
        check_not_input(request.chrome, request.input, &err))
        return command_failed(&err);
    struct profile *profile =
        request.chrome ? read_into_chrome_trace(&request, &err) : input_read(request.input, &request.options, &err);
    int failure = !profile || present(profile, &request, &err);
    profile_free(profile);
    return failure ? command_failed(&err) : EXIT_FINE;
}
