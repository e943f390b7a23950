#include "analyze/calls/path_table.h"

#include <math.h>
#include <string.h>

#include "analyze/calls/run_speeds.h"

enum { FEWEST_CLOCK_STEPS = 10 };

struct lined_run {
    const struct profile *profile;
    struct call_tree tree;
    uint32_t *paths; /* by node */
};

static void line_up(struct path_table *table, struct lined_run *run, const char *root)
{
    run->tree = profile_rooted_tree(run->profile, root);
    run->paths = must_calloc(run->tree.nodes.count, sizeof *run->paths);
    for (size_t i = 1; i < run->tree.nodes.count; i++) {
        const struct call_node *node = &run->tree.nodes.items[i];
        const char *name = function_names_get(run->profile->names, node->function);
        run->paths[i] = call_tree_child(&table->paths, run->paths[node->parent],
                                        function_names_add(table->names, name, strlen(name)));
    }
}

static void count_invocations(struct table_run *run, const struct call_tree *tree, const char *root)
{
    double calls = 0, incomplete = 0;
    EACH_CHILD(child, tree, tree->top) {
        calls += (double)tree->nodes.items[child].sums.calls;
        incomplete += (double)tree->nodes.items[child].sums.incomplete;
    }
    run->invocations = root ? fmax(calls, 1) : 1;
    run->doubt = root ? incomplete / run->invocations : 0;
}

static double ns_per_instruction(const struct call_tree *tree)
{
    double time_ns = 0, instructions = 0;
    for (size_t i = 1; i < tree->nodes.count; i++) {
        time_ns += (double)(tree->nodes.items[i].sums.self_ns - tree->nodes.items[i].sums.untraced_ns);
        instructions += (double)tree->nodes.items[i].sums.self_instructions;
    }
    return instructions > 0 ? time_ns / instructions : 0;
}

/* Whether each call of the parent may well have made the same number of these. */
static bool is_in_step(const struct call_sums *path, const struct call_sums *parent)
{
    double each = round((double)path->calls / fmax((double)parent->calls, 1));
    return each >= 1 && fabs((double)path->calls - each * (double)parent->calls) <= each * (double)parent->incomplete;
}

/* Calls that depend on the input vary as a Poisson count does, on top of how their callers vary. */
static void fill_rate_errors(struct path_table *table, size_t index, const struct lined_run *run)
{
    const struct call_node *nodes = run->tree.nodes.items;
    double *variances = must_calloc(run->tree.nodes.count, sizeof *variances); /* relative to the rate */
    for (size_t i = 1; i < run->tree.nodes.count; i++) {
        const struct call_node *node = &nodes[i];
        bool is_fixed = node->parent == run->tree.top || is_in_step(&node->sums, &nodes[node->parent].sums);
        variances[i] = variances[node->parent] + (is_fixed ? 0 : 1 / fmax((double)node->sums.calls, 1));
        struct path_cost *cost = &path_costs(table, run->paths[i])[index];
        cost->rate_error = cost->rate * sqrt(variances[i]);
    }
    free(variances);
}

static void fill_costs(struct path_table *table, size_t index, const struct lined_run *run)
{
    double instruction_ns = ns_per_instruction(&run->tree), step_ns = (double)run->profile->facts.resolution_ns;
    for (size_t i = 1; i < run->tree.nodes.count; i++) {
        const struct call_node *node = &run->tree.nodes.items[i];
        struct path_cost *cost = &path_costs(table, run->paths[i])[index];
        double timed = (double)node->durations.count;
        cost->rate = (double)node->sums.calls / table->runs[index].invocations;
        if (!(cost->timed = timed > 0))
            continue;
        cost->instructions = (double)node->sums.self_instructions / timed;
        cost->self = estimate_from_batches(&node->self);
        /* Where a batch sees the clock move only a few times, most see too few steps or none: so none is trimmed. */
        double mean_ns = (double)node->sums.self_ns / timed, batch_steps = mean_ns * timed / node->self.count / step_ns;
        if (table->has_instructions && !(batch_steps >= FEWEST_CLOCK_STEPS)) {
            bool measurable = batch_steps * node->self.count >= FEWEST_CLOCK_STEPS * FEWEST_CLOCK_STEPS;
            cost->self.value = measurable ? mean_ns : cost->instructions * instruction_ns;
            cost->self.error = measurable ? sqrt(mean_ns * step_ns / timed) : 0;
        }
        cost->probes = call_tree_probes_within(&run->tree, (uint32_t)i);
        cost->self.value += cost->probes * table->runs[index].probe_ns;
    }
}

void path_table_build(struct path_table *table, const struct compared_profiles *profiles, const char *root)
{
    *table = (struct path_table){function_names_create(), .has_instructions = true};
    call_tree_init(&table->paths);
    struct lined_run *lined = must_calloc(COUNT_OF(table->runs), sizeof *lined);
    for (enum side side = BEFORE; side < SIDES; side++) {
        table->side_counts[side] = profiles->counts[side];
        for (size_t i = 0; i < profiles->counts[side]; i++) {
            struct lined_run *run = &lined[table->run_count];
            run->profile = profiles->runs[side][i];
            line_up(table, run, root);
            table->has_instructions &= run->profile->facts.has_instructions;
            table->runs[table->run_count] =
                (struct table_run){.side = side, .speed = 1, .probe_ns = profile_probe_ns(run->profile)};
            count_invocations(&table->runs[table->run_count++], &run->tree, root);
        }
    }
    table->same_work = !root || !profiles->are_periods;
    for (size_t i = 0; i < table->run_count; i++)
        table->same_work &= table->runs[i].invocations == table->runs[0].invocations;
    table->costs = must_calloc(table->paths.nodes.count * table->run_count, sizeof *table->costs);
    for (size_t i = 0; i < table->run_count; i++) {
        fill_costs(table, i, &lined[i]);
        if (!table->same_work)
            fill_rate_errors(table, i, &lined[i]);
        call_tree_free(&lined[i].tree);
        free(lined[i].paths);
    }
    free(lined);
    run_speeds_take_out(table);
}

void path_table_free(struct path_table *table)
{
    function_names_free(table->names);
    call_tree_free(&table->paths);
    free(table->costs);
}
