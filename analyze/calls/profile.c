#include "analyze/calls/profile.h"

#include <string.h>

#include "base/buffer.h"

enum { SUGGESTIONS = 5, REPEATED = 10 };

struct profile *profile_create(const char *root)
{
    struct profile *profile = must_calloc(1, sizeof *profile);
    profile->names = function_names_create();
    profile->root = root ? must_strdup(root) : NULL;
    call_tree_init(&profile->tree);
    return profile;
}

void profile_free(struct profile *profile)
{
    if (!profile)
        return;
    function_names_free(profile->names);
    call_tree_free(&profile->tree);
    examples_free(&profile->examples);
    free(profile->root);
    free(profile);
}

bool function_matches(const char *name, const char *asked)
{
    size_t length = strlen(asked);
    return strncmp(name, asked, length) == 0 &&
           (!name[length] || (name[length] == '(' && !strstr(name + length, ")::")));
}

/* NOLINTNEXTLINE(misc-no-recursion): no path is deeper than MAX_PATH_DEPTH */
static void gather(const struct profile *profile, uint32_t node, const char *root, struct call_tree *rooted)
{
    const struct call_tree *tree = &profile->tree;
    EACH_CHILD(child, tree, node) {
        if (!root || function_matches(function_names_get(profile->names, tree->nodes.items[child].function), root))
            call_tree_graft(rooted, rooted->top, tree, child);
        else
            gather(profile, child, root, rooted);
    }
}

struct call_tree profile_rooted_tree(const struct profile *profile, const char *root)
{
    struct call_tree rooted;
    call_tree_init(&rooted);
    gather(profile, profile->tree.top, root, &rooted);
    return rooted;
}

uint64_t profile_timed_calls(const struct profile *profile, const char *name)
{
    uint64_t count = 0;
    for (size_t i = 1; i < profile->tree.nodes.count; i++)
        if (function_matches(function_names_get(profile->names, profile->tree.nodes.items[i].function), name))
            count += profile->tree.nodes.items[i].durations.count;
    return count;
}

double profile_probe_ns(const struct profile *profile)
{
    int64_t event_ps = profile->totals.probed_events ? profile->totals.probe_ps / profile->totals.probed_events : 0;
    return 2 * (double)event_ps / 1000;
}

const char *profile_likely_root(const struct profile *profile, const struct profile *other)
{
    const char *root = NULL;
    int64_t most_ns = 0;
    for (size_t i = 1; i < profile->tree.nodes.count; i++) {
        const struct call_node *node = &profile->tree.nodes.items[i];
        const char *name = function_names_get(profile->names, node->function);
        if (node->sums.total_ns > most_ns && node->durations.count >= REPEATED && profile_timed_calls(other, name)) {
            most_ns = node->sums.total_ns;
            root = name;
        }
    }
    return root;
}

int profile_check_function(const struct profile *profile, const char *name, struct error *err)
{
    bool *suggested = must_calloc(function_names_count(profile->names), sizeof *suggested), found = false;
    struct buffer similar = {0};
    for (size_t i = 1, count = 0; i < profile->tree.nodes.count && !found; i++) {
        uint32_t function = profile->tree.nodes.items[i].function;
        const char *known = function_names_get(profile->names, function);
        found = function_matches(known, name);
        if (count < SUGGESTIONS && !suggested[function] && strcasestr(known, name)) {
            buffer_printf(&similar, "%s'%s'", count++ ? ", " : "; it has ", known);
            suggested[function] = true;
        }
    }
    if (!found)
        error_set(err, "the trace has no call of '%s'%s", name, buffer_text(&similar));
    buffer_free(&similar);
    free(suggested);
    return found ? 0 : -1;
}
