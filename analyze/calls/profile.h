/* All that is kept of a trace. Its size follows the number of call paths, and not the length of the trace. */
#pragma once

#include "analyze/calls/examples.h"
#include "analyze/calls/tree.h"
#include "collector/traces/calls.h"

/* The order is part of the profile's format: add only at the end. */
struct profile_totals {
    int64_t first_ns, last_ns;
    int64_t threads, events;
    int64_t simultaneous_events; /* with the time of the one before */
    int64_t gaps;
    int64_t folded_calls;            /* too deep for a path of their own */
    int64_t probed_events, probe_ps; /* those whose cost is known, and all of that cost */
};

struct profile {
    struct function_names *names;
    struct call_tree tree;
    struct trace_facts facts;
    struct profile_totals totals;
    char *root; /* what the examples are invocations of; may be NULL */
    struct examples examples;
};

/* `root` may be NULL. */
struct profile *profile_create(const char *root);
void profile_free(struct profile *profile);

/* A C++ function may be asked for without its parameters. */
bool function_matches(const char *name, const char *asked);
/* The paths that start at the outermost calls of `root`, wherever those were made; with NULL, all. The caller frees it.
 */
struct call_tree profile_rooted_tree(const struct profile *profile, const char *root);
/* What the probes added to one call; 0 if that is unknown. */
double profile_probe_ns(const struct profile *profile);
/* Of the functions that both call again and again, the one with the most time; or NULL. */
const char *profile_likely_root(const struct profile *profile, const struct profile *other);
uint64_t profile_timed_calls(const struct profile *profile, const char *name);
/* Fails, suggesting names, if nothing in the profile is called `name`. */
int profile_check_function(const struct profile *profile, const char *name, struct error *err);
