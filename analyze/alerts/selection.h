/* A rule's `by` and `where`: which journeys of its path it takes, and how it tells them apart. */
#pragma once

#include "base/settings.h"
#include "correlate/stitch/journey.h"

enum { MAX_WHERE_VALUES = 1024, WHERE_TEXT_BYTES = 160 };

/* It points at nothing. All zeroes takes every journey as one. */
struct selection {
    char by[NAME_BYTES];
    size_t by_index; /* among the path's dimensions */
    size_t condition_count, condition_indexes[MAX_DIMENSIONS];
    size_t allowed_count;
    uint64_t allowed[MAX_WHERE_VALUES]; /* hashes of a value and its condition's number, ascending */
    char where_text[WHERE_TEXT_BYTES];  /* such as "Side is 1 and Symbol is one of 40 values" */
};

/* The place of the dimension `name` in the path, or -1 with an error at `node`. */
int selection_find_dimension(const struct node *node, const char *name, const struct path_settings *path,
                             struct error *err);
/* `map` is the rule, and `selection` is zeroed. */
int selection_read(const struct node *map, const struct path_settings *path, struct selection *selection,
                   struct error *err);
bool selection_takes(const struct selection *selection, const struct journey_batch *batch, size_t index);
