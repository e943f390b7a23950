/* How an import fits in with what its name has stored: what it passes over, replaces and continues, or why it cannot.
 */
#pragma once

#include "app/import/comparison.h"
#include "app/import/reading.h"
#include "store/reimport/lookup.h"

struct import_choices {
    bool replaces;    /* the imports that it overlaps */
    bool fills;       /* only the seconds that have nothing */
    bool only_new;    /* passes over stored packets even if a path is new */
    int64_t until_ns; /* with the files' biases; 0 for no end */
};

/* Starts as `{0}`. */
struct import_plan {
    struct overlap_terms terms;
    ARRAY_OF(uint64_t) replaced;
    struct stored_capture earlier; /* the one that it may continue; its `id` is 0 if there is none */
    int64_t first_ns;              /* of the first packet after that */
    bool may_be_continued;         /* it ends with packets of its own */
    const char *refused_path;      /* after a failure, if that file was at fault */
};

/* The texts are the caller's to free. */
struct config_hashes plan_hash_config(const struct config *config);
/* For files that have been opened. Sets their biases, and which of their packets are wanted. Changes nothing stored. */
int plan_make(struct import_plan *plan, struct reading *reading, const struct config *config,
              const struct config_hashes *hashes, const struct import_choices *choices, struct catalog *catalog,
              struct error *err);
void plan_free(struct import_plan *plan);
