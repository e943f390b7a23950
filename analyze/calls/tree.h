/* Calls summed up by call path. */
#pragma once

#include <stdbool.h>

#include "analyze/calls/batches.h"
#include "analyze/calls/durations.h"
#include "base/array.h"

/* The order is part of the profile's format: add only at the end. Times and instructions are of timed calls alone. */
struct call_sums {
    int64_t calls, tail_calls;
    int64_t incomplete; /* touched a gap or an end of the trace. One that began unseen is not among `calls` */
    int64_t total_ns, self_ns;
    int64_t untraced_ns; /* of self_ns */
    int64_t instructions, self_instructions;
};

enum { CALL_SUM_COUNT = sizeof(struct call_sums) / sizeof(int64_t) };

struct call_node {
    uint32_t function, parent, first_child, next_sibling; /* the last three may be NO_NODE */
    struct call_sums sums;
    struct durations durations; /* of the timed calls, with what they called */
    struct batches self;
};

#define NO_NODE UINT32_MAX

/* Past MAX_NODES, new paths hang from the top. */
enum { MAX_NODES = 1 << 20, MAX_PATH_DEPTH = 1024 };

/* The top stands for no function. It is node 0, and parents come before children, until call_tree_raise is used. */
struct call_tree {
    ARRAY_OF(struct call_node) nodes;
    uint32_t top;
    uint32_t *slots; /* by parent and function; a node plus one */
    size_t slot_count;
};

void call_tree_init(struct call_tree *tree);
void call_tree_free(struct call_tree *tree);
/* Adds the child if there is none. That moves the nodes. */
uint32_t call_tree_add_child(struct call_tree *tree, uint32_t parent, uint32_t function);
/* All the paths so far turn out to lie beneath `function`. Returns its node. */
uint32_t call_tree_raise(struct call_tree *tree, uint32_t function);
/* Adds `node` of `from` and all beneath it, as a child of `parent`. */
void call_tree_graft(struct call_tree *tree, uint32_t parent, const struct call_tree *from, uint32_t node);
/* How many calls' worth of probes lie in the own time of one call: half for each stretch between its children. */
double call_tree_probes_within(const struct call_tree *tree, uint32_t node);
void call_sums_add(struct call_sums *sums, const struct call_sums *part);

#define EACH_CHILD(child, tree, node)                                                \
    for (uint32_t child = (tree)->nodes.items[node].first_child; (child) != NO_NODE; \
         (child) = (tree)->nodes.items[child].next_sibling)

static inline size_t call_tree_first_slot(const struct call_tree *tree, uint32_t parent, uint32_t function)
{
    return (((uint64_t)parent << 32 | function) * UINT64_C(0x9E3779B97F4A7C15) >> 40) & (tree->slot_count - 1);
}

/* The same as call_tree_add_child, but quick for a child that exists. */
static inline uint32_t call_tree_child(struct call_tree *tree, uint32_t parent, uint32_t function)
{
    uint32_t link = tree->slots[call_tree_first_slot(tree, parent, function)];
    if (LIKELY(link && tree->nodes.items[link - 1].parent == parent &&
               tree->nodes.items[link - 1].function == function))
        return link - 1;
    return call_tree_add_child(tree, parent, function);
}
