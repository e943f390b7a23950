#include "analyze/calls/tree.h"

#include "collector/traces/function_names.h"

enum { FIRST_SLOTS = 64 };

static uint32_t *find_slot(const struct call_tree *tree, uint32_t parent, uint32_t function)
{
    for (size_t at = call_tree_first_slot(tree, parent, function);; at++) {
        uint32_t *slot = &tree->slots[at & (tree->slot_count - 1)];
        if (!*slot ||
            (tree->nodes.items[*slot - 1].parent == parent && tree->nodes.items[*slot - 1].function == function))
            return slot;
    }
}

static void resize(struct call_tree *tree, size_t slot_count)
{
    free(tree->slots);
    tree->slots = must_calloc(slot_count, sizeof *tree->slots);
    tree->slot_count = slot_count;
    for (uint32_t i = 0; i < tree->nodes.count; i++)
        if (tree->nodes.items[i].parent != NO_NODE)
            *find_slot(tree, tree->nodes.items[i].parent, tree->nodes.items[i].function) = i + 1;
}

static uint32_t add_node(struct call_tree *tree)
{
    if (4 * tree->nodes.count >= tree->slot_count)
        resize(tree, tree->slot_count ? 2 * tree->slot_count : FIRST_SLOTS);
    *ARRAY_PUSH(tree->nodes) = (struct call_node){NO_FUNCTION, NO_NODE, NO_NODE, NO_NODE};
    return (uint32_t)tree->nodes.count - 1;
}

static uint32_t attach(struct call_tree *tree, uint32_t node, uint32_t parent, uint32_t function)
{
    struct call_node *nodes = tree->nodes.items;
    nodes[node].function = function;
    nodes[node].parent = parent;
    nodes[node].next_sibling = nodes[parent].first_child;
    nodes[parent].first_child = node;
    *find_slot(tree, parent, function) = node + 1;
    return node;
}

void call_tree_init(struct call_tree *tree)
{
    *tree = (struct call_tree){0};
    add_node(tree);
}

void call_tree_free(struct call_tree *tree)
{
    for (size_t i = 0; i < tree->nodes.count; i++) {
        durations_free(&tree->nodes.items[i].durations);
        free(tree->nodes.items[i].self.items);
    }
    free(tree->nodes.items);
    free(tree->slots);
    *tree = (struct call_tree){0};
}

uint32_t call_tree_add_child(struct call_tree *tree, uint32_t parent, uint32_t function)
{
    uint32_t link = *find_slot(tree, parent, function);
    if (!link && tree->nodes.count >= MAX_NODES) {
        parent = tree->top;
        link = *find_slot(tree, parent, function);
    }
    return link ? link - 1 : attach(tree, add_node(tree), parent, function);
}

uint32_t call_tree_raise(struct call_tree *tree, uint32_t function)
{
    uint32_t former = tree->top;
    tree->top = add_node(tree);
    return attach(tree, former, tree->top, function);
}

double call_tree_probes_within(const struct call_tree *tree, uint32_t node)
{
    double calls = (double)tree->nodes.items[node].sums.calls, children = 0;
    EACH_CHILD(child, tree, node)
        children += (double)tree->nodes.items[child].sums.calls;
    return (1 + children / (calls > 0 ? calls : 1)) / 2;
}

void call_sums_add(struct call_sums *sums, const struct call_sums *part)
{
    for (size_t i = 0; i < CALL_SUM_COUNT; i++)
        ((uint64_t *)sums)[i] += ((const uint64_t *)part)[i];
}

/* NOLINTNEXTLINE(misc-no-recursion): no path is deeper than MAX_PATH_DEPTH */
void call_tree_graft(struct call_tree *tree, uint32_t parent, const struct call_tree *from, uint32_t node)
{
    const struct call_node *part = &from->nodes.items[node];
    uint32_t target = call_tree_child(tree, parent, part->function);
    struct call_node *sum = &tree->nodes.items[target];
    call_sums_add(&sum->sums, &part->sums);
    durations_merge(&sum->durations, &part->durations);
    batches_merge(&sum->self, &part->self);
    EACH_CHILD(child, from, node)
        call_tree_graft(tree, target, from, child);
}
