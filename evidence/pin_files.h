/* Copies packets from the rolling shelf to the two that outlast it, and keeps those within their limit. */
#pragma once

#include "evidence/archive.h"
#include "evidence/outliers.h"

struct pin_shelves {
    struct archive *archive;
    const struct evidence_options *options;
    int64_t limit_bytes; /* of each */
};

enum pin_outcome {
    PIN_MADE,
    PIN_CUT,       /* only the end of the window fitted */
    PIN_OUTRANKED, /* the shelf is full of worse outliers */
    PIN_MISSED,
};

/* For a limit that is lower than at the last start. */
void pin_shelves_trim(const struct pin_shelves *shelves);
enum pin_outcome pin_window(const struct pin_shelves *shelves, struct window window);
enum pin_outcome pin_outlier(const struct pin_shelves *shelves, const struct outlier *outlier);
