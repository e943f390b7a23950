#include "analyze/calls/report.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/units.h"

enum { CALLS_TO_JUDGE_PROBES = 100 };

/* One function, over all of its paths. */
struct function_sums {
    uint32_t function;
    uint32_t open; /* how often it is on the path being walked */
    struct call_sums sums;
    struct durations durations;
};

struct reporter {
    const struct profile *profile;
    struct call_tree tree;
    int64_t *weights; /* by node: the self time of all beneath it, which a call that never ended has too */
    struct function_sums *functions;
    cJSON *rows;
};

struct weighed_node {
    int64_t weight;
    uint32_t node;
};

void note_add(cJSON *notes, const char *format, ...)
{
    struct error note;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(note.text, sizeof note.text, format, arguments);
    va_end(arguments);
    json_add_text(notes, NULL, note.text);
}

static void note_count(cJSON *notes, const char *what, uint64_t count)
{
    if (count)
        note_add(notes, "%s: %" PRIu64 ".", what, count);
}

/* Overlap hides a path's own work, but not half of its probes as well. */
static bool probes_were_overrated(const struct profile *profile)
{
    double probe_ns = profile_probe_ns(profile);
    for (uint32_t i = 1; i < profile->tree.nodes.count; i++) {
        const struct call_node *node = &profile->tree.nodes.items[i];
        double probes_ns = call_tree_probes_within(&profile->tree, i) * probe_ns * (double)node->durations.count;
        if (node->durations.count >= CALLS_TO_JUDGE_PROBES && (double)node->sums.self_ns < -probes_ns / 2)
            return true;
    }
    return false;
}

void profile_add_notes(const struct profile *profile, cJSON *notes)
{
    const struct trace_facts *facts = &profile->facts;
    const struct profile_totals *totals = &profile->totals;
    if (totals->probed_events)
        note_add(notes,
                 "The probes' own cost, measured at %.1fns a call, has been taken out of all times. Work that is "
                 "shorter than that can overlap with a probe, and read too low.",
                 profile_probe_ns(profile));
    else if (strcmp(facts->input, "tap") == 0 || strcmp(facts->input, "LTTng") == 0)
        note_add(notes, "The trace does not say what its probes cost, so the times include that.");
    if (totals->probed_events && probes_were_overrated(profile))
        note_add(notes,
                 "Some calls took less than half of that with their probes in, so the machine was disturbed while "
                 "the cost was measured. All times read too low: record again.");
    if (facts->resolution_ns)
        note_add(notes, "The clock moves in steps of %s, and %.0f%% of events have the time of the one before.",
                 format_duration(facts->resolution_ns).text,
                 100 * (double)totals->simultaneous_events / (double)max_ns(totals->events, 1));
    else
        note_add(notes, "The clock never moves, so only the counts mean anything.");
    int64_t incomplete = 0;
    for (size_t i = 0; i < profile->tree.nodes.count; i++)
        incomplete += profile->tree.nodes.items[i].sums.incomplete;
    note_count(notes, "Incomplete calls, whose start or end is missing, kept out of the timings", incomplete);
    note_count(notes, "Gaps in the trace", totals->gaps);
    note_count(notes, "Events lost", facts->lost_events);
    note_count(notes, "Datagrams lost", facts->lost_datagrams);
    note_count(notes, "Overflows", facts->overflows);
    note_count(notes, "Decode errors, skipped", facts->decode_errors);
    note_count(notes, "Lines not understood, skipped", facts->skipped_lines);
    note_count(notes, "Calls too deep for a path of their own, listed side by side", totals->folded_calls);
    if (profile->tree.nodes.count >= MAX_NODES)
        note_add(notes, "The tree is full at %d call paths, so later ones hang from the top.", MAX_NODES);
    if (function_names_count(profile->names) == MAX_FUNCTIONS)
        note_add(notes, "The trace has more than %d functions. The later ones are all [unknown].", MAX_FUNCTIONS - 1);
    if (facts->missing_binary.text[0])
        note_add(notes, "Some functions have no names: %s.", facts->missing_binary.text);
}

/* Taking out the probes' cost can leave a very short call below zero. */
static void add_time(cJSON *row, const char *key, int64_t time_ns)
{
    json_add_integer(row, key, max_ns(time_ns, 0));
}

static void add_figures(const struct reporter *reporter, cJSON *row, uint32_t function, const struct call_sums *sums,
                        const struct durations *durations)
{
    json_add_text(row, "name", function_names_get(reporter->profile->names, function));
    json_add_integer(row, "calls", sums->calls);
    json_add_integer(row, "tail_calls", sums->tail_calls);
    json_add_integer(row, "incomplete", sums->incomplete);
    json_add_count(row, "timed_calls", durations->count);
    add_time(row, "total_ns", sums->total_ns);
    add_time(row, "self_ns", sums->self_ns);
    add_time(row, "untraced_ns", sums->untraced_ns);
    if (reporter->profile->facts.has_instructions) {
        json_add_integer(row, "instructions", sums->instructions);
        json_add_integer(row, "self_instructions", sums->self_instructions);
    }
    const char *const keys[] = {"p50_ns", "p99_ns", "max_ns"};
    const uint32_t ranks[] = {MEDIAN, P99, 1000000};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        if (durations->count)
            add_time(row, keys[i], durations_quantile(durations, ranks[i]));
        else
            cJSON_AddNullToObject(row, keys[i]);
    }
}

static void add_to_function(struct function_sums *function, const struct call_node *node)
{
    struct call_sums part = node->sums;
    if (function->open) /* an outer call's time holds it already */
        part.total_ns = part.instructions = 0;
    function->function = node->function;
    call_sums_add(&function->sums, &part);
    durations_merge(&function->durations, &node->durations);
}

static int heaviest_first(const void *a, const void *b)
{
    const struct weighed_node *first = a, *second = b;
    if (first->weight != second->weight)
        return first->weight < second->weight ? 1 : -1;
    return (first->node < second->node) - (first->node > second->node);
}

/* NOLINTNEXTLINE(misc-no-recursion): no path is deeper than MAX_PATH_DEPTH */
static void add_rows(struct reporter *reporter, uint32_t parent, int64_t depth)
{
    ARRAY_OF(struct weighed_node) children = {0};
    EACH_CHILD(child, &reporter->tree, parent)
        *ARRAY_PUSH(children) = (struct weighed_node){reporter->weights[child], child};
    if (children.count)
        qsort(children.items, children.count, sizeof *children.items, heaviest_first);
    for (size_t i = 0; i < children.count; i++) {
        const struct call_node *node = &reporter->tree.nodes.items[children.items[i].node];
        struct function_sums *function = &reporter->functions[node->function];
        cJSON *row = json_add_object(reporter->rows, NULL);
        json_add_integer(row, "depth", depth);
        add_figures(reporter, row, node->function, &node->sums, &node->durations);
        add_to_function(function, node);
        /* A call that never ended has no time to hold its inner calls' in. */
        function->open += node->durations.count > 0;
        add_rows(reporter, children.items[i].node, depth + 1);
        function->open -= node->durations.count > 0;
    }
    free(children.items);
}

static int most_self_time_first(const void *a, const void *b)
{
    const struct function_sums *first = a, *second = b;
    if (first->sums.self_ns != second->sums.self_ns)
        return first->sums.self_ns < second->sums.self_ns ? 1 : -1;
    return (first->function > second->function) - (first->function < second->function);
}

/* Empties the table. */
static void add_functions(struct reporter *reporter, cJSON *list)
{
    size_t count = function_names_count(reporter->profile->names);
    qsort(reporter->functions, count, sizeof *reporter->functions, most_self_time_first);
    for (struct function_sums *function = reporter->functions; function < reporter->functions + count; function++) {
        if (function->sums.calls || function->sums.incomplete)
            add_figures(reporter, json_add_object(list, NULL), function->function, &function->sums,
                        &function->durations);
        durations_free(&function->durations);
        *function = (struct function_sums){0};
    }
}

/* A row is named after the caller, and has the figures of the calls that it made. */
static void add_callers(struct reporter *reporter, const struct call_tree *tree, const char *name, cJSON *list)
{
    for (size_t i = 1; i < tree->nodes.count; i++) {
        struct call_node node = tree->nodes.items[i];
        if (!function_matches(function_names_get(reporter->profile->names, node.function), name))
            continue;
        node.function = tree->nodes.items[node.parent].function;
        add_to_function(&reporter->functions[node.function], &node);
    }
    add_functions(reporter, list);
}

static void add_example(const struct profile *profile, const struct example *example, cJSON *object)
{
    json_add_instant(object, "start", example->start_ns);
    json_add_integer(object, "pid", example->pid);
    json_add_integer(object, "tid", example->tid);
    add_time(object, "total_ns", example->total_ns);
    json_add_count(object, "calls_left_out", example->calls_left_out);
    cJSON *calls = cJSON_AddArrayToObject(object, "calls");
    for (size_t i = 0; i < example->calls.count; i++) {
        const struct example_call *call = &example->calls.items[i];
        cJSON *row = json_add_object(calls, NULL);
        json_add_integer(row, "depth", call->depth);
        json_add_text(row, "name", function_names_get(profile->names, call->function));
        add_time(row, "offset_ns", call->offset_ns);
        add_time(row, "total_ns", call->total_ns);
    }
}

static int64_t count_invocations(const struct call_tree *tree)
{
    int64_t invocations = 0;
    EACH_CHILD(child, tree, tree->top)
        invocations += tree->nodes.items[child].sums.calls;
    return invocations;
}

static void add_examples(const struct profile *profile, const char *root, cJSON *report, cJSON *notes)
{
    cJSON *slowest = cJSON_AddArrayToObject(report, "slowest");
    bool kept = profile->root && (function_matches(profile->root, root) || function_matches(root, profile->root));
    if (!kept)
        note_add(notes, "The profile was saved without this root, so it has no single invocations to show.");
    for (size_t i = 0; kept && i < profile->examples.slowest_count; i++)
        add_example(profile, &profile->examples.slowest[i], json_add_object(slowest, NULL));
    if (kept && profile->examples.sample_count)
        add_example(profile, &profile->examples.sample[0], json_add_object(report, "typical"));
}

static void add_facts(const struct profile *profile, const char *root, cJSON *report)
{
    const struct trace_facts *facts = &profile->facts;
    json_add_text(report, "input", facts->input);
    json_add_text(report, "build", facts->build[0] ? facts->build : NULL);
    json_add_text(report, "root", root);
    json_add_instant(report, "begin", profile->totals.first_ns);
    json_add_instant(report, "end", profile->totals.last_ns);
    json_add_integer(report, "threads", profile->totals.threads);
    json_add_integer(report, "events", profile->totals.events);
    json_add_integer(report, "resolution_ns", facts->resolution_ns);
    cJSON_AddNumberToObject(report, "probe_ns", profile_probe_ns(profile));
    json_add_integer(report, "gaps", profile->totals.gaps);
    json_add_count(report, "lost_events", facts->lost_events);
    json_add_count(report, "lost_datagrams", facts->lost_datagrams);
    json_add_count(report, "overflows", facts->overflows);
    json_add_count(report, "decode_errors", facts->decode_errors);
    json_add_count(report, "skipped_lines", facts->skipped_lines);
}

static cJSON *describe(const struct profile *profile, const char *root, const char *callers_of, bool with_examples)
{
    struct reporter reporter = {profile, profile_rooted_tree(profile, root)};
    const struct call_node *nodes = reporter.tree.nodes.items;
    reporter.weights = must_calloc(reporter.tree.nodes.count, sizeof *reporter.weights);
    reporter.functions = must_calloc(function_names_count(profile->names), sizeof *reporter.functions);
    for (size_t i = reporter.tree.nodes.count - 1; i > 0; i--) {
        reporter.weights[i] += max_ns(nodes[i].sums.self_ns, 0);
        reporter.weights[nodes[i].parent] += reporter.weights[i];
    }

    cJSON *report = cJSON_CreateObject();
    add_facts(profile, root, report);
    if (root)
        json_add_integer(report, "invocations", count_invocations(&reporter.tree));
    else
        cJSON_AddNullToObject(report, "invocations");
    cJSON *notes = cJSON_AddArrayToObject(report, "notes");
    profile_add_notes(profile, notes);
    reporter.rows = cJSON_AddArrayToObject(report, "tree");
    add_rows(&reporter, reporter.tree.top, 0);
    add_functions(&reporter, cJSON_AddArrayToObject(report, "functions"));
    if (callers_of)
        add_callers(&reporter, root && !function_matches(callers_of, root) ? &reporter.tree : &profile->tree,
                    callers_of, cJSON_AddArrayToObject(report, "callers"));
    if (root && with_examples)
        add_examples(profile, root, report, notes);
    free(reporter.weights);
    free(reporter.functions);
    call_tree_free(&reporter.tree);
    return report;
}

cJSON *profile_report(const struct profile *profile, const char *root, const char *callers_of)
{
    return describe(profile, root, callers_of, true);
}

cJSON *profile_report_tree(const struct profile *profile, const char *root)
{
    return describe(profile, root, NULL, false);
}
