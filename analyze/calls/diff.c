#include "analyze/calls/diff.h"

#include <math.h>
#include <string.h>

#include "analyze/calls/changes.h"
#include "analyze/calls/report.h"

enum { MAX_LISTED = 200 };

static const char *const cause_names[] = {"new_calls",         "extra_calls",        "fewer_calls", "removed_calls",
                                          "more_instructions", "fewer_instructions", "slower",      "faster"};
static const char *const side_names[SIDES] = {"before", "after"};

static void add_rounded(cJSON *object, const char *key, double number, double parts)
{
    cJSON_AddNumberToObject(object, key, round(number * parts) / parts + 0.0);
}

void difference_add_to_json(cJSON *object, struct difference difference)
{
    add_rounded(object, "before_ns", difference.before, 10);
    add_rounded(object, "after_ns", difference.after, 10);
    add_rounded(object, "delta_ns", difference_delta(difference), 10);
    add_rounded(object, "low_ns", difference_delta(difference) - difference.margin, 10);
    add_rounded(object, "high_ns", difference_delta(difference) + difference.margin, 10);
}

static const char *path_name(const struct path_table *table, uint32_t path)
{
    return function_names_get(table->names, table->paths.nodes.items[path].function);
}

static void add_counts(const struct path_table *table, const struct path_summary *summary, cJSON *row)
{
    add_rounded(row, "calls_before", summary->rates[BEFORE], 1e4);
    add_rounded(row, "calls_after", summary->rates[AFTER], 1e4);
    if (table->has_instructions) {
        add_rounded(row, "self_instructions_before", summary->instructions[BEFORE], 10);
        add_rounded(row, "self_instructions_after", summary->instructions[AFTER], 10);
    }
}

/* However little is known of what a call takes, more of them cannot take less. */
static void keep_sign(cJSON *row, enum cause cause)
{
    bool more = cause == NEW_CALLS || cause == EXTRA_CALLS, fewer = cause == FEWER_CALLS || cause == REMOVED_CALLS;
    cJSON *bound = cJSON_GetObjectItem(row, more ? "low_ns" : "high_ns");
    if ((more && bound->valuedouble < 0) || (fewer && bound->valuedouble > 0))
        cJSON_SetNumberHelper(bound, 0);
}

/* Returns how many there are, listed or not. */
static size_t add_changes(const struct path_table *table, const struct changes *changes, bool real, cJSON *list)
{
    size_t count = 0;
    for (size_t i = 0; i < changes->list.count; i++) {
        const struct change *change = &changes->list.items[i];
        if (change->real != real || count++ >= MAX_LISTED)
            continue;
        uint32_t steps[MAX_PATH_DEPTH + 1], depth = 0;
        for (uint32_t path = change->path; path; path = table->paths.nodes.items[path].parent)
            steps[depth++] = path;
        cJSON *row = json_add_object(list, NULL), *names = cJSON_AddArrayToObject(row, "path");
        while (depth)
            json_add_text(names, NULL, path_name(table, steps[--depth]));
        json_add_text(row, "cause", cause_names[change->cause]);
        difference_add_to_json(row, change->cost);
        if (real)
            keep_sign(row, change->cause);
        add_counts(table, &changes->paths[change->path], row);
    }
    return count;
}

struct function_change {
    uint32_t function, paths;
    struct path_summary sums;
    double total_ns[SIDES];
};

static int largest_first(const void *a, const void *b)
{
    const struct function_change *first = a, *second = b;
    double excess = fabs(second->sums.self_ns[AFTER] - second->sums.self_ns[BEFORE]) -
                    fabs(first->sums.self_ns[AFTER] - first->sums.self_ns[BEFORE]);
    return excess != 0 ? (excess > 0 ? 1 : -1)
                       : (first->function > second->function) - (first->function < second->function);
}

static bool is_recursive(const struct path_table *table, uint32_t path)
{
    const struct call_node *nodes = table->paths.nodes.items;
    for (uint32_t above = nodes[path].parent; above; above = nodes[above].parent)
        if (nodes[above].function == nodes[path].function)
            return true;
    return false;
}

static struct function_change *sum_by_function(const struct path_table *table, const struct changes *changes)
{
    struct function_change *functions = must_calloc(function_names_count(table->names), sizeof *functions);
    double(*beneath_ns)[SIDES] = must_calloc(table->paths.nodes.count, sizeof *beneath_ns);
    for (uint32_t path = (uint32_t)table->paths.nodes.count - 1; path > 0; path--) {
        const struct call_node *node = &table->paths.nodes.items[path];
        const struct path_summary *summary = &changes->paths[path];
        struct function_change *function = &functions[node->function];
        function->function = node->function;
        function->paths++;
        for (enum side side = BEFORE; side < SIDES; side++) {
            beneath_ns[path][side] += summary->self_ns[side];
            beneath_ns[node->parent][side] += beneath_ns[path][side];
            function->sums.rates[side] += summary->rates[side];
            function->sums.instructions[side] += summary->instructions[side];
            function->sums.self_ns[side] += summary->self_ns[side];
            function->total_ns[side] += is_recursive(table, path) ? 0 : beneath_ns[path][side];
        }
        function->sums.real_delta_ns += summary->real_delta_ns;
        function->sums.margin_ns += summary->margin_ns;
    }
    free(beneath_ns);
    return functions;
}

/* Returns how many there are, listed or not. */
static size_t add_functions(const struct path_table *table, const struct changes *changes, cJSON *list)
{
    size_t count = function_names_count(table->names);
    struct function_change *functions = sum_by_function(table, changes);
    qsort(functions, count, sizeof *functions, largest_first);
    size_t called = 0;
    for (size_t i = 0; i < count; i++) {
        const struct function_change *function = &functions[i];
        if (!function->paths || called++ >= MAX_LISTED)
            continue;
        cJSON *row = json_add_object(list, NULL);
        json_add_text(row, "name", function_names_get(table->names, function->function));
        json_add_integer(row, "paths", function->paths);
        difference_add_to_json(row, (struct difference){function->sums.self_ns[BEFORE], function->sums.self_ns[AFTER],
                                                        function->sums.margin_ns});
        add_rounded(row, "total_delta_ns", function->total_ns[AFTER] - function->total_ns[BEFORE], 10);
        add_counts(table, &function->sums, row);
        cJSON_AddBoolToObject(row, "significant", function->sums.real_delta_ns != 0);
    }
    free(functions);
    return called;
}

/* NOLINTNEXTLINE(misc-no-recursion): no path is deeper than MAX_PATH_DEPTH */
static void add_tree(const struct path_table *table, const struct changes *changes, uint32_t parent, int depth,
                     cJSON *list)
{
    EACH_CHILD(path, &table->paths, parent) {
        const struct path_summary *summary = &changes->paths[path];
        cJSON *row = json_add_object(list, NULL);
        json_add_integer(row, "depth", depth);
        json_add_text(row, "name", path_name(table, path));
        add_rounded(row, "self_before_ns", summary->self_ns[BEFORE], 100);
        add_rounded(row, "self_after_ns", summary->self_ns[AFTER], 100);
        add_counts(table, summary, row);
        cJSON_AddBoolToObject(row, "significant", summary->real_delta_ns != 0);
        add_tree(table, changes, path, depth + 1, list);
    }
}

static void add_side(const struct path_table *table, const struct compared_profiles *profiles, enum side side,
                     cJSON *report)
{
    double invocations = 0;
    for (size_t run = 0; run < table->run_count; run++)
        invocations += table->runs[run].side == side ? table->runs[run].invocations : 0;
    const struct profile *first = profiles->runs[side][0];
    cJSON *object = json_add_object(report, side_names[side]);
    json_add_count(object, "runs", profiles->counts[side]);
    json_add_integer(object, "invocations", (int64_t)invocations);
    json_add_text(object, "input", first->facts.input);
    json_add_text(object, "build", first->facts.build[0] ? first->facts.build : NULL);
}

static void add_trace_notes(const struct compared_profiles *profiles, cJSON *notes)
{
    int64_t gaps = 0, resolution_ns = 0;
    bool probed = false, mixed = false, unnamed = false;
    for (enum side side = BEFORE; side < SIDES; side++) {
        for (size_t i = 0; i < profiles->counts[side]; i++) {
            const struct profile *profile = profiles->runs[side][i];
            gaps += profile->totals.gaps;
            resolution_ns = profile->facts.resolution_ns > resolution_ns ? profile->facts.resolution_ns : resolution_ns;
            probed |= profile->totals.probed_events > 0;
            mixed |= strcmp(profile->facts.input, profiles->runs[BEFORE][0]->facts.input) != 0;
            if (profile->facts.missing_binary.text[0] && !unnamed)
                note_add(notes, "Functions without names cannot be matched between builds: %s.",
                         profile->facts.missing_binary.text);
            unnamed |= profile->facts.missing_binary.text[0];
        }
    }
    note_add(notes, "The clock moves in steps of %lldns.%s", (long long)resolution_ns,
             probed ? " The probes' own cost was measured and has been taken out." : "");
    if (gaps)
        note_add(notes, "Gaps in the traces: %lld. Calls that touch one are kept out of the timings.", (long long)gaps);
    if (mixed)
        note_add(notes, "The runs were traced in different ways, which see different calls.");
}

static void add_notes(const struct path_table *table, const struct changes *changes, const char *root, cJSON *notes)
{
    if (!path_table_shows_drift(table))
        note_add(notes,
                 "One run a side cannot show drift between runs. The verdict rests on call%s counts, and on the noise "
                 "that the unchanged paths show: a path's time has to move by %.0f%%. Give several runs a side for a "
                 "finer one.",
                 table->has_instructions ? " and instruction" : "", 100 * changes->noise);
    if (!table->same_work)
        note_add(
            notes,
            "The runs had different inputs, so calls that only some invocations make must differ by more than chance.");
    if (fabs(table->drift) >= 0.005)
        note_add(notes, "Most paths are %.1f%% %s afterwards. %s", 100 * fabs(table->drift),
                 table->drift > 0 ? "slower" : "faster",
                 table->evenly_changed ? "That is more than runs differ, so it counts."
                                       : "That cannot be told from drift, and has been taken out of the times.");
    if (changes->has_hidden_work)
        note_add(
            notes,
            "Some of the calls that differ are too short to time beside the probes. Each is priced halfway between "
            "what it measured and the %.0fns that a probe can hide.",
            table->probe_ns);
    if (!root)
        note_add(notes, "Without a root, whole traces are compared, so both must do the same work.");
}

static void note_left_out(cJSON *notes, const char *what, size_t count)
{
    if (count > MAX_LISTED)
        note_add(notes, "%s left out, past the first %d: %zu.", what, MAX_LISTED, count - MAX_LISTED);
}

cJSON *diff_profiles(const struct compared_profiles *profiles, const char *root, struct threshold threshold)
{
    struct path_table *table = must_calloc(1, sizeof *table);
    struct changes changes;
    path_table_build(table, profiles, root);
    changes_find(&changes, table);

    cJSON *report = cJSON_CreateObject();
    json_add_text(report, "verdict", threshold_verdict(threshold, changes.total.before, changes.verdict_ns));
    json_add_text(report, "root", root);
    add_side(table, profiles, BEFORE, report);
    add_side(table, profiles, AFTER, report);
    cJSON_AddNumberToObject(report, "confidence", 1 - COMPARISON_RISK);
    add_rounded(report, "threshold_ns", threshold.ns + threshold.share * changes.total.before, 10);
    add_rounded(report, "significant_ns", changes.verdict_ns, 10);
    add_rounded(report, "drift", table->drift, 1e4);
    difference_add_to_json(json_add_object(report, "total"), changes.total);
    cJSON *notes = cJSON_AddArrayToObject(report, "notes");
    add_notes(table, &changes, root, notes);
    add_trace_notes(profiles, notes);
    note_left_out(notes, "Changes", add_changes(table, &changes, true, cJSON_AddArrayToObject(report, "changes")));
    note_left_out(notes, "Differences within the noise",
                  add_changes(table, &changes, false, cJSON_AddArrayToObject(report, "within_noise")));
    note_left_out(notes, "Functions", add_functions(table, &changes, cJSON_AddArrayToObject(report, "functions")));
    add_tree(table, &changes, table->paths.top, 0, cJSON_AddArrayToObject(report, "tree"));
    changes_free(&changes);
    path_table_free(table);
    free(table);
    return report;
}
